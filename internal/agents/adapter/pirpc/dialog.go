package pirpc

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

const (
	dialogAnswer = "extension_ui_response"
	// always is the option with which the gate of package pi stops asking.
	always = "Always"
)

// A dialog is a question of yes or no, with the answer for each.
type dialog struct{ allow, always, deny command }

var (
	yes = regexp.MustCompile(`(?i)^(approve|allow|yes)( once)?$`)
	no  = regexp.MustCompile(`(?i)^(deny|block|reject|no)$`)
)

func dismissal(id string) command { return command{Type: dialogAnswer, ID: id, Cancelled: true} }

// asDialog reads a request for approval, or the question of an extension.
func asDialog(f *frame) (dialog, bool) {
	d := dialog{allow: command{Type: dialogAnswer, ID: f.ID}, deny: dismissal(f.ID)}
	if f.Method == "confirm" {
		d.allow.Confirmed = true
		d.always = d.allow
		return d, true
	}
	allow, deny := slices.IndexFunc(f.Options, yes.MatchString), slices.IndexFunc(f.Options, no.MatchString)
	if allow < 0 || deny < 0 {
		return d, false
	}
	d.allow.Value, d.deny.Value, d.deny.Cancelled = f.Options[allow], f.Options[deny], false
	if d.always = d.allow; slices.Contains(f.Options, always) {
		d.always.Value = always
	}
	return d, true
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
	r := s.run
	switch d, ok := asDialog(f); {
	case !ok || !r.Open() || r.interrupted:
		s.send(dismissal(f.ID))
		s.notice("finis dismissed a question that nobody could answer: " + f.Title)
	case s.host.Mode == agent.ModeFull, s.launch.Allowed != nil && s.launch.Allowed(f.Title, r.calls):
		s.send(d.allow)
	default:
		r.dialogs[f.ID] = d
		title, detail, _ := strings.Cut(f.Title+"\n"+jsonrpc.Decode[string](f.Message), "\n")
		tool, named := strings.CutPrefix(title, "Allow tool: ")
		if !named {
			tool, detail = "extension", title+"\n"+detail
		}
		r.Emit(agent.Permission{ID: f.ID, Tool: tool, Detail: strings.TrimSpace(detail)})
	}
}

// Permit implements [agent.Session].
func (s *Session) Permit(_ context.Context, id string, decision agent.Decision) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	d, ok := s.run.dialogs[id]
	if !ok {
		return nil
	}
	delete(s.run.dialogs, id)
	switch decision {
	case agent.Allow:
		return s.out.Send(d.allow)
	case agent.AllowAlways:
		return s.out.Send(d.always)
	}
	return s.out.Send(d.deny)
}

func (s *Session) withdraw() {
	for id := range s.run.dialogs {
		s.send(dismissal(id))
	}
	clear(s.run.dialogs)
}
