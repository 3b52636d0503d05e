package gemini

import (
	"strings"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// eventEnd is Google's own. Its Go SDK misreads a stream that mixes line ends.
const eventEnd = "\r\n\r\n"

const partsOpen = `data: {"candidates":[{"content":{"role":"model","parts":[`

// A replier shows reasoning only to a caller that asked for it, as Gemini does.
type replier struct{ thoughts bool }

// An encoder writes one event for each part.
type encoder struct {
	replier
	head       wire.Head
	partsClose []byte
}

// NewEncoder implements [wire.Replier].
func (r replier) NewEncoder(h wire.Head) wire.Encoder {
	rest := jsonx.AppendString([]byte(`]},"index":0}],"modelVersion":`), h.Model)
	rest = jsonx.AppendString(append(rest, `,"responseId":`...), h.ID)
	return &encoder{replier: r, head: h, partsClose: append(rest, "}"+eventEnd...)}
}

// Start writes nothing: Gemini's streams have no preamble.
func (*encoder) Start(dst []byte, _ llm.Usage) []byte { return dst }

func (e *encoder) Text(dst, delta []byte) []byte {
	return e.text(dst, delta, "}")
}

func (e *encoder) Reasoning(dst, delta []byte) []byte {
	if !e.thoughts {
		return dst
	}
	return e.text(dst, delta, `,"thought":true}`)
}

func (e *encoder) State(dst []byte, sealed string) []byte {
	if sealed == "" {
		return dst
	}
	return e.part(dst, func(w *jsonx.Writer) { writeText(w, "", sealed) })
}

func (e *encoder) Call(dst []byte, call *llm.ToolCall, sealed string) []byte {
	return e.part(dst, func(w *jsonx.Writer) { writeCall(w, call, sealed) })
}

func (e *encoder) Close(dst []byte, c *wire.Closing) []byte {
	dst = appendResponse(append(dst, "data: "...), e.head, c, func(w *jsonx.Writer) { writeText(w, "", "") })
	return append(dst, eventEnd...)
}

func (e *encoder) text(dst, delta []byte, rest string) []byte {
	dst = append(dst, partsOpen+`{"text":`...)
	dst = oneLine(jsonx.AppendBytes(dst, delta), len(dst))
	return append(append(dst, rest...), e.partsClose...)
}

func (e *encoder) part(dst []byte, write func(w *jsonx.Writer)) []byte {
	dst = append(dst, partsOpen...)
	return append(oneLine(jsonx.Append(dst, write), len(dst)), e.partsClose...)
}

// lineBreaks rewrites valid JSON. The JavaScript SDK also ends a line at
// Unicode's two separators, and then reads no further event.
var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ", "\u2028", `\u2028`, "\u2029", `\u2029`)

// oneLine keeps the JSON in b[from:] on one line.
func oneLine(b []byte, from int) []byte {
	for i := from; i < len(b); i++ {
		if c := b[i]; c == '\n' || c == '\r' || c == 0xe2 && i+2 < len(b) && b[i+1] == 0x80 && b[i+2]|1 == 0xa9 {
			return append(b[:i], lineBreaks.Replace(string(b[i:]))...)
		}
	}
	return b
}

// AppendKeepAlive implements [wire.Caller]. The SDKs reject a comment and hand
// an empty event on to their users, but pass over blank lines.
func (Dialect) AppendKeepAlive(dst []byte, _ bool) []byte { return append(dst, eventEnd...) }
