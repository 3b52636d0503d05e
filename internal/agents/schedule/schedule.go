// Package schedule starts or prompts agents on a timetable.
//
// A run, its schedule's next time and its turn are committed in one
// transaction, so a crash neither loses a firing nor repeats it. Daemons that
// share a database see all schedules, and each fires only its own.
//
// Errors wrap those of package supervisor. A schedule is named by its name, or
// by the beginning of its id.
package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/base/sqldb"
)

// Timers stand still while a laptop sleeps, and another host may resume a
// schedule, so the table is read at least every pollInterval.
const (
	pollInterval = 10 * time.Second
	retryPause   = 2 * time.Second
)

// Config is what a Scheduler needs.
type Config struct {
	DB     *sqldb.DB
	Agents *supervisor.Supervisor
	// Host is the supervisor's.
	Host string
	// Dir is a folder for the prompts alone.
	Dir string
	Log *slog.Logger
}

// A Scheduler is safe for concurrent use.
type Scheduler struct {
	Config
	now     func() time.Time
	wake    chan struct{}
	stop    context.CancelFunc
	running sync.WaitGroup
	firing  sync.Map // the ids that the loop has handed to a goroutine
}

// Open begins to fire the host's schedules. Close it before its supervisor.
func Open(ctx context.Context, cfg Config) (*Scheduler, error) {
	err := os.MkdirAll(cfg.Dir, 0o700)
	if err == nil {
		err = cfg.DB.Adopt(ctx, cfg.Host, "schedules")
	}
	s := View(cfg)
	if err == nil {
		err = s.removeDeletedPrompts(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("open schedules: %w", err)
	}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.running.Go(func() { s.loop(ctx) })
	return s, nil
}

// View returns a Scheduler that fires nothing by itself.
func View(cfg Config) *Scheduler {
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	now := func() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
	return &Scheduler{Config: cfg, now: now, wake: make(chan struct{}, 1), stop: func() {}}
}

// Close returns once nothing more will fire.
func (s *Scheduler) Close() {
	s.stop()
	s.running.Wait()
}

func (s *Scheduler) prompts() home.Home { return home.Home(s.Dir) }

func (s *Scheduler) poke() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Scheduler) loop(ctx context.Context) {
	for ctx.Err() == nil {
		wait, err := s.dispatch(ctx)
		if err != nil && ctx.Err() == nil {
			s.Log.Error("cannot read the schedules", "error", err)
			wait = retryPause
		}
		select {
		case <-ctx.Done():
		case <-s.wake:
		case <-time.After(wait):
		}
	}
}

// dispatch fires each schedule that is due on a goroutine of its own, since a
// worktree may take long, and returns how long it is until the next.
func (s *Scheduler) dispatch(ctx context.Context) (wait time.Duration, err error) {
	now, wait := s.now(), pollInterval
	rows := s.DB.Query(ctx, `SELECT id, next_at FROM schedules WHERE host = ? AND next_at > 0 ORDER BY next_at`, s.Host)
	err = rows.Each(func(row sqldb.Row) error {
		var id string
		var at int64
		if err := row.Scan(&id, &at); err != nil {
			return err
		}
		if until := time.UnixMilli(at).Sub(now); until > 0 {
			wait = min(wait, until)
			return sqldb.Stop
		}
		if _, busy := s.firing.LoadOrStore(id, nil); !busy {
			s.running.Go(func() { s.attend(ctx, id) })
		}
		return nil
	})
	return wait, err
}

// attend fires a schedule. If that fails it stays due, and is tried again.
func (s *Scheduler) attend(ctx context.Context, id string) {
	defer s.poke()
	defer s.firing.Delete(id)
	err := s.fireDue(ctx, id)
	expected := []error{nil, errStale, supervisor.ErrNotFound}
	if ctx.Err() != nil || slices.ContainsFunc(expected, func(e error) bool { return errors.Is(err, e) }) {
		return
	}
	s.Log.Error("cannot fire a schedule yet", "schedule", id, "error", err)
	select {
	case <-ctx.Done():
	case <-time.After(retryPause):
	}
}
