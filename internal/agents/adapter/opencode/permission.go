package opencode

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/finis/finis/internal/agents/agent"
)

// A request waits for the user. It may come from a sub-agent's session.
type request struct {
	id, session string
	// action and resources say what a permission is for, and root is the
	// folder in which relative paths among them begin.
	action, root string
	resources    []string
}

// An answer is a decision in OpenCode's words.
type answer struct{ word, message string }

// answers gives a denial a message, without which it would end the turn.
var answers = map[agent.Decision]answer{
	agent.Allow:       {word: "once"},
	agent.AllowAlways: {word: "always"},
	agent.Deny:        {"reject", "The user denied this."},
}

// ask takes a request, and answers it if the mode or the user's rules do.
func (s *session) ask(p *progress, r request) {
	p.asks[r.id] = r
	s.send(p, func(ctx context.Context) error {
		decision := s.decide(ctx, r)
		s.mu.Lock()
		defer s.mu.Unlock()
		switch _, open := p.asks[r.id]; {
		case !open:
		case decision != "":
			s.answer(p, r, decision)
		default:
			p.Emit(agent.Permission{ID: r.id, Tool: r.action, Detail: strings.Join(r.resources, "\n")})
		}
		return nil
	})
}

// decide returns no decision where a person must make it.
func (s *session) decide(ctx context.Context, r request) agent.Decision {
	if s.host.Mode == agent.ModeFull {
		return agent.Allow
	}
	if !r.gated() {
		return ""
	}
	rules, err := s.protocol.rules(ctx)
	switch effect := r.effect(rules); {
	case err != nil:
	case effect == deny:
		return agent.Deny
	case effect == allow && r.session == s.id, // a sub-agent may have stricter rules
		s.host.Mode == agent.ModeEdits && r.editsIn(s.host.Dir):
		return agent.Allow
	}
	return ""
}

func (s *session) answer(p *progress, r request, d agent.Decision) {
	delete(p.asks, r.id)
	s.send(p, func(ctx context.Context) error { return s.protocol.reply(ctx, r, d) })
}

// editsIn reports whether r only asks to edit files inside dir.
func (r request) editsIn(dir string) bool {
	dir, err := filepath.EvalSymlinks(dir) // as OpenCode names it
	if err != nil || r.action != "edit" || len(r.resources) == 0 {
		return false
	}
	var paths []string
	for _, path := range r.resources {
		if !filepath.IsAbs(path) {
			path = filepath.Join(cmp.Or(r.root, dir), path)
		}
		paths = append(paths, path)
	}
	return agent.Inside(dir, paths)
}

func (s *session) Permit(_ context.Context, id string, d agent.Decision) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.turn; p != nil {
		if r, open := p.asks[id]; open {
			s.answer(p, r, d)
		}
	}
	return nil
}
