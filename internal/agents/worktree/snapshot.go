package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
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
	repo  string
	store string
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
	h := History{git: g.in(at.top).withEnv("GIT_OBJECT_DIRECTORY=" + store), repo: at.repo, store: store}
	return h.reading(), nil
}

// reading returns h with the repository's objects in sight, and those of other stores.
func (h History) reading(stores ...string) History {
	list := quotePath(filepath.Join(h.repo, "objects"))
	for _, store := range stores {
		list += string(os.PathListSeparator) + quotePath(store)
	}
	h.git = h.git.withEnv("GIT_ALTERNATE_OBJECT_DIRECTORIES=" + list)
	return h
}

// Take records the checkout as it is now. It costs one git status, and a little for each uncommitted file.
func (h History) Take(ctx context.Context) (Snapshot, error) {
	status, err := h.git.status(ctx)
	if err != nil {
		return "", err
	}
	if tooLarge(h.git.dir, status.entries) {
		return "", ErrTooLarge
	}
	id, err := h.git.record(ctx, status)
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

// record returns a commit of HEAD with the status's changes. The usual way, git add on a copy of the index, reads and
// writes an entry for every file twice more. git fast-import opens only the folders that changed.
func (r runner) record(ctx context.Context, s status) (string, error) {
	if len(s.entries) == 0 && s.head != "" {
		return s.head, nil
	}
	files, err := r.store(ctx, s.entries)
	if err != nil {
		return "", err
	}
	const ref = "refs/finis/unwritten" // fast-import needs a name, and writes none that has been reset
	var script strings.Builder
	script.WriteString("commit " + ref + "\nmark :1\ncommitter finis <finis@localhost> 0 +0000\ndata 0\n")
	if s.head != "" {
		script.WriteString("from " + s.head + "\n")
	}
	for _, entry := range s.entries {
		if entry.mode != "" {
			script.WriteString("D " + quotePath(entry.path) + "\n")
		}
	}
	for _, entry := range s.entries {
		if file, ok := files[entry.path]; ok && entry.mode != modeAbsent {
			fmt.Fprintf(&script, "M %s %s %s\n", cmp.Or(entry.mode, file.mode), file.id, quotePath(entry.path))
		}
	}
	script.WriteString("\nget-mark :1\nreset " + ref + "\n")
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

// Changes count what differs between two snapshots. A binary file has no lines.
type Changes struct {
	Files   int `json:"files"`
	Added   int `json:"added"`
	Removed int `json:"removed"`
}

// A FileChange is what differs in one file.
type FileChange struct {
	Path string `json:"path"`
	// From is the file's earlier path, if it was renamed.
	From    string `json:"from,omitzero"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	Binary  bool   `json:"binary,omitzero"`
}

// Total adds up the changes of files.
func Total(files []FileChange) Changes {
	total := Changes{Files: len(files)}
	for _, file := range files {
		total.Added += file.Added
		total.Removed += file.Removed
	}
	return total
}

// Compare lists the files that differ between two snapshots, by their paths from the top of the checkout.
func (h History) Compare(ctx context.Context, from, to Snapshot) ([]FileChange, error) {
	if from == to {
		return nil, nil
	}
	records, err := h.git.list(ctx, "diff-tree", "-r", "--find-renames", "--numstat", "-z", string(from), string(to), "--")
	if err != nil {
		return nil, err
	}
	return parseNumstat(records)
}

// parseNumstat reads "ADDED\tREMOVED\tPATH". A rename has no path there, and is followed by its two paths.
func parseNumstat(records []string) ([]FileChange, error) {
	var files []FileChange
	for i := 0; i < len(records); i++ {
		fields := strings.SplitN(records[i], "\t", 3)
		if len(fields) != 3 || fields[2] == "" && i+2 >= len(records) {
			return nil, fmt.Errorf("cannot read git's count %.80q", records[i])
		}
		file := FileChange{Path: fields[2], Binary: fields[0] == "-"}
		file.Added, _ = strconv.Atoi(fields[0]) // a binary file has "-"
		file.Removed, _ = strconv.Atoi(fields[1])
		if file.Path == "" {
			file.From = records[i+1]
			file.Path = records[i+2]
			i += 2
		}
		files = append(files, file)
	}
	return files, nil
}
