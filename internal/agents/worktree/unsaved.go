package worktree

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// git status is silent about much that a removal would destroy: files in a
// submodule's empty folder, a repository inside a tracked folder, edits that it
// was told to overlook or that a filter strips. So the checks here go the other
// way round: they look at what is on the disk, and ask git to account for each piece.

// findUnsavedFiles returns an error that names a piece of work which only the folder has.
func (g Git) findUnsavedFiles(ctx context.Context, w Worktree) error {
	if _, err := g.locateWorktree(ctx, w); err != nil {
		return err
	}
	git := g.in(w.Path)
	status, err := git.status(ctx)
	if err != nil {
		return err
	}
	if len(status.entries) > 0 {
		return errors.New("it has uncommitted changes")
	}
	if status.branch != w.Branch {
		return fmt.Errorf("it has left the branch %s, and may have commits elsewhere", w.Branch)
	}
	index, err := git.index(ctx)
	if err != nil {
		return err
	}
	var tracked []string
	err = filepath.WalkDir(w.Path, func(path string, entry fs.DirEntry, err error) error {
		name := filepath.ToSlash(strings.TrimPrefix(path, w.Path+string(filepath.Separator)))
		_, inIndex := index[name]
		switch {
		case err != nil:
			return err
		case name == ".git":
		case entry.Name() == ".git":
			return fmt.Errorf("it has a repository of its own in %q", filepath.Dir(name))
		case entry.IsDir():
		case inIndex && entry.Type().IsRegular():
			tracked = append(tracked, name)
		case inIndex && git.isCommittedLink(ctx, path, index[name]):
		case w.Source == "" || !sameFile(path, filepath.Join(w.Source, name)):
			return fmt.Errorf("it has files that git ignores, such as %q", name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return git.findHiddenEdits(ctx, tracked, index)
}

func (r runner) isCommittedLink(ctx context.Context, path string, entry indexEntry) bool {
	target, err := os.Readlink(path)
	committed, gitErr := r.output(ctx, "cat-file", "blob", entry.id)
	return err == nil && gitErr == nil && filepath.ToSlash(target) == committed
}

// findHiddenEdits compares the files' bytes with what a new checkout would have.
func (r runner) findHiddenEdits(ctx context.Context, names []string, index map[string]indexEntry) error {
	var lines strings.Builder
	for _, name := range names {
		lines.WriteString(quotePath(name) + "\n")
	}
	ids, err := r.withInput(lines.String()).run(ctx, "hash-object", "--no-filters", "--stdin-paths")
	if err != nil {
		return err
	}
	var differing []string
	for i, id := range strings.Fields(ids) {
		if id != index[names[i]].id {
			differing = append(differing, names[i])
		}
	}
	if len(differing) == 0 {
		return nil
	}
	// A file may differ from its blob only because git converts it on the way out, as for LFS or line ends.
	fresh, err := os.MkdirTemp(filepath.Dir(r.dir), ".compare-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(fresh)
	// It leaves out, or fails on, the files that it was told to skip. They then count as changed.
	_, _ = r.withInput(nulTerminated(differing)).run(ctx, "checkout-index", "--prefix="+fresh+"/", "-z", "--stdin")
	for _, name := range differing {
		if !sameFile(filepath.Join(r.dir, name), filepath.Join(fresh, name)) {
			return fmt.Errorf("it has changes that git overlooks, in %q", name)
		}
	}
	return nil
}

// sameFile reports whether two files have the same bytes, or two links the same target.
func sameFile(a, b string) bool {
	if target, err := os.Readlink(a); err == nil {
		other, _ := os.Readlink(b)
		return target == other
	}
	infoA, errA := os.Lstat(a)
	infoB, errB := os.Lstat(b)
	if errA != nil || errB != nil || !infoA.Mode().IsRegular() || !infoB.Mode().IsRegular() {
		return false
	}
	// The two may be one file, if a folder on the way to b is a link into the worktree.
	if infoA.Size() != infoB.Size() || resolved(a) == resolved(b) {
		return false
	}
	sumA, errA := checksum(a)
	sumB, errB := checksum(b)
	return errA == nil && errB == nil && bytes.Equal(sumA, sumB)
}

func checksum(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return sum.Sum(nil), err
}

// bookkeeping lists what a worktree's git folder may have without holding work. The commits that these files name
// are saved before it goes.
var bookkeeping = []string{
	"HEAD", "ORIG_HEAD", "FETCH_HEAD", "REBASE_HEAD", "AUTO_MERGE", "COMMIT_EDITMSG", "MERGE_MSG", "MERGE_RR",
	"SQUASH_MSG", "TAG_EDITMSG", "NOTES_EDITMSG", "commondir", "gitdir", "index", "logs", "refs", "reftable", "info",
	"config.worktree", "locked",
}

// findUnsavedState returns an error if the worktree's git folder has anything but bookkeeping.
func findUnsavedState(gitDir string) error {
	entries, err := os.ReadDir(gitDir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		switch name := entry.Name(); {
		case slices.Contains(bookkeeping, name), strings.HasPrefix(name, "sharedindex."):
		case strings.HasPrefix(name, "fsmonitor"):
		case name == "modules":
			return errors.New("it has submodules, whose commits may be nowhere else")
		default:
			return fmt.Errorf("git is in the middle of something there, such as a merge (it has %s)", name)
		}
	}
	return nil
}
