package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/finis/finis/internal/agents/worktree"
)

// A workRecord sums up what an agent has changed over all its turns. It is worked out when a turn
// ends, so that a list of agents runs no git.
type workRecord struct {
	Span    worktree.Span    `json:"span"`
	Changes worktree.Changes `json:"changes"`
	// Conflicts has the agents whose work could not be merged with this, each with that work's snapshot.
	// An entry lapses once the other agent has changed its work, since that one then looked again.
	Conflicts           map[string]worktree.Snapshot `json:"conflicts,omitempty"`
	ConflictsWithTarget bool                         `json:"conflicts_with_target,omitzero"`
	// MergedInto is the branch that has all of the work.
	MergedInto string `json:"merged_into,omitzero"`
}

func (s *Supervisor) history(ctx context.Context, id string, place workplace) (worktree.History, error) {
	return s.git().History(ctx, place.dir, place.checkout, s.snapshotDir(id))
}

func (r *agentRecord) workplace() workplace {
	return workplace{dir: r.Dir, checkout: r.Checkout, command: r.Check, work: r.Work}
}

// sumUp returns an agent's work with one more turn's. If git fails, it returns the work so far.
func (s *Supervisor) sumUp(ctx context.Context, id string, place workplace, turn worktree.Span) *workRecord {
	ctx, cancel := context.WithTimeout(ctx, s.gitTimeout())
	defer cancel()
	work, err := s.measure(ctx, id, place, turn)
	if err != nil {
		s.cfg.Log.Warn("cannot sum up an agent's work", "agent", id, "error", err)
	}
	return cmp.Or(work, place.work)
}

// measure may return work with an error, if it could not look for all conflicts.
func (s *Supervisor) measure(ctx context.Context, id string, place workplace, turn worktree.Span) (*workRecord, error) {
	history, err := s.history(ctx, id, place)
	if err != nil {
		return nil, err
	}
	var work workRecord
	work.Span, err = history.Extend(ctx, place.sofar(), turn)
	if err != nil {
		return nil, err
	}
	files, err := history.Compare(ctx, work.Span.From, work.Span.To)
	if err != nil {
		return nil, err
	}
	work.Changes = worktree.Total(files)
	if place.checkout == nil {
		return &work, nil
	}
	others, listErr := s.neighbours(ctx, id, *place.checkout)
	var stores []string
	for _, other := range others {
		stores = append(stores, s.snapshotDir(other.ID))
	}
	conflicts, othersErr := history.Conflicts(ctx, work.Span.To, files, stores)
	work.Conflicts = map[string]worktree.Snapshot{}
	for store, snapshot := range conflicts {
		work.Conflicts[filepath.Base(store)] = snapshot
	}
	work.ConflictsWithTarget, err = history.ConflictsWithTarget(ctx, work.Span)
	return &work, errors.Join(listErr, othersErr, err)
}

func (p workplace) sofar() worktree.Span {
	if p.work == nil {
		return worktree.Span{}
	}
	return p.work.Span
}

// neighbours returns the other agents that are at work in worktrees of the same repository.
func (s *Supervisor) neighbours(ctx context.Context, id string, w worktree.Worktree) ([]*agentRecord, error) {
	all, err := s.store.agents(ctx, `archived = 0 AND host = ? AND id <> ?`, s.cfg.Host, id)
	return slices.DeleteFunc(all, func(r *agentRecord) bool {
		return r.Checkout == nil || r.Checkout.Repo != w.Repo
	}), err
}

// workChanged replaces an agent's work, unless a turn has changed that since it was read.
type workChanged struct {
	from worktree.Span
	to   *workRecord
}

func (c workChanged) run(a *actor) outcome {
	if a.rec.workplace().sofar() != c.from {
		return outcome{}
	}
	a.rec.Work = c.to
	a.dirty = true
	return outcome{err: a.save()}
}

// A review has what the views of agents need beyond their own rows.
type review struct {
	made      map[string]string   // names, by id
	conflicts map[string][]string // names, by id
}

// newReview finds the conflicts among records.
func (s *Supervisor) newReview(records []*agentRecord) review {
	r := review{made: s.names.all(), conflicts: map[string][]string{}}
	working := map[string]*agentRecord{}
	for _, rec := range records {
		if rec.Work != nil && !rec.Archived {
			working[rec.ID] = rec
		}
	}
	for _, rec := range working {
		for id, snapshot := range rec.Work.Conflicts {
			if other := working[id]; other != nil && other.Work.Span.To == snapshot {
				r.conflicts[rec.ID] = append(r.conflicts[rec.ID], r.label(other))
				r.conflicts[id] = append(r.conflicts[id], r.label(rec))
			}
		}
	}
	return r
}

// reviewOf is for views of only some agents, whose conflicts may be with any others.
func (s *Supervisor) reviewOf(ctx context.Context, records ...*agentRecord) (review, error) {
	mayConflict := func(r *agentRecord) bool {
		return r.Checkout != nil && r.Work != nil && r.Work.Changes.Files > 0 && !r.Archived
	}
	if !slices.ContainsFunc(records, mayConflict) {
		return s.newReview(nil), nil
	}
	all, err := s.store.agents(ctx, `archived = 0`)
	return s.newReview(all), err
}

func (r review) label(rec *agentRecord) string { return cmp.Or(rec.Name, r.made[rec.ID], rec.ID) }

// namedView is the view of one agent with its name, given or made.
func (s *Supervisor) namedView(rec *agentRecord) Agent {
	return s.newReview(nil).complete(s.agentView(rec))
}

// complete adds a made name and the conflicts to a view. Hooks get their views without it.
func (r review) complete(a Agent) Agent {
	a.Name = cmp.Or(a.Name, r.made[a.ID])
	a.Conflicts = slices.Compact(slices.Sorted(slices.Values(r.conflicts[a.ID])))
	a.Step = a.stepByName(a.Step)
	return a
}

// addWork gives a view the counts of an agent's work.
func (r *agentRecord) addWork(a *Agent) {
	if r.Work == nil {
		return
	}
	a.Changes = &r.Work.Changes
	a.MergedInto = r.Work.MergedInto
	if r.Work.ConflictsWithTarget && !r.Archived {
		a.ConflictsWithBranch = r.Checkout.Target
	}
}

// A Diff is what an agent has changed, in all or in one turn.
type Diff struct {
	Agent   string                `json:"agent"`
	Turn    string                `json:"turn,omitzero"`
	Changes worktree.Changes      `json:"changes"`
	Files   []worktree.FileChange `json:"files"`
	// Patch is in git's form, with the files' own bytes, which need not be UTF-8.
	Patch []byte `json:"patch,omitzero"`
}

// A Detail says how much of a [Diff] is wanted.
type Detail int

// The levels of detail.
const (
	CountsOnly  Detail = iota
	TextPatch          // it only names the binary files
	BinaryPatch        // git apply can make all of the changes from it
)

// Diff returns an agent's changes, committed or not. With a turn's id, it returns only that turn's.
func (s *Supervisor) Diff(ctx context.Context, id, turnID string, detail Detail) (Diff, error) {
	rec, err := s.ownAgent(ctx, id)
	if err != nil {
		return Diff{}, err
	}
	diff := Diff{Agent: id, Turn: turnID}
	history, err := s.history(ctx, id, rec.workplace())
	if err != nil {
		return diff, noRecord(err)
	}
	var span worktree.Span
	if turnID == "" {
		span, err = s.workNow(ctx, rec, history)
		if err == nil && rec.isMiscounted(span) && !s.closing() { // so that a list agrees with the diff
			err = s.remeasure(ctx, id, span)
		}
	} else {
		span, err = s.turnNow(ctx, id, turnID, history)
	}
	if err == nil {
		diff.Files, err = history.Compare(ctx, span.From, span.To)
	}
	if err == nil && detail != CountsOnly && len(diff.Files) > 0 {
		diff.Patch, err = history.Patch(ctx, span, detail == BinaryPatch)
	}
	diff.Changes = worktree.Total(diff.Files)
	return diff, noRecord(err)
}

// isMiscounted reports whether an idle agent's worktree has other work now than its record says.
// It was edited by hand, or its turns ran under a version of finis that kept no counts.
func (r *agentRecord) isMiscounted(now worktree.Span) bool {
	return r.Checkout != nil && r.State == Idle && !r.Archived && r.workplace().sofar() != now
}

// noRecord makes a refusal of git's failure, whose cause lies in the user's repository.
func noRecord(err error) error {
	switch {
	case err == nil || errors.Is(err, ErrRefused) || errors.Is(err, ErrNotFound):
		return err
	case errors.Is(err, worktree.ErrNoRepository):
		return refuse("finis records changes only in a git repository, and the agent's folder is not in one").err
	}
	return fmt.Errorf("%w: %w", ErrRefused, err)
}

func (s *Supervisor) ownAgent(ctx context.Context, id string) (*agentRecord, error) {
	rec, err := s.store.agent(ctx, id)
	if err == nil && rec.Host != s.cfg.Host {
		return nil, fmt.Errorf("%w, %s", ErrElsewhere, rec.Host)
	}
	return rec, err
}

// workNow includes what a running turn has done so far.
func (s *Supervisor) workNow(ctx context.Context, rec *agentRecord, history worktree.History) (worktree.Span, error) {
	stored := rec.workplace().sofar()
	if rec.Checkout != nil && (rec.Work == nil || rec.Work.MergedInto == "") {
		now, err := history.Now(ctx)
		return cmp.Or(now, stored), err
	}
	open, err := s.store.turns(ctx, `agent = ? AND ended_at = 0`, rec.ID)
	for _, t := range open {
		if t.Before != "" {
			running, err := s.turnNow(ctx, rec.ID, t.ID, history)
			if err != nil {
				return stored, err
			}
			return history.Extend(ctx, stored, running)
		}
	}
	return stored, err
}

func (s *Supervisor) turnNow(ctx context.Context, id, turnID string, history worktree.History) (worktree.Span, error) {
	t, err := s.store.awaitable(ctx, id, turnID)
	if err != nil {
		return worktree.Span{}, err
	}
	span := worktree.Span{From: t.Before, To: t.After}
	switch {
	case !t.Sent:
		return worktree.Span{}, nil
	case t.Before != "" && t.ending() == nil:
		span.To, err = history.Peek(ctx)
	case t.Before == "" || t.After == "":
		err = refuse("what %s changed was not recorded", t.ID).err
	}
	return span, err
}

// remeasure sums up an agent's work again, after a change that no turn made.
func (s *Supervisor) remeasure(ctx context.Context, id string, change worktree.Span) error {
	rec, err := s.store.agent(ctx, id)
	if err != nil {
		return err
	}
	place := rec.workplace()
	return s.ask(ctx, id, workChanged{place.sofar(), s.sumUp(ctx, id, place, change)}).err
}
