package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Bounds on the uncommitted files of one snapshot, so that a data set which nobody ignored does not slow every turn.
const (
	maxSnapshotFiles = 50_000
	maxSnapshotBytes = 256 << 20
)

// ErrTooLarge is returned for a checkout whose uncommitted files are past the bounds of a snapshot.
var ErrTooLarge = fmt.Errorf("more than %d files or %d MiB are neither committed nor ignored",
	maxSnapshotFiles, maxSnapshotBytes>>20)

// A Snapshot is the ID of a commit that has a checkout's files at one moment: committed, changed and untracked
// ones, but not those that git ignores, nor what is inside a submodule or another repository.
// The same HEAD with the same files gives the same ID.
type Snapshot string

// A History keeps the snapshots of one checkout. Their objects go in a folder of their own, so
// nothing at all is written to the repository, and deleting that folder deletes them.
type History struct {
	git   runner
	at    location
	store string
	// own is nil unless the checkout is the agent's worktree.
	own *Worktree
}

// History returns the snapshots in the folder store, of the checkout that dir is in.
// w is the agent's own worktree, or nil. It returns [ErrNoRepository] if there is no checkout, or no git.
func (g Git) History(ctx context.Context, dir string, w *Worktree, store string) (History, error) {
	var at location
	var err error
	switch {
	case w == nil:
		at, err = g.locate(ctx, dir)
	case missing(w.Path): // it was released, and its old snapshots can still be compared
		at = location{top: w.Repo, repo: w.Repo}
	default:
		at, err = g.locateWorktree(ctx, *w)
	}
	if errors.Is(err, exec.ErrNotFound) {
		return History{}, ErrNoRepository
	}
	if err != nil {
		return History{}, err
	}
	if err := os.MkdirAll(filepath.Join(store, "pack"), 0o700); err != nil {
		return History{}, err
	}
	h := History{git: g.in(at.top).withEnv("GIT_OBJECT_DIRECTORY=" + store), at: at, store: store, own: w}
	if w == nil {
		h.git, err = h.git.withoutLocalPrograms(ctx)
	}
	return h.reading(), err
}

// withoutLocalPrograms switches off the programs that the repository's own settings name. Outside a worktree those
// settings lie in the agent's folder, so an agent that may only edit files could otherwise have finis run anything.
func (r runner) withoutLocalPrograms(ctx context.Context) (runner, error) {
	const programs = `^(filter|merge|lfs\.extension)\..*\.(clean|smudge|process|required|driver)$`
	found, err := r.list(ctx, "config", "-z", "--show-scope", "--name-only", "--get-regexp", programs)
	if err != nil && !answeredNo(err) {
		return r, err
	}
	count := 0
	for setting := range slices.Chunk(found, 2) {
		scope, key := setting[0], setting[len(setting)-1]
		if scope != "local" && scope != "worktree" {
			continue
		}
		value := ""
		if strings.HasSuffix(key, ".driver") { // an empty one would report every merge as clean
			value = "false"
		}
		r = r.withEnv(fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, key),
			fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, value))
		count++
	}
	// A partial clone would fetch a missing object, by a command that the settings choose.
	return r.withEnv(fmt.Sprint("GIT_CONFIG_COUNT=", count), "GIT_ALLOW_PROTOCOL=none"), nil
}

// reading returns h with the repository's objects in sight, and those of other stores.
func (h History) reading(stores ...string) History {
	list := quotePath(filepath.Join(h.at.repo, "objects"))
	for _, store := range stores {
		list += string(os.PathListSeparator) + quotePath(store)
	}
	h.git = h.git.withEnv("GIT_ALTERNATE_OBJECT_DIRECTORIES=" + list)
	return h
}

// Take records the checkout before a turn. It costs at most one git status, and a little for each uncommitted file.
func (h History) Take(ctx context.Context) (Snapshot, error) {
	if h.own == nil {
		return h.Peek(ctx)
	}
	// The index of an agent's worktree is finis's to write. It gets an untracked cache, and is refreshed:
	// until then, git reads again all that was checked out in its last second.
	h.git = h.git.withEnv("GIT_OPTIONAL_LOCKS=1")
	return h.snapshot(ctx, "-c", "core.untrackedCache=true")
}

// Peek is like Take, but never locks or writes the index, which an agent at work may need.
func (h History) Peek(ctx context.Context) (Snapshot, error) { return h.snapshot(ctx) }

func (h History) snapshot(ctx context.Context, options ...string) (Snapshot, error) {
	status, err := h.git.cachedStatus(ctx, options...)
	if err != nil {
		return "", err
	}
	if tooLarge(h.git.dir, status.entries) {
		return "", ErrTooLarge
	}
	id, err := h.git.record(ctx, status, h.at.parents(status))
	return Snapshot(id), err
}

func tooLarge(top string, entries []statusEntry) bool {
	if len(entries) > maxSnapshotFiles {
		return true
	}
	var size int64
	for _, entry := range entries {
		if info, err := os.Lstat(filepath.Join(top, entry.path)); err == nil {
			size += info.Size()
		}
	}
	return size > maxSnapshotBytes
}

// parents returns those of the checkout's next commit: HEAD, and what is being merged into it.
func (at location) parents(s status) []string {
	merging, _ := os.ReadFile(filepath.Join(at.gitDir, "MERGE_HEAD"))
	return strings.Fields(s.head + " " + string(merging))
}

// record returns a commit of HEAD with the status's changes.
func (r runner) record(ctx context.Context, s status, parents []string) (string, error) {
	if len(s.entries) == 0 && len(parents) == 1 {
		return s.head, nil
	}
	stored, err := r.store(ctx, s.entries)
	if err != nil {
		return "", err
	}
	files := map[string]indexEntry{}
	for _, entry := range s.entries {
		if file, ok := stored[entry.path]; ok && entry.mode != modeAbsent {
			files[entry.path] = indexEntry{mode: cmp.Or(entry.mode, file.mode), id: file.id}
		} else if entry.mode != "" {
			files[entry.path] = indexEntry{mode: modeAbsent}
		}
	}
	return r.commitFiles(ctx, files, parents...)
}

// commitFiles returns a commit that is the first parent with some files replaced. The usual way, through a copy
// of the index, reads and writes an entry for every file twice. git fast-import opens only the folders that changed.
func (r runner) commitFiles(ctx context.Context, files map[string]indexEntry, parents ...string) (string, error) {
	const ref = "refs/finis/unwritten" // fast-import needs a name, and writes none that has been reset
	var script, additions strings.Builder
	script.WriteString("commit " + ref + "\nmark :1\ncommitter finis <finis@localhost> 0 +0000\ndata 0\n")
	command := "from"
	for _, parent := range parents {
		script.WriteString(command + " " + parent + "\n")
		command = "merge"
	}
	for path, file := range files {
		if file.mode == modeAbsent {
			script.WriteString("D " + quotePath(path) + "\n")
		} else { // after the deletions, since a file may take a folder's place
			fmt.Fprintf(&additions, "M %s %s %s\n", file.mode, file.id, quotePath(path))
		}
	}
	script.WriteString(additions.String() + "\nget-mark :1\nreset " + ref + "\n")
	return r.withInput(script.String()).run(ctx, "fast-import", "--quiet")
}

// store writes the entries' files as objects, through the repository's filters, and returns them by path.
func (r runner) store(ctx context.Context, entries []statusEntry) (map[string]indexEntry, error) {
	var paths []string
	for _, entry := range entries {
		isRepository := strings.HasSuffix(entry.path, "/")
		if entry.mode != modeAbsent && !isRepository {
			paths = append(paths, entry.path)
		}
	}
	scratch, remove, err := r.withScratchIndex()
	if err != nil {
		return nil, err
	}
	defer remove()
	_, err = scratch.withInput(nulTerminated(paths)).run(ctx, "update-index", "--add", "--remove", "-z", "--stdin")
	if err != nil {
		return nil, err
	}
	files, err := scratch.index(ctx)
	if err != nil {
		return nil, err
	}
	// A submodule that is not checked out is an empty folder. Only the real index knows its commit.
	for _, entry := range entries {
		if _, stored := files[entry.path]; !stored && entry.mode == modeSubmodule {
			id, err := r.run(ctx, "rev-parse", ":0:"+entry.path)
			if err != nil {
				return nil, err
			}
			files[entry.path] = indexEntry{modeSubmodule, id}
		}
	}
	return files, nil
}
