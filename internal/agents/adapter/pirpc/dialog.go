package pirpc

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

const dialogAnswer = "extension_ui_response"

// A dialog is a question that the agent or one of its extensions has put.
type dialog struct {
	id string
	// allow and deny answer one of yes or no.
	allow, deny command
	// choices are those of any other.
	choices []string
}

var (
	yes = regexp.MustCompile(`(?i)^(approve|allow|yes)( once)?$`)
	no  = regexp.MustCompile(`(?i)^(deny|block|reject|no)$`)
)

func dismissal(id string) command { return command{Type: dialogAnswer, ID: id, Cancelled: true} }

func choice(id, value string) command { return command{Type: dialogAnswer, ID: id, Value: value} }

// asDialog reads a request for approval, or the question of an extension.
func asDialog(f *frame) dialog {
	if f.Method == "confirm" {
		return dialog{id: f.ID, allow: command{Type: dialogAnswer, ID: f.ID, Confirmed: true}, deny: dismissal(f.ID)}
	}
	allow := slices.IndexFunc(f.Options, yes.MatchString)
	deny := slices.IndexFunc(f.Options, no.MatchString)
	if allow < 0 || deny < 0 {
		return dialog{id: f.ID, choices: f.Options}
	}
	return dialog{id: f.ID, allow: choice(f.ID, f.Options[allow]), deny: choice(f.ID, f.Options[deny])}
}

func (s *Session) request(f *frame) {
	switch r := s.run; f.Method {
	case "setStatus":
		if f.StatusKey == "finis" {
			s.noted(jsonrpc.Decode[note]([]byte(f.StatusText)))
		}
	case "notify":
		s.notice(jsonrpc.Decode[string](f.Message))
	case "cancel":
		if _, ok := r.dialogs[f.TargetID]; ok {
			delete(r.dialogs, f.TargetID)
			r.Emit(agent.Withdrawn{ID: f.TargetID})
		}
	case "confirm", "select", "input", "editor":
		s.ask(f)
	}
}

func (s *Session) ask(f *frame) {
	r, d := s.run, asDialog(f)
	// What an extension does with free text is unknown, and it may be asking for a secret.
	isFreeText := d.allow.Type == "" && len(d.choices) == 0
	if isFreeText || !r.Open() || r.interrupted {
		s.send(dismissal(f.ID))
		s.notice("finis dismissed a question that nobody could answer: " + f.Title)
		return
	}
	r.dialogs[f.ID] = d
	text := strings.TrimSpace(f.Title + "\n" + jsonrpc.Decode[string](f.Message))
	heading, body, _ := strings.Cut(text, "\n")
	tool, isApproval := strings.CutPrefix(heading, "Allow tool: ")
	switch {
	case len(d.choices) > 0:
		r.Emit(agent.Question{ID: f.ID, Items: []agent.QuestionItem{{Text: text, Choices: d.choices}}})
	case isApproval:
		s.approve(d, r.approvals.match(tool, body))
	default:
		s.put(d, agent.Permission{Tool: "extension", Detail: text})
	}
}

// put has a person decide on a dialog, unless the mode or a grant does.
func (s *Session) put(d dialog, p agent.Permission) {
	if s.host.Allows(p) {
		delete(s.run.dialogs, d.id)
		s.send(d.allow)
		return
	}
	p.ID = d.id
	s.run.Emit(p)
}

// reply closes a dialog with the answer that pick gives, if it is still open.
func (s *Session) reply(id string, pick func(dialog) command) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	d, open := s.run.dialogs[id]
	if !open {
		return nil
	}
	delete(s.run.dialogs, id)
	return s.out.Send(pick(d))
}

// Permit implements [agent.Session].
func (s *Session) Permit(_ context.Context, id string, decision agent.Decision) error {
	return s.reply(id, func(d dialog) command {
		if decision == agent.Deny {
			return d.deny
		}
		return d.allow
	})
}

// Answer implements [agent.Answerer]. An extension expects one of its choices, so any other text dismisses it.
func (s *Session) Answer(_ context.Context, id, text string) error {
	return s.reply(id, func(d dialog) command {
		answer := agent.Question{Items: []agent.QuestionItem{{Choices: d.choices}}}.Answers(text)[0]
		if !slices.Contains(d.choices, answer) {
			return dismissal(id)
		}
		return choice(id, answer)
	})
}

func (s *Session) withdraw() {
	for id := range s.run.dialogs {
		s.send(dismissal(id))
	}
	clear(s.run.dialogs)
}
