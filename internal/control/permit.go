package control

import (
	"context"
	"slices"
	"strings"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/supervisor"
)

// An Answer decides a permission request.
type Answer struct {
	Ref
	Request  string         `json:"request,omitzero" jsonschema:"The request's id. It may be left out if only one is waiting."`
	Decision agent.Decision `json:"decision" jsonschema:"allow, always or deny."`
	Reason   string         `json:"reason,omitzero" jsonschema:"Why it is denied, which the agent is told."`
}

// An Answered is a request with its decision.
type Answered struct {
	Agent    string             `json:"agent"`
	Request  supervisor.Request `json:"request"`
	Decision agent.Decision     `json:"decision"`
}

var Permit = declare(Op[Answer, Answered]{
	name:     "permit",
	summary:  "Answer a permission request.",
	access:   ownerAndAgents,
	needs:    needsSupervisor,
	restrict: (*Service).restrictPermit,
	host:     hostOfAgent[Answer],
	run:      (*Service).permit,
})

func (s *Service) restrictPermit(ctx context.Context, p Principal, in Answer) error {
	if in.Decision == agent.Deny {
		return nil
	}
	if _, err := s.findAgent(ctx, p, in.ID); err != nil {
		return err
	}
	return s.requireFullMode(ctx, p, "grant a permission")
}

func (s *Service) permit(ctx context.Context, p Principal, in Answer) (Answered, error) {
	a, err := s.inspectAgent(ctx, p, in.Ref)
	if err != nil {
		return Answered{}, err
	}
	request, err := chooseRequest(a, in.Request)
	if err != nil {
		return Answered{}, err
	}
	switch {
	case in.Decision == agent.Deny:
		err = s.Agents.Deny(ctx, a.ID, request.ID, in.Reason, p.name())
	case in.Reason != "":
		err = Errorf(Invalid, "a reason goes only with a denial")
	default:
		err = s.Agents.Permit(ctx, a.ID, request.ID, in.Decision, p.name())
	}
	return Answered{a.ID, request, in.Decision}, err
}

// chooseRequest returns the one open request whose id begins with prefix.
func chooseRequest(a supervisor.Inspection, prefix string) (none supervisor.Request, _ error) {
	open := slices.DeleteFunc(a.Requests, func(r supervisor.Request) bool { return !strings.HasPrefix(r.ID, prefix) })
	switch {
	case len(open) == 0 && prefix == "":
		return none, Errorf(Conflict, "%s is not waiting for a permission", a.ID)
	case len(open) == 0:
		return none, Errorf(Conflict, "%s is not waiting for that permission", a.ID)
	case len(open) > 1:
		return none, Errorf(Conflict,
			"%s has %d requests waiting; name one of those that `finis inspect` lists", a.ID, len(open))
	}
	return open[0], nil
}
