package supervisor

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/finis/finis/internal/agents/worktree"
)

func (s *Supervisor) git() worktree.Git { return worktree.Git{Env: s.cfg.Env} }

// Check refuses what [Supervisor.Run] would, fills in the defaults, and starts nothing.
func (s *Supervisor) Check(ctx context.Context, spec *Spec) error {
	if err := s.complete(spec, &agentRecord{}, nil); err != nil {
		return err
	}
	return s.planWorktree(ctx, &agentRecord{Spec: *spec})
}

// planWorktree moves an agent that wants a worktree to where that will be. It
// is made only once the agent is stored, so that a crash leaves none unowned.
func (s *Supervisor) planWorktree(ctx context.Context, a *agentRecord) error {
	if !a.Worktree {
		return nil
	}
	w, dir, err := s.git().Plan(ctx, a.Dir, filepath.Join(s.cfg.Dir, "worktrees"), a.ID)
	if err == nil && a.Base != "" {
		err = s.git().StartFrom(ctx, &w, a.Base)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	a.Checkout, a.Dir = &w, dir
	return nil
}

func (s *Supervisor) createWorktree(ctx context.Context, a *agentRecord) error {
	if a.Checkout == nil {
		return nil
	}
	// A git that is killed leaves half a checkout, which would look like work.
	if err := s.git().Create(context.WithoutCancel(ctx), *a.Checkout, a.Dir); err != nil {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return nil
}

// ReleaseWorktree removes what an archived agent's worktree and branch do not
// need to keep, or with discard all of them, and says what is left.
// It returns nil if the agent had none.
func (s *Supervisor) ReleaseWorktree(ctx context.Context, a Agent, discard bool) (*worktree.Remains, error) {
	if a.Checkout == nil {
		return nil, nil
	}
	others, err := s.store.agents(ctx, `archived = 0 AND host = ? AND id <> ?`, s.cfg.Host, a.ID)
	if err != nil {
		return nil, err
	}
	user := ""
	for _, other := range others {
		if a.Checkout.Holds(other.Dir) {
			user = other.ID
		}
	}
	if discard {
		return new(s.git().Discard(context.WithoutCancel(ctx), *a.Checkout, user)), nil
	}
	return new(s.git().Release(context.WithoutCancel(ctx), *a.Checkout, user)), nil
}

// unmake takes back a Run that did not get as far as its first turn.
func (s *Supervisor) unmake(ctx context.Context, a Agent) error {
	if _, err := s.ReleaseWorktree(ctx, a, false); err != nil {
		return err
	}
	return s.discard(ctx, a.ID, true)
}

// unmakeUnprompted takes back each Run that a crash cut short.
func (s *Supervisor) unmakeUnprompted(ctx context.Context) error {
	all, err := s.store.agents(ctx, `host = ? AND NOT EXISTS (SELECT 1 FROM turns WHERE agent = agents.id)`, s.cfg.Host)
	for i := 0; i < len(all) && err == nil; i++ {
		err = s.unmake(ctx, s.agentView(all[i]))
	}
	return err
}
