package supervisor

import (
	"context"
	"errors"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// An openCall was admitted in the running turn, and has not ended.
type openCall struct {
	began time.Time
	side  bool
}

func (t *liveTurn) calling() bool {
	for _, c := range t.calls {
		if !c.side {
			return true
		}
	}
	return false
}

// Admit ties an agent's call to its turn, before the gateway dispatches it. It
// refuses the call if finis has halted that turn. A call between turns counts
// towards the last one's cost, and says nothing about its ending.
func (s *Supervisor) Admit(c *ledger.Call) (refusal *end.Ending) {
	if c.Agent == "" {
		return nil
	}
	err := s.do(c.Agent, func(a *actor) error {
		c.Turn = a.rec.Turn
		switch t := a.current; {
		case t != nil && t.State.Intent != nil:
			refusal = new(t.State.Intent.Ending)
		case t != nil && t.Sent:
			if a.step(turn.CallBegan{Side: c.Side}); t.State.Intent != nil {
				refusal = new(t.State.Intent.Ending)
			} else {
				t.calls[c.ID] = openCall{time.Now(), c.Side}
			}
		case t == nil && !c.Side && a.rec.Ending != nil && a.rec.Ending.Group == end.Stopped:
			refusal = new(*a.rec.Ending)
		}
		return nil
	})
	switch {
	case errors.Is(err, ErrClosed):
		return new(end.New(end.Shutdown, end.FromFinis))
	case err != nil && !errors.Is(err, ErrElsewhere) && !errors.Is(err, ErrNotFound):
		return new(end.Ending{Reason: end.Error, Source: end.FromFinis, Code: end.InternalAuthority}.Fill())
	}
	return refusal
}

// Ended takes a settled call. Since it is in the mailbox before the agent gets
// the call's last frame, it is weighed before the agent's report.
func (s *Supervisor) Ended(c *ledger.Call) {
	if c.Agent == "" || c.Turn == "" {
		return
	}
	call := *c
	if call.Cost != nil {
		call.Cost = new(*c.Cost)
	}
	s.post(c.Agent, func(a *actor) {
		if a.err == nil {
			a.callEnded(&call)
		}
	})
}

func (a *actor) callEnded(c *ledger.Call) {
	t := a.open(c.Turn)
	if t == nil {
		var err error
		if t, err = a.s.store.turn(context.Background(), c.Turn); err != nil {
			a.s.cfg.Log.Error("cannot add a call to its turn", "call", c.ID, "turn", c.Turn, "error", err)
			return
		}
		defer a.save(t)
	}
	a.count(t, c)
	if a.current == nil {
		return
	}
	if open, ok := a.current.calls[c.ID]; ok {
		delete(a.current.calls, c.ID)
		a.step(turn.CallEnded{ID: c.ID.String(), Side: open.side, Began: open.began, Ending: c.Ending})
		if a.current.running() {
			a.save() // so that the cost so far shows
		}
	}
}

func (a *actor) count(t *turnRecord, c *ledger.Call) {
	t.Calls++
	t.Unpriced = t.Unpriced || c.Cost == nil && c.Op != "count" && (c.Usage.Total() > 0 || c.Ending.Finished())
	a.charge(t, c.Usage, c.Cost)
}

func (a *actor) charge(t *turnRecord, u llm.Usage, cost *money.USD) {
	t.Usage, t.Cost, a.rec.Cost = t.Usage.Add(u), plus(t.Cost, cost), plus(a.rec.Cost, cost)
	if t.Unpriced {
		t.Cost = nil
	}
}

// plus never changes a or b, which others may be reading.
func plus(a, b *money.USD) *money.USD {
	switch {
	case b == nil:
		return a
	case a == nil:
		return new(*b)
	}
	return new(a.Add(*b))
}

// recount takes the cost of a turn that a crash cut short from the ledger, which
// has also charged the calls that were in flight.
func (a *actor) recount(ctx context.Context, t *turnRecord) {
	if !a.rec.Gateway {
		return
	}
	sum, err := a.s.cfg.Ledger.Turn(ctx, t.ID)
	if err != nil {
		a.s.cfg.Log.Error("cannot read a turn's calls", "turn", t.ID, "error", err)
		return
	}
	if t.Cost != nil && sum.Cost > *t.Cost {
		a.charge(t, llm.Usage{}, new(sum.Cost-*t.Cost))
	}
	if t.Usage, t.Calls = sum.Usage, int(sum.Calls); sum.Unpriced > 0 {
		t.Unpriced, t.Cost = true, nil
	}
}
