package schedule

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/money"
)

// due decides the run of a schedule whose time has come, and its next time.
// However many times have passed, they make one run.
func (r record) due(times timetable, now time.Time, busy bool) (run Run, next time.Time) {
	run = r.newRun(now)
	run.DueAt, run.MissedBefore = times.passed(r.NextAt, now)
	switch {
	case r.Missed == SkipMissed && now.Sub(run.DueAt) > Late:
		run.Status = WasMissed
	case busy:
		run.Status = Overlapped
	}
	return run, times.next(now)
}

func (r record) newRun(now time.Time) Run {
	run := Run{Number: 1, Status: Running, DueAt: now, FiredAt: now}
	if r.LastRun != nil {
		run.Number += r.LastRun.Number
	}
	return run
}

func (s *Scheduler) fireDue(ctx context.Context, id string) error {
	r, err := s.find(ctx, id)
	now := s.now()
	if err != nil || r.NextAt.IsZero() || r.NextAt.After(now) {
		return err
	}
	times, err := r.timetable(r.CreatedAt)
	if err != nil {
		return err
	}
	busy, err := s.overlaps(ctx, r)
	if err != nil {
		return err
	}
	run, next := r.due(times, now, busy)
	r.NextAt = next
	if run.Status == Running {
		_, err := s.start(ctx, r, run)
		if !lasting(err) {
			return err
		}
		run.Status, run.Error = NotStarted, err.Error()
	}
	return s.DB.Write(ctx, func(tx *sqldb.Tx) error { return r.book(tx, run) })
}

// lasting reports whether trying again would meet the same refusal.
func lasting(err error) bool {
	_, missing := errors.AsType[*agent.StartError](err)
	refusals := []error{supervisor.ErrNotFound, supervisor.ErrInvalid, supervisor.ErrRefused, supervisor.ErrElsewhere}
	return missing || slices.ContainsFunc(refusals, func(e error) bool { return errors.Is(err, e) })
}

// overlaps reports whether the last run is still going, and the policy minds.
func (s *Scheduler) overlaps(ctx context.Context, r record) (bool, error) {
	if r.Overlap == AllowOverlap || r.Started == nil {
		return false, nil
	}
	last := *r.Started
	err := s.complete(ctx, &last)
	return last.Status == Running, err
}

// complete gives a run its ending. It follows the turns in which finis took the
// next step, and sums their costs.
func (s *Scheduler) complete(ctx context.Context, run *Run) error {
	if run == nil || run.Turn == "" {
		return nil
	}
	cost := new(money.USD)
	for {
		t, err := s.Agents.Turn(ctx, run.Turn)
		if errors.Is(err, supervisor.ErrNotFound) {
			run.Status = Deleted
			return nil
		}
		if err != nil || t.Ending == nil {
			return err
		}
		if t.Cost == nil {
			cost = nil
		} else if cost != nil {
			*cost = cost.Add(*t.Cost)
		}
		if t.ResumedAs == "" {
			run.Status = Ended
			run.Ending = t.Ending
			run.Cost = cost
			return nil
		}
		run.Turn = t.ResumedAs
	}
}

// start queues a run's turn, and stores the run and r with it.
func (s *Scheduler) start(ctx context.Context, r record, run Run) (Run, error) {
	text, err := os.ReadFile(s.prompts().Path(r.ID))
	if errors.Is(err, fs.ErrNotExist) {
		return run, fmt.Errorf("%w: its prompt, %s, is gone", supervisor.ErrRefused, s.prompts().Path(r.ID))
	} else if err != nil {
		return run, err
	}
	p := supervisor.Prompt{
		Text:      string(text),
		By:        r.ID,
		Scheduled: true,
		With: func(tx *sqldb.Tx, t supervisor.Turn) error {
			run.Agent, run.Turn = t.Agent, t.ID
			return r.book(tx, run)
		},
	}
	if r.Start != nil {
		_, err = s.Agents.Run(ctx, *r.Start, p)
	} else {
		_, err = s.Agents.Send(ctx, r.To, p)
	}
	return run, err
}

// RunNow fires a schedule once more, even if it is paused. Its timetable is not moved.
func (s *Scheduler) RunNow(ctx context.Context, ref string) (run Run, err error) {
	_, err = s.change(ctx, ref, func(r *record) error {
		if r.Host != s.Host {
			return fmt.Errorf("%w, %s", supervisor.ErrElsewhere, r.Host)
		}
		busy, err := s.overlaps(ctx, *r)
		if err != nil {
			return err
		}
		if busy {
			return fmt.Errorf(
				"%w: run %d is still going in %s; wait for it, or stop it",
				supervisor.ErrRefused,
				r.Started.Number,
				r.Started.Agent,
			)
		}
		run = r.newRun(s.now())
		run.Manual = true
		run, err = s.start(ctx, *r, run)
		return err
	})
	return run, err
}
