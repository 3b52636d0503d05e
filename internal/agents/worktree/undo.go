package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
)

// An Undo takes the changes of some turns out of a checkout.
type Undo struct {
	history History
	patch   string
	// span is the change as snapshots see it, and onDisk lacks the deletions of files that are ignored afterwards.
	span, onDisk Span
}

// Undone says what an [Undo] took out of a checkout.
type Undone struct {
	Files []FileChange `json:"files"`
	// Patch is a file that puts it all back, if git applies it in Checkout. Without Files there is none.
	Patch    string `json:"patch,omitzero"`
	Checkout string `json:"checkout"`
	// Shared is set outside a worktree, where the turns' changes include what others changed at the same time.
	Shared bool `json:"shared,omitzero"`
}

// PlanUndo works out the checkout's files without what the turns did, which are given oldest first. What
// others changed meanwhile stays. It returns a [*ConflictError] if that cannot be told apart from the turns' work.
func (h History) PlanUndo(ctx context.Context, turns []Span) (Undo, error) {
	now, err := h.Take(ctx)
	if err != nil {
		return Undo{}, err
	}
	git := h.git.withEnv(ownIdentity...)
	tree := string(now)
	for _, turn := range slices.Backward(turns) {
		// The commits stay, so without their files the agent's work would be to delete the work of others.
		if h.own != nil && h.fork(ctx, turn.From) != h.fork(ctx, turn.To) {
			return Undo{}, fmt.Errorf("commits that those turns made or brought in are on %s", h.own.Target)
		}
		// This is a revert: a merge of the files before the turn, on the base of those after it.
		ours, oursErr := git.commitTree(ctx, tree, "now", string(turn.To))
		theirs, theirsErr := git.commitTree(ctx, string(turn.From), "before", string(turn.To))
		if err := cmp.Or(oursErr, theirsErr); err != nil {
			return Undo{}, err
		}
		var conflicting []string
		tree, conflicting, err = git.mergeTree(ctx, ours, theirs)
		if err != nil {
			return Undo{}, err
		}
		if conflicting != nil {
			return Undo{}, &ConflictError{With: "later changes", Files: conflicting}
		}
	}
	after, err := git.commitTree(ctx, tree, "undone", string(now))
	if err != nil {
		return Undo{}, err
	}
	onDisk, err := git.withIgnoredFiles(ctx, string(now), after)
	if err != nil {
		return Undo{}, err
	}
	undo := Undo{history: h, span: Span{now, Snapshot(after)}, onDisk: Span{now, Snapshot(onDisk)}}
	undo.patch, err = git.filesPatch(ctx, undo.onDisk)
	if err != nil {
		return Undo{}, err
	}
	return undo, undo.apply(ctx, "--check")
}

func (r runner) filesPatch(ctx context.Context, s Span) (string, error) {
	return r.output(ctx, "diff-tree", "-r", "--binary", "--ignore-submodules", string(s.From), string(s.To), "--")
}

// Keep stores a patch that reverses the undo. Git cannot tell who wrote a file during a turn, so
// this may be the only copy of a person's edits. Unlike a snapshot, it needs no commit to outlive it.
func (u Undo) Keep(ctx context.Context) (Undone, error) {
	h := u.history
	undone := Undone{Checkout: h.at.top, Shared: h.own == nil}
	if u.patch == "" {
		return undone, nil
	}
	back := Span{From: u.onDisk.To, To: u.onDisk.From}
	files, filesErr := h.Compare(ctx, back.From, back.To)
	patch, patchErr := h.git.filesPatch(ctx, back)
	if err := cmp.Or(filesErr, patchErr); err != nil {
		return undone, err
	}
	file, err := os.CreateTemp(h.store, "rewound-*.patch")
	if err != nil {
		return undone, err
	}
	undone.Files, undone.Patch = files, file.Name()
	_, err = file.WriteString(patch)
	return undone, errors.Join(err, file.Sync(), file.Close())
}

// withIgnoredFiles returns the commit after, with those files of now that it lacks and ignores. A turn that edits
// .gitignore seems to have made the files that it brought into sight, though they may be the user's only copies.
func (r runner) withIgnoredFiles(ctx context.Context, now, after string) (string, error) {
	changes, err := r.rawChanges(ctx, now, after)
	if err != nil {
		return "", err
	}
	var deleted []string
	for name, change := range changes {
		if change.after.mode == modeAbsent {
			deleted = append(deleted, name)
		}
	}
	ignored, err := r.ignoredAt(ctx, after, deleted)
	if err != nil {
		return "", err
	}
	kept := map[string]indexEntry{}
	for _, name := range ignored {
		kept[name] = changes[name].before
	}
	return r.commitFiles(ctx, kept, after)
}

// ignoredAt returns those of the names that git ignores under a commit's rules.
func (r runner) ignoredAt(ctx context.Context, commit string, names []string) ([]string, error) {
	scratch, remove, err := r.withScratchIndex()
	if err != nil {
		return nil, err
	}
	defer remove()
	rules, err := os.MkdirTemp("", "finis-rules-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(rules)
	if _, err := scratch.run(ctx, "read-tree", commit); err != nil {
		return nil, err
	}
	files, err := scratch.output(ctx, "ls-files", "-z", "--", ":(glob)**/.gitignore")
	if err != nil {
		return nil, err
	}
	_, err = scratch.withInput(files).run(ctx, "checkout-index", "--prefix="+rules+"/", "-z", "--stdin")
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, name := range names {
		paths = append(paths, "./"+name) // a leading colon would have a meaning
	}
	ignored, err := scratch.withInput(nulTerminated(paths)).
		list(ctx, "--work-tree="+rules, "check-ignore", "--no-index", "-z", "--stdin")
	if err != nil && !answeredNo(err) {
		return nil, err
	}
	for i := range ignored {
		ignored[i] = path.Clean(ignored[i])
	}
	return ignored, nil
}

// Apply changes all of the files or none, and returns that change. It leaves the index and the commits alone.
func (u Undo) Apply(ctx context.Context) (Span, error) {
	return u.span, u.apply(context.WithoutCancel(ctx))
}

func (u Undo) apply(ctx context.Context, options ...string) error {
	if u.patch == "" {
		return nil
	}
	args := append([]string{"apply", "--whitespace=nowarn"}, options...)
	_, err := u.history.git.withInput(u.patch).run(ctx, args...)
	return err
}
