package codex

import (
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

// The requests for permission.
const (
	askCommand = "item/commandExecution/requestApproval"
	askChange  = "item/fileChange/requestApproval"
	askAccess  = "item/permissions/requestApproval"
	askMCP     = "mcpServer/elicitation/request"
)

type ask struct {
	id     jsontext.Value
	method string
	approval
}

// asked takes a request of Codex's. A reply fails only if the process is gone,
// which is reported anyway.
func (s *session) asked(t *turn, r jsonrpc.Request) {
	a := ask{id: r.ID, method: r.Method}
	known := slices.Contains([]string{askCommand, askChange, askAccess, askMCP}, r.Method)
	switch {
	case !known || jsonrpc.Unmarshal(r.Params, &a.approval) != nil:
		_ = s.conn.Refuse(r.ID, &jsonrpc.Error{Code: jsonrpc.MethodNotFound, Message: "not supported"})
	case !t.Open(), r.Method == askMCP && a.Meta.Kind == "": // nobody to ask, or a form that yes or no cannot fill in
		_ = s.conn.Reply(r.ID, a.answer(agent.Deny))
	default:
		s.asks.Store(string(r.ID), a)
		t.Emit(a.permission(t.changes[a.ItemID]))
	}
}

func (a ask) permission(change string) agent.Permission {
	tool, facts := "shell", []string{a.Command, string(a.Network)}
	switch a.method {
	case askChange:
		tool, facts = "apply_patch", []string{a.GrantRoot, change}
	case askAccess:
		tool, facts = "request_permissions", []string{string(a.Permissions)}
	case askMCP:
		tool, facts = a.Server, []string{a.Message, string(a.Meta.Arguments)}
	}
	facts = slices.DeleteFunc(append(facts, a.Reason), func(s string) bool { return s == "" || s == "null" })
	return agent.Permission{ID: string(a.id), Tool: tool, Detail: strings.Join(facts, "\n")}
}

// Permit implements [agent.Session].
func (s *session) Permit(_ context.Context, id string, d agent.Decision) error {
	stored, open := s.asks.LoadAndDelete(id)
	if !open {
		return nil
	}
	a := stored.(ask)
	return s.conn.Reply(a.id, a.answer(d))
}

func (a ask) answer(d agent.Decision) answer {
	var once, always, no answer
	switch a.method {
	case askAccess:
		once, always = answer{Permissions: a.Permissions, Scope: "turn"}, answer{Permissions: a.Permissions, Scope: "session"}
		no = answer{Permissions: jsontext.Value("{}"), Scope: "turn"}
	case askMCP:
		once, always = answer{Action: "accept"}, answer{Action: "accept", Meta: jsontext.Value(`{"persist":"session"}`)}
		no = answer{Action: "decline"}
	default:
		once, always, no = answer{Decision: "accept"}, answer{Decision: "acceptForSession"}, answer{Decision: "decline"}
	}
	switch d {
	case agent.Allow:
		return once
	case agent.AllowAlways:
		return always
	}
	return no
}
