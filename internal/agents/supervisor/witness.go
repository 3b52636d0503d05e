package supervisor

import (
	"context"
	"errors"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// An openCall was admitted in the current turn, and has not ended.
type openCall struct {
	began    time.Time
	side     bool
	toolless bool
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
	out := s.ask(context.Background(), c.Agent, admitCall{c})
	switch {
	case errors.Is(out.err, ErrClosed):
		return new(end.New(end.Shutdown, end.FromFinis))
	case out.err != nil && !errors.Is(out.err, ErrElsewhere) && !errors.Is(out.err, ErrNotFound):
		return new(end.Ending{Reason: end.Error, Source: end.FromFinis, Code: end.InternalAuthority}.Fill())
	}
	return out.refusal
}

// admitCall may change its call, whose owner waits for the outcome.
type admitCall struct{ call *ledger.Call }

func (c admitCall) run(a *actor) outcome {
	call, t := c.call, a.current
	call.Turn = a.rec.Turn
	if t == nil {
		if a.rec.attached() { // a person's call in the agent's own terminal counts against its budget, in no turn
			call.Turn = ""
			return outcome{}
		}
		if !call.Side && a.rec.Ending != nil && a.rec.Ending.Group == end.Stopped {
			return outcome{refusal: new(*a.rec.Ending)}
		}
		return outcome{}
	}
	// The gateway takes a call without tools for a side call. A plugin may make no other kind.
	toolless := call.Side && call.Op == "" && !t.State.HasTools() && a.s.info(a.rec.Kind).MayLackTools
	if toolless {
		call.Side = false
	}
	if t.Sent && t.State.Intent == nil {
		a.observe(turn.CallBegan{Side: call.Side, Toolless: toolless})
	}
	if t.State.Intent != nil {
		return outcome{refusal: new(t.State.Intent.Ending)}
	}
	if t.Sent && !a.live.recovered {
		a.live.calls[call.ID] = openCall{began: a.now, side: call.Side, toolless: toolless}
	}
	return outcome{}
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
	s.post(c.Agent, callEnded{&call})
}

type callEnded struct{ call *ledger.Call }

func (m callEnded) apply(a *actor) {
	c := m.call
	t := a.find(c.Turn)
	if t == nil {
		stored, err := a.s.store.turn(context.Background(), c.Turn)
		if err != nil {
			a.s.cfg.Log.Error("cannot add a call to its turn", "call", c.ID, "turn", c.Turn, "error", err)
			return
		}
		t = a.amend(stored)
	}
	t.Calls++
	t.Unpriced = t.Unpriced || c.Cost == nil && c.Op != "count" && (c.Usage.Total() > 0 || c.Ending.Finished())
	a.charge(t, c.Usage, c.Cost)
	a.dirty = true // so that the cost so far shows
	if a.live == nil {
		return
	}
	if open, ok := a.live.calls[c.ID]; ok {
		delete(a.live.calls, c.ID)
		a.observe(turn.CallEnded{
			ID: c.ID.String(), Side: open.side, Toolless: open.toolless, Began: open.began, Ending: c.Ending,
			Retried: len(c.Attempts) > 1 && c.FirstTokenMS == 0,
		})
	}
}

// ownUsage counts what an agent says that it used, unless the gateway has counted that.
func (a *actor) ownUsage(e agent.Usage) {
	if a.rec.Gateway {
		return
	}
	t := a.current
	if e.Model != "" && e.Tokens.Total() > t.Usage.Total()/2 { // a title's small model does not name the turn
		t.Model = head(e.Model, keys.MaxName)
	}
	t.Unpriced = t.Unpriced || e.Cost == nil && e.Tokens.Total() > 0
	a.charge(t, e.Tokens, e.Cost)
}

func (a *actor) charge(t *turnRecord, u llm.Usage, cost *money.USD) {
	t.Usage = t.Usage.Add(u)
	t.Cost = plus(t.Cost, cost)
	a.rec.Cost = plus(a.rec.Cost, cost)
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
	t.Usage, t.Calls = sum.Usage, int(sum.Calls)
	if sum.Unpriced > 0 {
		t.Unpriced, t.Cost = true, nil
	}
}
