// Package worktree does finis's work with git. It gives an agent a worktree on
// a branch of its own, records what a turn changed, merges the work, and takes
// a worktree away again only where that loses nothing.
package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// BranchPrefix begins the name of each worktree's branch.
const BranchPrefix = "finis/"

const heads = "refs/heads/"

// ErrNoRepository is returned for a folder that git does not manage.
var ErrNoRepository = errors.New("not in a git repository")

// A Worktree is a checkout of Branch at Path.
type Worktree struct {
	Path   string `json:"path"`
	Branch string `json:"branch"`
	// Repo is the repository's git folder, and Base the commit where Branch began.
	Repo string `json:"repo"`
	Base string `json:"base"`
	// Source is the checkout that it was made from, and Target the branch that it started from, if there was one.
	Source string `json:"source,omitzero"`
	Target string `json:"target,omitzero"`
}

// A location says where the parts of a checkout are.
type location struct {
	top    string // the checkout's own folder
	repo   string // the git folder that all worktrees share
	gitDir string // the git folder of this checkout alone
	prefix string // the way from top to the folder that was asked about
}

func (g Git) locate(ctx context.Context, dir string) (location, error) {
	out, err := g.in(dir).output(ctx,
		"rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir", "--git-dir", "--show-prefix")
	if err != nil && strings.Contains(err.Error(), "not a git repository") {
		return location{}, ErrNoRepository
	}
	if err != nil {
		return location{}, err
	}
	lines := strings.Split(strings.TrimSuffix(out, "\n"), "\n")
	if len(lines) != 4 {
		return location{}, errors.New("the repository's path has a line feed, or git is older than 2.31")
	}
	return location{top: lines[0], repo: lines[1], gitDir: lines[2], prefix: lines[3]}, nil
}

// locateWorktree fails if the folder's .git file, which the agent can write, no longer leads to w's repository.
// The settings of another repository could make git run any program.
func (g Git) locateWorktree(ctx context.Context, w Worktree) (location, error) {
	at, err := g.locate(ctx, w.Path)
	if err != nil && !errors.Is(err, ErrNoRepository) {
		return at, err
	}
	if resolved(at.repo) != resolved(w.Repo) || resolved(at.top) != resolved(w.Path) {
		return at, errors.New("git says that it is no longer a worktree of its repository")
	}
	return at, nil
}

// Plan returns the worktree that name would get under root, from the commit
// that is checked out in dir, and the folder in it that stands for dir. It
// changes nothing.
func (g Git) Plan(ctx context.Context, dir, root, name string) (w Worktree, inside string, err error) {
	at, err := g.locate(ctx, dir)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return w, "", errors.New("a worktree needs git, which is not on the daemon's PATH")
	case errors.Is(err, ErrNoRepository):
		return w, "", fmt.Errorf("a worktree needs a git repository, and %s is not in one", dir)
	case err != nil:
		return w, "", err
	}
	w = Worktree{Path: filepath.Join(root, name), Branch: BranchPrefix + name, Repo: at.repo, Source: at.top}
	git := g.in(dir)
	w.Base, err = git.commit(ctx, "HEAD")
	if err != nil {
		return w, "", err
	}
	if w.Base == "" {
		return w, "", fmt.Errorf("a worktree needs a commit to start from, and the repository at %s has none", dir)
	}
	w.Target, err = git.run(ctx, "branch", "--show-current")
	return w, filepath.Join(w.Path, at.prefix), err
}

// StartFrom makes a planned worktree begin at another commit. Its target is the branch that
// revision names, or the local branch of a remote one's name. Any other revision has none.
func (g Git) StartFrom(ctx context.Context, w *Worktree, revision string) error {
	git := g.in(w.Source)
	base, err := git.commit(ctx, revision)
	if err != nil || base == "" {
		return fmt.Errorf("the repository at %s has no commit or branch %.80q", w.Source, revision)
	}
	w.Base = base
	w.Target = ""
	ref, _ := git.run(ctx, "rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", revision)
	branch, isLocal := strings.CutPrefix(ref, heads)
	if remote, isRemote := strings.CutPrefix(ref, "refs/remotes/"); isRemote {
		_, branch, _ = strings.Cut(remote, "/")
		tip, _ := git.commit(ctx, heads+branch)
		isLocal = tip != ""
	}
	if isLocal {
		w.Target = branch
	}
	return nil
}

// NameBranch names a planned worktree's branch. If an earlier agent's branch has the name, it gets a number too.
func (g Git) NameBranch(ctx context.Context, w *Worktree, name string) error {
	w.Branch = BranchPrefix + name
	for n := 2; ; n++ {
		tip, err := g.in(w.Repo).commit(ctx, heads+w.Branch)
		if err != nil || tip == "" {
			return err
		}
		w.Branch = fmt.Sprint(BranchPrefix, name, "-", n)
	}
}

// Create makes a planned worktree, and inside even if no commit has that folder.
// It copies in the ignored files that the source's .worktreeinclude names.
func (g Git) Create(ctx context.Context, w Worktree, inside string) error {
	if err := os.MkdirAll(filepath.Dir(w.Path), 0o700); err != nil {
		return err
	}
	if err := g.add(ctx, w, "-b", w.Branch, "--", w.Path, w.Base); err != nil {
		return err
	}
	if err := g.copyIncluded(ctx, w.Source, w.Path); err != nil {
		return fmt.Errorf("copy the files that %s names: %w", includeFile, err)
	}
	return os.MkdirAll(inside, 0o700)
}

func (g Git) add(ctx context.Context, w Worktree, args ...string) error {
	defer lock(w.Repo)()
	if _, err := g.in(w.Repo).run(ctx, append([]string{"worktree", "add", "--quiet"}, args...)...); err != nil {
		return fmt.Errorf("make a worktree: %w", err)
	}
	return nil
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

// missing reports whether it is certain that nothing is at path.
func missing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, os.ErrNotExist)
}
