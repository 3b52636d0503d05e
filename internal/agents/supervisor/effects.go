package supervisor

import (
	"context"
	"errors"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
)

// An effect is something that an actor wants done outside itself. It is carried
// out on the actor's goroutine and must not wait for an agent, so it starts a
// goroutine for whatever takes time, and posts the result as a message.
type effect interface {
	carryOut(s *Supervisor, id string)
}

// reply gives a command its outcome.
type reply struct {
	to chan outcome
	outcome
}

func (e reply) carryOut(*Supervisor, string) { e.to <- e.outcome }

// tellParent wakes the parent. Mail between actors only ever goes up the tree, so it cannot deadlock.
type tellParent struct{ parent string }

func (e tellParent) carryOut(s *Supervisor, _ string) { s.post(e.parent, childChanged{}) }

// spawn starts a process, and is answered by [processStarted].
type spawn struct {
	p       *process
	adapter agent.Adapter
	options agent.Options
}

func (e spawn) carryOut(s *Supervisor, id string) {
	ctx, cancel := context.WithTimeout(context.Background(), s.cfg.Startup)
	e.p.cancel = cancel
	go func() {
		defer cancel()
		run, err := agent.Start(ctx, e.adapter, e.options, func(turn string, event agent.Event) {
			s.post(id, agentEvent{e.p, turn, event})
		})
		failure, _ := errors.AsType[*agent.StartError](err)
		if failure != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			failure.Ending.Reason = end.Timeout
			failure.Message = e.adapter.Info().Name + " was not ready within " + s.cfg.Startup.String()
		}
		s.post(id, processStarted{e.p, run, failure})
	}()
}

// closeProcess ends a process, or its start. The last that is heard of it is [agent.Exited], or a failed start.
type closeProcess struct{ p *process }

func (e closeProcess) carryOut(s *Supervisor, _ string) {
	e.p.cancel()
	if e.p.run != nil {
		go e.p.run.Close(s.cfg.Grace)
	}
}

// sendPrompt hands a turn to the agent, and is answered by [promptTaken].
type sendPrompt struct {
	p    *process
	turn *agent.Turn
}

func (e sendPrompt) carryOut(s *Supervisor, id string) {
	s.inOrder(id, e.p, e.turn.ID, func(run *agent.Running) error {
		err := run.Begin(e.turn)
		if err == nil {
			s.post(id, promptTaken{e.turn.ID})
		}
		return err
	})
}

// interrupt asks the agent to end its turn.
type interrupt struct{ p *process }

func (e interrupt) carryOut(s *Supervisor, id string) {
	s.inOrder(id, e.p, "", func(run *agent.Running) error {
		_ = run.Interrupt(run.Context()) // if it is not heard, the process is ended
		return nil
	})
}

// decide answers a permission request.
type decide struct {
	p        *process
	turn     string
	ask      ask
	decision agent.Decision
	reason   string // for a denial
}

func (e decide) carryOut(s *Supervisor, id string) {
	s.inOrder(id, e.p, e.turn, func(run *agent.Running) error {
		if e.reason != "" {
			return run.Deny(run.Context(), e.ask.native, e.reason)
		}
		err := run.Permit(run.Context(), e.ask.native, e.decision)
		if errors.Is(err, agent.ErrNotOffered) {
			s.post(id, notAllowed{e.turn, e.ask.ID})
			return nil
		}
		return err
	})
}

// answer replies to a question.
type answer struct {
	p                  *process
	turn, native, text string
}

func (e answer) carryOut(s *Supervisor, id string) {
	s.inOrder(id, e.p, e.turn, func(run *agent.Running) error { return run.Answer(run.Context(), e.native, e.text) })
}

// inOrder has op run after those before it on p, and off the actor, which an
// adapter must not be able to hold up. If op fails the turn cannot go on.
func (s *Supervisor) inOrder(id string, p *process, turn string, op func(*agent.Running) error) {
	run, before := p.run, p.lastOp
	done := make(chan struct{})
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
		select {
		case <-run.Context().Done(): // a process that is dying explains the error better
		case <-time.After(time.Second):
			s.post(id, adapterFailed{p, turn, err})
		}
	}()
}
