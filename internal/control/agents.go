package control

import (
	"context"

	"github.com/finis/finis/internal/agents/supervisor"
)

// An AgentQuery chooses agents.
type AgentQuery struct {
	All bool `json:"all,omitzero" jsonschema:"List archived agents too."`
}

var ListAgents = declare(Op[AgentQuery, []supervisor.Agent]{
	name:    "listAgents",
	summary: "List agents, those that need attention first.",
	access:  ownerAndAgents,
	run:     (*Service).listAgents,
})

func (s *Service) listAgents(ctx context.Context, p Principal, in AgentQuery) ([]supervisor.Agent, error) {
	agents, err := s.Agents.List(ctx, supervisor.Filter{Under: p.agent, Archived: in.All})
	if err != nil {
		return nil, err
	}
	each := make([]*supervisor.Agent, len(agents))
	for i := range agents {
		each[i] = &agents[i]
	}
	return agents, s.locate(ctx, each...)
}

var InspectAgent = declare(Op[Ref, supervisor.Inspection]{
	name:    "inspectAgent",
	summary: "Read an agent with its turns.",
	access:  ownerAndAgents,
	run:     (*Service).inspectAgent,
})

func (s *Service) inspectAgent(ctx context.Context, p Principal, in Ref) (supervisor.Inspection, error) {
	id, err := s.findAgent(ctx, p, in.ID)
	if err != nil {
		return supervisor.Inspection{}, err
	}
	a, err := s.Agents.Inspect(ctx, id)
	if err != nil {
		return a, err
	}
	if err := s.locate(ctx, &a.Agent); err != nil {
		return a, err
	}
	// The database says that a request is open. Its words are only on the agent's host.
	if a.Elsewhere && !a.HostDown && len(a.Requests) > 0 {
		a.Requests, err = readRequests.Do(ctx, s, p, Ref{id})
	}
	return a, err
}

var readRequests = declare(Op[Ref, []supervisor.Request]{
	name:    "readRequests",
	summary: "Read an agent's open permission requests on its host.",
	access:  ownerAndAgents,
	host:    hostOfAgent[Ref],
	run:     (*Service).readRequests,
})

func (s *Service) readRequests(ctx context.Context, p Principal, in Ref) ([]supervisor.Request, error) {
	id, err := s.findAgent(ctx, p, in.ID)
	if err != nil {
		return nil, err
	}
	a, err := s.Agents.Inspect(ctx, id)
	return a.Requests, err
}

var GetTurn = declare(Op[Ref, supervisor.Result]{
	name:    "getTurn",
	summary: "Read a turn.",
	access:  ownerAndAgents,
	run:     (*Service).getTurn,
})

func (s *Service) getTurn(ctx context.Context, p Principal, in Ref) (supervisor.Result, error) {
	return s.findTurn(ctx, p, in.ID)
}

// A RosterQuery chooses agents as [supervisor.Supervisor.Roster] does.
type RosterQuery struct {
	Part
	Archived bool
	With     string
}

var Roster = declare(Op[RosterQuery, Page[supervisor.Listed]]{
	name:    "roster",
	summary: "List a page of agents as a tree.",
	access:  ownerOnly,
	run:     (*Service).roster,
})

func (s *Service) roster(ctx context.Context, _ Principal, in RosterQuery) (Page[supervisor.Listed], error) {
	agents, more, err := s.Agents.Roster(ctx, in.Archived, in.Skip, in.Limit, in.With)
	if err != nil {
		return Page[supervisor.Listed]{}, err
	}
	each := make([]*supervisor.Agent, len(agents))
	for i := range agents {
		each[i] = &agents[i].Agent
	}
	return Page[supervisor.Listed]{agents, more}, s.locate(ctx, each...)
}

var CountNeedy = declare(Op[None, int64]{
	name:    "countNeedy",
	summary: "Count the agents that need a person.",
	access:  ownerOnly,
	run:     (*Service).countNeedy,
})

func (s *Service) countNeedy(ctx context.Context, _ Principal, _ None) (int64, error) {
	return s.Agents.CountNeedy(ctx)
}

// An AgentKind is a name by which an agent can be run, and what it can be given.
type AgentKind struct {
	Name                  string
	Plan, Images, Gateway bool
	Efforts               []string
}

var AgentKinds = declare(Op[None, []AgentKind]{
	name:    "agentKinds",
	summary: "List the agents that can be run.",
	access:  ownerAndAgents,
	run:     (*Service).agentKinds,
})

func (s *Service) agentKinds(context.Context, Principal, None) (kinds []AgentKind, _ error) {
	for _, name := range s.Agents.Kinds() {
		can := s.Agents.Abilities(name)
		kinds = append(kinds, AgentKind{name, can.Plan, can.Images, can.Gateway, can.Efforts})
	}
	return kinds, nil
}

var FindAgent = declare(Op[Ref, Ref]{
	name:    "findAgent",
	summary: "Find an agent's whole id.",
	access:  ownerAndAgents,
	run:     (*Service).resolveAgent,
})

func (s *Service) resolveAgent(ctx context.Context, p Principal, in Ref) (Ref, error) {
	id, err := s.findAgent(ctx, p, in.ID)
	return Ref{id}, err
}

var FirstPrompt = declare(Op[Ref, string]{
	name:    "firstPrompt",
	summary: "Read what an agent was first asked, if this host has that.",
	access:  ownerAndAgents,
	run:     (*Service).firstPrompt,
})

func (s *Service) firstPrompt(ctx context.Context, p Principal, in Ref) (string, error) {
	id, err := s.findAgent(ctx, p, in.ID)
	if err != nil {
		return "", err
	}
	e, _ := s.Agents.Transcripts().At(id, 0)
	return e.Text, nil
}
