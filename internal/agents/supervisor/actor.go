package supervisor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/agents/turn"
)

// An actor is the goroutine that owns an agent. It exists only while the agent
// has a process, work or mail, and never waits for the agent.
type actor struct {
	s       *Supervisor
	id      string
	mail    chan message
	nudged  chan struct{}
	pending int // mail that is promised or unread; under s.mu

	// The rest is the goroutine's own.
	state
	storage
	now     time.Time // of the message in hand
	err     error     // why the agent could not be loaded, or that it was deleted
	log     *transcript.Writer
	process *process
	live    *liveTurn // goes with state.current
	slot    *slot     // claimed for the running turn, or for the next
	inbox   inbox
	waiters []*waiter
	effects []effect // to be carried out once the message is handled
}

// A message is a fact or a command in an actor's mailbox.
type message interface{ apply(a *actor) }

// A tick only makes an actor look at what is due.
type tick struct{}

func (tick) apply(*actor) {}

func newActor(s *Supervisor, id string) *actor {
	return &actor{s: s, id: id, mail: make(chan message, 64), nudged: make(chan struct{}, 1)}
}

// post gives m to an agent's actor, which it starts if need be. It reports
// false if the supervisor is closed and the agent has none.
func (s *Supervisor) post(id string, m message) bool {
	s.mu.Lock()
	a := s.actors[id]
	if a == nil {
		if s.closed {
			s.mu.Unlock()
			return false
		}
		a = newActor(s, id)
		s.actors[id] = a
		s.running.Go(a.run)
	}
	a.pending++
	s.mu.Unlock()
	a.mail <- m
	return true
}

// nudge makes the actor look again at what is due. Any goroutine may call it.
func (a *actor) nudge() {
	select {
	case a.nudged <- struct{}{}:
	default:
	}
}

func (a *actor) run() {
	a.err = a.load(time.Now())
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		var m message = tick{}
		read := 0
		select {
		case m = <-a.mail:
			read = 1
		case <-a.nudged:
		case <-timer.C:
		}
		for _, e := range a.handle(time.Now(), m) {
			e.carryOut(a.s, a.id)
		}
		if a.retire(read) {
			return
		}
		timer.Reset(time.Until(a.wake()))
	}
}

// handle is the whole state machine: it takes one message, does whatever has
// become due, and returns what is to be done outside.
func (a *actor) handle(now time.Time, m message) []effect {
	a.now = now
	if r, isCommand := m.(request); a.err == nil {
		m.apply(a)
	} else if isCommand {
		a.emit(reply{r.outcome, outcome{err: a.err}})
	}
	if a.err == nil {
		a.advance()
	}
	effects := a.effects
	a.effects = nil
	return effects
}

func (a *actor) emit(e effect) { a.effects = append(a.effects, e) }

func (a *actor) advance() {
	a.tendProcess()
	if a.rec.TerminalLock != "" && !a.rec.attached() {
		a.rec.TerminalLock, a.dirty = "", true
	}
	for more := true; more; {
		a.moveTurn()
		a.showStatus()
		a.flush()
		a.answerWaiters() // before another turn begins, which some of them must forestall
		more = a.err == nil && a.beginTurn()
	}
}

// wake returns when the actor next has something to do by itself.
func (a *actor) wake() time.Time {
	// Timers stand still while a laptop sleeps, and resets do not.
	next := a.now.Add(time.Minute)
	if a.err != nil {
		return next
	}
	times := []time.Time{a.process.deadline(), a.retryAt, a.noticesDue()}
	if a.current != nil {
		times = append(times, a.current.State.Wake(), a.current.State.Deadline, a.live.settleBy, a.slowAt())
	}
	if len(a.queue) > 0 {
		times = append(times, a.queue[0].NotBefore)
	}
	if a.rec.TerminalLock != "" {
		times = append(times, a.now.Add(lockPoll))
	}
	for _, at := range times {
		if at.After(a.now) && at.Before(next) {
			next = at
		}
	}
	return next
}

func (a *actor) due(at time.Time) bool { return !at.IsZero() && !a.now.Before(at) }

// busy reports whether the actor is still needed. Once finis is closing, only what runs is.
func (a *actor) busy(closing bool) bool {
	switch {
	case a.process != nil || a.live != nil && a.live.job != nil:
		return true
	case a.err != nil:
		return false
	case closing:
		return a.current != nil && a.now.Before(a.live.settleBy)
	}
	return !a.settled() || len(a.queue)+len(a.waiters)+len(a.inbox.watched) > 0 || a.expectsNews()
}

func (a *actor) retire(read int) bool {
	a.s.mu.Lock()
	defer a.s.mu.Unlock()
	a.pending -= read
	if a.pending > 0 || a.busy(a.s.closed) {
		return false
	}
	a.releaseSlot()
	for _, w := range a.waiters {
		err := a.err
		if err == nil {
			err = ErrClosed
		}
		w.outcome <- outcome{err: err}
	}
	if a.log != nil {
		a.log.Close()
	}
	delete(a.s.actors, a.id)
	return true
}

// load reads the agent, and clears up after a run of finis that crashed.
func (a *actor) load(now time.Time) error {
	a.now = now
	ctx := context.Background()
	rec, err := a.s.store.agent(ctx, a.id)
	if err != nil {
		return err
	}
	if rec.Host != a.s.cfg.Host {
		return fmt.Errorf("%w, %s", ErrElsewhere, rec.Host)
	}
	open, err := a.s.store.turns(ctx, `agent = ? AND ended_at = 0 ORDER BY place`, a.id)
	if err != nil {
		return err
	}
	a.log, err = a.s.logs.Writer(a.id)
	if err != nil {
		return err
	}
	a.rec = *rec
	a.rec.Asks = nil
	a.inbox = inbox{watched: map[string]int{}}
	a.rows = map[string]string{}
	a.endOrphans()
	for _, t := range open {
		record, err := encode(t)
		if err != nil {
			return err
		}
		a.rows[t.ID] = string(record)
		if t.Phase == turn.Queued {
			a.queue = append(a.queue, t)
		} else {
			a.recoverTurn(ctx, t)
		}
	}
	return nil
}

// endOrphans ends the processes that an earlier run left.
func (a *actor) endOrphans() {
	if a.rec.Process != nil {
		a.rec.Process.End(a.s.cfg.Grace)
		a.forgetProcess()
	}
	if a.rec.CheckProcess != nil {
		a.rec.CheckProcess.End(a.s.cfg.Grace)
		a.rec.CheckProcess = nil
		a.dirty = true
	}
}

// recoverTurn takes up a turn that a crash left open, to end it.
func (a *actor) recoverTurn(ctx context.Context, t *turnRecord) {
	crash := end.Ending{Reason: end.Shutdown, Source: end.FromFinis, Code: end.DaemonCrashed}
	a.recount(ctx, t)
	if t.Sent {
		a.rec.MaybeTold = slices.Concat(a.rec.MaybeTold, t.Tells)
	}
	t.State, _ = t.State.Apply(a.now, turn.Abandoned{Ending: crash})
	t.Phase = turn.Settling
	a.dirty = true
	if !t.started() || a.current != nil {
		a.cancelled = append(a.cancelled, t)
		return
	}
	a.current = t
	a.live = &liveTurn{recovered: true, interrupted: &crash}
}

// recoverAgent returns once what a crash left open has ended.
type recoverAgent struct{}

func (recoverAgent) run(a *actor) outcome {
	return outcome{wait: &waiter{ready: func() bool { return a.current == nil || a.backingOff() }}}
}

// shutDown says that finis is closing.
type shutDown struct{}

func (shutDown) apply(a *actor) {
	a.halt(stopped(end.Shutdown, ""))
	a.releaseProcess()
}

// note appends one of finis's own entries to the transcript, whose loss does not end the turn.
func (a *actor) note(e transcript.Entry) int64 {
	at, err := a.log.Append(e)
	if err != nil {
		a.s.cfg.Log.Error("cannot write a transcript", "agent", a.id, "error", err)
	}
	return at
}
