package opencode

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

// A request waits for the user. It may come from a sub-agent's session.
type request struct {
	id, session string
	// action and resources say what a permission is for, and root is the folder in
	// which relative paths among them begin. The resources of a command are only
	// the programs that it starts, without their redirections or their folder.
	action, root string
	resources    []string
	details      details
	// call is the id of the tool call that asks.
	call string
}

// details are a request's metadata. Version 1 has the command, and one diff for all files.
type details struct {
	Command string `json:"command"`
	Diff    string `json:"diff"`
	Files   []struct {
		Patch   string `json:"patch"`
		MovedTo string `json:"movePath"`
	} `json:"files"`
}

// An answer is a decision in OpenCode's words.
type answer struct{ word, message string }

var consent = answer{word: "once"}

// denial has a message, without which it would end the turn.
func denial(reason string) answer { return answer{"reject", agent.Denial(reason)} }

// ask takes a request, and answers it if the mode, a grant or the user's rules do.
func (s *session) ask(p *progress, r request) {
	p.asks[r.id] = r
	s.send(p, func(ctx context.Context) error {
		effect := s.ruling(ctx, r)
		input := s.awaitInput(p, r.call)
		s.mu.Lock()
		defer s.mu.Unlock()
		if _, open := p.asks[r.id]; !open {
			return nil
		}
		asked := r.permission(s.host, input)
		switch {
		case effect == deny:
			s.answer(p, r, answer{"reject", "A rule in OpenCode's settings denies this."})
		case effect == allow, effect == ask && s.host.Allows(asked):
			s.answer(p, r, consent)
		default:
			asked.ID = r.id
			p.Emit(asked)
		}
		return nil
	})
}

// awaitInput returns the input of a tool call, or nothing if it does not come.
// Version 1 can report a call's request before the call itself.
func (s *session) awaitInput(p *progress, call string) jsontext.Value {
	const poll, limit = 10 * time.Millisecond, 2 * time.Second
	for waited := time.Duration(0); ; waited += poll {
		s.mu.Lock()
		input, known := p.inputs[call]
		s.mu.Unlock()
		if known || call == "" || waited >= limit {
			return input
		}
		time.Sleep(poll)
	}
}

// ruling returns what the rules that the gates hide say of r, or nothing if they
// cannot be read. A sub-agent may do only what both its own and its parent's allow.
func (s *session) ruling(ctx context.Context, r request) string {
	if s.host.Mode == agent.ModeFull || !r.gated() {
		return ask
	}
	effect := allow
	for session := range map[string]bool{s.id: true, r.session: true} {
		current, all, err := s.protocol.describe(ctx, session)
		i := slices.IndexFunc(all, func(a described) bool { return a.ID == current || current == "" })
		if err != nil || i < 0 {
			return ""
		}
		effect = stricter(effect, r.effect(all[i].Rules, s.unguarded(r.action)))
	}
	return effect
}

// unguarded reports whether an action needs no person unless a rule says so,
// although a gate covers it: it is one of OpenCode's own guards, or a tool of finis's.
func (s *session) unguarded(action string) bool {
	for _, server := range s.host.MCP {
		if strings.HasPrefix(action, server.Name+"_") {
			return true
		}
	}
	return ownGuards[action]
}

// permission says all that a request would do, given the input of its tool call.
func (r request) permission(h *agent.Host, input jsontext.Value) agent.Permission {
	p := agent.Permission{Tool: r.action}
	in := jsonrpc.Decode[struct {
		Command string `json:"command"`
		Dir     string `json:"workdir"`
	}](input)
	isShell := r.action == "bash" || r.action == "shell"
	switch {
	case isShell && in.Command != "":
		return h.Shell(r.action, in.Command, in.Dir)
	case isShell && r.details.Command != "":
		p.Detail = r.details.Command
		return p
	case r.action == "edit":
		p.Files = r.files(h.Dir)
		p.Detail = r.details.changes()
	case strings.Contains(r.action, "_") && !ownGuards[r.action]:
		p.Always = agent.AnyUseOf(r.action)
	}
	if p.Detail == "" {
		p.Detail = strings.TrimSpace(strings.TrimPrefix(strings.Join(r.resources, "\n"), "*") + "\n" + string(input))
	}
	return p
}

// changes returns the diff of an edit, without the two lines that OpenCode puts before each file's.
func (d details) changes() string {
	var patches, moves strings.Builder
	for _, f := range d.Files {
		patches.WriteString(f.Patch)
		if f.MovedTo != "" {
			moves.WriteString("A file is moved to " + f.MovedTo + "\n")
		}
	}
	return indexLines.ReplaceAllString(cmp.Or(d.Diff, patches.String()), "") + moves.String()
}

// files returns those that an edit changes, by their paths from dir.
func (r request) files(dir string) (files []string) {
	resolved, err := filepath.EvalSymlinks(dir) // as OpenCode names it
	if err != nil {
		return nil
	}
	paths := r.resources
	for _, f := range r.details.Files {
		if f.MovedTo != "" {
			paths = append(slices.Clip(paths), f.MovedTo)
		}
	}
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(cmp.Or(r.root, resolved), path)
		}
		if rel, err := filepath.Rel(resolved, path); err == nil && filepath.IsLocal(rel) {
			path = filepath.Join(dir, rel)
		}
		files = append(files, path)
	}
	return files
}

var indexLines = regexp.MustCompile(`(?m)^Index: .*\n=+\n`)

func (s *session) answer(p *progress, r request, a answer) {
	delete(p.asks, r.id)
	s.send(p, func(ctx context.Context) error { return s.protocol.reply(ctx, r, a) })
}

func (s *session) decide(id string, a answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.turn; p != nil {
		if r, open := p.asks[id]; open {
			s.answer(p, r, a)
		}
	}
}

// Permit implements [agent.Session].
func (s *session) Permit(ctx context.Context, id string, d agent.Decision) error {
	if d == agent.Deny {
		return s.Deny(ctx, id, "")
	}
	if id == planID {
		s.decidePlan(true, agent.Approval)
		return nil
	}
	s.decide(id, consent)
	return nil
}

// Deny implements [agent.Denier].
func (s *session) Deny(_ context.Context, id, reason string) error {
	switch {
	case id != planID:
		s.decide(id, denial(reason))
	case reason == "":
		s.decidePlan(false, "")
	default:
		s.decidePlan(false, agent.Denial(reason))
	}
	return nil
}

// A question waits for the user's answer. It may come from a sub-agent's session.
type question struct {
	agent.Question
	session string
	// keys name the items in version 2, and lists says which take a list.
	keys  []string
	lists []bool
}

// Answer implements [agent.Answerer].
func (s *session) Answer(_ context.Context, id, text string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.turn
	if p == nil {
		return nil
	}
	if q, open := p.questions[id]; open {
		delete(p.questions, id)
		s.send(p, func(ctx context.Context) error { return s.protocol.answer(ctx, q, q.Answers(text)) })
	}
	return nil
}
