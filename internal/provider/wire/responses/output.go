package responses

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
)

const (
	noIndex = -1
	// maxItems keeps the search among an answer's items cheap.
	maxItems = 8192
	// paragraph stands between texts that are joined.
	paragraph = "\n\n"
)

// progress is how much of one output item has been reported. An item may come
// up to three times: in deltas, when it is done, and in the last event.
type progress struct {
	key, kind      string
	callID         string
	index          int64 // its output_index, if the server gives one
	place          int64 // in decoder.items
	summary        int64 // the summary_index of its last delta
	streamed, done bool
	metered        bool
}

// find returns an item's progress, and starts it if the item is new. Some
// servers give no index, and some change an id from one event to the next.
func (d *decoder) find(index int64, key []byte, kind string) *progress {
	for _, p := range slices.Backward(d.items) {
		if p.kind == kind && p.matches(index, key) {
			return p
		}
	}
	return d.start(index, key, kind)
}

func (p *progress) matches(index int64, key []byte) bool {
	if index != noIndex && p.index != noIndex {
		return p.index == index && (!p.done || !p.differs(key))
	}
	return !p.differs(key) && (len(key) > 0 || !p.done)
}

// findItem is find for a whole item. A call may have had no id when it was added.
func (d *decoder) findItem(index int64, it *outputItem) *progress {
	for _, p := range slices.Backward(d.items) {
		if index == noIndex && !p.done && p.callID != "" && p.callID == string(it.callID) {
			return p
		}
	}
	return d.find(index, it.key(), string(it.kind))
}

func (p *progress) differs(key []byte) bool {
	return len(key) > 0 && p.key != "" && p.key != string(key)
}

func (d *decoder) start(index int64, key []byte, kind string) *progress {
	p := &progress{key: string(key), kind: strings.Clone(kind), index: index, place: int64(len(d.items))}
	if len(d.items) < maxItems {
		d.items = append(d.items, p)
	} else {
		d.to.Abort(end.Error, []byte(end.ResponseTooLarge))
	}
	return p
}

// remainder reports what is new in a response's output. An item whose id has
// changed is taken for the first of its kind that no other has claimed.
func (d *decoder) remainder(output []byte) {
	unclaimed := slices.Clone(d.items)
	r := jsonx.Read(output)
	for range r.Array() {
		it := d.readItem(r.Raw())
		at := slices.IndexFunc(unclaimed, func(p *progress) bool {
			return p.kind == string(it.kind) && !p.differs(it.key())
		})
		if at < 0 {
			at = slices.IndexFunc(unclaimed, func(p *progress) bool { return p.kind == string(it.kind) })
		}
		if at < 0 {
			d.report(d.start(noIndex, it.key(), string(it.kind)), &it, true)
			continue
		}
		d.report(unclaimed[at], &it, true)
		unclaimed = slices.Delete(unclaimed, at, at+1)
	}
}

// An outputItem is an item of an answer. Args, content and summary are raw.
type outputItem struct {
	kind, id, callID, name, encrypted, action []byte
	args, content, summary                    []byte
	// hosted is set if the provider runs a kind of tool that a caller may also run.
	hosted bool
}

func (it *outputItem) key() []byte {
	if len(it.id) > 0 {
		return it.id
	}
	return it.callID
}

func (d *decoder) readItem(raw []byte) (it outputItem) {
	r := &d.r
	r.Reset(raw)
	for name := range r.Object() {
		switch string(name) {
		case "type":
			it.kind = r.Word()
		case "id":
			it.id = r.Word()
		case "call_id":
			it.callID = r.Word()
		case "name":
			it.name = r.Word()
		case "encrypted_content":
			it.encrypted = r.Word()
		case "action":
			it.action = wordIn(r, "type")
		case "arguments", "input":
			it.args = r.Raw()
		case "content":
			it.content = r.Raw()
		case "summary":
			it.summary = r.Raw()
		case "execution":
			it.hosted = string(r.Word()) == "server"
		case "container_id":
			d.to.Extras().Container = wire.SafeToken(r.Word())
		case "environment":
			environment := r.Raw()
			it.hosted = isContainer(wordIn(jsonx.Read(environment), "type"))
			if id := wordIn(jsonx.Read(environment), "container_id"); id != nil {
				d.to.Extras().Container = wire.SafeToken(id)
			}
		}
	}
	return it
}

// callerItems are the items that wait for the caller to act.
var callerItems = []string{
	"function_call", "custom_tool_call", "tool_search_call", "local_shell_call", "shell_call",
	"apply_patch_call", "computer_call", "mcp_approval_request",
}

// report passes on what is new in an item that was just added, or is done.
func (d *decoder) report(p *progress, it *outputItem, done bool) {
	if p.done || p.kind == "" {
		return
	}
	p.done = done
	switch {
	case slices.Contains(callerItems, p.kind) && !it.hosted:
		d.call(p, it)
	case p.kind == "message":
		if done && !p.streamed {
			d.texts(it.content, "", d.to.Text)
		}
	case p.kind == "reasoning":
		d.to.Thinks = true
		if done {
			d.reasoning(p, it)
		}
	default:
		d.to.Other(wire.SafeToken(it.kind))
		d.to.Summed = true
		d.meter(p, it)
	}
}

func (d *decoder) call(p *progress, it *outputItem) {
	c := d.to.Call(p.place)
	c.Freeform = p.kind != "function_call"
	if len(it.callID) > 0 {
		c.ID = string(it.callID)
		p.callID = c.ID
	}
	if len(it.name) > 0 {
		c.Name = string(it.name)
	} else if c.Freeform && p.kind != "custom_tool_call" {
		c.Name = p.kind // a built-in tool has no other name
	}
	if !p.done {
		return
	}
	var args []byte
	d.r.Reset(it.args)
	if d.r.Kind() == jx.Object {
		args = bytes.Clone(it.args)
	} else {
		args = d.r.AppendText(nil)
	}
	if len(args) > 0 {
		c.Args = args
	}
}

func (d *decoder) reasoning(p *progress, it *outputItem) {
	if !p.streamed && !d.texts(it.summary, paragraph, d.to.Reasoning) {
		d.texts(it.content, paragraph, d.to.Reasoning)
	}
	if len(it.encrypted) > 0 {
		d.to.State(joinState(it.id, it.encrypted))
	}
}

// texts reports the text in a list of parts, and whether there was any.
func (d *decoder) texts(parts []byte, between string, report func([]byte)) (found bool) {
	r := &d.r
	r.Reset(parts)
	for range r.Array() {
		for name := range r.Object() {
			switch string(name) {
			case "text":
				if text := r.Text(); len(text) > 0 {
					if found {
						report([]byte(between))
					}
					report(text)
					found = true
				}
			case "refusal":
				d.to.Refusal(r.Text())
			}
		}
	}
	return found
}

// joinState keeps encrypted reasoning with its item's id, to which the API binds it.
func joinState(id, encrypted []byte) []byte { return slices.Concat(id, []byte{' '}, encrypted) }

func splitState(data string) (id, encrypted string) {
	if id, encrypted, found := strings.Cut(data, " "); found {
		return id, encrypted
	}
	return "", data
}
