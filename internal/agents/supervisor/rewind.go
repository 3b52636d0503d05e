package supervisor

import (
	"cmp"
	"context"
	"slices"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/worktree"
)

// Rewind takes the conversation back to just before the turn to, or before the
// last turn if to is empty, and ends the running and queued turns. The agent's
// files are left alone. If it cannot rewind, nothing is stopped.
func (s *Supervisor) Rewind(ctx context.Context, id, to, by string) error {
	return s.ask(ctx, id, rewind{to, by}).err
}

// RewindFiles is like [Supervisor.Rewind], and also takes the forgotten turns' changes out of the agent's folder.
// If those cannot be told apart from later ones, it only stops the agent.
func (s *Supervisor) RewindFiles(ctx context.Context, id, to, by string) (*worktree.Undone, error) {
	rec, err := s.ownAgent(ctx, id)
	if err != nil {
		return nil, err
	}
	if info := s.info(rec.Kind); !info.Rewind {
		return nil, refuse("%s cannot rewind", info.Name).err
	}
	history, err := s.history(ctx, id, rec.workplace())
	if err != nil {
		return nil, noRecord(err)
	}
	if _, _, err := s.splitConversation(ctx, rec, to); err != nil {
		return nil, err
	}
	if rec.State != Idle { // a turn's changes are known only once it has ended
		if err := s.Stop(ctx, id, by); err != nil {
			return nil, err
		}
	}
	_, dropped, err := s.splitConversation(ctx, rec, to)
	if err != nil {
		return nil, err
	}
	spans, err := s.spansOf(ctx, dropped, history)
	if err != nil {
		return nil, noRecord(err)
	}
	var undone worktree.Undone
	undo, err := history.PlanUndo(ctx, spans)
	if err == nil {
		undone, err = undo.Keep(ctx)
	}
	if err != nil {
		return nil, refuse("the files cannot be put back, so nothing was rewound: %v", err).err
	}
	if err := s.Rewind(ctx, id, dropped[0].ID, by); err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	change, err := undo.Apply(ctx)
	if err != nil {
		return nil, refuse("the conversation was rewound, but the files were not: %v", err).err
	}
	if err := s.remeasure(ctx, id, change); err != nil { // the caller must still hear where the patch is
		s.cfg.Log.Warn("cannot sum up an agent's work after a rewind", "agent", id, "error", err)
	}
	return &undone, nil
}

// spansOf returns the work of those turns that changed something.
func (s *Supervisor) spansOf(ctx context.Context, turns []*turnRecord, h worktree.History) ([]worktree.Span, error) {
	var spans []worktree.Span
	for _, t := range turns {
		span, err := s.turnNow(ctx, t.Agent, t.ID, h)
		if err != nil {
			return nil, err
		}
		if span.From != span.To {
			spans = append(spans, span)
		}
	}
	return spans, nil
}

type rewind struct{ to, by string }

func (c rewind) run(a *actor) outcome {
	if info := a.s.info(a.rec.Kind); !info.Rewind {
		return refuse("%s cannot rewind", info.Name)
	}
	if a.rec.attached() {
		return refuse("%s is open in a terminal", a.rec.called())
	}
	if err := a.save(); err != nil {
		return outcome{err: err}
	}
	_, dropped, err := a.s.splitConversation(context.Background(), &a.rec, c.to)
	if err != nil {
		return outcome{err: err}
	}
	a.cancelAll(stopped(end.Rewind, c.by))
	return a.afterProcess(func() error { return a.rewind(dropped[0].ID) })
}

// remembers reports whether t is in the agent's present conversation.
func (r *agentRecord) remembers(t *turnRecord) bool {
	return t.started() && !t.Rewound && t.Place >= r.Since
}

// splitConversation returns the turns of the conversation before to, and the rest.
func (s *Supervisor) splitConversation(ctx context.Context, rec *agentRecord, to string) (
	kept, dropped []*turnRecord, err error,
) {
	turns, err := s.store.history(ctx, rec.ID)
	if err != nil {
		return nil, nil, err
	}
	turns = slices.DeleteFunc(turns, func(t *turnRecord) bool { return !rec.remembers(t) })
	at := len(turns) - 1
	if to != "" {
		at = slices.IndexFunc(turns, func(t *turnRecord) bool { return t.ID == to })
	}
	if at < 0 {
		return nil, nil, refuse("the conversation of %s has no such turn to go back before", rec.called()).err
	}
	return turns[:at], turns[at:], nil
}

// rewind records what the next start must forget.
func (a *actor) rewind(to string) error {
	kept, dropped, err := a.s.splitConversation(context.Background(), &a.rec, to)
	if err != nil {
		return err
	}
	for _, t := range dropped {
		a.amend(t) // as it is, which is what the next commit restores if this one is in doubt
	}
	return a.transact(func(s *state) {
		for _, t := range dropped {
			s.amend(t).Rewound = true
		}
		s.rec.planRewind(kept, dropped)
	}, nil)
}

// planRewind adds to any rewind that is still to be carried out.
func (r *agentRecord) planRewind(kept, dropped []*turnRecord) {
	r.Last.Rewound = true
	if r.Session == "" || !r.Adopted && !slices.ContainsFunc(kept, func(t *turnRecord) bool { return t.Sent }) {
		r.Session = "" // nothing is left of the conversation
		r.Rewind, r.Dropping = nil, nil
		return
	}
	plan := *cmp.Or(r.Rewind, &agent.Rewind{})
	plan.Kept = ""
	if r.Adopted {
		plan.Kept = agent.KeptUnmarked
	}
	for _, t := range kept {
		plan.Kept = cmp.Or(t.Mark, plan.Kept)
	}
	dropping := slices.Clone(r.Dropping)
	for _, t := range slices.Backward(dropped) {
		plan.Dropped = cmp.Or(t.Mark, plan.Dropped)
		if t.Sent && !t.Compact {
			plan.Prompts++
		}
		dropping = append(dropping, t.ID)
	}
	if plan.Prompts > 0 {
		r.Rewind, r.Dropping = &plan, dropping
	}
}

// giveUpRewind takes back a rewind that the agent cannot carry out, and that
// would otherwise fail every start. Its turns are in the conversation again.
func (a *actor) giveUpRewind() {
	turns, err := a.s.store.history(context.Background(), a.id)
	if err != nil {
		return // the next start fails too, and tries this again
	}
	for _, t := range turns {
		if slices.Contains(a.rec.Dropping, t.ID) {
			a.amend(t).Rewound = false
		}
	}
	a.rec.Rewind, a.rec.Dropping = nil, nil
	a.dirty = true
}
