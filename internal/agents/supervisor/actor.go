package supervisor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/internal/base/sqldb"
)

// commitTimeout keeps a database that hangs from holding up a stop for long.
const commitTimeout = 5 * time.Second

// An actor is the goroutine that owns an agent. It exists only while the agent
// has a process, an open turn or mail, and never waits for the agent.
type actor struct {
	s       *Supervisor
	mail    chan func(*actor)
	nudged  chan struct{}
	pending int // mail that is promised or unread; under s.mu

	// The rest is the goroutine's own.
	err     error // why the agent could not be loaded, or that it was deleted
	rec     *agentRecord
	log     *transcript.Writer
	process *process
	queue   []*turnRecord
	current *liveTurn
	ending  []*turnRecord // judged, but not yet committed
	retryAt time.Time     // of a commit that failed
	awaited []awaited
	seat    *seat // claimed for the running turn, or for the next

	notified bool           // there may be notices for this agent
	watched  map[string]int // its waits in progress, by turn
}

// awaited is a command's remainder, to be run once ready.
type awaited struct {
	ready func() bool
	then  func(err error)
}

// post gives f to an agent's actor, which it starts if need be. It reports
// false if the supervisor is closed and the agent has none.
func (s *Supervisor) post(id string, f func(*actor)) bool {
	s.mu.Lock()
	a := s.actors[id]
	if a == nil {
		if s.closed {
			s.mu.Unlock()
			return false
		}
		a = &actor{s: s, mail: make(chan func(*actor), 64), nudged: make(chan struct{}, 1), watched: map[string]int{}}
		s.actors[id] = a
		s.running.Go(func() { a.run(id) })
	}
	a.pending++
	s.mu.Unlock()
	a.mail <- f
	return true
}

// do runs f in an agent's actor, and returns its error.
func (s *Supervisor) do(id string, f func(*actor) error) error {
	done := make(chan error, 1)
	if !s.post(id, func(a *actor) {
		if a.err != nil {
			done <- a.err
			return
		}
		done <- f(a)
	}) {
		return ErrClosed
	}
	return <-done
}

// await runs then, if it is not nil, as soon as ready holds and before another
// turn begins. The channel gives its error.
func (a *actor) await(ready func() bool, then func() error) <-chan error {
	done := make(chan error, 1)
	a.awaited = append(a.awaited, awaited{ready, func(err error) {
		if err == nil && then != nil {
			err = then()
		}
		done <- err
	}})
	return done
}

// command runs f in an agent's actor, and waits for what f awaits. If ctx ends
// first, the command still takes its course.
func (s *Supervisor) command(ctx context.Context, id string, f func(*actor) (<-chan error, error)) error {
	var done <-chan error
	if err := s.do(id, func(a *actor) (err error) { done, err = f(a); return err }); err != nil {
		return err
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *actor) run(id string) {
	a.err = a.load(id)
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		read := 0
		select {
		case f := <-a.mail:
			f(a)
			read = 1
		case <-a.nudged:
		case <-timer.C:
		}
		if a.err == nil {
			// Timers stand still while a laptop sleeps, and resets do not.
			timer.Reset(min(time.Until(a.advance(time.Now())), time.Minute))
		}
		if a.retire(id, read) {
			return
		}
	}
}

func (a *actor) retire(id string, read int) bool {
	a.s.mu.Lock()
	defer a.s.mu.Unlock()
	a.pending -= read
	work := len(a.queue)+len(a.ending)+len(a.watched) > 0 || a.listening()
	if a.pending > 0 || a.process != nil || a.current != nil || work && !a.s.closed {
		return false
	}
	a.unseat()
	for _, w := range a.awaited {
		w.then(ErrClosed)
	}
	if a.log != nil {
		a.log.Close()
	}
	delete(a.s.actors, id)
	return true
}

// load reads the agent, and clears up after a run of finis that crashed.
func (a *actor) load(id string) error {
	ctx := context.Background()
	rec, err := a.s.store.agent(ctx, id)
	if err != nil {
		return err
	}
	if rec.Host != a.s.cfg.Host {
		return fmt.Errorf("%w, %s", ErrElsewhere, rec.Host)
	}
	open, err := a.s.store.turns(ctx, `agent = ? AND ended_at = 0 ORDER BY place`, id)
	if err != nil {
		return err
	}
	if a.log, err = a.s.logs.Writer(id); err != nil {
		return err
	}
	a.rec, rec.Asks, a.notified = rec, nil, true
	if rec.Process != nil {
		rec.Process.End(a.s.cfg.Grace)
		rec.Process, rec.TokenHash = nil, ""
		defer a.save()
	}
	for _, t := range open {
		if t.StartedAt.IsZero() && t.State.Verdict == nil {
			a.queue = append(a.queue, t)
			continue
		}
		if a.recount(ctx, t); t.Sent {
			rec.MaybeTold = append(rec.MaybeTold, t.Tells...)
		}
		a.abandon(t, end.Ending{Reason: end.Shutdown, Source: end.FromFinis, Code: end.DaemonCrashed})
	}
	a.commitEndings(time.Now())
	return nil
}

// advance does whatever has become due, and returns when to call it again.
func (a *actor) advance(now time.Time) (next time.Time) {
	if t := a.current; t != nil && due(t.State.Wake(), now) {
		a.step(turn.Tick{})
	}
	a.tendProcess(now)
	a.announceAsks(now)
	a.settle(now)
	for i := 0; i < len(a.awaited); i++ {
		if w := a.awaited[i]; w.ready() {
			a.awaited = slices.Delete(a.awaited, i, i+1)
			i--
			w.then(nil)
		}
	}
	a.begin(now)
	if a.state(now) != a.rec.State && len(a.ending) == 0 && !now.Before(a.retryAt) {
		a.save()
	}

	next = now.Add(time.Hour)
	times := []time.Time{a.process.deadline(), a.current.deadline()}
	if a.retryAt.After(now) {
		times = append(times, a.retryAt)
	}
	if len(a.queue) > 0 && a.queue[0].NotBefore.After(now) {
		times = append(times, a.queue[0].NotBefore)
	}
	if at := a.noticesDue(); at.After(now) {
		times = append(times, at)
	}
	for _, at := range times {
		if !at.IsZero() && at.Before(next) {
			next = at
		}
	}
	return next
}

func due(at, now time.Time) bool { return !at.IsZero() && !now.Before(at) }

func (a *actor) state(now time.Time) State {
	switch {
	case len(a.rec.Asks) > 0:
		return NeedsInput
	case a.current != nil && a.current.Sent:
		return Running
	case a.current == nil && len(a.queue) == 0:
		return Idle
	case a.current == nil && a.queue[0].NotBefore.After(now):
		return Waiting
	}
	return Starting
}

// commit stores the agent, its running turn, the turns given and whatever more
// adds, all or nothing, and then announces a change of state.
func (a *actor) commit(more func(*sqldb.Tx) error, turns ...*turnRecord) error {
	if a.err != nil { // it was deleted
		return a.err
	}
	now, before := time.Now(), a.rec.State
	a.rec.State, a.rec.Queued, a.rec.Until = a.state(now), len(a.queue), time.Time{}
	if a.rec.State == Waiting {
		a.rec.Until = a.queue[0].NotBefore
	}
	if a.current != nil {
		turns = append(slices.Clip(turns), a.current.turnRecord)
	}
	if a.rec.State != before || len(turns) > 0 || more != nil { // to give up an idle process is no news
		a.rec.UpdatedAt = now.UTC()
	}
	ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
	defer cancel()
	err := a.s.store.db.Write(ctx, func(tx *sqldb.Tx) error {
		for _, t := range turns {
			if err := putTurn(tx, t); err != nil {
				return err
			}
		}
		// An agent with an ending still to commit must be found after a crash.
		if err := putAgent(tx, a.rec, len(a.ending) > 0); err != nil || more == nil {
			return err
		}
		return more(tx)
	})
	if err != nil {
		a.rec.State, a.retryAt = before, time.Now().Add(time.Second)
		a.s.cfg.Log.Error("cannot store an agent", "agent", a.rec.ID, "error", err)
	} else if a.rec.State != before {
		a.publish(StateChanged, a.rec.Turn, nil)
	}
	return err
}

// save commits what must not hold the agent up. The next commit makes good a failure.
func (a *actor) save(turns ...*turnRecord) { _ = a.commit(nil, turns...) }

func (a *actor) publish(kind EventKind, turn string, e *end.Ending) {
	a.s.publish(Event{Kind: kind, Agent: a.rec.ID, State: a.rec.State, Turn: turn, Ending: e})
}

// note appends to the transcript. A full disk does not end the turn.
func (a *actor) note(e transcript.Entry) int64 {
	at, err := a.log.Append(e)
	if err != nil {
		a.s.cfg.Log.Error("cannot write a transcript", "agent", a.rec.ID, "error", err)
	}
	return at
}

func (a *actor) shutDown() {
	if a.err != nil {
		return
	}
	a.halt(end.Shutdown, "")
	a.release()
}
