package supervisor

import (
	"context"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/worktree"
)

// LookAtWorktree says what there is of an agent's worktree on this host.
func (s *Supervisor) LookAtWorktree(ctx context.Context, a Agent) worktree.Present {
	if a.Checkout == nil {
		return worktree.Present{}
	}
	return s.git().Look(ctx, *a.Checkout)
}

// Abilities says what a kind of agent can do. One that is not configured can do nothing.
func (s *Supervisor) Abilities(kind string) agent.Info { return s.info(kind) }
