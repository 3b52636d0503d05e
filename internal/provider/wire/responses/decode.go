package responses

import (
	"bytes"
	"cmp"

	"github.com/go-faster/jx"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/openai"
	"github.com/finis/finis/llm"
)

// NewDecoder implements [wire.Provider].
func (Dialect) NewDecoder(op wire.Operation, r *wire.Reading) wire.Decoder {
	return &decoder{to: r, counting: op == wire.Count}
}

type decoder struct {
	to       *wire.Reading
	counting bool
	r        jsonx.Reader
	last     jsonx.Template
	repeated event
	delta    []byte
	items    []*progress
}

// An event holds the members of a frame. Item and response are raw, since the
// type may come after them.
type event struct {
	kind, itemID, item, response []byte
	index, summary               int64
}

func isDone(data []byte) bool { return bytes.HasPrefix(data, []byte("[DONE]")) }

func (d *decoder) Frame(f sse.Frame) error {
	if d.last.Match(f.Data) {
		d.event(d.repeated.kind, &d.repeated)
		return nil
	}
	if isDone(f.Data) {
		d.to.Done()
		return nil
	}
	e, r := event{kind: f.Event, index: noIndex}, &d.r
	var erred, typed bool
	d.delta = d.delta[:0]
	r.Learn(&d.last, f.Data)
	for name := range r.Object() {
		switch string(name) {
		case "type":
			e.kind = r.Word()
			typed = true
		case "delta":
			if r.Kind() == jx.String {
				r.VaryText(&d.delta)
			}
		case "sequence_number", "obfuscation":
			r.Vary()
		case "item_id":
			e.itemID = r.Word()
		case "output_index":
			e.index = r.Int()
		case "summary_index":
			e.summary = r.Int()
		case "item":
			e.item = r.Raw()
		case "response":
			e.response = r.Raw()
		case "error":
			erred = !r.Null()
		case "finis":
			d.to.Stated(r.Raw())
		}
	}
	if err := r.End(); err != nil {
		return err
	}
	if kind, ours := bytes.CutPrefix(e.kind, []byte("response.")); ours {
		d.to.Recognize()
		d.event(kind, &e)
		e.kind = kind
		if typed && bytes.HasSuffix(kind, []byte(".delta")) {
			d.repeated = e
			d.last.Keep()
		}
	}
	if erred || string(e.kind) == "error" {
		d.to.Fail(f.Data)
	}
	return nil
}

func (d *decoder) event(kind []byte, e *event) {
	switch string(kind) {
	case "output_text.delta":
		d.to.Text(d.stream(e, "message"))
	case "refusal.delta":
		d.to.Refusal(d.stream(e, "message"))
	case "reasoning_text.delta", "reasoning.delta":
		d.to.Reasoning(d.stream(e, "reasoning"))
	case "reasoning_summary_text.delta":
		if p := d.find(e.index, e.itemID, "reasoning"); p.streamed && p.summary != e.summary {
			d.to.Reasoning([]byte(paragraph))
		}
		d.to.Reasoning(d.stream(e, "reasoning"))
	case "function_call_arguments.delta":
		d.arguments(e, "function_call")
	case "custom_tool_call_input.delta":
		d.arguments(e, "custom_tool_call")
	case "created":
		d.to.StoredID = wire.SafeToken(wordIn(jsonx.Read(e.response), "id"))
	case "output_item.added", "output_item.done":
		it := d.readItem(e.item)
		d.report(d.findItem(e.index, &it), &it, string(kind) == "output_item.done")
	case completed, incomplete, cancelled, failed:
		res, _ := d.readResponse(e.response) // the frame was valid
		// Where the event and the status differ, the one that says "not whole" is believed.
		if res.status == "" || res.status == completed {
			res.status = string(kind)
		}
		d.conclude(&res)
		d.to.Done()
	}
}

// stream returns the event's delta, and remembers that its item came in pieces.
func (d *decoder) stream(e *event, kind string) []byte {
	if len(d.delta) > 0 {
		p := d.find(e.index, e.itemID, kind)
		p.streamed = true
		p.summary = e.summary
	}
	return d.delta
}

func (d *decoder) arguments(e *event, kind string) {
	c := d.to.Call(d.find(e.index, e.itemID, kind).place)
	c.Args = append(c.Args, d.delta...)
}

// A response holds what matters in a response object. Output and fault are raw.
type response struct {
	finish
	object, output, fault []byte
	searches              int64
	counted               bool
}

func (d *decoder) readResponse(raw []byte) (res response, err error) {
	r := &d.r
	r.Reset(raw)
	for name := range r.Object() {
		if r.Null() {
			continue
		}
		switch string(name) {
		case "id":
			if d.to.StoredID == "" {
				d.to.StoredID = wire.SafeToken(r.Word())
			}
		case "object":
			res.object = r.Word()
		case "status":
			res.status = r.String()
		case "incomplete_details":
			res.detail = string(wordIn(r, "reason"))
		case "output":
			res.output = r.Raw()
		case "error":
			res.fault = r.Raw()
		case "usage":
			if openai.ReadUsage(r, d.to) {
				d.to.Usage.Source = llm.Reported
			}
		case "service_tier":
			d.to.Usage.Tier = wire.SafeToken(r.Word())
		case "tool_usage":
			res.searches = d.toolUsage()
		case "input_tokens":
			res.counted = r.Kind() == jx.Number
		case "finis":
			d.to.Stated(r.Raw())
		}
	}
	return res, r.End()
}

func (d *decoder) Body(body []byte) error {
	before := d.to.Usage
	res, err := d.readResponse(body)
	switch {
	case err != nil:
		d.to.Usage = before
		return err
	case d.counting && res.counted:
		d.to.Recognize()
		d.to.Finish(end.EndTurn, nil)
	case string(res.object) == "response", res.status != "" && res.output != nil:
		d.to.Recognize()
		d.conclude(&res)
	case res.fault != nil, string(res.object) == "error":
		d.to.Fail(body)
	}
	return nil
}

// conclude reports the content that no event brought, and then the finish value.
func (d *decoder) conclude(res *response) {
	d.remainder(res.output)
	d.to.Usage.Searches = cmp.Or(res.searches, d.to.Usage.Searches)
	if res.status == completed && res.detail != "" {
		res.status = incomplete
	}
	switch {
	case res.fault != nil:
		d.to.Fail(res.fault) // the rest of a response echoes the request
	case res.status == failed:
		d.to.Abort(end.Error, []byte(failed))
	case res.status != "":
		d.to.Finish(res.reason(), []byte(res.native()))
	}
}
