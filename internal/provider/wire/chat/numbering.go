package chat

import (
	"slices"
	"strconv"

	"github.com/finis/finis/internal/provider/jsonx"
)

// A numbering corrects the tool calls of a stream that passes through. SDKs join fragments by their index alone, so
// they garble the calls of a server that gives every call the same index, or sends one twice.
type numbering struct {
	// indexes has the index under which each call is passed on.
	indexes []int64
	// corrections are for the chunk being read, by a fragment's position in it.
	corrections map[int]correction
}

type correction struct {
	drop  bool
	index int64
}

// place takes a fragment of the nth call.
func (n *numbering) place(f *fragment, nth int) {
	if nth == len(n.indexes) {
		index := max(f.index, 0)
		if slices.Contains(n.indexes, index) {
			index = slices.Max(n.indexes) + 1
		}
		n.indexes = append(n.indexes, index)
	}
	if index := n.indexes[nth]; index != max(f.index, 0) {
		n.set(f, correction{index: index})
	}
}

func (n *numbering) drop(f *fragment) { n.set(f, correction{drop: true}) }

func (n *numbering) set(f *fragment, c correction) {
	if n.corrections == nil {
		n.corrections = map[int]correction{}
	}
	n.corrections[f.position] = c
}

// correct returns a chunk with the corrections made to its first choice.
func (n *numbering) correct(chunk []byte) []byte {
	patch := jsonx.NewPatch(chunk)
	for _, choice := range jsonx.Elements(jsonx.Member(chunk, "choices")) {
		list := jsonx.Member(jsonx.Member(choice, "delta"), "tool_calls")
		calls, ok := jsonx.Objects(list)
		if !ok || jsonx.Read(jsonx.Member(choice, "index")).Int() != 0 {
			continue
		}
		var kept []jsonx.Fields
		for i, call := range calls {
			c, corrected := n.corrections[i]
			if c.drop {
				continue
			}
			if corrected {
				call.Set("index", strconv.AppendInt(nil, c.index, 10))
			}
			kept = append(kept, call)
		}
		patch.Replace(list, jsonx.JoinObjects(kept))
	}
	return patch.Append(nil)
}
