package anthropic

import (
	"bytes"
	"strings"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// AppendAnswer implements [wire.Replier].
func (replier) AppendAnswer(dst []byte, h wire.Head, parts []llm.Part, c *wire.Closing) []byte {
	return jsonx.AppendObject(dst, func(w *jsonx.Writer) {
		putHead(w, h)
		w.PutArray("content", func() {
			for i := range parts {
				w.Object(func() { putModelPart(w, &parts[i]) })
			}
		})
		putStop(w, c)
		putUsage(w, c.Usage)
		wire.PutEnding(w, c.Ending)
	})
}

func putHead(w *jsonx.Writer, h wire.Head) {
	w.Put("id", "msg_"+h.ID)
	w.Put("type", "message")
	w.Put("role", "assistant")
	w.Put("model", h.Model)
}

func putStop(w *jsonx.Writer, c *wire.Closing) {
	var matched string
	if c.Ending.Reason == end.StopSequence {
		matched = c.Stop
	}
	w.PutOrNull("stop_reason", stopReason(c.Ending))
	w.PutOrNull("stop_sequence", matched)
}

// putModelPart writes text, reasoning or a call, which have one form in answers
// and in history. It reports whether a call's arguments had to be wrapped.
func putModelPart(w *jsonx.Writer, p *llm.Part) (wrapped bool) {
	switch p.Kind {
	case llm.ReasoningPart:
		putThought(w, p.Text, stateOf(p))
	case llm.CallPart:
		var input []byte
		input, wrapped = inputOf(p.Call)
		putCall(w, p.Call, input)
	default:
		putText(w, p.Text)
	}
	return wrapped
}

func stateOf(p *llm.Part) string {
	if p.State == nil {
		return ""
	}
	return p.State.Data
}

func putText(w *jsonx.Writer, text string) {
	w.Put("type", "text")
	w.Put("text", text)
}

func putThought(w *jsonx.Writer, text, state string) {
	if data, redacted := strings.CutPrefix(state, redactedMark); redacted {
		w.Put("type", "redacted_thinking")
		w.Put("data", data)
		return
	}
	w.Put("type", "thinking")
	w.Put("thinking", text)
	w.Put("signature", state)
}

func putCall(w *jsonx.Writer, call *llm.ToolCall, input []byte) {
	w.Put("type", "tool_use")
	w.Put("id", call.ID)
	w.Put("name", call.Name)
	w.PutRaw("input", input)
}

var emptyObject = []byte("{}")

// inputOf returns a call's arguments as the object that they must be here.
// Anything else that a model wrote is kept, as a string inside one.
func inputOf(call *llm.ToolCall) (input []byte, wrapped bool) {
	args := bytes.TrimSpace(call.Args)
	switch {
	case len(args) == 0, string(args) == "null":
		return emptyObject, false
	case args[0] == '{' && jsonx.Check(args) == nil:
		return args, false
	}
	return append(jsonx.AppendBytes([]byte(`{"arguments":`), args), '}'), true
}
