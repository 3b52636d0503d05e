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
	Call    update `json:"toolCall"`
	Options []struct {
		ID   string `json:"optionId"`
		Kind string `json:"kind"`
	} `json:"options"`
}

// optionKinds never grant more than was decided.
var optionKinds = map[agent.Decision][]string{
	agent.Allow:       {"allow_once"},
	agent.AllowAlways: {"allow_always", "allow_once"},
	agent.Deny:        {"reject_once"},
}

// option returns the id of the option for d, or none, which cancels.
func (q permission) option(d agent.Decision) string {
	for _, kind := range optionKinds[d] {
		for _, o := range q.Options {
			if o.Kind == kind {
				return o.ID
			}
		}
	}
	return ""
}

func (s *session) ask(r jsonrpc.Request) {
	var q permission
	p := s.turn
	if p == nil || jsonrpc.Unmarshal(r.Params, &q) != nil {
		s.answer(r.ID, "")
		return
	}
	p.call(q.Call)
	if allow := q.option(agent.Allow); allow != "" && s.allowed(q.Call) {
		s.answer(r.ID, allow)
		return
	}
	p.asks[string(r.ID)] = q
	detail := strings.TrimSpace(q.Call.describe() + "\n" + q.Call.text())
	p.Emit(agent.Permission{ID: string(r.ID), Tool: cmp.Or(q.Call.Kind, "tool"), Detail: detail})
}

// allowed applies the mode, since each ACP agent names its own modes differently.
func (s *session) allowed(call update) bool {
	if s.host.Mode != agent.ModeEdits || call.Kind != "edit" || len(call.Locations) == 0 {
		return s.host.Mode == agent.ModeFull
	}
	var paths []string
	for _, l := range call.Locations {
		paths = append(paths, l.Path)
	}
	return agent.Inside(s.host.Dir, paths)
}

func (s *session) Permit(_ context.Context, id string, d agent.Decision) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.turn == nil {
		return nil
	}
	if q, ok := s.turn.asks[id]; ok {
		delete(s.turn.asks, id)
		if d == agent.Deny {
			s.turn.result(q.Call.ToolID, "", true)
		}
		s.answer(jsontext.Value(id), q.option(d))
	}
	return nil
}

// withdraw cancels the open requests, as ACP demands of a client that cancels.
func (s *session) withdraw() {
	if s.turn == nil {
		return
	}
	for id := range s.turn.asks {
		s.answer(jsontext.Value(id), "")
	}
	clear(s.turn.asks)
}

func (s *session) answer(id jsontext.Value, option string) {
	var reply struct {
		Outcome struct {
			Outcome string `json:"outcome"`
			Option  string `json:"optionId,omitzero"`
		} `json:"outcome"`
	}
	if reply.Outcome.Outcome, reply.Outcome.Option = "selected", option; option == "" {
		reply.Outcome.Outcome = "cancelled"
	}
	_ = s.conn.Reply(id, reply) // fails only if the agent is gone
}
