package worktree

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A Span is the work between two snapshots.
type Span struct {
	From Snapshot `json:"from"`
	To   Snapshot `json:"to"`
}

// Extend returns all of an agent's work, from its work so far and one more turn's.
//
// In its own worktree that is whatever its target lacks. In a checkout that others use too, it
// is the files that changed during its turns, each from before the first such turn to after the last.
func (h History) Extend(ctx context.Context, sofar, turn Span) (Span, error) {
	switch {
	case h.own != nil:
		return Span{From: h.fork(ctx, turn.To), To: turn.To}, nil
	case sofar.From == sofar.To:
		return turn, nil
	case sofar.To == turn.From:
		return Span{From: sofar.From, To: turn.To}, nil
	}
	earlier, err := h.git.rawChanges(ctx, string(sofar.From), string(sofar.To))
	if err != nil {
		return sofar, err
	}
	changes, err := h.git.rawChanges(ctx, string(turn.From), string(turn.To))
	if err != nil {
		return sofar, err
	}
	before := map[string]indexEntry{}
	after := map[string]indexEntry{}
	for path, change := range changes {
		after[path] = change.after
		if _, changedEarlier := earlier[path]; !changedEarlier {
			before[path] = change.before
		}
	}
	from, fromErr := h.git.commitFiles(ctx, before, string(sofar.From))
	to, toErr := h.git.commitFiles(ctx, after, string(sofar.To))
	return Span{Snapshot(from), Snapshot(to)}, cmp.Or(fromErr, toErr)
}

// fork returns the newest commit that the work shares with its target, so that what came from there is not counted.
func (h History) fork(ctx context.Context, work Snapshot) Snapshot {
	if h.own.Target != "" {
		// With three commits, this is the base of the first and of a merge of the others.
		if fork, err := h.git.run(ctx, "merge-base", string(work), heads+h.own.Target, h.own.Base); err == nil {
			return Snapshot(fork)
		}
	}
	return Snapshot(h.own.Base)
}

// Now returns the worktree's work as it stands, or that of its branch if the folder is gone.
// It returns nothing if that is gone too.
func (h History) Now(ctx context.Context) (Span, error) {
	tip, err := h.git.commit(ctx, heads+h.own.Branch)
	now := Snapshot(tip)
	if !missing(h.own.Path) {
		now, err = h.Peek(ctx)
	}
	if err != nil || now == "" {
		return Span{}, err
	}
	return h.Extend(ctx, Span{}, Span{To: now})
}

// latestFile has the newest snapshot of a worktree's work and then the paths that it changes, each ended by a NUL.
// The paths say something of the work, so they stay out of the database.
const latestFile = "latest"

// Conflicts records work as this history's latest, and returns those of the other stores whose latest work cannot be
// merged with it, each with that work's snapshot. Of two that do this at once, at least one sees the other's.
func (h History) Conflicts(ctx context.Context, work Snapshot, files []FileChange, stores []string) (
	map[string]Snapshot, error,
) {
	var paths []string
	for _, file := range files {
		paths = append(paths, file.Path)
		if file.From != "" {
			paths = append(paths, file.From)
		}
	}
	draft := filepath.Join(h.store, latestFile+".new")
	if err := os.WriteFile(draft, []byte(string(work)+"\x00"+nulTerminated(paths)), 0o600); err != nil {
		return nil, err
	}
	if err := os.Rename(draft, filepath.Join(h.store, latestFile)); err != nil {
		return nil, err
	}
	ours := newPathSet(paths)
	conflicts := map[string]Snapshot{}
	var failures error
	for _, store := range stores {
		text, _ := os.ReadFile(filepath.Join(store, latestFile)) // an agent that has ended no turn has none
		theirs, list, _ := strings.Cut(string(text), "\x00")
		if !slices.ContainsFunc(strings.Split(list, "\x00"), ours.overlaps) {
			continue
		}
		_, conflicting, err := h.reading(store).git.mergeTree(ctx, string(work), theirs)
		if conflicting != nil {
			conflicts[store] = Snapshot(theirs)
		}
		failures = errors.Join(failures, err)
	}
	return conflicts, failures
}

// ConflictsWithTarget reports whether a worktree's work could not be merged now.
func (h History) ConflictsWithTarget(ctx context.Context, work Span) (bool, error) {
	target, err := h.git.commit(ctx, heads+h.own.Target)
	if err != nil || target == "" || target == string(work.From) || work.From == work.To {
		return false, err
	}
	_, conflicting, err := h.git.mergeTree(ctx, target, string(work.To))
	return conflicting != nil, err
}

// A pathSet holds files, and the folders that they are in.
type pathSet struct{ files, folders map[string]bool }

func newPathSet(paths []string) pathSet {
	set := pathSet{files: map[string]bool{}, folders: map[string]bool{}}
	for _, name := range paths {
		name = strings.TrimSuffix(name, "/")
		set.files[name] = true
		for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
			set.folders[dir] = true
		}
	}
	return set
}

// overlaps reports whether name is one of the files, or needs a folder where they have a file, or the reverse.
func (s pathSet) overlaps(name string) bool {
	for dir := name; dir != "." && dir != "/" && dir != ""; dir = path.Dir(dir) {
		if s.files[dir] {
			return true
		}
	}
	return s.folders[name]
}

// An Undo takes the changes of some turns out of a checkout.
type Undo struct {
	history History
	patch   string
	span    Span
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
	patch, err := git.output(ctx, "diff-tree", "-r", "--binary", "--ignore-submodules", string(now), onDisk, "--")
	if err != nil {
		return Undo{}, err
	}
	undo := Undo{h, patch, Span{now, Snapshot(after)}}
	return undo, undo.apply(ctx, "--check")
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
