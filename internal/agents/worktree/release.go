package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
)

// Remains say what is left of a worktree that was released.
type Remains struct {
	// Path is set if the folder was kept, and Why then says what for.
	Path string `json:"path,omitzero"`
	Why  string `json:"why,omitzero"`
	// Branch is set if it was kept in Repo. Unmerged counts its new commits
	// that are on no other local branch, other agents' branches aside.
	Branch   string `json:"branch,omitzero"`
	Repo     string `json:"repo,omitzero"`
	Unmerged int    `json:"unmerged_commits,omitzero"`
}

// repos holds a mutex for each repository: git fails on a worktree that
// another git has only half made.
var repos sync.Map

func lock(repo string) (unlock func()) {
	mu, _ := repos.LoadOrStore(repo, new(sync.Mutex))
	mu.(*sync.Mutex).Lock()
	return mu.(*sync.Mutex).Unlock
}

// Release removes the folder unless it holds something that no commit does,
// and then the branch unless it has unmerged commits. Whatever cannot be
// checked is kept. user, if set, names someone who still works in the folder.
// It may be called again later.
func (g Git) Release(ctx context.Context, w Worktree, user string) Remains {
	defer lock(w.Repo)()
	var r Remains
	if user != "" {
		r.Path, r.Why = w.Path, user+" still works in it"
	} else if err := g.removeFolder(ctx, w); err != nil {
		r.Path, r.Why = w.Path, err.Error()
	}
	tip, err := g.run(ctx, w.Repo, "for-each-ref", "--format=%(objectname)", "refs/heads/"+w.Branch)
	if err == nil && tip == "" {
		return r
	}
	if err == nil {
		r.Unmerged, err = g.unmerged(ctx, w, tip)
	}
	if err == nil && r.Path == "" && r.Unmerged == 0 {
		// git refuses if the branch is checked out elsewhere.
		if _, err := g.run(ctx, w.Repo, "branch", "-D", w.Branch); err == nil {
			return r
		}
	}
	r.Branch, r.Repo = w.Branch, strings.TrimSuffix(w.Repo, "/.git")
	return r
}

func (g Git) unmerged(ctx context.Context, w Worktree, tip string) (int, error) {
	count, err := g.run(ctx, w.Repo, "rev-list", "--count", tip, "--not", w.Base, "--exclude="+BranchPrefix+"*", "--branches", "--")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(count)
}

// removeFolder returns why it did not.
func (g Git) removeFolder(ctx context.Context, w Worktree) error {
	if _, err := os.Lstat(w.Path); errors.Is(err, fs.ErrNotExist) {
		_, _ = g.run(ctx, w.Repo, "worktree", "remove", "--", w.Path) // git may have forgotten it too
		return nil
	}
	if err := g.unsaved(ctx, w); err != nil {
		return err
	}
	_, err := g.run(ctx, w.Repo, "worktree", "remove", "--", w.Path)
	return err
}

// unsaved looks for work in the folder, also where git's own check before a removal does not.
func (g Git) unsaved(ctx context.Context, w Worktree) error {
	status, err := g.run(ctx, w.Path, "status", "--porcelain", "--ignored", "--untracked-files=normal", "--ignore-submodules=none")
	if err != nil {
		return err
	}
	for line := range strings.Lines(status) {
		if !strings.HasPrefix(line, "!!") {
			return errors.New("it has uncommitted changes")
		}
	}
	if head, err := g.run(ctx, w.Path, "rev-parse", "--symbolic-full-name", "HEAD"); err != nil || head != "refs/heads/"+w.Branch {
		return fmt.Errorf("it has left the branch %s, and may have commits elsewhere", w.Branch)
	}
	if status != "" {
		return errors.New("it has files that git ignores")
	}
	files, err := g.run(ctx, w.Path, "ls-files", "-v")
	for line := range strings.Lines(files) {
		if !strings.HasPrefix(line, "H ") {
			return errors.New("it has files whose changes git was told to overlook")
		}
	}
	return err
}
