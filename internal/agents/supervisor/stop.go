package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
)

// Stop ends the running turn and the queued ones as stopped by by, and returns
// once they have ended. Children go on, but do not wake it until its next prompt.
func (s *Supervisor) Stop(ctx context.Context, id, by string) error {
	return s.command(ctx, id, func(a *actor) (<-chan error, error) {
		a.cancel(len(a.queue), end.User, by)
		return a.await(a.between, nil), nil
	})
}

// Reload ends the running turn, and returns once the process is gone too. The
// next turn starts a new one in the same conversation.
func (s *Supervisor) Reload(ctx context.Context, id, by string) error {
	return s.command(ctx, id, func(a *actor) (<-chan error, error) {
		a.halt(end.Reload, by)
		return a.vacate(nil), nil
	})
}

// vacate gives up the process, and runs then before there is another.
func (a *actor) vacate(then func() error) <-chan error {
	a.release()
	return a.await(func() bool { return a.between() && a.process == nil }, then)
}

// Rewind takes the conversation back to just before the turn to, or before the
// last turn if to is empty, and ends the running and queued turns. The agent's
// files are left alone. If it cannot rewind, nothing is stopped.
func (s *Supervisor) Rewind(ctx context.Context, id, to, by string) error {
	return s.command(ctx, id, func(a *actor) (<-chan error, error) {
		if err := a.able("rewind", func(i agent.Info) bool { return i.Rewind }); err != nil {
			return nil, err
		}
		turns, at, err := a.remembered(to)
		if err != nil {
			return nil, err
		}
		a.cancel(len(a.queue), end.Rewind, by)
		return a.vacate(func() error { return a.rewind(turns[at].ID) }), nil
	})
}

// remembered returns the turns in the conversation, and the index of to in them.
func (a *actor) remembered(to string) ([]*turnRecord, int, error) {
	turns, err := a.s.store.history(context.Background(), a.rec.ID)
	if err != nil {
		return nil, 0, err
	}
	turns = slices.DeleteFunc(turns, func(t *turnRecord) bool { return t.Rewound || t.StartedAt.IsZero() })
	at := len(turns) - 1
	if to != "" {
		at = slices.IndexFunc(turns, func(t *turnRecord) bool { return t.ID == to })
	}
	if at < 0 {
		return nil, 0, fmt.Errorf("%w: the conversation of %s has no such turn to go back before", ErrRefused, a.rec.ID)
	}
	return turns, at, nil
}

// rewind records what the next start must forget, on top of any rewind that
// is still to be carried out.
func (a *actor) rewind(to string) error {
	turns, at, err := a.remembered(to)
	if err != nil {
		return err
	}
	r, session, pending := *cmp.Or(a.rec.Rewind, &agent.Rewind{}), a.rec.Session, a.rec.Rewind
	r.Kept = ""
	kept, dropping := false, a.rec.Dropping
	for _, t := range turns[:at] {
		r.Kept, kept = cmp.Or(t.Mark, r.Kept), kept || t.Sent
	}
	for _, t := range slices.Backward(turns[at:]) {
		r.Dropped, r.Prompts, t.Rewound = cmp.Or(t.Mark, r.Dropped), r.Prompts+int(flag(t.Sent && !t.Compact)), true
		a.rec.Dropping = append(a.rec.Dropping, t.ID)
	}
	switch {
	case !kept || session == "":
		a.rec.Session, a.rec.Rewind = "", nil
	case r.Prompts > 0:
		a.rec.Rewind = &r
	}
	if a.rec.Rewind == nil {
		a.rec.Dropping = nil
	}
	if err = a.commit(nil, turns[at:]...); err != nil {
		a.rec.Session, a.rec.Rewind, a.rec.Dropping = session, pending, dropping
	}
	return err
}

// giveUpRewind takes back a rewind that the agent cannot carry out, and that
// would otherwise fail every start. Its turns are in the conversation again.
func (a *actor) giveUpRewind() {
	turns, err := a.s.store.history(context.Background(), a.rec.ID)
	if err != nil {
		return // the next start fails too, and tries this again
	}
	turns = slices.DeleteFunc(turns, func(t *turnRecord) bool { return !slices.Contains(a.rec.Dropping, t.ID) })
	for _, t := range turns {
		t.Rewound = false
	}
	a.rec.Rewind, a.rec.Dropping = nil, nil
	a.save(turns...)
}

// Permit answers the permission request whose id begins with request, or the
// oldest if that is empty.
func (s *Supervisor) Permit(_ context.Context, id, request string, d agent.Decision, by string) error {
	if d != agent.Allow && d != agent.AllowAlways && d != agent.Deny {
		return fmt.Errorf("%w: %.40q is not allow, always or deny", ErrInvalid, d)
	}
	return s.do(id, func(a *actor) error {
		var found []int
		for i, k := range a.rec.Asks {
			if strings.HasPrefix(k.ID, request) && (request != "" || i == 0) {
				found = append(found, i)
			}
		}
		if len(found) == 0 {
			return fmt.Errorf("%w: %s is not waiting for that permission", ErrRefused, id)
		}
		i, err := only(found, nil, "request", request)
		if err != nil {
			return err
		}
		k := a.rec.Asks[i]
		a.note(transcript.Entry{Turn: a.current.ID, Kind: transcript.Decision, ID: k.ID, Name: by, Text: string(d)})
		a.answered(i)
		a.permit(k.native, d)
		return nil
	})
}

// Archive stops an agent for good, revokes its key and takes it off the list.
// With remove it also deletes its turns, transcript and state. Its calls stay
// in the ledger, and its children go on.
func (s *Supervisor) Archive(ctx context.Context, id, by string, remove bool) error {
	return s.command(ctx, id, func(a *actor) (<-chan error, error) {
		a.rec.Archived = true // from now on no prompt is taken
		a.cancel(len(a.queue), end.User, by)
		return a.vacate(func() error {
			if err := a.commit(func(tx *sqldb.Tx) error {
				tx.Queue(`DELETE FROM notices WHERE parent = ?`, id)
				return nil
			}); err != nil {
				return err
			}
			if remove {
				a.err = fmt.Errorf("agent %q: %w", id, ErrNotFound)
				a.log.Close()
			}
			defer a.publish(AgentArchived, "", nil)
			return s.discard(context.Background(), id, remove)
		}), nil
	})
}

// discard revokes an agent's key, and with remove deletes the rest. The rows go
// last, so that after a failure it can be asked for again.
func (s *Supervisor) discard(ctx context.Context, id string, remove bool) error {
	if err := s.cfg.Keys.Revoke(ctx, id); err != nil && !errors.Is(err, keys.ErrNotFound) {
		return err
	}
	if err := s.shells.forget(id); err != nil || !remove {
		return err
	}
	if err := errors.Join(s.logs.Delete(id), os.RemoveAll(s.stateDir(id))); err != nil {
		return err
	}
	return s.store.delete(ctx, id)
}
