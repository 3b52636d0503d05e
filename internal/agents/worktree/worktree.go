// Package worktree gives an agent a git worktree on a branch of its own, and
// takes both away again only where that loses nothing.
package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// BranchPrefix begins the name of each worktree's branch.
const BranchPrefix = "finis/"

// A Worktree is a checkout of Branch at Path.
type Worktree struct {
	Path   string `json:"path"`
	Branch string `json:"branch"`
	// Repo is the repository's git folder, and Base the commit where Branch began.
	Repo string `json:"repo"`
	Base string `json:"base"`
}

// Git runs git in an environment.
type Git struct{ Env []string }

// redirects are the variables that would point git away from the folder it is run in.
var redirects = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE"}

// run runs none of the repository's hooks, which an agent may have written.
func (g Git) run(ctx context.Context, dir string, args ...string) (string, error) {
	quiet := []string{"-C", dir, "-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false"}
	cmd := exec.CommandContext(ctx, "git", append(quiet, args...)...)
	cmd.Env = slices.DeleteFunc(append(slices.Clone(g.Env), "LC_ALL=C", "GIT_TERMINAL_PROMPT=0"), func(kv string) bool {
		name, _, _ := strings.Cut(kv, "=")
		return slices.Contains(redirects, name)
	})
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		err = fmt.Errorf("git says: %.300s", strings.TrimPrefix(strings.Join(strings.Fields(string(exit.Stderr)), " "), "fatal: "))
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

// Plan returns the worktree that name would get under root, from the commit
// that is checked out in dir, and the folder in it that stands for dir. It
// changes nothing.
func (g Git) Plan(ctx context.Context, dir, root, name string) (w Worktree, inside string, err error) {
	w = Worktree{Path: filepath.Join(root, name), Branch: BranchPrefix + name}
	w.Repo, err = g.run(ctx, dir, "rev-parse", "--path-format=absolute", "--git-common-dir")
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return w, "", errors.New("a worktree needs git, which is not on the daemon's PATH")
	case err != nil && strings.Contains(err.Error(), "not a git repository"):
		return w, "", fmt.Errorf("a worktree needs a git repository, and %s is not in one", dir)
	case err != nil:
		return w, "", err
	}
	if w.Base, err = g.run(ctx, dir, "rev-parse", "--verify", "--quiet", "HEAD^{commit}"); err != nil {
		return w, "", fmt.Errorf("a worktree needs a commit to start from, and the repository at %s has none", dir)
	}
	prefix, err := g.run(ctx, dir, "rev-parse", "--show-prefix")
	return w, filepath.Join(w.Path, prefix), err
}

// Create makes a planned worktree, and inside even if no commit has that folder.
func (g Git) Create(ctx context.Context, w Worktree, inside string) error {
	if err := os.MkdirAll(filepath.Dir(w.Path), 0o700); err != nil {
		return err
	}
	defer lock(w.Repo)()
	if _, err := g.run(ctx, w.Repo, "worktree", "add", "--quiet", "-b", w.Branch, "--", w.Path, w.Base); err != nil {
		return fmt.Errorf("make a worktree: %w", err)
	}
	return os.MkdirAll(inside, 0o700)
}

// Holds reports whether dir is in the worktree.
func (w Worktree) Holds(dir string) bool {
	rel, err := filepath.Rel(resolved(w.Path), resolved(dir))
	return err == nil && filepath.IsLocal(rel)
}

func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}
