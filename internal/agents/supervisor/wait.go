package supervisor

import (
	"context"

	"github.com/finis/finis/internal/agents/turn"
)

// Wait returns one of an agent's turns once it has ended. With no turn given it
// waits for the last in the queue, or returns the last that ended. That is also
// what it returns if the queue is held, and so would not move.
func (s *Supervisor) Wait(ctx context.Context, id, turn string) (Result, error) {
	t, err := s.store.awaitable(ctx, id, turn)
	if err != nil {
		return Result{}, err
	}
	return s.await(ctx, t, turn == "")
}

// await waits for t to end, or with orIdle for its agent to need a person first.
func (s *Supervisor) await(ctx context.Context, t *turnRecord, orIdle bool) (Result, error) {
	if t.Phase != turn.Ended {
		if err := s.ask(ctx, t.Agent, awaitTurn{t.ID, orIdle}).err; err != nil {
			return Result{}, err
		}
	}
	r, err := s.Turn(ctx, t.ID)
	if err != nil || r.Ending != nil {
		return r, err
	}
	last, err := s.store.turns(ctx, `agent = ? AND ended_at > 0 ORDER BY place DESC LIMIT 1`, t.Agent)
	t, err = only(last, err, "turn of", t.Agent)
	if err != nil {
		return Result{}, err
	}
	return s.Turn(ctx, t.ID)
}

type awaitTurn struct {
	id     string
	orIdle bool
}

func (c awaitTurn) run(a *actor) outcome {
	return outcome{wait: &waiter{ready: func() bool {
		return a.find(c.id) == nil || c.orIdle && a.settled() && a.activity(a.now) == Idle
	}}}
}

// WaitAs is [Supervisor.Wait] for the agent caller, or for a person if that is
// empty. A parent is not told again of a turn that it has waited for. With no turn
// given it also waits out the steps that finis takes by itself, and the agent's children.
func (s *Supervisor) WaitAs(ctx context.Context, caller, id, turn string) (Result, error) {
	for next := turn; ; {
		t, err := s.store.awaitable(ctx, id, next)
		if err != nil {
			return Result{}, err
		}
		r, err := s.watch(ctx, caller, t, turn == "")
		if err != nil || turn != "" || r.ResumedAs == "" || r.ID != t.ID {
			return r, err
		}
		next = r.ResumedAs
	}
}

// watch waits for t and keeps its notice back meanwhile. The notice is dropped
// if the result will be given to caller.
func (s *Supervisor) watch(ctx context.Context, caller string, t *turnRecord, follow bool) (Result, error) {
	if caller == "" {
		return s.await(ctx, t, follow)
	}
	if !s.post(caller, watchBegan{t.ID}) {
		return Result{}, ErrClosed
	}
	r, err := s.await(ctx, t, follow)
	given := err == nil && r.ID == t.ID && (!follow || r.ResumedAs == "")
	// A wait that a shutdown ends may not reach its caller, and to hear twice is better than never.
	// The answer does not wait for this message, or a crash could lose both.
	s.post(caller, watchEnded{turn: t.ID, heard: given && ctx.Err() == nil && !s.closing()})
	return r, err
}
