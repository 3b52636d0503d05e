package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/money"
)

// GoOn is the prompt with which a turn that was cut off is resumed.
const GoOn = "You were cut off. Continue from where you stopped."

// A Resumption says who resumes an agent, and what they have mended.
type Resumption struct {
	By string
	// Env, if given, replaces the agent's environment from its next start.
	Env []string
	// Budget, if given, replaces the agent's. What it has spent still counts.
	Budget *money.USD
}

// Resume takes the last ending's next step, and returns the turn that does. It
// asks the agent to go on, or sends the prompt again: after the reset if there
// is one to wait for, after compacting if the context was full, and otherwise
// at once, trusting that what needed a fix has had it. If finis is taking that
// step already, it returns that turn.
func (s *Supervisor) Resume(ctx context.Context, id string, r Resumption) (t Turn, err error) {
	err = s.do(id, func(a *actor) error {
		if err := a.room(); err != nil {
			return err
		}
		if r.Budget != nil && !a.rec.Gateway {
			return fmt.Errorf("%w: %s uses its own login, so no budget can hold it", ErrRefused, id)
		}
		if step := a.automatic(); step != nil {
			t = step.Turn
			return a.mend(ctx, r)
		}
		if !a.between() || len(a.queue) > 0 {
			return fmt.Errorf("%w: %s is %s, and has nothing to resume", ErrRefused, id, a.state(time.Now()))
		}
		last, err := s.store.turn(ctx, a.rec.Turn)
		if err != nil {
			return err
		}
		drafts, err := a.nextStep(last, r.By)
		if err == nil {
			err = a.mend(ctx, r)
		}
		if err != nil {
			return err
		}
		t = drafts[len(drafts)-1].Turn
		return a.enqueue(0, drafts...)
	})
	return t, err
}

// mend gives the agent what r brings.
func (a *actor) mend(ctx context.Context, r Resumption) error {
	a.s.shells.offer(a.rec.ID, r.Env, true)
	if r.Budget == nil {
		return nil
	}
	if err := a.s.cfg.Keys.SetBudget(ctx, a.rec.ID, *r.Budget); err != nil {
		return err
	}
	a.rec.Budget = r.Budget
	return a.commit(nil)
}

func (a *actor) nextStep(last *turnRecord, by string) (drafts []*turnRecord, err error) {
	e := last.Ending
	if e == nil || e.Next == end.None || last.Rewound {
		return nil, fmt.Errorf("%w: the last turn left nothing to resume; send a prompt", ErrRefused)
	}
	if e.Next == end.Compact {
		if err := a.able("compact its conversation", func(i agent.Info) bool { return i.Compact }); err != nil {
			return nil, err
		}
		compaction, err := a.draft(Prompt{By: by}, true)
		if err != nil {
			return nil, err
		}
		drafts = append(drafts, compaction)
	}
	p := Prompt{Text: GoOn, By: by}
	switch {
	case e.Next == end.Continue:
	case len(last.Notices) > 0:
		p.Text = goOnWithNews
	default:
		entry, err := a.s.logs.At(a.rec.ID, last.Offset)
		if err != nil {
			return nil, err
		}
		if p.Text = entry.Text; last.Sent && len(last.Tells) > 0 && !strings.HasPrefix(p.Text, maybeRepeated) {
			p.Text = maybeRepeated + p.Text
		}
	}
	t, err := a.draft(p, false)
	if err != nil {
		return nil, err
	}
	t.Tells = last.Tells
	if e.Next == end.Wait {
		t.NotBefore = cmp.Or(e.ResetsAt, last.EndedAt.Add(e.RetryAfter()))
	}
	return append(drafts, t), nil
}

// ByFinis is [Turn.By] for a turn that finis queued itself.
const ByFinis = "finis"

// followUp puts the next step of a turn that has just ended at the head of the
// queue, if the agent is automatic. The ending's commit stores both.
func (a *actor) followUp(t *turnRecord, now time.Time) {
	// A compaction has its prompt queued behind it already.
	if !a.rec.Auto || t.Final || t.Compact {
		return
	}
	at, tally, ok := turn.Auto(*t.Ending, now, t.Tally)
	if !ok {
		_, _, t.Capped = turn.Auto(*t.Ending, now, turn.Tally{})
		return
	}
	drafts, err := a.nextStep(t, ByFinis)
	if err != nil {
		if !errors.Is(err, ErrRefused) {
			a.s.cfg.Log.Error("cannot take the next step", "turn", t.ID, "error", err)
		}
		return
	}
	next := drafts[len(drafts)-1]
	next.NotBefore, next.Tally = time.Time{}, tally
	if at.After(now) {
		next.NotBefore = at.UTC()
	}
	t.ResumedAs, t.ResumesAt = next.ID, next.NotBefore
	a.insert(0, drafts)
}

// automatic returns the step that finis is taking by itself, or is about to.
func (a *actor) automatic() *turnRecord {
	if t := a.current; t.running() && t.Tally != (turn.Tally{}) {
		return t.turnRecord
	}
	if len(a.queue) > 0 && a.queue[0].Tally != (turn.Tally{}) {
		return a.queue[0]
	}
	return nil
}
