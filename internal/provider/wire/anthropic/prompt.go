package anthropic

import (
	"slices"
	"strings"
	"unicode"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A prompt is a request's tools, system text and messages, in the order in
// which the API reads and caches them.
type prompt struct {
	slots                []slot
	systemAt, messagesAt int
}

// A slot is one tool, or one block. Neighbours of one role make a message.
type slot struct {
	tool  *llm.Tool
	part  *llm.Part
	role  llm.Role
	cache llm.Cache
}

// layOut orders req's content as the API demands. Instruction, if any, ends the system prompt.
func layOut(req *llm.Request, instruction string, notes *llm.Notes) (*prompt, error) {
	pr := &prompt{slots: make([]slot, 0, len(req.Tools)+2*len(req.Messages)+1), systemAt: len(req.Tools)}
	for i := range req.Tools {
		pr.slots = append(pr.slots, slot{tool: &req.Tools[i], cache: req.Tools[i].Cache})
	}
	// The API needs a message, so system text that stands alone becomes one.
	leading := max(slices.IndexFunc(req.Messages, func(m llm.Message) bool { return m.Role != llm.System }), 0)
	for _, m := range req.Messages[:leading] {
		pr.add(llm.System, m.Parts, notes)
	}
	pr.add(llm.System, []llm.Part{llm.Text(instruction)}, notes)
	pr.messagesAt = len(pr.slots)
	var role llm.Role
	for _, m := range req.Messages[leading:] {
		role = m.Role
		if role == llm.System { // only some models take that role among the messages
			role = llm.User
			notes.Add(llm.SystemMoved, "messages")
		}
		pr.add(role, m.Parts, notes)
	}
	switch {
	case len(pr.slots) == pr.messagesAt:
		return nil, wire.Refuse(end.MissingParameter, "messages", "no message has any content")
	case pr.prefilled() && role != llm.Assistant: // the model would carry on its last answer
		return nil, wire.Unsupported("messages", "this route takes no empty message")
	}
	for run := range pr.messages {
		slices.SortStableFunc(run, func(a, b slot) int { return a.rank() - b.rank() })
	}
	pr.trimPrefill(notes)
	return pr, nil
}

func (pr *prompt) add(role llm.Role, parts []llm.Part, notes *llm.Notes) {
	for i := range parts {
		switch p := &parts[i]; {
		case isBlank(p):
		case p.Kind == llm.ReasoningPart && (stateOf(p) == "" || role != llm.Assistant):
			notes.Add(llm.StateDropped, "messages")
		default:
			pr.slots = append(pr.slots, slot{part: p, role: role})
		}
		mark(pr.slots, parts[i].Cache)
		if result := parts[i].Result; result != nil {
			for j := range result.Parts {
				mark(pr.slots, result.Parts[j].Cache)
			}
		}
	}
}

// isBlank reports whether p is text that the API would reject as empty.
func isBlank(p *llm.Part) bool { return p.Kind == llm.TextPart && strings.TrimSpace(p.Text) == "" }

// rank puts tool results first in their message.
func (s *slot) rank() int {
	if s.part.Kind == llm.ResultPart {
		return 0
	}
	return 1
}

// messages yields the slots of each message.
func (pr *prompt) messages(yield func([]slot) bool) {
	for rest := pr.slots[pr.messagesAt:]; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].role == rest[0].role {
			n++
		}
		if !yield(rest[:n]) {
			return
		}
		rest = rest[n:]
	}
}

func (pr *prompt) prefilled() bool { return pr.slots[len(pr.slots)-1].role == llm.Assistant }

// trimPrefill removes the white space that the API rejects at the end of a prefill.
func (pr *prompt) trimPrefill(notes *llm.Notes) {
	last := &pr.slots[len(pr.slots)-1]
	if !pr.prefilled() || last.part.Kind != llm.TextPart {
		return
	}
	if text := strings.TrimRightFunc(last.part.Text, unicode.IsSpace); text != last.part.Text {
		last.part = new(llm.Text(text))
		notes.Add(llm.Dropped, "messages.trailing_space")
	}
}
