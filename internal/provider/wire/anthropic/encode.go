package anthropic

import (
	"strconv"

	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// replier needs nothing of the request.
type replier struct{}

// NewEncoder implements [wire.Replier].
func (replier) NewEncoder(h wire.Head) wire.Encoder { return &encoder{head: h, index: -1} }

type encoder struct {
	head  wire.Head
	open  llm.Kind // of the open block, if any
	index int64    // of the last block
	// prefix begins every delta of the open block.
	prefix []byte
}

const messageStop = "event: message_stop\ndata: {\"type\":\"message_stop\"}\n\n"

func appendEvent(dst []byte, kind string, members func(w *jsonx.Writer)) []byte {
	return sse.Close(jsonx.AppendObject(sse.Open(dst, kind), func(w *jsonx.Writer) {
		w.Put("type", kind)
		members(w)
	}))
}

// Start implements [wire.Encoder].
func (e *encoder) Start(dst []byte, u llm.Usage) []byte {
	return appendEvent(dst, "message_start", func(w *jsonx.Writer) {
		w.PutObject("message", func() {
			putHead(w, e.head)
			w.PutArray("content", func() {})
			w.PutOrNull("stop_reason", "")
			w.PutOrNull("stop_sequence", "")
			putUsage(w, u)
		})
	})
}

// Text implements [wire.Encoder].
func (e *encoder) Text(dst, delta []byte) []byte {
	if e.open != llm.TextPart {
		dst = e.begin(dst, llm.TextPart, func(w *jsonx.Writer) { putText(w, "") })
	}
	return e.delta(dst, `"text_delta","text":`, delta)
}

// Reasoning implements [wire.Encoder].
func (e *encoder) Reasoning(dst, delta []byte) []byte {
	return e.delta(e.think(dst), `"thinking_delta","thinking":`, delta)
}

// State implements [wire.Encoder].
func (e *encoder) State(dst []byte, sealed string) []byte {
	return e.stop(e.delta(e.think(dst), `"signature_delta","signature":`, []byte(sealed)))
}

// Call implements [wire.Encoder].
func (e *encoder) Call(dst []byte, call *llm.ToolCall, _ string) []byte {
	dst = e.begin(dst, llm.CallPart, func(w *jsonx.Writer) { putCall(w, call, emptyObject) })
	input, _ := inputOf(call)
	return e.stop(e.delta(dst, `"input_json_delta","partial_json":`, input))
}

// Close implements [wire.Encoder]. Every count goes out again, since those of
// message_start may have been estimates.
func (e *encoder) Close(dst []byte, c *wire.Closing) []byte {
	dst = appendEvent(e.stop(dst), "message_delta", func(w *jsonx.Writer) {
		w.PutObject("delta", func() { putStop(w, c) })
		putUsage(w, c.Usage)
		wire.PutEnding(w, c.Ending)
	})
	return append(dst, messageStop...)
}

func (e *encoder) think(dst []byte) []byte {
	if e.open == llm.ReasoningPart {
		return dst
	}
	return e.begin(dst, llm.ReasoningPart, func(w *jsonx.Writer) { putThought(w, "", "") })
}

func (e *encoder) begin(dst []byte, kind llm.Kind, block func(w *jsonx.Writer)) []byte {
	dst = e.stop(dst)
	e.open = kind
	e.index++
	e.prefix = append(e.prefix[:0], "event: content_block_delta\n"+`data: {"type":"content_block_delta","index":`...)
	e.prefix = append(strconv.AppendInt(e.prefix, e.index, 10), `,"delta":{"type":`...)
	return appendEvent(dst, "content_block_start", func(w *jsonx.Writer) {
		w.PutInt("index", e.index)
		w.PutObject("content_block", func() { block(w) })
	})
}

func (e *encoder) delta(dst []byte, lead string, piece []byte) []byte {
	dst = append(append(dst, e.prefix...), lead...)
	return append(jsonx.AppendBytes(dst, piece), "}}\n\n"...)
}

func (e *encoder) stop(dst []byte) []byte {
	if e.open == "" {
		return dst
	}
	e.open = ""
	return appendEvent(dst, "content_block_stop", func(w *jsonx.Writer) { w.PutInt("index", e.index) })
}
