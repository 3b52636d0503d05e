package gemini

import (
	"bytes"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// AppendAnswer implements [wire.Replier]. State rides on text where it can: the
// Go SDK leaves a buffered answer that has an empty part out of a chat's history.
func (r replier) AppendAnswer(dst []byte, h wire.Head, parts []llm.Part, c *wire.Closing) []byte {
	return appendResponse(dst, h, c, func(w *jsonx.Writer) {
		start, signatures := len(w.Bytes()), placeSignatures(parts)
		for i := range parts {
			switch p := &parts[i]; p.Kind {
			case llm.TextPart:
				writeText(w, p.Text, signatures[i])
			case llm.CallPart:
				writeCall(w, p.Call, signatureOf(p))
			case llm.ReasoningPart:
				r.writeReasoning(w, p.Text, signatures[i])
			default:
			}
		}
		if len(w.Bytes()) == start { // callers reach for the first part
			writeText(w, "", "")
		}
	})
}

func (r replier) writeReasoning(w *jsonx.Writer, text, signature string) {
	if r.thoughts && text != "" {
		w.Object(func() {
			w.Put("text", text)
			w.PutBool("thought", true)
			w.PutSome("thoughtSignature", signature)
		})
	} else if signature != "" {
		writeText(w, "", signature)
	}
}

// appendResponse writes a buffered answer, or the last event of a stream.
func appendResponse(dst []byte, h wire.Head, c *wire.Closing, parts func(w *jsonx.Writer)) []byte {
	return jsonx.AppendObject(dst, func(w *jsonx.Writer) {
		w.PutArray("candidates", func() {
			w.Object(func() {
				w.PutObject("content", func() {
					w.Put("role", "model")
					w.PutArray("parts", func() { parts(w) })
				})
				w.PutSome("finishReason", finishOf(c.Ending))
				w.PutInt("index", 0)
			})
		})
		w.PutObject("usageMetadata", func() {
			u := c.Usage
			w.PutInt("promptTokenCount", u.Prompt())
			w.PutInt("candidatesTokenCount", u.Output-u.Reasoning)
			w.PutInt("totalTokenCount", u.Total())
			putPositive(w, "cachedContentTokenCount", u.CacheRead)
			putPositive(w, "thoughtsTokenCount", u.Reasoning)
		})
		w.Put("modelVersion", h.Model)
		w.Put("responseId", h.ID)
		wire.PutEnding(w, c.Ending)
	})
}

func signatureOf(p *llm.Part) string {
	if p.State == nil {
		return ""
	}
	return p.State.Data
}

func writeText(w *jsonx.Writer, text, signature string) {
	w.Object(func() {
		w.Put("text", text)
		w.PutSome("thoughtSignature", signature)
	})
}

// writeCall reports whether it had to wrap arguments that are no JSON object,
// which Gemini and its SDKs cannot take.
func writeCall(w *jsonx.Writer, call *llm.ToolCall, signature string) (wrapped bool) {
	args := bytes.TrimSpace(call.Args)
	if len(args) == 0 {
		args = []byte("{}")
	}
	wrapped = args[0] != '{' || jsonx.Check(args) != nil
	w.Object(func() {
		w.PutObject("functionCall", func() {
			w.PutSome("id", call.ID)
			w.Put("name", call.Name)
			if wrapped {
				w.PutObject("args", func() { w.Put("arguments", string(args)) })
			} else {
				w.PutRaw("args", args)
			}
		})
		w.PutSome("thoughtSignature", signature)
	})
	return wrapped
}
