package control

import (
	"context"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/agents/worktree"
)

// order runs a command on an agent, and returns the agent as it is afterwards.
func (s *Service) order(ctx context.Context, p Principal, in Ref, do func(id string) error) (supervisor.Agent, error) {
	id, err := s.findAgent(ctx, p, in.ID)
	if err != nil {
		return supervisor.Agent{}, err
	}
	if err := do(id); err != nil {
		return supervisor.Agent{}, err
	}
	a, err := s.Agents.Inspect(ctx, id)
	return a.Agent, err
}

// Stop needs no daemon, because the next one would begin the queued turns at once.
var Stop = declare(Op[Ref, supervisor.Agent]{
	name:    "stop",
	summary: "End the running turn and the queued ones.",
	access:  ownerAndAgents,
	host:    hostOfAgent[Ref],
	run:     (*Service).stop,
})

func (s *Service) stop(ctx context.Context, p Principal, in Ref) (supervisor.Agent, error) {
	return s.order(ctx, p, in, func(id string) error {
		if s.Mode == Offline {
			return s.StopOffline(ctx, id, p.name())
		}
		return s.Agents.Stop(ctx, id, p.name())
	})
}

// A Reloading names an agent to reload. Of its Shell only another value for the agent's login is taken.
type Reloading struct {
	Ref
	Shell
}

var ReloadAgent = declare(Op[Reloading, supervisor.Agent]{
	name:    "reloadAgent",
	summary: "End the running turn and the process.",
	access:  ownerAndAgents,
	needs:   needsSupervisor,
	host:    hostOfAgent[Reloading],
	run:     (*Service).reloadAgent,
})

func (s *Service) reloadAgent(ctx context.Context, p Principal, in Reloading) (supervisor.Agent, error) {
	return s.order(ctx, p, in.Ref, func(id string) error { return s.Agents.Reload(ctx, id, p.name(), in.Env...) })
}

// A Rewinding says how far to take an agent back.
type Rewinding struct {
	Ref
	To    string `json:"to,omitzero" jsonschema:"The first turn to forget. The default is the last."`
	Files bool   `json:"files,omitzero" jsonschema:"Also take what those turns changed out of its folder."`
}

// A Rewound is an agent after a rewind.
type Rewound struct {
	supervisor.Agent
	Undone *worktree.Undone `json:"undone,omitzero" jsonschema:"What was taken out of its folder, and where that is kept."`
}

var Rewind = declare(Op[Rewinding, Rewound]{
	name:     "rewind",
	summary:  "Take the conversation back.",
	access:   ownerAndAgents,
	needs:    needsSupervisor,
	restrict: (*Service).restrictRewind,
	host:     hostOfAgent[Rewinding],
	run:      (*Service).rewind,
})

func (s *Service) restrictRewind(ctx context.Context, p Principal, in Rewinding) error {
	if in.Files {
		return s.requireFullMode(ctx, p, "put files back")
	}
	return nil
}

func (s *Service) rewind(ctx context.Context, p Principal, in Rewinding) (Rewound, error) {
	var to string
	if in.To != "" {
		t, err := s.findTurn(ctx, p, in.To)
		if err != nil {
			return Rewound{}, err
		}
		to = t.ID
	}
	var undone *worktree.Undone
	a, err := s.order(ctx, p, in.Ref, func(id string) (err error) {
		if !in.Files {
			return s.Agents.Rewind(ctx, id, to, p.name())
		}
		undone, err = s.Agents.RewindFiles(ctx, id, to, p.name())
		return err
	})
	return Rewound{a, undone}, err
}
