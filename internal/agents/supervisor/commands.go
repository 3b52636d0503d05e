package supervisor

import (
	"context"
	"fmt"
	"slices"

	"github.com/finis/finis/end"
)

// A command is what a caller asks of an actor, and waits for.
type command interface{ run(a *actor) outcome }

// An outcome is the result of a command.
type outcome struct {
	turn    Turn
	refusal *end.Ending // of a call at the gateway
	err     error
	// wait, if set, is the rest of the command, which then gives the outcome.
	wait *waiter
}

// A request is the message that carries a command.
type request struct {
	command
	ctx     context.Context
	outcome chan outcome
}

// A waiter is the rest of a command. It runs as soon as ready holds, before another turn begins.
type waiter struct {
	ready func() bool
	// finish may be nil. A waiter that has one takes its course even if its caller has gone.
	finish func() error
	request
}

// ask runs c in an agent's actor. If ctx ends first, the command still takes its course.
func (s *Supervisor) ask(ctx context.Context, id string, c command) outcome {
	r := request{command: c, ctx: ctx, outcome: make(chan outcome, 1)}
	if !s.post(id, r) {
		return outcome{err: ErrClosed}
	}
	select {
	case out := <-r.outcome:
		return out
	case <-ctx.Done():
		return outcome{err: ctx.Err()}
	}
}

func (r request) apply(a *actor) {
	out := r.run(a)
	if out.wait == nil {
		a.emit(reply{r.outcome, out})
		return
	}
	out.wait.request = r
	a.waiters = append(a.waiters, out.wait)
}

func (a *actor) answerWaiters() {
	a.waiters = slices.DeleteFunc(a.waiters, func(w *waiter) bool {
		if a.err != nil || !w.ready() {
			return w.finish == nil && w.ctx.Err() != nil
		}
		var err error
		if w.finish != nil {
			err = w.finish()
		}
		a.emit(reply{w.outcome, outcome{err: err}})
		return true
	})
}

// afterTurn runs then once the running turn has ended and that is stored. If it
// cannot be stored, the command fails and says why, rather than wait for the disk.
func (a *actor) afterTurn(ready func() bool, then func() error) outcome {
	return outcome{wait: &waiter{
		ready: func() bool { return a.current == nil && ready() },
		finish: func() error {
			if err := a.save(); err != nil {
				return fmt.Errorf("%s has stopped, but finis cannot store that yet, and keeps trying: %w", a.id, err)
			}
			return then()
		},
	}}
}

func refuse(format string, args ...any) outcome {
	return outcome{err: fmt.Errorf("%w: %s", ErrRefused, fmt.Sprintf(format, args...))}
}
