package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/finis/finis/internal/agents/check"
	"github.com/finis/finis/internal/agents/worktree"
	"github.com/finis/finis/internal/base/proc"
)

// A Merging says how an agent's work is to be merged.
type Merging struct {
	// Into is the branch. The default is the one that the agent started from.
	Into    string
	Squash  bool
	Message string
	// SendBack gives a conflict or a failed check to the agent, as its next prompt.
	SendBack bool
	// By and Env are as in [Prompt].
	By  string
	Env []string
}

// A MergeOutcome says whether work was merged, or else what stood in the way.
type MergeOutcome string

// The outcomes. After any but the first, no branch or checkout of the user's has changed.
const (
	MergeDone        MergeOutcome = "merged"
	MergeConflict    MergeOutcome = "conflict"
	MergeUnsavedWork MergeOutcome = "unsaved_work"
	MergeCheckFailed MergeOutcome = "check_failed"
)

// A MergeResult says how a merge went.
type MergeResult struct {
	Agent   string       `json:"agent"`
	Name    string       `json:"name,omitzero"`
	Outcome MergeOutcome `json:"outcome"`
	worktree.Merged
	// Why says in words what stood in the way. Files are those that conflict.
	Why         string   `json:"why,omitzero"`
	Files       []string `json:"files,omitempty"`
	CheckOutput string   `json:"check_output,omitzero"`
	// SentBack is the turn in which the agent deals with that.
	SentBack string `json:"sent_back,omitzero"`
	// Archived is unset after a merge if the agent was given another prompt meanwhile.
	Archived bool              `json:"archived"`
	Worktree *worktree.Remains `json:"worktree,omitzero"`
}

// Merge brings an agent's work into a branch, if the result passes the agent's check, and then archives the agent.
func (s *Supervisor) Merge(ctx context.Context, id string, m Merging) (MergeResult, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	rec, err := s.mergeable(ctx, id)
	if err != nil {
		return MergeResult{}, err
	}
	result := MergeResult{Agent: id, Name: s.namedView(rec).Name}
	// A name that was made from the prompt stays out of the repository's history.
	plan := worktree.Merge{
		Into: m.Into, Squash: m.Squash, HasSetup: rec.Setup != "",
		Message: cmp.Or(strings.TrimSpace(m.Message), "Work of "+cmp.Or(rec.Name, id)),
	}
	if rec.Check != "" {
		s.shells.offer(id, m.Env, nil)
		plan.Check = func(ctx context.Context, dir string) error { return s.checkMerged(ctx, rec, dir) }
	}
	result.Merged, err = s.git().Merge(ctx, *rec.Checkout, plan)
	if err == nil {
		return s.concludeMerge(context.WithoutCancel(ctx), rec, result, m.By)
	}
	if !result.explain(err) {
		return result, refuse("%s was not merged: %v", cmp.Or(result.Name, id), err).err
	}
	if !m.SendBack || result.Outcome == MergeUnsavedWork {
		return result, nil
	}
	result.SentBack, err = s.sendBack(ctx, rec, plan, result, m)
	return result, err
}

func (s *Supervisor) mergeable(ctx context.Context, id string) (*agentRecord, error) {
	rec, err := s.ownAgent(ctx, id)
	if err != nil {
		return nil, err
	}
	label := s.newReview(nil).label(rec)
	switch {
	case rec.Checkout == nil:
		return nil, refuse("%s has no worktree, so its changes are in %s already", label, rec.Dir).err
	case rec.Archived && rec.Work != nil && rec.Work.MergedInto != "":
		return nil, refuse("%s was merged into %s already", label, rec.Work.MergedInto).err
	}
	busy, err := s.store.agents(ctx, `busy = 1 AND host = ?`, s.cfg.Host)
	for _, other := range busy {
		if other.State != Idle && (other.ID == id || rec.Checkout.Holds(other.Dir)) {
			return nil, refuse("%s is still at work in that worktree; wait for it, or stop it",
				s.newReview(nil).label(other)).err
		}
	}
	return rec, err
}

// A failedCheck is a command that did not pass on a merged result.
type failedCheck struct {
	command string
	check.Result
}

func (e failedCheck) Error() string {
	if e.TimedOut {
		return fmt.Sprintf("`%s` ran out of time on the merged result", e.command)
	}
	return fmt.Sprintf("`%s` exited with %d on the merged result", e.command, e.Exit)
}

// checkMerged runs the agent's setup and check in the checkout at top, in the folder that stands for the agent's own.
func (s *Supervisor) checkMerged(ctx context.Context, rec *agentRecord, top string) error {
	inside, err := filepath.Rel(rec.Checkout.Path, rec.Dir)
	if err != nil {
		return err
	}
	dir := filepath.Join(top, inside)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	kind, _ := s.kind(rec.Kind) // one that is no longer configured adds nothing
	env := append(s.environ(kind, s.shells.of(rec.ID, s.cfg.Env), rec.Gateway), "PWD="+dir)
	for _, step := range []check.Spec{
		{Command: rec.Setup, Timeout: DefaultCheckTimeout},
		{Command: rec.Check, Timeout: rec.checkTimeout()},
	} {
		if step.Command == "" {
			continue
		}
		step.Dir = dir
		step.Env = env
		step.Grace = s.cfg.Grace
		step.Mark = proc.Reserve().Mark
		if result := check.Run(ctx, step); result.Stopped {
			return errors.New("its check was stopped")
		} else if !result.Passed() {
			return failedCheck{step.Command, result}
		}
	}
	return nil
}

// explain reports whether err is one of the outcomes, and if so records it.
func (r *MergeResult) explain(err error) bool {
	r.Why = err.Error()
	if failed, ok := errors.AsType[failedCheck](err); ok {
		r.Outcome = MergeCheckFailed
		r.CheckOutput = tail(failed.Output, checkQuoteBytes)
	}
	if conflict, ok := errors.AsType[*worktree.ConflictError](err); ok {
		r.Outcome = MergeConflict
		r.Files = conflict.Files
		if conflict.Unsaved {
			r.Outcome = MergeUnsavedWork
		}
	}
	return r.Outcome != ""
}

// sendBack merges the branch into the agent's worktree, since an agent that may only edit files could not.
func (s *Supervisor) sendBack(
	ctx context.Context, rec *agentRecord, plan worktree.Merge, result MergeResult, m Merging,
) (string, error) {
	if rec.Archived {
		return "", refuse("%s, and an archived agent cannot be sent that", result.Why).err
	}
	files, err := s.git().BeginMerge(ctx, *rec.Checkout, plan)
	if err != nil {
		return "", refuse("%s, and that could not be sent back: %v", result.Why, err).err
	}
	prompt := fmt.Sprintf("I have merged %s into your work, and now %s. Fix that.\n\n%s",
		result.Into, result.Why, result.CheckOutput)
	if len(files) > 0 {
		prompt = fmt.Sprintf("I have begun to merge %s into your work, and these files conflict:\n\n- %s\n\n"+
			"Resolve each conflict so that both sides' intent is kept, and remove the markers. You need not commit.",
			result.Into, strings.Join(files, "\n- "))
	}
	t, err := s.Send(ctx, rec.ID, Prompt{Text: strings.ToValidUTF8(prompt, "\uFFFD"), By: m.By, Env: m.Env})
	return t.ID, err
}

// concludeMerge archives the agent, and looks whether the others' work conflicts with the branch now.
func (s *Supervisor) concludeMerge(ctx context.Context, rec *agentRecord, result MergeResult, by string) (
	MergeResult, error,
) {
	result.Outcome = MergeDone
	err := s.ask(ctx, rec.ID, archiveMerged{by: by, into: result.Into, places: rec.Places}).err
	if errors.Is(err, errPromptedSince) {
		return result, nil
	}
	if err == nil {
		result.Archived = true
		result.Worktree, err = s.ReleaseWorktree(ctx, s.agentView(rec), false)
	}
	if err != nil {
		return result, fmt.Errorf("the work was merged into %s, but the agent was not archived: %w", result.Into, err)
	}
	s.lookForConflicts(ctx, rec, result.Into)
	return result, nil
}

var errPromptedSince = errors.New("the agent has had another prompt")

// archiveMerged archives an agent unless it has been given a turn since the place that the merge saw.
type archiveMerged struct {
	by, into string
	places   int64
}

func (c archiveMerged) run(a *actor) outcome {
	if a.rec.Places != c.places {
		return outcome{err: errPromptedSince}
	}
	work := *cmp.Or(a.rec.Work, &workRecord{})
	work.MergedInto = c.into
	a.rec.Work = &work
	return archive{by: c.by}.run(a)
}

// lookForConflicts goes through the agents whose work conflicted with the merged work, or with the branch before it.
func (s *Supervisor) lookForConflicts(ctx context.Context, merged *agentRecord, into string) {
	others, err := s.neighbours(ctx, merged.ID, *merged.Checkout)
	for _, other := range others {
		if other.Work == nil || other.Checkout.Target != into {
			continue
		}
		foundByOther := other.Work.Conflicts[merged.ID] != ""
		foundByMerged := merged.Work != nil && merged.Work.Conflicts[other.ID] != ""
		if foundByOther || foundByMerged || other.Work.ConflictsWithTarget {
			err = errors.Join(err, s.remeasure(ctx, other.ID, other.Work.Span))
		}
	}
	if err != nil {
		s.cfg.Log.Warn("cannot look for conflicts after a merge", "error", err)
	}
}
