package worktree

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/finis/finis/internal/testenv"
)

type rig struct {
	Git
	t          testing.TB
	repo, root string
}

func newRig(t *testing.T) rig {
	t.Parallel()
	return rigFor(t)
}

func rigFor(t testing.TB) rig {
	path := filepath.Dir(testenv.System(t, "git")) + ":/usr/bin:/bin"
	env := []string{"HOME=" + t.TempDir(), "PATH=" + path, "GIT_CONFIG_NOSYSTEM=1"}
	r := rig{Git{Env: env}, t, t.TempDir(), filepath.Join(t.TempDir(), "a b")}
	r.sh(r.repo, `printf '[user]\nname=test\nemail=test@example.com\n[protocol "file"]\nallow=always\n' > ~/.gitconfig
		git init -b main --template=; mkdir src .git/hooks; echo 1 > src/a; echo '*.log' > .gitignore
		git add .; git commit -m first`)
	return r
}

func (r rig) mustAdd(name string) Worktree {
	r.t.Helper()
	w, _, err := r.add(r.repo, name)
	if err != nil {
		r.t.Fatal(err)
	}
	return w
}

func (r rig) sh(dir, script string) string {
	r.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append([]string{"REPO=" + r.repo}, r.Env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v: %s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (r rig) add(dir, name string) (Worktree, string, error) {
	w, inside, err := r.Plan(r.t.Context(), dir, r.root, name)
	if err == nil {
		err = r.Create(r.t.Context(), w, inside)
	}
	return w, inside, err
}

func TestReleaseLosesNothing(t *testing.T) {
	const commit = "echo 2 > src/a; git commit -am second; "
	for name, c := range map[string]struct {
		work, why string
		unmerged  int
	}{
		"untouched":         {"true", "", 0},
		"edited":            {"echo 2 > src/a", "uncommitted", 0},
		"staged":            {"echo 2 > b; git add b", "uncommitted", 0},
		"hidden untracked":  {"git config status.showUntrackedFiles no; echo 2 > b", "uncommitted", 0},
		"ignored":           {"echo 2 > notes.log", "ignores", 0},
		"assumed unchanged": {"git update-index --assume-unchanged src/a; echo 2 > src/a", "overlook", 0},
		"detached":          {"git checkout --detach; " + commit, "left the branch", 0},
		"locked":            {"git worktree lock .", "locked", 0},
		"broken":            {"rm .git", "git says", 0},
		"committed":         {commit, "", 1},
		"committed, edited": {commit + "echo 3 > b", "uncommitted", 1},
		"on another agent":  {commit + "git branch finis/other", "", 1},
		"folder deleted":    {commit + `rm -r "$PWD"`, "", 1},
		"merged":            {commit + `git -C "$REPO" merge finis/one`, "", 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			w, _, err := r.add(r.repo, "one")
			if err != nil {
				t.Fatal(err)
			}
			r.sh(w.Path, c.work)
			for range 2 {
				got := r.Release(t.Context(), w, "")
				_, err := os.Stat(w.Path)
				folder, branch := err == nil, r.sh(r.repo, "git branch --list finis/one") != ""
				if folder != (c.why != "") || branch != (folder || c.unmerged > 0) {
					t.Errorf("folder kept %v, branch kept %v: %+v", folder, branch, got)
				}
				if folder != (got.Path != "") || branch != (got.Branch != "") || !strings.Contains(got.Why, c.why) || got.Unmerged != c.unmerged {
					t.Errorf("reported %+v", got)
				}
			}
		})
	}
}

func TestAWorktreeIsItsOwn(t *testing.T) {
	r := newRig(t)
	r.sh(r.repo, `echo dirty > src/a; printf '#!/bin/sh\nexit 1\n' > .git/hooks/post-checkout; chmod +x .git/hooks/post-checkout`)
	w, inside, err := r.add(filepath.Join(r.repo, "src"), "one")
	if err != nil {
		t.Fatal(err)
	}
	if got := r.sh(inside, "cat a; git branch --show-current"); got != "1\nfinis/one" || !w.Holds(inside) || w.Holds(w.Path+"2") {
		t.Errorf("%s has %q", inside, got)
	}
	if got := r.Release(t.Context(), w, "agent_x"); got.Path != w.Path || got.Branch != w.Branch {
		t.Errorf("released under an agent: %+v", got)
	}
	var many errgroup.Group
	for i := range 8 {
		many.Go(func() error { _, _, err := r.add(inside, fmt.Sprint("child", i)); return err })
	}
	if err := many.Wait(); err != nil {
		t.Error(err)
	}
}

func TestRefusals(t *testing.T) {
	r, dir := newRig(t), t.TempDir()
	r.Env = append(r.Env, "GIT_DIR="+filepath.Join(r.repo, ".git"))
	if _, _, err := r.add(dir, "one"); err == nil || !strings.Contains(err.Error(), "needs a git repository") {
		t.Error(err)
	}
	r.sh(dir, "unset GIT_DIR; git init")
	if _, _, err := r.add(dir, "one"); err == nil || !strings.Contains(err.Error(), "needs a commit") {
		t.Error(err)
	}
}
