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
