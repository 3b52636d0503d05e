package gemini

import (
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
)

// proxyDone is a terminator that Google never sends, and some proxies add.
const proxyDone = "[DONE]"

// A decoder reads responses. An event of a stream has the shape of a whole answer.
type decoder struct {
	op  wire.Operation
	out *wire.Reading
	r   jsonx.Reader

	last  jsonx.Template
	calls int64

	// Of the response being read.
	parts    int
	text     []byte // of its last part
	thought  bool
	counts   counts
	finishes []finish // reported once it proves whole
}

type counts struct {
	wire.Totals
	forTool int64
	given   bool
}

type finish struct {
	reason end.Reason
	native []byte
	choice int64
}

// NewDecoder implements [wire.Provider].
func (Dialect) NewDecoder(op wire.Operation, r *wire.Reading) wire.Decoder {
	return &decoder{op: op, out: r}
}

// Frame implements [wire.Decoder].
func (d *decoder) Frame(f sse.Frame) error {
	if d.last.Match(f.Data) {
		d.say(nil)
		d.count()
		return nil
	}
	if string(f.Data) == proxyDone {
		d.out.Done()
		return nil
	}
	return d.Body(f.Data)
}

// Body implements [wire.Decoder].
func (d *decoder) Body(body []byte) error {
	d.r.Learn(&d.last, body)
	d.parts = 0
	d.counts = counts{}
	d.finishes = d.finishes[:0]
	failed := false
	for range repeated(&d.r) { // an error may come inside an array
		for name := range d.r.Object() {
			if !d.r.Null() {
				failed = failed || string(name) == "error"
				d.member(name)
			}
		}
	}
	if err := d.r.End(); err != nil {
		return err
	}
	if failed {
		d.out.Fail(body)
	}
	for _, f := range d.finishes {
		d.out.FinishChoice(f.choice, f.reason, f.native)
	}
	if d.parts == 1 && len(d.finishes) == 0 {
		d.last.Keep()
	}
	clear(d.finishes)
	return nil
}

func (d *decoder) member(name []byte) {
	switch string(name) {
	case "candidates":
		d.out.Recognize()
		for i := range d.r.Array() {
			d.candidate(i)
		}
	case "promptFeedback":
		d.out.Recognize()
		if native := jsonx.Read(jsonx.Member(d.r.Raw(), "blockReason")).Word(); len(native) > 0 {
			d.finishes = append(d.finishes, finish{reason: end.Refusal, native: native})
			d.out.Done() // no candidate will come, however many were asked for
		}
	case "usageMetadata":
		d.out.Recognize()
		d.usage()
	case "totalTokens":
		d.whole(wire.Count)
	case "embedding", "embeddings":
		d.whole(wire.Embed)
	case "finis":
		d.out.Stated(d.r.Raw())
	}
}

// whole takes the member that is all of an answer to op.
func (d *decoder) whole(op wire.Operation) {
	if d.op == op {
		d.out.Recognize()
		d.finishes = append(d.finishes, finish{reason: end.EndTurn})
	}
}

func (d *decoder) candidate(position int) {
	r := &d.r
	index := int64(position)
	var native []byte
	for name := range r.Object() {
		switch string(name) {
		case "content":
			if position > 0 {
				d.out.Other("candidates")
				r.Unique()
			}
			d.content()
		case "index":
			index = r.Int()
		case "finishReason":
			native = r.Word()
		case "groundingMetadata":
			d.grounding()
		}
	}
	d.out.Choice(index)
	if len(native) > 0 && string(native) != finishUnset {
		d.finishes = append(d.finishes, finish{reasonOf(string(native)), native, index})
	}
}

func (d *decoder) content() {
	for name := range d.r.Object() {
		if string(name) == "parts" {
			for range d.r.Array() {
				d.part()
			}
		}
	}
}

func (d *decoder) part() {
	var (
		r         = &d.r
		signature []byte
		call      *wire.Call
	)
	d.text = d.text[:0]
	d.thought = false
	d.parts++
	for name := range r.Object() {
		if r.Null() {
			continue
		}
		switch string(name) {
		case "text":
			r.VaryText(&d.text)
			continue
		case "thought":
			d.thought = r.Bool()
			continue
		case "thoughtSignature":
			signature = r.Word()
		case "functionCall":
			call = d.call()
		case "inlineData", "fileData", "executableCode", "codeExecutionResult", "toolCall", "toolResponse":
			d.out.Other(string(name))
		}
		r.Unique() // the part is more than text
	}
	if call != nil {
		call.State = string(signature)
		signature = nil
	}
	d.say(signature)
}

func (d *decoder) say(signature []byte) {
	// A signature ends the reasoning that led to its part.
	if d.thought {
		d.out.Reasoning(d.text)
		d.out.State(signature)
	} else {
		d.out.State(signature)
		d.out.Text(d.text)
	}
}

func (d *decoder) call() *wire.Call {
	var id, tool, args []byte
	for name := range d.r.Object() {
		switch {
		case d.r.Null():
		case string(name) == "id":
			id = d.r.Word()
		case string(name) == "name":
			tool = d.r.Word()
		case string(name) == "args":
			args = d.r.Raw()
		}
	}
	if len(tool) == 0 && d.calls > 0 { // more of a call's arguments, which only a caller in this dialect can ask for
		d.out.Other("partialArgs")
		return nil
	}
	if args == nil {
		args = []byte("{}")
	}
	d.calls++
	c := d.out.Call(d.calls)
	c.ID = string(id)
	c.Name = string(tool)
	c.Args = append(c.Args, args...)
	return c
}
