package anthropic

import (
	"bytes"
	"cmp"

	"github.com/go-faster/jx"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

type decoder struct {
	op    wire.Operation
	out   *wire.Reading
	r     jsonx.Reader
	meter meter
	last  jsonx.Template
	event event
	// counted is set once a message_delta has counted the output.
	counted bool
	// calls has the index of each tool_use block, and whether its input has
	// begun to stream. The provider's own tools stream their input alike.
	calls map[int64]bool
	// signature is that of the thinking block at index signed, until the block ends.
	signature []byte
	signed    int64
}

// NewDecoder implements [wire.Provider].
func (Dialect) NewDecoder(op wire.Operation, r *wire.Reading) wire.Decoder {
	r.MayBeEmpty = true
	return &decoder{op: op, out: r}
}

// An event holds one frame's members, which may come in any order.
type event struct {
	kind  []byte
	index int64
	// piece is the text of a delta, and pieceName its member.
	pieceName, piece []byte
	stopReason       []byte
	message, block   []byte
}

// Frame implements [wire.Decoder].
func (d *decoder) Frame(f sse.Frame) error {
	e := &d.event
	if d.last.Match(f.Data) {
		d.extend(e)
		return nil
	}
	// some relays add OpenAI's terminator, which proves nothing here
	if len(f.Data) == 0 || string(f.Data) == "[DONE]" {
		return nil
	}
	*e = event{kind: f.Event, piece: e.piece[:0]}
	r, typed := &d.r, false
	r.Learn(&d.last, f.Data)
	for name := range r.Object() {
		switch string(name) {
		case "type":
			e.kind = r.Word()
			typed = true
		case "index":
			e.index = r.Int()
		case "delta":
			d.delta(e)
			r.VarySpace() // the API pads its events here
		case "message":
			e.message = r.Raw()
		case "content_block":
			e.block = r.Raw()
		case "usage":
			d.counted = d.usage() || d.counted
			r.Unique()
		default:
			d.aside(name, f.Data)
		}
	}
	if err := r.End(); err != nil {
		return err
	}
	if typed && string(e.kind) == "content_block_delta" {
		d.last.Keep()
	}
	return d.apply(e, f.Data)
}

func (d *decoder) delta(e *event) {
	for name := range d.r.Object() {
		switch string(name) {
		case "text", "thinking", "partial_json", "signature":
			if d.r.Kind() == jx.String && len(e.piece) == 0 {
				e.pieceName = name
				d.r.VaryText(&e.piece)
			}
		case "citation":
			d.r.Unique()
			d.out.Other("citations")
		case "stop_reason":
			e.stopReason = d.r.Word()
		case "stop_sequence":
			d.out.Stop = string(d.r.Word())
		case "stop_details":
			d.meter.waived = readWaiver(&d.r)
		case "container":
			d.container()
		}
	}
}

func (d *decoder) apply(e *event, data []byte) (err error) {
	switch string(e.kind) {
	case "content_block_delta":
		d.extend(e)
	case "content_block_start":
		d.endThought()
		d.r.Reset(e.block)
		d.block(e.index)
	case "content_block_stop":
		if e.index == d.signed {
			d.endThought()
		}
	case "message_start":
		if e.message != nil {
			err = d.message(e.message)
		}
	case "message_delta":
		d.finish(e.stopReason)
		d.doubtOutput()
	case "message_stop":
		d.doubtOutput()
		d.out.Done()
	case "ping":
	case "error":
		d.out.Fail(data)
		return nil
	default:
		return nil
	}
	d.out.Recognize()
	return err
}

func (d *decoder) extend(e *event) {
	switch string(e.pieceName) {
	case "text":
		d.out.Text(e.piece)
	case "thinking":
		d.out.Reasoning(e.piece)
	case "signature":
		d.signature = append(d.signature, e.piece...)
		d.signed = e.index
	case "partial_json":
		streaming, ok := d.calls[e.index]
		if !ok || len(e.piece) == 0 {
			return
		}
		call := d.out.Call(e.index)
		if !streaming { // what streams replaces the input that the block began with
			call.Args = nil
			d.calls[e.index] = true
		}
		call.Args = append(call.Args, e.piece...)
	}
}

func (d *decoder) endThought() {
	d.out.State(d.signature)
	d.signature = d.signature[:0]
}

// doubtOutput marks usage whose output was counted only before the model wrote.
func (d *decoder) doubtOutput() {
	if !d.counted && d.out.Usage.Source == llm.Reported {
		d.out.Usage.Source = llm.Estimated
	}
}

func (d *decoder) finish(native []byte) {
	if len(native) > 0 {
		d.endThought()
		d.out.Finish(reasonOf(native), native)
	}
	if d.counted {
		d.meter.settle(d.out)
	}
}

func (d *decoder) usage() (output bool) {
	output = d.meter.read(&d.r)
	d.out.Usage = d.meter.usage()
	d.out.Counted()
	if d.meter.inUS {
		d.out.Extras().Region = "us"
	}
	d.out.Summed = d.out.Summed || d.meter.iterations > 1 || d.meter.beside.Total() > 0
	return output
}

func (d *decoder) container() {
	for name := range d.r.Object() {
		if string(name) == "id" {
			d.out.Extras().Container = wire.SafeToken(d.r.Word())
		}
	}
}

// aside reads the members that any event or body may have.
func (d *decoder) aside(name, whole []byte) {
	switch {
	case d.r.Null():
	case string(name) == "error":
		d.out.Fail(whole)
	case string(name) == "finis":
		d.out.Stated(d.r.Raw())
	}
}

// Body implements [wire.Decoder].
func (d *decoder) Body(body []byte) error { return d.message(body) }

// message reads a whole answer, or the start of a streamed one.
func (d *decoder) message(body []byte) error {
	r := &d.r
	r.Reset(body)
	var native []byte
	for name := range r.Object() {
		switch string(name) {
		case "type":
			if string(r.Word()) == "message" && d.op == wire.Generate {
				d.out.Recognize()
			}
		case "content":
			for i := range r.Array() {
				d.block(int64(i))
				d.endThought()
			}
		case "stop_reason":
			d.out.Recognize()
			native = r.Word()
		case "stop_sequence":
			d.out.Stop = r.String()
		case "stop_details":
			d.meter.waived = readWaiver(r)
		case "container":
			d.container()
		case "usage":
			d.usage()
		case "input_tokens":
			if d.op == wire.Count && r.Kind() == jx.Number {
				d.out.Recognize()
				d.out.Finish(end.EndTurn, nil)
			}
		default:
			d.aside(name, body)
		}
	}
	d.counted = d.counted || len(native) > 0
	d.finish(native)
	return r.End()
}

// block reads a whole content block, or the start of a streamed one.
func (d *decoder) block(index int64) {
	r := &d.r
	var kind, text, state, id, tool, input []byte
	var hasResults bool
	for name := range r.Object() {
		switch string(name) {
		case "type":
			kind = r.Word()
		case "text", "thinking":
			if len(text) == 0 {
				text = r.Text()
			}
		case "signature", "data":
			if len(state) == 0 {
				state = r.Word()
			}
		case "id":
			id = r.Word()
		case "name":
			tool = r.Word()
		case "input":
			if !r.Null() {
				input = r.Raw()
			}
		case "content":
			hasResults = r.Kind() == jx.Array // a search that failed has an object here, and is free
		case "trigger":
			d.meter.waivers = append(d.meter.waivers, readWaiver(r))
		case "citations":
			for range r.Array() {
				d.out.Other("citations")
			}
		}
	}
	switch string(kind) {
	case "text":
		d.out.Text(text)
	case "thinking":
		d.out.Thinks = true
		d.out.Reasoning(text)
		d.signature = append(d.signature, state...)
		d.signed = index
	case "redacted_thinking":
		d.out.State(redactedState(state))
	case "tool_use":
		d.startCall(index, id, tool, input)
	default: // the provider ran a tool, or compacted
		d.out.Other(cmp.Or(wire.SafeToken(kind), "content"))
		d.out.Summed = true
		if string(kind) == "web_search_tool_result" && hasResults {
			d.out.Searches++
		}
	}
}

func (d *decoder) startCall(index int64, id, name, input []byte) {
	call := d.out.Call(index)
	call.ID = string(id)
	call.Name = string(name)
	// A stream's placeholder must not pass for whole arguments.
	if len(bytes.Trim(input, "{} \t\r\n")) > 0 {
		call.Args = bytes.Clone(input)
	}
	if d.calls == nil {
		d.calls = map[int64]bool{}
	}
	d.calls[index] = false
}
