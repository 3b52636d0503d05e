package responses

import (
	"strconv"

	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A runForm names the events of an item whose text comes in deltas.
type runForm struct {
	prefix, part, partIndex string
	partEvents, textEvents  string
}

var (
	textRun      = &runForm{"msg", "output_text", "content_index", "response.content_part", "response.output_text"}
	reasoningRun = &runForm{
		"rs", "summary_text", "summary_index", "response.reasoning_summary_part", "response.reasoning_summary_text",
	}
)

// An encoder keeps what it has written, since the last events repeat all of it.
type encoder struct {
	*replier
	head     wire.Head
	sequence int64
	output   [][]byte // the items that are done

	run    *runForm // of the open item, or nil
	id     string
	text   []byte // a JSON string that lacks its closing quote
	prefix []byte // of each delta's event
}

func (rp *replier) NewEncoder(h wire.Head) wire.Encoder { return &encoder{replier: rp, head: h} }

func (e *encoder) event(dst []byte, kind string, members func(w *jsonx.Writer)) []byte {
	dst = jsonx.Append(sse.Open(dst, kind), func(w *jsonx.Writer) {
		w.Object(func() {
			w.Put("type", kind)
			members(w)
			w.PutInt("sequence_number", e.sequence)
		})
	})
	e.sequence++
	return sse.Close(dst)
}

func (e *encoder) writeOutput(w *jsonx.Writer) {
	for _, item := range e.output {
		w.Raw(item)
	}
}

func (e *encoder) Start(dst []byte, _ llm.Usage) []byte {
	for _, kind := range [...]string{"response.created", "response.in_progress"} {
		dst = e.event(dst, kind, func(w *jsonx.Writer) {
			w.PutObject("response", func() { e.putResponse(w, e.head, finish{status: inProgress}, e.writeOutput) })
		})
	}
	return dst
}

func (e *encoder) Text(dst, delta []byte) []byte { return e.delta(dst, textRun, delta) }

func (e *encoder) Reasoning(dst, delta []byte) []byte { return e.delta(dst, reasoningRun, delta) }

func (e *encoder) delta(dst []byte, form *runForm, delta []byte) []byte {
	if e.run != form {
		dst = e.openRun(e.closeRun(dst, completed, ""), form)
	}
	dst = append(dst, e.prefix...)
	from := len(dst)
	dst = jsonx.AppendBytes(dst, delta)
	e.text = append(e.text, dst[from+1:len(dst)-1]...)
	dst = strconv.AppendInt(append(dst, `,"sequence_number":`...), e.sequence, 10)
	e.sequence++
	return append(dst, "}\n\n"...)
}

func (e *encoder) openRun(dst []byte, form *runForm) []byte {
	e.run = form
	e.id = itemID(form.prefix, e.head, len(e.output))
	e.text = append(e.text[:0], '"')
	dst = e.added(dst, func(w *jsonx.Writer) { e.writeRun(w, inProgress, nil, "") })
	dst = e.partEvent(dst, ".added", []byte(`""`))

	kind := form.textEvents + ".delta"
	e.prefix = jsonx.Append(sse.Open(e.prefix[:0], kind), func(w *jsonx.Writer) {
		w.ObjStart()
		w.Put("type", kind)
		e.putTextPlace(w)
		w.FieldStart("delta")
	})
	return dst
}

func (e *encoder) closeRun(dst []byte, status, sealed string) []byte {
	if e.run == nil {
		return dst
	}
	e.text = append(e.text, '"')
	dst = e.event(dst, e.run.textEvents+".done", func(w *jsonx.Writer) {
		e.putTextPlace(w)
		w.PutRaw("text", e.text)
	})
	dst = e.partEvent(dst, ".done", e.text)
	dst = e.done(dst, func(w *jsonx.Writer) { e.writeRun(w, status, e.text, sealed) })
	e.run = nil
	return dst
}

func (e *encoder) writeRun(w *jsonx.Writer, status string, text []byte, sealed string) {
	if e.run == textRun {
		writeMessage(w, e.id, status, text)
	} else {
		writeReasoning(w, e.id, text, sealed)
	}
}

func (e *encoder) partEvent(dst []byte, step string, text []byte) []byte {
	return e.event(dst, e.run.partEvents+step, func(w *jsonx.Writer) {
		e.putPlace(w)
		w.FieldStart("part")
		writePart(w, e.run.part, text)
	})
}

func (e *encoder) putPlace(w *jsonx.Writer) {
	w.Put("item_id", e.id)
	w.PutInt("output_index", int64(len(e.output)))
	if e.run != nil {
		w.PutInt(e.run.partIndex, 0)
	}
}

func (e *encoder) putTextPlace(w *jsonx.Writer) {
	e.putPlace(w)
	if e.run == textRun {
		w.PutArray("logprobs", func() {})
	}
}

func (e *encoder) added(dst []byte, item func(w *jsonx.Writer)) []byte {
	return e.itemEvent(dst, "response.output_item.added", item)
}

func (e *encoder) done(dst []byte, item func(w *jsonx.Writer)) []byte {
	whole := jsonx.Append(nil, item)
	dst = e.itemEvent(dst, "response.output_item.done", func(w *jsonx.Writer) { w.Raw(whole) })
	e.output = append(e.output, whole)
	return dst
}

func (e *encoder) itemEvent(dst []byte, kind string, item func(w *jsonx.Writer)) []byte {
	return e.event(dst, kind, func(w *jsonx.Writer) {
		w.PutInt("output_index", int64(len(e.output)))
		w.FieldStart("item")
		item(w)
	})
}

func (e *encoder) State(dst []byte, sealed string) []byte {
	if e.run == reasoningRun {
		return e.closeRun(dst, completed, sealed)
	}
	dst = e.closeRun(dst, completed, "")
	id := itemID(reasoningRun.prefix, e.head, len(e.output))
	dst = e.added(dst, func(w *jsonx.Writer) { writeReasoning(w, id, nil, "") })
	return e.done(dst, func(w *jsonx.Writer) { writeReasoning(w, id, nil, sealed) })
}

func (e *encoder) Call(dst []byte, call *llm.ToolCall, _ string) []byte {
	dst = e.closeRun(dst, completed, "")
	c := e.restore(call, e.head, len(e.output))
	e.id = c.id
	dst = e.added(dst, func(w *jsonx.Writer) { c.write(w, inProgress) })
	if c.events != "" {
		dst = e.event(dst, c.events+".delta", func(w *jsonx.Writer) {
			e.putPlace(w)
			w.PutRaw("delta", c.payload)
		})
		dst = e.event(dst, c.events+".done", func(w *jsonx.Writer) {
			e.putPlace(w)
			w.Put("name", c.name)
			w.PutRaw(c.member, c.payload)
		})
	}
	return e.done(dst, func(w *jsonx.Writer) { c.write(w, completed) })
}

func (e *encoder) Close(dst []byte, c *wire.Closing) []byte {
	f, status := finishOf(c.Ending), incomplete
	if f.status == completed {
		status = completed
	}
	return e.event(e.closeRun(dst, status, ""), f.event(), func(w *jsonx.Writer) {
		w.PutObject("response", func() {
			e.putResponse(w, e.head, f, e.writeOutput)
			putUsage(w, c.Usage)
		})
		wire.PutEnding(w, c.Ending)
	})
}
