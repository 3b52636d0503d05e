package supervisor

import (
	"context"
	"errors"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/internal/base/proc"
)

// A process is one start of an agent. Its fields are the actor's.
type process struct {
	info     agent.Info
	cancel   func()         // gives up starting
	run      *agent.Running // nil while it starts
	lastOp   chan struct{}  // closed when the adapter has taken all that was asked of it
	session  string
	exited   *agent.Exited
	closeAt  time.Time // when it has been idle, or deaf to an interrupt, for too long
	closing  bool
	unwanted bool // to be closed as soon as its turn ends
}

func (p *process) deadline() time.Time {
	if p == nil || p.closing {
		return time.Time{}
	}
	return p.closeAt
}

// leaving reports whether p can take no more prompts, yet is not gone.
func (p *process) leaving() bool {
	return p != nil && (p.closing || p.run != nil && p.run.Context().Err() != nil)
}

func (p *process) close(grace time.Duration) {
	if p.closing {
		return
	}
	p.closing = true
	if p.cancel(); p.run != nil {
		go p.run.Close(grace)
	}
}

// tell posts to the actor on behalf of p, unless p is history by then.
func (s *Supervisor) tell(id string, p *process, f func(*actor)) {
	s.post(id, func(a *actor) {
		if a.process == p {
			f(a)
		}
	})
}

// start starts a process for the running turn.
func (a *actor) start() {
	kind, opts, err := a.options()
	if err == nil {
		// The mark finds the process if finis dies before its number is stored.
		a.rec.Process = new(proc.Reserve())
		opts.Mark = a.rec.Process.Mark
		err = a.commit(nil)
	}
	if err != nil {
		a.rec.Process = nil
		a.fail(end.Ending{Reason: end.Error, Source: end.FromFinis, Code: end.AgentNotStarted}, err.Error())
		return
	}
	s, id := a.s, a.rec.ID
	ctx, cancel := context.WithTimeout(context.Background(), s.cfg.Startup)
	p := &process{info: kind.Adapter.Info(), cancel: cancel, session: opts.Resume}
	a.process, a.current.process = p, p
	go func() {
		run, err := agent.Start(ctx, kind.Adapter, opts, func(turn string, e agent.Event) {
			s.tell(id, p, func(a *actor) { a.hear(turn, e) })
		})
		if failure, ok := errors.AsType[*agent.StartError](err); ok && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			failure.Ending.Reason, failure.Message = end.Timeout, p.info.Name+" was not ready within "+s.cfg.Startup.String()
		}
		cancel()
		s.tell(id, p, func(a *actor) { a.started(run, err) })
	}()
}

func (a *actor) started(run *agent.Running, err error) {
	p := a.process
	if failure, ok := errors.AsType[*agent.StartError](err); ok {
		if a.current != nil && a.current.process == p {
			// A stop or a timeout in the middle says nothing of the rewind.
			if failure.NotRewound && !p.closing && failure.Ending.Reason != end.Timeout {
				a.giveUpRewind()
				failure.Message += ". The rewind is taken back: `finis resume` sends the prompt to the conversation as it is"
			}
			a.noteStderr()
			a.fail(failure.Ending, failure.Message)
		}
		a.forget()
		return
	}
	if p.run, a.rec.Rewind, a.rec.Dropping = run, nil, nil; a.rec.Session != "" {
		a.rec.Session = p.session
	}
	switch {
	case p.exited != nil:
		a.exited()
	case p.closing:
		go run.Close(a.s.cfg.Grace)
	default:
		a.prompt()
	}
}

// prompt commits the running turn, and gives it to the process.
func (a *actor) prompt() {
	t, p := a.current, a.process
	entry, err := a.s.logs.At(a.rec.ID, t.Offset)
	if session := a.rec.Session; err == nil {
		t.Sent, a.rec.Session = true, p.session
		if err = a.commit(nil); err != nil {
			t.Sent, a.rec.Session = false, session
		}
	}
	if err != nil {
		a.fail(end.Ending{Reason: end.Error, Source: end.FromFinis, Code: end.InternalError}, "finis could not store the turn: "+err.Error())
		return
	}
	t.process, p.closeAt = p, time.Time{}
	next := &agent.Turn{ID: t.ID, Prompt: entry.Text, Compact: t.Compact}
	s, id, news := a.s, a.rec.ID, len(t.Tells) > 0
	a.order(func(run *agent.Running) error {
		err := run.Begin(next)
		if err == nil && news {
			s.tell(id, p, func(a *actor) { a.told(t) })
		}
		return err
	})
}

func (a *actor) interrupt() {
	a.process.closeAt = time.Now().Add(a.s.cfg.Grace)
	a.order(func(run *agent.Running) error {
		_ = run.Interrupt(run.Context()) // closeAt follows up
		return nil
	})
}

// order has op run after those before it, and off the actor, which an adapter
// must not be able to hold up. If op fails the turn cannot go on.
func (a *actor) order(op func(*agent.Running) error) {
	s, id, t, p := a.s, a.rec.ID, a.current, a.process
	run, before, done := p.run, p.lastOp, make(chan struct{})
	p.lastOp = done
	go func() {
		if before != nil {
			<-before
		}
		err := op(run)
		close(done)
		if err == nil {
			return
		}
		select { // a process that is dying explains the error better
		case <-run.Context().Done():
			return
		case <-time.After(time.Second):
		}
		s.tell(id, p, func(a *actor) {
			if a.current != t || !t.running() {
				return
			}
			if !errors.Is(err, jsonrpc.ErrClosed) {
				a.fail(end.New(end.Error, end.FromFinis), p.info.Name+" did not take a command: "+err.Error())
			}
			p.close(s.cfg.Grace)
		})
	}()
}

// release gives the process up, once the running turn has ended.
func (a *actor) release() {
	if p := a.process; p != nil {
		if p.unwanted = true; !a.current.running() {
			p.close(a.s.cfg.Grace)
		}
	}
}

// rest decides what becomes of the process after a turn that ended so.
func (a *actor) rest(now time.Time, e end.Ending) {
	if p := a.process; p != nil {
		// A new login is read only at a start.
		if p.closeAt = now.Add(a.s.cfg.Idle); p.unwanted || e.Reason == end.Auth {
			p.close(a.s.cfg.Grace)
		}
	}
}

func (a *actor) tendProcess(now time.Time) {
	if due(a.process.deadline(), now) {
		a.process.close(a.s.cfg.Grace)
	}
}

// exited handles the end of a process that had started.
func (a *actor) exited() {
	if t := a.current; t.running() && t.process == a.process {
		if t.State.Intent == nil {
			a.noteStderr()
		}
		a.step(turn.Exited{Status: a.process.exited.Exit.Status})
	}
	a.forget()
}

func (a *actor) noteStderr() {
	if e := a.process.exited; e != nil && e.Stderr != "" {
		a.note(transcript.Entry{Turn: a.current.ID, Kind: transcript.Detail, Text: e.Stderr})
	}
}

func (a *actor) forget() {
	a.process, a.rec.Process, a.rec.TokenHash = nil, nil, ""
	a.save()
}
