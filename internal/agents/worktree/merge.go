package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// A merge is made of objects first, with no checkout and no ref. Only when it has
// no conflict and has passed its check does the target move, by one fast-forward.
// So a failure or a kill before that changes nothing, and one after it loses nothing.

// A Merge says how a worktree's work is to be merged.
type Merge struct {
	// Into is the branch to merge into. The default is the worktree's target.
	Into   string
	Squash bool
	// Message is that of the commit which takes what the agent left uncommitted, and of a squashed one.
	Message string
	// Check, if set, is given a checkout of the merged result. An error from it ends the merge.
	Check func(ctx context.Context, dir string) error
	// HasSetup says that Check makes the checkout ready. If not, that gets a copy of the agent's ignored files.
	HasSetup bool
}

// Merged says what a merge did.
type Merged struct {
	Into string `json:"into"`
	// Commit is the branch's new tip. It is empty if the branch had all of the work already.
	Commit  string  `json:"commit,omitzero"`
	Changes Changes `json:"changes"`
}

// A ConflictError says that work could not be combined with other work.
type ConflictError struct {
	With  string
	Files []string
	// Unsaved is set if the other work is not committed, so that the agent could not resolve it.
	Unsaved bool
}

func (e *ConflictError) Error() string {
	const shown = 5
	var names []string
	for _, file := range e.Files[:min(len(e.Files), shown)] {
		names = append(names, fmt.Sprintf("%q", file))
	}
	if len(e.Files) > shown {
		names = append(names, fmt.Sprintf("and %d more", len(e.Files)-shown))
	}
	return fmt.Sprintf("it conflicts with %s in %s", e.With, strings.Join(names, ", "))
}

// Merge brings all of a worktree's work, committed or not, into a branch.
func (g Git) Merge(ctx context.Context, w Worktree, m Merge) (Merged, error) {
	defer lock(w.Repo + "\x00merge")() // each must be checked with those before it
	repo := g.in(w.Repo).withIdentity(ctx)
	into, target, err := g.target(ctx, w, m.Into)
	if err != nil {
		return Merged{}, err
	}
	merged := Merged{Into: into}
	work, err := g.gather(ctx, w, m.Message, into)
	if err != nil {
		return merged, err
	}
	result, err := repo.combine(ctx, target, work.tip, w, m, into)
	if err != nil {
		return merged, err
	}
	if result != target {
		files, err := History{git: repo}.Compare(ctx, Snapshot(target), Snapshot(result))
		if err != nil {
			return merged, err
		}
		if err := g.land(ctx, w, m, move{branch: into, from: target, to: result}); err != nil {
			return merged, err
		}
		merged.Commit = result
		merged.Changes = Total(files)
	}
	// If this fails, the worktree still has its changes, and so will be kept.
	_ = g.commitInWorktree(context.WithoutCancel(ctx), w, work)
	return merged, nil
}

// target returns the branch to merge into, and its tip.
func (g Git) target(ctx context.Context, w Worktree, named string) (branch, tip string, err error) {
	branch = cmp.Or(named, w.Target)
	if branch == "" {
		source := g.in(cmp.Or(w.Source, w.Repo))
		branch, _ = source.run(ctx, "branch", "--show-current")
		if branch == "" || !source.isAncestor(ctx, w.Base, heads+branch) {
			return "", "", errors.New("it did not start from a branch; name one with --into")
		}
	}
	repo := g.in(w.Repo)
	if _, err := repo.run(ctx, "show-ref", "--verify", "--quiet", heads+branch); err != nil || branch == w.Branch {
		return "", "", fmt.Errorf("there is no branch %.80q to merge it into; name one with --into", branch)
	}
	tip, err = repo.commit(ctx, heads+branch)
	return branch, tip, err
}

// combine returns the commit that has both target and work, which is target itself if work adds nothing.
func (r runner) combine(ctx context.Context, target, work string, w Worktree, m Merge, into string) (string, error) {
	if r.isAncestor(ctx, work, target) {
		return target, nil
	}
	if !m.Squash && r.isAncestor(ctx, target, work) {
		return work, nil
	}
	tree, conflicting, err := r.mergeTree(ctx, target, work)
	if err != nil {
		return "", err
	}
	if conflicting != nil {
		return "", &ConflictError{With: into, Files: conflicting}
	}
	if old, err := r.run(ctx, "rev-parse", target+"^{tree}"); err != nil || old == tree {
		return target, err
	}
	if m.Squash {
		return r.commitTree(ctx, tree, m.Message, target)
	}
	return r.commitTree(ctx, tree, fmt.Sprintf("Merge branch '%s' into %s", w.Branch, into), target, work)
}

// mergeTree merges two commits without a checkout. It returns the files that conflict, or nil.
func (r runner) mergeTree(ctx context.Context, ours, theirs string) (tree string, conflicting []string, err error) {
	out, err := r.list(ctx, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
	switch {
	case len(out) > 0 && err == nil:
		return out[0], nil, nil
	case len(out) > 0 && answeredNo(err):
		return out[0], out[1:], nil
	case strings.Contains(fmt.Sprint(err), "usage: git merge-tree"):
		return "", nil, errors.New("this needs git 2.38 or later")
	}
	return "", nil, fmt.Errorf("cannot merge: %w", err)
}

// A move takes a branch forward.
type move struct{ branch, from, to string }

// land checks the merged result, and then moves the branch to it.
func (g Git) land(ctx context.Context, w Worktree, m Merge, move move) error {
	if m.Check != nil {
		// The check may be long, so what would stop the merge anyway is looked for first.
		if _, err := g.checkoutFor(ctx, w, move); err != nil {
			return err
		}
		if err := g.try(ctx, w, m, move.to); err != nil {
			return err
		}
	}
	checkout, err := g.checkoutFor(ctx, w, move)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // a git that is killed here would leave the checkout half updated
	if checkout == "" {
		// Unlike update-ref, fetch refuses a branch that is being rebased.
		_, err = g.in(w.Repo).run(ctx, "fetch", "--quiet", "--no-write-fetch-head", ".", move.to+":"+heads+move.branch)
		return err
	}
	_, err = g.in(checkout).run(ctx, "-c", "branch."+move.branch+".mergeOptions=",
		"merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", move.to)
	return err
}

// checkoutFor returns the folder in which a branch is checked out, if any. It fails if
// the branch has moved since the merge began, or if the move would touch unsaved work.
func (g Git) checkoutFor(ctx context.Context, w Worktree, move move) (string, error) {
	line, err := g.in(w.Repo).run(ctx, "for-each-ref", "--format=%(objectname) %(worktreepath)", heads+move.branch)
	tip, checkout, _ := strings.Cut(line, " ")
	switch {
	case err != nil:
		return "", err
	case tip != move.from:
		return "", fmt.Errorf("%s moved while the work was checked; merge again", move.branch)
	case checkout == "":
		return "", nil
	}
	return checkout, g.in(checkout).findObstacles(ctx, move.from, move.to)
}

// findObstacles returns a conflict if the change between two commits would write over what the checkout has not
// committed. git looks for that too, but overwrites ignored files in some merges, and brings deleted ones back.
func (r runner) findObstacles(ctx context.Context, from, to string) error {
	status, err := r.status(ctx)
	if err != nil {
		return err
	}
	changes, err := r.rawChanges(ctx, from, to)
	if err != nil {
		return err
	}
	var unsaved []string
	for _, entry := range status.entries {
		unsaved = append(unsaved, entry.path)
	}
	dirty := newPathSet(unsaved)
	var obstacles []string
	for _, path := range slices.Sorted(maps.Keys(changes)) {
		info, err := os.Lstat(r.dir + "/" + path)
		inTheWay := changes[path].before.mode == modeAbsent && err == nil && !info.IsDir()
		if inTheWay || dirty.overlaps(path) {
			obstacles = append(obstacles, path)
		}
	}
	if obstacles != nil {
		return &ConflictError{With: "unsaved work in " + r.dir, Files: obstacles, Unsaved: true}
	}
	return nil
}

// trialPath is where a merged result is checked out for its check.
func (w Worktree) trialPath() string { return w.Path + ".merge" }

// try runs the check in a checkout of its own, so that it can harm neither the agent's files nor the user's.
func (g Git) try(ctx context.Context, w Worktree, m Merge, commit string) error {
	remove := func() {
		defer lock(w.Repo)()
		g.removeTrial(context.WithoutCancel(ctx), w)
	}
	remove() // one that a kill left
	defer remove()
	dir := w.trialPath()
	if err := g.add(ctx, w, "--detach", "--", dir, commit); err != nil {
		return err
	}
	if !m.HasSetup && !missing(w.Path) {
		if err := g.copyIgnored(ctx, w.Path, dir); err != nil {
			return err
		}
	}
	if err := g.copyIncluded(ctx, w.Source, dir); err != nil {
		return err
	}
	return m.Check(ctx, dir)
}

func (g Git) removeTrial(ctx context.Context, w Worktree) {
	trial := Worktree{Path: w.trialPath(), Repo: w.Repo}
	_ = os.RemoveAll(trial.Path) // what cannot be removed stops the next trial, with git's word on it
	if trial.gitDir() != "" {
		_, _ = g.in(w.Repo).run(ctx, "worktree", "remove", "--force", "--force", "--", trial.Path)
	}
}
