package acp

import (
	"cmp"
	"context"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

type permission struct {
	Call    update   `json:"toolCall"`
	Options []option `json:"options"`
}

type option struct {
	ID   string `json:"optionId"`
	Name string `json:"name"`
	Kind string `json:"kind"`
}

// The kinds of option that finis picks. It never rejects for good.
const (
	allowOnce   = "allow_once"
	allowAlways = "allow_always"
	rejectOnce  = "reject_once"
)

// option returns the option of that kind, or the zero option, which cancels.
func (q permission) option(kind string) option {
	for _, o := range q.Options {
		if o.Kind == kind {
			return o
		}
	}
	return option{}
}

// optionFor never grants more than was decided. The agent's own "always" serves only where it offers nothing less.
func (q permission) optionFor(d agent.Decision) option {
	switch d {
	case agent.Allow:
		return q.option(allowOnce)
	case agent.AllowAlways:
		return cmp.Or(q.option(allowOnce), q.option(allowAlways))
	}
	return q.option(rejectOnce)
}

func (s *session) ask(r jsonrpc.Request) {
	var q permission
	p := s.turn
	if p == nil || jsonrpc.Unmarshal(r.Params, &q) != nil {
		s.answer(r.ID, option{})
		return
	}
	q.Call = p.call(q.Call)
	asked := s.permission(q.Call)
	allow := q.option(allowOnce)
	if s.host.Mode == agent.ModeFull {
		allow = q.optionFor(agent.AllowAlways)
	}
	if allow.ID != "" && s.host.Allows(asked) {
		s.answer(r.ID, allow)
		return
	}
	if always := q.option(allowAlways); allow.ID == "" && always.ID != "" {
		asked.Command = ""
		asked.Detail += "\n\nThe agent has no way to allow this only once. Allow always, or it is denied."
		name := cmp.Or(always.Name, always.ID)
		asked.Always = "do all that the agent itself means by “" + name + "”, until it restarts"
	}
	asked.ID = string(r.ID)
	p.asks[asked.ID] = q
	p.Emit(asked)
}

// permission says all that is known of what a call would do.
func (s *session) permission(call update) agent.Permission {
	if command, ok := s.command(call); ok {
		return s.host.Shell(call.name(), command, "")
	}
	p := agent.Permission{Tool: call.name()}
	p.Detail = strings.TrimSpace(call.describe() + "\n" + call.text(agent.WriteDiff))
	for _, file := range call.files() {
		if !strings.Contains(p.Detail, file) {
			p.Detail = strings.TrimSpace(p.Detail + "\n" + file)
		}
	}
	if p.Detail == "" {
		p.Detail = "The agent does not say what its call " + call.ToolID + " will do."
	}
	if call.Kind == "edit" {
		p.Files = call.files()
	}
	return p
}

// command returns the shell command, if that is all that a call runs. ACP has no
// member for one, but most agents' input is a command with its description.
func (s *session) command(call update) (string, bool) {
	if call.Kind != "execute" {
		return "", false
	}
	if s.gemini {
		return geminiCommand(call, s.host.Dir)
	}
	input := jsonrpc.Decode[meta](call.Input)
	command := jsonrpc.Decode[string](input["command"])
	delete(input, "description")
	return command, command != "" && len(input) == 1
}

func (s *session) Permit(_ context.Context, id string, d agent.Decision) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.turn == nil {
		return nil
	}
	q, open := s.turn.asks[id]
	if !open {
		return nil
	}
	delete(s.turn.asks, id)
	chosen := q.optionFor(d)
	if d != agent.Deny && chosen.ID != "" {
		s.answer(jsontext.Value(id), chosen)
		return nil
	}
	s.turn.result(q.Call.ToolID, "", true)
	s.answer(jsontext.Value(id), q.option(rejectOnce))
	if d != agent.Deny {
		return agent.ErrNotOffered
	}
	return nil
}

// withdraw cancels the open requests, as ACP demands of a client that cancels.
func (s *session) withdraw() {
	if s.turn == nil {
		return
	}
	for id := range s.turn.asks {
		s.answer(jsontext.Value(id), option{})
	}
	clear(s.turn.asks)
}

func (s *session) answer(id jsontext.Value, chosen option) {
	var reply struct {
		Outcome struct {
			Outcome string `json:"outcome"`
			Option  string `json:"optionId,omitzero"`
		} `json:"outcome"`
	}
	reply.Outcome.Outcome = "cancelled"
	if chosen.ID != "" {
		reply.Outcome.Outcome = "selected"
		reply.Outcome.Option = chosen.ID
	}
	_ = s.conn.Reply(id, reply) // fails only if the agent is gone
}
