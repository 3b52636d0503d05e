package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/keys"
)

// Stop ends the running turn and the queued ones as stopped by by, and returns
// once they have ended. Children go on, but do not wake it until its next prompt.
func (s *Supervisor) Stop(ctx context.Context, id, by string) error {
	return s.ask(ctx, id, stop{by}).err
}

type stop struct{ by string }

func (c stop) run(a *actor) outcome {
	a.cancelAll(stopped(end.User, c.by))
	return a.afterTurn(func() bool { return true }, func() error { return nil })
}

// Reload ends the running turn, and returns once the process is gone too. The next
// turn starts a new one in the same conversation, with the login in env, if that has another.
func (s *Supervisor) Reload(ctx context.Context, id, by string, env ...string) error {
	return s.ask(ctx, id, reload{by, env}).err
}

type reload struct {
	by  string
	env []string
}

func (c reload) run(a *actor) outcome {
	a.s.shells.offer(a.id, c.env, a.s.loginVariables(a.rec.Kind))
	a.halt(stopped(end.Reload, c.by))
	return a.afterProcess(func() error { return nil })
}

// afterProcess gives up the process, and runs then before there is another.
func (a *actor) afterProcess(then func() error) outcome {
	a.releaseProcess()
	return a.afterTurn(func() bool { return a.process == nil }, then)
}

// Archive stops an agent for good, revokes its key and takes it off the list.
// With remove it also deletes its turns, transcript and state. Its calls stay
// in the ledger, and its children go on.
func (s *Supervisor) Archive(ctx context.Context, id, by string, remove bool) error {
	return s.ask(ctx, id, archive{by, remove}).err
}

type archive struct {
	by     string
	remove bool
}

func (c archive) run(a *actor) outcome {
	if a.rec.attached() {
		return refuse("%s is open in a terminal", a.rec.called())
	}
	budget, err := a.s.budget(context.Background(), &a.rec)
	if err != nil {
		return outcome{err: err}
	}
	a.rec.Archived, a.rec.Budget = true, budget
	a.cancelAll(stopped(end.User, c.by))
	out := a.afterProcess(func() error {
		if c.remove {
			a.err = fmt.Errorf("agent %q: %w", a.id, ErrNotFound)
			a.log.Close()
		}
		defer a.publish(Event{Kind: AgentArchived})
		return a.s.discard(context.Background(), a.id, c.remove)
	})
	if c.remove {
		// The transcript may be what has filled the disk, so it goes before anything must be stored.
		finish := out.wait.finish
		out.wait.finish = func() error {
			if a.dirty {
				_ = a.log.Empty() // discard reports what cannot be removed
			}
			return finish()
		}
	}
	return out
}

// discard revokes an agent's key, and with remove deletes the rest. The rows go
// last, so that after a failure it can be asked for again.
func (s *Supervisor) discard(ctx context.Context, id string, remove bool) error {
	if remove {
		err := errors.Join(s.logs.Delete(id), os.RemoveAll(s.stateDir(id)), os.RemoveAll(s.snapshotDir(id)),
			s.names.remove(id))
		if err != nil {
			return err
		}
	}
	if err := s.cfg.Keys.Revoke(ctx, id); err != nil && !errors.Is(err, keys.ErrNotFound) {
		return err
	}
	if err := s.shells.forget(id); err != nil || !remove {
		return err
	}
	return s.store.delete(ctx, id)
}
