package claude

import (
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

const initializeID = "initialize"

type session struct {
	host  *agent.Host
	out   *jsonrpc.Writer
	ready chan error // takes the outcome of the start
	turn  atomic.Pointer[turn]
	asks  sync.Map // open permission requests, by id

	// The reader's own.
	started      bool
	conversation string
	unbilled     []agent.Usage
}

func newSession(h *agent.Host, stdin io.Writer) *session {
	s := &session{host: h, out: jsonrpc.NewWriter(stdin), ready: make(chan error, 1)}
	s.turn.Store(&turn{})
	return s
}

// settle gives the outcome of the start, if it is the first.
func (s *session) settle(err error) {
	if !s.started {
		s.started = true
		s.ready <- err
	}
}

// Prompt implements [agent.Session].
func (s *session) Prompt(_ context.Context, t *agent.Turn) error {
	text, id := t.Prompt, uuid.NewString()
	if t.Compact {
		text = "/compact"
	}
	s.turn.Store(&turn{Turn: t, prompt: id})
	return s.out.Send(order{Type: "user", UUID: id, Message: prompt{"user", text}})
}

// Interrupt implements [agent.Session]. A prompt that has not begun would
// outlast a plain interrupt, and so is cancelled too.
func (s *session) Interrupt(context.Context) error {
	return s.control(uuid.NewString(), request{Subtype: "interrupt", CancelQueued: true})
}

func (s *session) control(id string, r request) error {
	return s.out.Send(order{Type: "control_request", RequestID: id, Request: r})
}

func (s *session) respond(r response) error {
	return s.out.Send(order{Type: "control_response", Response: r})
}

// Permit implements [agent.Session].
func (s *session) Permit(_ context.Context, id string, d agent.Decision) error {
	r, open := s.asks.LoadAndDelete(id)
	if !open {
		return nil
	}
	return s.decide(id, r.(request), d)
}

func (s *session) decide(id string, r request, d agent.Decision) error {
	answer := decision{Behavior: "deny", Message: "The user did not allow this."}
	switch d {
	case agent.Allow:
		answer = decision{Behavior: "allow", Input: r.Input}
	case agent.AllowAlways:
		answer = decision{Behavior: "allow", Input: r.Input, Grants: narrowest(r.Suggestions)}
	}
	return s.respond(response{Subtype: "success", RequestID: id, Decision: answer})
}

// narrowest picks rules over a looser mode, and keeps them out of the user's settings.
func narrowest(suggested []grant) (grants []grant) {
	hasRule := slices.ContainsFunc(suggested, func(g grant) bool { return g.Type == "addRules" })
	for _, g := range suggested {
		if g.Type == "addRules" || !hasRule && (g.Type == "addDirectories" || g.Mode == "acceptEdits") {
			g.Destination = "session"
			grants = append(grants, g)
		}
	}
	return grants
}

// asked takes a control request. An answer fails only if the process is gone,
// which is reported anyway.
func (s *session) asked(t *turn, id string, r request) {
	switch {
	case r.Subtype != "can_use_tool":
		_ = s.respond(response{Subtype: "error", RequestID: id, Error: "not supported"})
	case !t.Open(): // nobody is there to ask
		_ = s.decide(id, r, agent.Deny)
	case s.host.Mode == agent.ModeFull:
		_ = s.decide(id, r, agent.Allow)
	default:
		s.asks.Store(id, r)
		t.Emit(agent.Permission{ID: id, Tool: r.Tool, Detail: string(r.Input)})
	}
}
