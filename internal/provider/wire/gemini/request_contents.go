package gemini

import (
	"cmp"
	"slices"
	"strings"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A madeCall is what a result needs of its call: Gemini pairs them by name and order.
type madeCall struct {
	name  string
	order int
}

func (w *requestWriter) conversation() {
	messages := w.req.Messages
	// Gemini demands a turn, so a system prompt that stands alone becomes one.
	lead := max(slices.IndexFunc(messages, func(m llm.Message) bool { return m.Role != llm.System }), 0)
	if slices.ContainsFunc(messages[:lead], speaks) {
		w.PutObject("systemInstruction", func() { w.PutArray("parts", func() { w.plainParts(messages[:lead]) }) })
	}
	messages = slices.DeleteFunc(slices.Clone(messages[lead:]), func(m llm.Message) bool { return !speaks(m) })
	w.PutArray("contents", func() {
		for len(messages) > 0 {
			model, n := messages[0].Role == llm.Assistant, 1
			for n < len(messages) && (messages[n].Role == llm.Assistant) == model {
				n++
			}
			role, parts := "user", w.userTurn
			if model {
				role = "model"
				parts = w.modelTurn
			}
			w.Object(func() {
				w.Put("role", role)
				w.PutArray("parts", func() { parts(messages[:n]) })
			})
			messages = messages[n:]
		}
	})
}

// speaks reports whether a message gives Gemini a part. It refuses a turn with none.
func speaks(m llm.Message) bool {
	for i := range m.Parts {
		p := &m.Parts[i]
		if p.Kind == llm.ReasoningPart {
			if m.Role == llm.Assistant && signatureOf(p) != "" {
				return true
			}
		} else if p.Kind != llm.TextPart || p.Text != "" {
			return true
		}
	}
	return false
}

// userTurn writes the results first, in the order of their calls.
func (w *requestWriter) userTurn(messages []llm.Message) {
	var results []*llm.ToolResult
	for _, m := range messages {
		if m.Role == llm.System {
			w.note(llm.SystemMoved, "messages")
		}
		for i := range m.Parts {
			if m.Parts[i].Kind == llm.ResultPart {
				results = append(results, m.Parts[i].Result)
			}
		}
	}
	slices.SortStableFunc(results, func(a, b *llm.ToolResult) int {
		return w.calls[a.CallID].order - w.calls[b.CallID].order
	})
	for _, result := range results {
		w.result(result)
	}
	// Only the newest models take media inside a result, and all take it beside one.
	for _, result := range results {
		for i := range result.Parts {
			if p := &result.Parts[i]; p.Kind == llm.MediaPart {
				w.note(llm.Emulated, "result.media")
				w.media(p.Media)
			}
		}
	}
	w.plainParts(messages)
}

func (w *requestWriter) plainParts(messages []llm.Message) {
	for _, m := range messages {
		for i := range m.Parts {
			p := &m.Parts[i]
			w.cache(p.Cache)
			switch {
			case p.Kind == llm.TextPart && p.Text != "":
				writeText(w.Writer, p.Text, "")
			case p.Kind == llm.MediaPart:
				w.media(p.Media)
			case p.Kind == llm.CallPart:
				w.fail(wire.Malformed("messages", "only the assistant can call a tool"))
			}
		}
	}
}

func (w *requestWriter) result(result *llm.ToolResult) {
	call, ok := w.calls[result.CallID]
	if !ok {
		w.fail(wire.Malformed("messages", "a tool result answers no earlier call"))
	}
	key, texts := "output", make([]string, 0, 4)
	if result.IsError {
		key = "error"
	}
	for i := range result.Parts {
		if p := &result.Parts[i]; p.Kind == llm.TextPart {
			texts = append(texts, p.Text)
		}
	}
	w.Object(func() {
		w.PutObject("functionResponse", func() {
			w.PutSome("id", result.CallID)
			w.Put("name", call.name)
			w.PutObject("response", func() {
				if result.Quoted != nil {
					w.PutRaw(key, result.Quoted)
				} else {
					w.Put(key, strings.Join(texts, "\n"))
				}
			})
		})
	})
}

func (w *requestWriter) media(m *llm.Media) {
	member := "inlineData"
	name := "data"
	value := m.Base64
	if m.URL != "" {
		member = "fileData"
		name = "fileUri"
		value = m.URL
	}
	w.Object(func() {
		w.PutObject(member, func() {
			if !strings.HasSuffix(m.Type, "*") {
				w.PutSome("mimeType", m.Type)
			}
			w.Put(name, value)
		})
	})
}

// modelTurn sends back signatures, and not the summaries of the reasoning that they hold.
func (w *requestWriter) modelTurn(messages []llm.Message) {
	unsigned := skipValidator // Gemini checks the first call of a turn
	for _, m := range messages {
		signatures := placeSignatures(m.Parts)
		for i := range m.Parts {
			p := &m.Parts[i]
			w.cache(p.Cache)
			switch p.Kind {
			case llm.TextPart:
				if p.Text != "" {
					writeText(w.Writer, p.Text, signatures[i])
				}
			case llm.ReasoningPart:
				if signatures[i] != "" {
					writeText(w.Writer, "", signatures[i])
				}
			case llm.CallPart:
				w.made++
				w.calls[p.Call.ID] = madeCall{p.Call.Name, w.made}
				if writeCall(w.Writer, p.Call, cmp.Or(signatureOf(p), unsigned)) {
					w.note(llm.Emulated, "call.args")
				}
				unsigned = ""
			case llm.MediaPart:
				w.media(p.Media)
			case llm.ResultPart:
				w.fail(wire.Malformed("messages", "the assistant cannot give a tool's result"))
			}
		}
	}
}

// placeSignatures gives the signature of each reasoning part to the text after
// it, where Gemini put it, or else to the text before. One with neither keeps its place.
func placeSignatures(parts []llm.Part) map[int]string {
	var placed map[int]string
	for i := range parts {
		signature := signatureOf(&parts[i])
		if parts[i].Kind != llm.ReasoningPart || signature == "" {
			continue
		}
		if placed == nil {
			placed = map[int]string{}
		}
		home := i
		for _, at := range [...]int{i - 1, i + 1} {
			if at >= 0 && at < len(parts) && parts[at].Kind == llm.TextPart && parts[at].Text != "" &&
				placed[at] == "" {
				home = at
			}
		}
		placed[home] = signature
	}
	return placed
}
