package control

import (
	"context"

	"github.com/finis/finis/internal/agents/worktree"
)

// An Archiving names an agent to put away.
type Archiving struct {
	Ref
	Delete  bool `json:"delete,omitzero" jsonschema:"Also delete its turns and its transcript."`
	Discard bool `json:"discard,omitzero" jsonschema:"Also delete its worktree and its branch, whatever they hold."`
}

// An Archived is an agent that was put away, by its whole id.
type Archived struct {
	Archiving
	Name     string            `json:"name,omitzero"`
	Worktree *worktree.Remains `json:"worktree,omitzero" jsonschema:"What was kept of its worktree, if it had one."`
}

var Archive = declare(Op[Archiving, Archived]{
	name:     "archive",
	summary:  "Stop an agent for good.",
	access:   ownerAndAgents,
	needs:    needsSupervisor,
	restrict: (*Service).restrictArchive,
	host:     hostOfAgent[Archiving],
	run:      (*Service).archive,
})

func (s *Service) restrictArchive(ctx context.Context, p Principal, in Archiving) error {
	id, err := s.findAgent(ctx, p, in.ID)
	if err == nil && in.Delete && id == p.agent {
		return Errorf(Forbidden, "an agent may not delete its own record")
	}
	if err == nil && in.Discard {
		return s.requireFullMode(ctx, p, "discard work")
	}
	return err
}

func (s *Service) archive(ctx context.Context, p Principal, in Archiving) (Archived, error) {
	a, err := s.inspectAgent(ctx, p, in.Ref)
	if err != nil {
		return Archived{}, err
	}
	in.ID = a.ID
	if err := s.Agents.Archive(ctx, a.ID, p.name(), in.Delete); err != nil {
		return Archived{}, err
	}
	remains, err := s.Agents.ReleaseWorktree(ctx, a.Agent, in.Discard)
	return Archived{Archiving: in, Name: a.Name, Worktree: remains}, err
}
