package supervisor

import (
	"context"

	"github.com/finis/finis/internal/agents/worktree"
)

// LookAtWorktree says what there is of an agent's worktree on this host.
func (s *Supervisor) LookAtWorktree(ctx context.Context, a Agent) worktree.Present {
	if a.Checkout == nil {
		return worktree.Present{}
	}
	return s.git().Look(ctx, *a.Checkout)
}
