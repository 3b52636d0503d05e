package converse

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// Converse refuses blank text, so these stand where it demands some.
const (
	emptyResult   = "(no output)"
	openingText   = "(The conversation begins.)"
	documentsText = "(See the attached files.)"
	anyJSON       = "Answer with one JSON object, and nothing else."
)

// conversation writes the system prompt and the messages.
func (w *requestWriter) conversation() {
	system, turns := w.layOut()
	if format := w.req.Format; format != nil && format.Schema == nil {
		system = append(system, llm.Text(anyJSON))
		w.note(llm.Emulated, "response_format")
	}
	if len(system) > 0 {
		w.PutArray("system", func() { w.blocks(system, llm.System) })
	}
	w.PutArray("messages", func() {
		for _, turn := range turns {
			w.Object(func() {
				w.Put("role", string(turn.Role))
				w.PutArray("content", func() { w.blocks(turn.Parts, turn.Role) })
			})
		}
	})
}

// layOut arranges the conversation as Converse demands: one system prompt, and
// then turns that alternate, of which the first is the user's and none is empty.
func (w *requestWriter) layOut() (system []llm.Part, turns []llm.Message) {
	for _, m := range w.req.Messages {
		parts := w.sendable(m.Parts)
		role := m.Role
		switch {
		case len(parts) == 0:
			continue
		case role == llm.System && len(turns) == 0:
			system = append(system, parts...)
			continue
		case role == llm.System:
			role = llm.User
			w.note(llm.SystemMoved, "")
		}
		if last := len(turns) - 1; last >= 0 && turns[last].Role == role {
			turns[last].Parts = append(turns[last].Parts, parts...)
		} else {
			turns = append(turns, llm.Message{Role: role, Parts: parts})
		}
	}
	if len(turns) == 0 || turns[0].Role != llm.User {
		turns = slices.Insert(turns, 0, llm.Say(llm.User, openingText))
		w.note(llm.Emulated, "messages")
	}
	for i := range turns {
		turns[i].Parts = arrange(turns[i].Parts)
	}
	return system, turns
}

// arrange puts a turn's tool results first, and gives its documents the text that must go with them.
func arrange(parts []llm.Part) []llm.Part {
	place := func(p llm.Part) int {
		if p.Kind == llm.ResultPart {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(parts, func(a, b llm.Part) int { return place(a) - place(b) })
	isText := func(p llm.Part) bool { return p.Kind == llm.TextPart }
	isDocument := func(p llm.Part) bool { return p.Kind == llm.MediaPart && wire.KindOf(p.Media.Type) == wire.Document }
	if slices.ContainsFunc(parts, isDocument) && !slices.ContainsFunc(parts, isText) {
		parts = append(parts, llm.Text(documentsText))
	}
	return parts
}

// sendable returns a new list of the parts that Converse takes.
func (w *requestWriter) sendable(parts []llm.Part) (kept []llm.Part) {
	for _, p := range parts {
		switch {
		case p.Kind == llm.TextPart && strings.TrimSpace(p.Text) == "":
		case p.Kind == llm.ReasoningPart && !w.takesBack(p):
			w.note(llm.StateDropped, "")
		case p.Kind == llm.CallPart && !w.offersTools:
			w.note(llm.Emulated, "tool_history")
			kept = append(
				kept,
				llm.Text(fmt.Sprintf("[Call %s of the tool %s: %s]", p.Call.ID, p.Call.Name, p.Call.Args)),
			)
		case p.Kind == llm.ResultPart && !w.offersTools:
			kept = append(kept, llm.Text(fmt.Sprintf("[Result of call %s:]", p.Result.CallID)))
			kept = append(kept, w.resultContent(p.Result, false)...)
		default:
			kept = append(kept, p)
		}
	}
	return kept
}

// takesBack reports whether a reasoning part goes back. Most models refuse one that is not signed.
func (w *requestWriter) takesBack(p llm.Part) bool {
	signed := p.State != nil && p.State.Data != ""
	return signed || w.target.Model.Traits.ReasoningContent && strings.TrimSpace(p.Text) != ""
}

// resultContent says in words that a tool failed, unless the result's status will.
func (w *requestWriter) resultContent(r *llm.ToolResult, hasStatus bool) []llm.Part {
	parts := w.sendable(wire.Unquoted(r).Parts)
	if len(parts) == 0 {
		parts = []llm.Part{llm.Text(emptyResult)}
	}
	if r.IsError && !hasStatus {
		parts = slices.Insert(parts, 0, llm.Text("The tool failed."))
	}
	return parts
}

func (w *requestWriter) blocks(parts []llm.Part, role llm.Role) {
	for i := range parts {
		p := &parts[i]
		w.block(p, role)
		// Nova refuses a cache point after a tool's call or result.
		w.cachePoint(p.Cache, w.family == claude || w.family == nova && p.Kind == llm.TextPart)
	}
}

func (w *requestWriter) block(p *llm.Part, role llm.Role) {
	switch {
	case p.Kind == llm.TextPart:
		w.Object(func() { w.Put("text", p.Text) })
	case p.Kind == llm.MediaPart && role == llm.User:
		w.media(p.Media)
	case p.Kind == llm.ResultPart && role == llm.User:
		w.result(p.Result)
	case p.Kind == llm.CallPart && role == llm.Assistant:
		w.call(p.Call)
	case p.Kind == llm.ReasoningPart && role == llm.Assistant:
		w.pastReasoning(p)
	default:
		w.refuse(wire.Unsupported("messages",
			"this route takes media and tool results only from the user, and calls only from the assistant"))
	}
}

func isObject(b []byte) bool { return jsonx.Check(b) == nil && jsonx.Read(b).Kind() == jx.Object }

func (w *requestWriter) call(c *llm.ToolCall) {
	w.union("toolUse", func() {
		w.Put("toolUseId", c.ID)
		w.Put("name", c.Name)
		if isObject(c.Args) {
			w.PutRaw("input", c.Args)
			return
		}
		w.note(llm.Emulated, "messages.content.input")
		w.PutObject("input", func() { w.PutSome("input", string(c.Args)) })
	})
}

func (w *requestWriter) result(r *llm.ToolResult) {
	hasStatus := w.family == claude || w.family == nova
	w.union("toolResult", func() {
		w.Put("toolUseId", r.CallID)
		w.PutArray("content", func() {
			for _, p := range w.resultContent(r, hasStatus) {
				w.block(&p, llm.User)
			}
		})
		if r.IsError && hasStatus {
			w.Put("status", "error")
		}
	})
}

func (w *requestWriter) pastReasoning(p *llm.Part) {
	var state string
	if p.State != nil {
		state = p.State.Data
	}
	w.union("reasoningContent", func() {
		if encrypted, ok := strings.CutPrefix(state, redactedMark); ok {
			w.Put("redactedContent", encrypted)
			return
		}
		w.PutObject("reasoningText", func() {
			w.Put("text", p.Text)
			w.PutSome("signature", state)
		})
	})
}
