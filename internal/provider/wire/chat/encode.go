package chat

import (
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A replier needs nothing of the request.
type replier struct{}

func (replier) NewEncoder(h wire.Head) wire.Encoder {
	open := jsonx.Append(sse.Open(make([]byte, 0, 256), ""), func(w *jsonx.Writer) {
		w.ObjStart()
		putHead(w, h, chunkObject)
	})
	return &encoder{head: h, prefix: append(open, `,"choices":[{"index":0,"delta":`...)}
}

const chunkObject = "chat.completion.chunk"

func putHead(w *jsonx.Writer, h wire.Head, object string) {
	w.Put("id", "chatcmpl-"+h.ID)
	w.Put("object", object)
	w.PutInt("created", h.Created)
	w.Put("model", h.Model)
}

type encoder struct {
	head          wire.Head
	prefix        []byte // a chunk, up to its delta
	calls, states int64
}

// afterDelta ends a chunk that does not finish the choice.
const afterDelta = `,"finish_reason":null}]}` + "\n\n"

func (e *encoder) Start(dst []byte, _ llm.Usage) []byte {
	return e.piece(dst, `{"role":"assistant","content":`, nil)
}

func (e *encoder) Text(dst, delta []byte) []byte { return e.piece(dst, `{"content":`, delta) }

func (e *encoder) Reasoning(dst, delta []byte) []byte {
	return e.piece(dst, `{"reasoning_content":`, delta)
}

func (e *encoder) piece(dst []byte, opening string, text []byte) []byte {
	dst = append(append(dst, e.prefix...), opening...)
	return append(jsonx.AppendBytes(dst, text), "}"+afterDelta...)
}

func (e *encoder) State(dst []byte, sealed string) []byte {
	if sealed == "" {
		return dst
	}
	e.states++
	return e.element(dst, "reasoning_details", func(w *jsonx.Writer) { writeSealed(w, sealed, e.states-1) })
}

func (e *encoder) Call(dst []byte, call *llm.ToolCall, _ string) []byte {
	e.calls++
	return e.element(dst, "tool_calls", func(w *jsonx.Writer) {
		w.Object(func() {
			w.PutInt("index", e.calls-1)
			putCall(w, call)
		})
	})
}

// element writes a chunk whose delta adds one element to a list.
func (e *encoder) element(dst []byte, list string, write func(w *jsonx.Writer)) []byte {
	dst = jsonx.Append(append(dst, e.prefix...), func(w *jsonx.Writer) {
		w.Object(func() { w.PutArray(list, func() { write(w) }) })
	})
	return append(dst, afterDelta...)
}

func (e *encoder) Close(dst []byte, c *wire.Closing) []byte {
	dst = e.chunk(dst, func(w *jsonx.Writer) {
		putChoice(w, c.Ending, func() { w.PutObject("delta", func() {}) })
	})
	if c.WantsUsage {
		dst = e.chunk(dst, func(w *jsonx.Writer) {
			w.PutArray("choices", func() {})
			putUsage(w, c.Usage)
		})
	}
	return sse.Close(append(sse.Open(dst, ""), terminator...))
}

func (e *encoder) chunk(dst []byte, members func(w *jsonx.Writer)) []byte {
	return sse.Close(jsonx.Append(sse.Open(dst, ""), func(w *jsonx.Writer) {
		w.Object(func() {
			putHead(w, e.head, chunkObject)
			members(w)
		})
	}))
}
