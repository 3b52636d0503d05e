package supervisor

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/money"
)

// ByFinis is [Turn.By] for a turn that finis queued itself.
const ByFinis = "finis"

// A Resumption says who resumes an agent, and what they have changed.
type Resumption struct {
	By string
	// Env, if given, replaces the agent's environment from its next start.
	Env []string
	// Budget, if given, replaces the agent's. What it has spent still counts.
	Budget *money.USD
	// Kind and Model, if given, are the agent and the model that go on with the task.
	Kind, Model string
}

// Resume takes the last turn's next step, as [turn.Next] has it, and returns the
// turn that does. It trusts that what needed a fix has had it. If that step is
// queued or being taken already, it returns that turn.
func (s *Supervisor) Resume(ctx context.Context, id string, r Resumption) (Turn, error) {
	out := s.ask(context.WithoutCancel(ctx), id, resume{r})
	return out.turn, out.err
}

type resume struct{ Resumption }

func (c resume) run(a *actor) outcome {
	if err := cmp.Or(a.room(), a.save()); err != nil {
		return outcome{err: err}
	}
	if c.Budget != nil && !a.rec.Gateway {
		return refuse("%s uses its own login, so no budget can hold it", a.rec.called())
	}
	waiting := a.waitingForTime(a.now)
	before := a.account()
	a.s.shells.replace(a.id, c.Env)
	// A limit belongs to one login and one model, so another need not wait for it.
	changed := c.Kind != "" || c.Model != "" || waiting > 0 && a.account() != before
	if step := a.pendingStep(); step != nil && !changed {
		return outcome{turn: a.s.turnView(&a.rec, step), err: c.setBudget(a)}
	}
	if state := a.activity(a.now); state != Idle && (!changed || waiting == 0) {
		return refuse("%s is %s, and has nothing to resume", a.rec.called(), state)
	}
	last, step, err := c.plan(a)
	if err != nil {
		return outcome{err: err}
	}
	if c.Model != "" || a.account() != before {
		step.At = time.Time{}
	}
	drafts, err := a.draftStep(last, step, c.By)
	if err == nil {
		err = c.setBudget(a)
	}
	if err != nil {
		return outcome{err: err}
	}
	drafts[0].Model = c.Model
	err = a.transact(func(s *state) {
		s.cancel(waiting, stopped(end.Replace, c.By), a.now)
		s.enqueue(drafts...)
		s.prompted(c.By)
	}, nil)
	return outcome{turn: a.s.turnView(&a.rec, drafts[len(drafts)-1]), err: err}
}

// plan returns the last turn that ran, and the step that follows it. Turns that
// were stopped in the queue do not count, so a stop while waiting for a reset can be resumed.
func (c resume) plan(a *actor) (*turnRecord, turn.Step, error) {
	history, err := a.s.store.history(context.Background(), a.id)
	if err != nil {
		return nil, turn.Step{}, err
	}
	nothing := refuse("the last turn left nothing to resume; send a prompt").err
	history = slices.DeleteFunc(history, func(t *turnRecord) bool { return !t.started() })
	if len(history) == 0 {
		return nil, turn.Step{}, nothing
	}
	last := history[len(history)-1]
	if last.Rewound || last.ending().Finished() {
		return nil, turn.Step{}, nothing
	}
	step := turn.Next(last.outcome(), turn.Policy{CanCompact: a.s.info(a.rec.Kind).Compact})
	if c.Kind != "" && (c.Kind != a.rec.Kind || step.Action == turn.Nothing) {
		step = turn.Step{Action: turn.HandOver, To: c.Kind}
	}
	switch {
	case step.Action == turn.Nothing && last.ending().Next == end.Compact:
		return nil, step, refuse("%s cannot compact its conversation", a.s.info(a.rec.Kind).Name).err
	case step.Action == turn.Nothing:
		return nil, step, nothing
	case c.Kind == "" && c.Model == "":
		return last, step, nil
	}
	spec := a.rec.Spec
	spec.Model = cmp.Or(c.Model, spec.Model)
	return last, step, a.s.checkKind(cmp.Or(c.Kind, spec.Kind), spec, a.s.shells.of(a.id, a.s.cfg.Env))
}

func (c resume) setBudget(a *actor) error {
	if c.Budget == nil {
		return nil
	}
	return a.s.cfg.Keys.SetBudget(context.Background(), a.id, *c.Budget)
}

// pendingStep returns the step that finis is taking by itself, or one that is queued.
func (s *state) pendingStep() *turnRecord {
	if s.current != nil && s.current.automatic() {
		return s.current
	}
	for _, t := range s.queue {
		if !t.Compact {
			if t.Step != "" || t.automatic() {
				return t
			}
			break
		}
	}
	return nil
}

// draftStep writes the prompts that take last's next step, and returns their turns.
func (a *actor) draftStep(last *turnRecord, step turn.Step, by string) (drafts []*turnRecord, err error) {
	if step.Compact {
		compaction, err := a.draft(transcript.Prompt, "", by)
		if err != nil {
			return nil, err
		}
		compaction.Compact, compaction.First = true, true
		drafts = append(drafts, compaction)
	}
	t, err := a.draftAction(last, step.Action, by)
	if err != nil {
		return nil, err
	}
	t.First, t.Step = true, step.Action
	t.Kind, t.Tally = step.To, step.Tally
	t.Scheduled, t.Touched = last.Scheduled && step.Automatic, last.Touched
	if step.At.After(a.now) {
		t.NotBefore = step.At.UTC()
	}
	return append(drafts, t), nil
}

func (a *actor) draftAction(last *turnRecord, action turn.Action, by string) (*turnRecord, error) {
	untold := len(last.Tells) > 0 || last.ForChildren && !last.Sent
	if untold && action != turn.HandOver { // its notices are still there
		return a.draftForChildren(by)
	}
	text, err := a.stepPrompt(last, action)
	if err != nil {
		return nil, err
	}
	if action == turn.HandOver || !last.State.Begun { // the model has not seen the images
		return a.draft(transcript.Prompt, text, by, last.Images...)
	}
	return a.draft(transcript.Prompt, text, by)
}

// followUp returns the turns that finis queues by itself after t, which has its final verdict.
func (a *actor) followUp(t *turnRecord, tally turn.Tally) ([]*turnRecord, error) {
	// A compaction has its prompt queued behind it already.
	if t.Final || t.Compact || a.log.Size() >= transcript.MaxBytes {
		return nil, nil
	}
	outcome := t.outcome()
	if outcome.Ending.Finished() && a.live.forChildren {
		if waiting := a.childrensTurn(); waiting != nil {
			t.ResumedAs = waiting.ID
			return nil, nil
		}
		waiting, err := a.draftForChildren(ByFinis)
		if err != nil {
			return nil, err
		}
		waiting.Scheduled = t.Scheduled
		return []*turnRecord{waiting}, nil
	}
	if !a.rec.Auto {
		return nil, nil
	}
	outcome.Tally = tally
	step := turn.Next(outcome, a.policy(t))
	t.Capped = step.Capped
	if !step.Automatic {
		return nil, nil
	}
	drafts, err := a.draftStep(t, step, ByFinis)
	if errors.Is(err, ErrRefused) { // trying again would not help
		a.s.cfg.Log.Error("cannot take the next step", "turn", t.ID, "error", err)
		return nil, nil
	}
	return drafts, err
}

// queueFollowUps queues what follows t. The ending's commit stores both.
func (a *actor) queueFollowUps(t *turnRecord, drafts []*turnRecord) {
	if len(drafts) > 0 {
		next := drafts[len(drafts)-1]
		t.ResumedAs, t.ResumesAt = next.ID, next.NotBefore
		a.enqueue(drafts...)
		return
	}
	a.explainHold()
	// A parent that cannot be started would be tried for ever.
	if t.ForChildren && !t.Sent && t.State.Verdict.Ending.Group != end.Stopped {
		a.rec.Held = true
	}
}

var jitterSeed = maphash.MakeSeed()

func (a *actor) policy(t *turnRecord) turn.Policy {
	p := turn.Policy{
		Auto: a.rec.Auto, MaxSteps: a.rec.MaxTurns, Timeout: a.rec.timeout(),
		CanCompact: a.s.info(a.rec.Kind).Compact,
		Jitter:     float64(maphash.String(jitterSeed, t.ID)) / math.MaxUint64,
	}
	kinds := a.rec.Kinds
	at := slices.Index(kinds, a.rec.Kind)
	for _, kind := range slices.Concat(kinds[at+1:], kinds[:max(at, 0)]) {
		other := turn.Other{Kind: kind}
		if limit := a.s.plans.limitOn(a.accountOf(kind, a.rec.modelOf(kind)), a.now); limit != nil {
			other.FreeAt = limit.ResetsAt
		}
		p.Others = append(p.Others, other)
	}
	return p
}

// modelOf returns the model that kind would use. A model's name is one agent's
// own, except behind the gateway, where any agent can be given any model.
func (r *agentRecord) modelOf(kind string) string {
	if model, used := r.Models[kind]; used && kind != r.Kind {
		return model
	}
	if kind == r.Kind || r.Gateway {
		return r.Model
	}
	return ""
}

// switchFor changes the agent and the model, if t, which begins, asks for that.
func (r *agentRecord) switchFor(t *turnRecord) {
	if t.Kind != "" {
		models := map[string]string{}
		maps.Copy(models, r.Models)
		models[r.Kind] = r.Model
		r.Model = r.modelOf(t.Kind)
		r.Kind, r.Models = t.Kind, models
		r.Since, r.Session = t.Place, ""
		r.Args, r.Adopted = nil, false
		r.Rewind, r.Dropping = nil, nil
	}
	r.Model = cmp.Or(t.Model, r.Model)
	t.Kind, t.Model = r.Kind, r.Model
}
