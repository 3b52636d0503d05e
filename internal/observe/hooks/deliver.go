package hooks

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/internal/base/proc"
	"github.com/finis/finis/internal/base/sqldb"
)

// atOnce limits the deliveries in progress for one hook, so that a slow hook
// keeps no other waiting.
const atOnce = 8

// farewell is how long hooks get at a shutdown.
const farewell = 2 * time.Second

// An attempt is a row of deliveries that has come due.
type attempt struct {
	seq, before int64 // before counts earlier attempts
	hook        Hook
	body        []byte
}

// A courier is the state of [Outbox.Start], and belongs to its goroutine.
type courier struct {
	*Outbox
	active  map[string][]int64 // by hook
	done    chan attempt
	workers sync.WaitGroup
}

// Start delivers until stop, which gives what is due a moment and returns when
// no hook is running. The next Start delivers again what that cut short.
func (o *Outbox) Start() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	c := &courier{Outbox: o, active: map[string][]int64{}, done: make(chan attempt)}
	stopping := make(chan struct{})
	c.workers.Go(func() { c.run(ctx, stopping) })
	return func() {
		o.checkLowIfDue()
		defer cancel()
		defer time.AfterFunc(farewell, cancel).Stop()
		close(stopping)
		c.workers.Wait()
	}
}

func (c *courier) run(ctx context.Context, stopping <-chan struct{}) {
	recovered := false
	for {
		var next time.Time
		var err error
		if !recovered {
			err = c.recover(ctx)
		}
		if err == nil {
			recovered = true
			next, err = c.dispatch(ctx)
		}
		if stopping == nil && len(c.active) == 0 {
			return
		}
		var alarm <-chan time.Time
		if err != nil && ctx.Err() == nil {
			c.cfg.Log.Error("cannot read what hooks are owed", "error", err)
			alarm = time.After(5 * time.Second)
		} else if !next.IsZero() {
			alarm = time.After(min(time.Until(next), time.Minute)) // timers stand still in a laptop's sleep
		}
		select {
		case <-ctx.Done():
			return
		case a := <-c.done:
			c.active[a.hook.id] = slices.DeleteFunc(c.active[a.hook.id], func(seq int64) bool { return seq == a.seq })
			if len(c.active[a.hook.id]) == 0 {
				delete(c.active, a.hook.id)
			}
		case <-stopping:
			stopping = nil
		case <-c.woken:
		case <-alarm:
		}
	}
}

// recover ends the commands that a crashed run left.
func (c *courier) recover(ctx context.Context) error {
	db := c.cfg.DB
	if err := db.Adopt(ctx, c.cfg.Host, "deliveries"); err != nil {
		return err
	}
	var ends sync.WaitGroup
	defer ends.Wait()
	const query = `SELECT process FROM deliveries WHERE host = ? AND process <> ''`
	return db.Query(ctx, query, c.cfg.Host).Each(func(r sqldb.Row) error {
		var text []byte
		var id proc.ID
		err := r.Scan(&text)
		if err == nil && json.Unmarshal(text, &id) == nil {
			ends.Go(func() { id.End(grace) })
		}
		return err
	})
}

// dispatch starts what is due, and returns when more will be, or zero.
func (c *courier) dispatch(ctx context.Context) (next time.Time, err error) {
	changed := c.changed.Swap(false)
	hooks := *c.hooks.Load()
	if changed {
		if err := c.giveUpOthers(ctx, hooks); err != nil {
			c.changed.Store(true)
			return next, err
		}
	}
	for _, h := range hooks {
		if err := c.serve(ctx, h, &next); err != nil {
			return next, err
		}
	}
	return next, nil
}

// giveUpOthers gives up what is owed to any hook but these.
func (c *courier) giveUpOthers(ctx context.Context, hooks []Hook) error {
	args := []any{c.cfg.Host, ""} // SQL has no empty list
	for _, h := range hooks {
		args = append(args, h.id)
	}
	_, err := c.cfg.DB.Exec(ctx, `UPDATE deliveries SET due_at = 0, failure = 'the hook is no longer configured'
		WHERE host = ? AND due_at > 0 AND hook NOT IN (`+sqldb.Marks(len(args)-1)+`)`, args...)
	return err
}

// serve starts h's deliveries that are due, and lowers next to its first that is not.
func (c *courier) serve(ctx context.Context, h Hook, next *time.Time) error {
	now := time.Now()
	const query = `SELECT seq, attempts, event, due_at FROM deliveries
		WHERE host = ? AND hook = ? AND due_at > 0 ORDER BY due_at, seq LIMIT ?`
	return c.cfg.DB.Query(ctx, query, c.cfg.Host, h.id, 2*atOnce).Each(func(r sqldb.Row) error {
		a := attempt{hook: h}
		var due int64
		if err := r.Scan(&a.seq, &a.before, &a.body, &due); err != nil {
			return err
		}
		switch at, active := time.UnixMilli(due), c.active[h.id]; {
		case at.After(now):
			if next.IsZero() || at.Before(*next) {
				*next = at
			}
		case len(active) < atOnce && !slices.Contains(active, a.seq):
			c.active[h.id] = append(active, a.seq)
			c.workers.Go(func() {
				c.try(ctx, a)
				select {
				case c.done <- a:
				case <-ctx.Done():
				}
			})
		}
		return nil
	})
}

// try makes one attempt, and stores its outcome.
func (o *Outbox) try(ctx context.Context, a attempt) {
	var e Event
	failure := json.Unmarshal(a.body, &e)
	if failure == nil {
		failure = o.send(ctx, a, e.ID)
	}
	query, args := `DELETE FROM deliveries WHERE seq = ?`, []any{a.seq}
	if failure != nil {
		if ctx.Err() != nil {
			return // the hook is not to blame
		}
		var due int64
		if a.before < int64(len(o.cfg.Retries)) {
			due = time.Now().Add(o.cfg.Retries[a.before]).UnixMilli()
		}
		o.cfg.Log.Warn("a hook failed; see `finis hooks`", "hook", a.hook.label, "event", e.ID, "failure", failure,
			"again", due > 0)
		query = `UPDATE deliveries SET attempts = ?, due_at = ?, failure = ?, process = '' WHERE seq = ?`
		args = []any{a.before + 1, due, sqldb.Text(failure.Error()), a.seq}
	}
	write, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if _, err := o.cfg.DB.Exec(write, query, args...); err != nil {
		o.cfg.Log.Error("cannot store a hook's outcome, so it will be called again", "event", e.ID, "error", err)
		select { // but not in a tight loop
		case <-time.After(time.Minute):
		case <-ctx.Done():
		}
	}
}

func (o *Outbox) send(ctx context.Context, a attempt, id string) error {
	if a.hook.URL != "" {
		return a.hook.post(ctx, id, a.body)
	}
	return a.hook.run(ctx, a.body, func(id proc.ID) error {
		text, err := json.Marshal(id)
		if err == nil {
			_, err = o.cfg.DB.Exec(ctx, `UPDATE deliveries SET process = ? WHERE seq = ?`, string(text), a.seq)
		}
		return err
	})
}
