package anthropic

import (
	"slices"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

const (
	mostMarkers = 4
	// leastCached is the shortest prefix, in tokens, that is worth a marker.
	// Most models cache nothing shorter.
	leastCached = 1024
)

func readCache(r *jsonx.Reader) (c llm.Cache) {
	for name := range r.Object() {
		if string(name) == "ttl" && string(r.Word()) == "1h" {
			c = llm.CacheLong
		} else if c == llm.NoCache {
			c = llm.CacheShort
		}
	}
	return c
}

func putCache(w *jsonx.Writer, c llm.Cache) {
	switch c {
	case llm.NoCache:
	case llm.CacheLong:
		w.PutRaw("cache_control", []byte(`{"type":"ephemeral","ttl":"1h"}`))
	default:
		w.PutRaw("cache_control", []byte(`{"type":"ephemeral"}`))
	}
}

// mark puts a marker on the last slot that can take one. Thinking cannot.
func mark(slots []slot, c llm.Cache) {
	if c == llm.NoCache {
		return
	}
	for i := len(slots) - 1; i >= 0; i-- {
		if s := &slots[i]; s.tool != nil || s.part.Kind != llm.ReasoningPart {
			if s.cache != llm.CacheLong {
				s.cache = c
			}
			return
		}
	}
}

// settleMarkers brings the caller's markers within the API's rules, or adds
// some if there are none.
func (pr *prompt) settleMarkers(notes *llm.Notes) {
	var marked []*slot
	for i := range pr.slots {
		if pr.slots[i].cache != llm.NoCache {
			marked = append(marked, &pr.slots[i])
		}
	}
	if len(marked) == 0 {
		pr.addMarkers(notes)
		return
	}
	// The first prefix is the most shared, and the last ones are the longest.
	if extra := len(marked) - mostMarkers; extra > 0 {
		for _, s := range marked[1 : 1+extra] {
			s.cache = llm.NoCache
		}
		marked = slices.Delete(marked, 1, 1+extra)
		notes.Add(llm.Clamped, "cache_control")
	}
	for i, s := range marked[1:] {
		if s.cache == llm.CacheLong && marked[i].cache != llm.CacheLong { // a long life cannot follow a short one
			s.cache = llm.CacheShort
			notes.Add(llm.Clamped, "cache_control.ttl")
		}
	}
}

// addMarkers marks the prefixes that a later call is likely to repeat. Writing
// costs a quarter more than plain input, so a lone question is left unmarked.
func (pr *prompt) addMarkers(notes *llm.Notes) {
	ends := []int{pr.messagesAt}
	lastAnswer := 0
	for i := pr.messagesAt + 1; i < len(pr.slots); i++ {
		if pr.slots[i].role == llm.Assistant && pr.slots[i-1].role != llm.Assistant && !pr.prefills(i) {
			lastAnswer = i
		}
	}
	// The previous call ended before the last answer. The API looks back only 20
	// blocks from a marker, so a turn of many calls would miss that cache unmarked.
	if lastAnswer > 0 {
		ends = append(ends, lastAnswer)
	}
	if lastAnswer > 0 || pr.systemAt > 0 {
		ends = append(ends, len(pr.slots))
	}
	var size, next int
	for _, at := range ends {
		for ; next < at; next++ {
			size += pr.slots[next].size()
		}
		if wire.Tokens(int64(size)) >= leastCached {
			mark(pr.slots[:at], llm.CacheShort)
			notes.Add(llm.CacheMarked, "")
		}
	}
}

// prefills reports whether only the assistant speaks from slot i on.
func (pr *prompt) prefills(i int) bool {
	return !slices.ContainsFunc(pr.slots[i:], func(s slot) bool { return s.role != llm.Assistant })
}

// size is roughly how many bytes of text the slot is worth.
func (s *slot) size() int {
	if s.tool != nil {
		return len(s.tool.Name) + len(s.tool.Description) + len(s.tool.Schema)
	}
	return partSize(s.part)
}

func partSize(p *llm.Part) (size int) {
	const picture = 6 << 10
	switch p.Kind {
	case llm.MediaPart:
		return picture
	case llm.CallPart:
		return len(p.Call.Name) + len(p.Call.Args)
	case llm.ResultPart:
		size = len(p.Result.Quoted)
		for i := range p.Result.Parts {
			size += partSize(&p.Result.Parts[i])
		}
	}
	return size + len(p.Text)
}
