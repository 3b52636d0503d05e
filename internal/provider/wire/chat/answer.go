package chat

import (
	"slices"
	"strings"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

func (replier) AppendAnswer(dst []byte, h wire.Head, parts []llm.Part, c *wire.Closing) []byte {
	return jsonx.AppendObject(dst, func(w *jsonx.Writer) {
		putHead(w, h, "chat.completion")
		putChoice(w, c.Ending, func() {
			w.PutObject("message", func() {
				putAssistant(w, parts)
				w.PutOrNull("refusal", "")
				putReasoning(w, parts)
			})
			w.PutOrNull("logprobs", "")
		})
		putUsage(w, c.Usage)
	})
}

// putChoice writes the only choice as it finishes, and the ending beside it.
func putChoice(w *jsonx.Writer, e end.Ending, content func()) {
	w.PutArray("choices", func() {
		w.Object(func() {
			w.PutInt("index", 0)
			content()
			w.PutOrNull("finish_reason", finishValue(e))
		})
	})
	wire.PutEnding(w, e)
}

// putAssistant writes the standard members of a message, in an answer or in a request.
func putAssistant(w *jsonx.Writer, parts []llm.Part) {
	w.Put("role", "assistant")
	text := join(parts, llm.TextPart, "")
	if !has(parts, llm.CallPart) {
		w.Put("content", text)
		return
	}
	w.PutOrNull("content", text)
	putCalls(w, parts)
}

func putCalls(w *jsonx.Writer, parts []llm.Part) {
	if !has(parts, llm.CallPart) {
		return
	}
	w.PutArray("tool_calls", func() {
		for i := range parts {
			if p := &parts[i]; p.Kind == llm.CallPart {
				w.Object(func() {
					putCall(w, p.Call)
					putSignature(w, stateOf(p))
				})
			}
		}
	})
}

func putReasoning(w *jsonx.Writer, parts []llm.Part) {
	w.PutSome("reasoning_content", join(parts, llm.ReasoningPart, ""))
	var sealed []string
	for i := range parts {
		if p := &parts[i]; p.Kind == llm.ReasoningPart && stateOf(p) != "" {
			sealed = append(sealed, p.State.Data)
		}
	}
	if len(sealed) > 0 {
		w.PutArray("reasoning_details", func() {
			for i, s := range sealed {
				writeSealed(w, s, int64(i))
			}
		})
	}
}

func putCall(w *jsonx.Writer, call *llm.ToolCall) {
	w.Put("id", call.ID)
	w.Put("type", "function")
	w.PutObject("function", func() {
		w.Put("name", call.Name)
		w.FieldStart("arguments")
		if len(call.Args) == 0 {
			w.Str("{}")
		} else {
			w.ByteStr(call.Args)
		}
	})
}

func putUsage(w *jsonx.Writer, u llm.Usage) {
	w.PutObject("usage", func() {
		w.PutInt("prompt_tokens", u.Prompt())
		w.PutInt("completion_tokens", u.Output)
		w.PutInt("total_tokens", u.Total())
		w.PutObject("prompt_tokens_details", func() {
			w.PutInt("cached_tokens", u.CacheRead)
			w.PutInt("cache_write_tokens", u.CacheWrite)
		})
		w.PutObject("completion_tokens_details", func() { w.PutInt("reasoning_tokens", u.Reasoning) })
	})
}

func has(parts []llm.Part, kind llm.Kind) bool {
	return slices.ContainsFunc(parts, func(p llm.Part) bool { return p.Kind == kind })
}

// join returns the text of the parts of one kind. It copies nothing if there is only one.
func join(parts []llm.Part, kind llm.Kind, separator string) string {
	texts := make([]string, 0, 8)
	for i := range parts {
		if p := &parts[i]; p.Kind == kind && p.Text != "" {
			texts = append(texts, p.Text)
		}
	}
	return strings.Join(texts, separator)
}
