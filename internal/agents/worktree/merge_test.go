package worktree

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// agentDeeds add to deeds what makes a merge hard.
var agentDeeds = map[string]string{
	"rename":         `git mv src/a src/b; echo $W >> src/b`,
	"binary":         `printf '\0%s' $W > image`,
	"delete":         `rm src/a; echo $W > $W`,
	"shared name":    `echo $W > shared`,
	"forced ignored": `echo $W > shared.log; git add -f shared.log`,
	"folder":         `mkdir shared; echo $W > shared/a`,
}

// userDeeds are what happens in the user's checkout meanwhile.
var userDeeds = map[string]string{
	"nothing":            `true`,
	"commit":             `commit`,
	"conflicting commit": `echo $W >> src/a; git commit -am $W`,
	"rename":             `git mv src/a src/c; git commit -m $W`,
	"binary":             `printf '\0%s' $W > image; git add image; git commit -m $W`,
	"amended base":       `git commit --amend -m $W`,
	"dirty":              `echo $W >> src/a`,
	"hidden edit":        `git update-index --assume-unchanged src/a; echo $W >> src/a`,
	"staged":             `echo $W > $W; git add $W; echo $W-2 > $W`,
	"untracked":          `echo $W > shared`,
	"ignored":            `echo $W > shared.log`,
	"other branch":       `git checkout -b $W; echo $W >> src/a`,
	"autostash":          `git config merge.autoStash true; echo $W >> a.nb`,
}

// dyingGit returns a git that is killed during its nth run, and never runs after that.
func (r rig) dyingGit(n int) Git {
	dir := r.t.TempDir()
	script := fmt.Sprintf(`#!/bin/sh
		echo >> %[1]q/runs; runs=$(wc -l < %[1]q/runs)
		[ $runs -lt %[2]d ] && exec git "$@"
		[ $runs -eq %[2]d ] && timeout -s KILL 0.00$((%[2]d %% 4 + 1)) git "$@"
		exit 137`, dir, n)
	r.sh(dir, "cat > git <<'END'\n"+script+"\nEND\nchmod +x git")
	return Git{Env: r.Env, program: filepath.Join(dir, "git")}
}

func TestAMergeLosesNothing(t *testing.T) {
	all := maps.Clone(deeds)
	maps.Copy(all, agentDeeds)
	for seed := range uint64(2 * *seeds) {
		random := rand.New(rand.NewPCG(seed, 2))
		pick := func(from map[string]string) string { return slices.Sorted(maps.Keys(from))[random.IntN(len(from))] }
		agent := []string{pick(agentDeeds), pick(all)}
		user := []string{pick(userDeeds), pick(userDeeds)}
		squash := random.IntN(2) == 0
		killAt := max(random.IntN(80)-40, 0)
		t.Run(fmt.Sprint(seed, agent, user, squash, killAt), func(t *testing.T) {
			r := newRig(t)
			r.sh(r.repo, withSubmodule)
			w := r.mustAdd("one")
			for i := range 2 {
				r.do(w.Path, all[agent[i]], i)
				r.do(r.repo, userDeeds[user[i]], 10+i)
			}
			before := r.words(r.repo, w.Path)
			const unsaved = `git status --porcelain --ignored -uall --ignore-submodules
				git ls-files -v | grep ^h | cut -c3- | xargs cat; git ls-files -o | xargs cat
				git diff --ignore-submodules; git diff --cached; git stash list`
			const state = "git for-each-ref; git ls-files -s; git rev-parse HEAD; " + unsaved
			usersWork, usersState := r.sh(r.repo, unsaved), r.sh(r.repo, state)

			git := r.Git
			if killAt > 0 {
				git = r.dyingGit(killAt)
			}
			scribble := func(_ context.Context, dir string) error { return os.RemoveAll(filepath.Join(dir, "src")) }
			merged, err := git.Merge(t.Context(), w, Merge{Squash: squash, Message: "work", Check: scribble})
			t.Logf("%+v, %v", merged, err)
			if killAt == 0 && err != nil && r.sh(r.repo, state) != usersState {
				t.Error("a merge that failed changed something")
			}
			if killAt == 0 && r.sh(r.repo, unsaved) != usersWork {
				t.Errorf("the user's unsaved work was\n%s\nand is\n%s", usersWork, r.sh(r.repo, unsaved))
			}
			if err == nil {
				git.Release(t.Context(), w, "") // which may be where it dies
			}
			r.Release(t.Context(), w, "")
			r.wantNothingLost(before, r.repo, w.Path)
		})
	}
}

func TestMergeBringsAllTheWork(t *testing.T) {
	const work = "echo 2 > b; git add b; git commit -m b; git mv src/a src/c; echo 3 > d; echo 4 > e.log"
	const moved = "echo 5 > f; git add f; git commit -m f"
	for name, c := range map[string]struct {
		user    string
		squash  bool
		commits string
	}{
		"fast-forward":    {"echo mine > mine", false, "3"},
		"moved base":      {moved, false, "5"},
		"squashed":        {moved, true, "3"},
		"not checked out": {"git checkout -b other", false, "3"},
		"no identity":     {"printf '[user]\nuseConfigOnly=true' > ~/.gitconfig", true, "2"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			w := r.mustAdd("one")
			r.sh(w.Path, work)
			r.sh(r.repo, c.user)
			check := func(_ context.Context, dir string) error {
				r.sh(dir, `test -f d -a -f e.log; test -f f -o ! -f "$REPO/f"; ! git -C "$REPO" cat-file -e main:d`)
				return nil
			}
			merged, err := r.Merge(t.Context(), w, Merge{Squash: c.squash, Message: "work", Check: check})
			if err != nil || merged.Into != "main" || merged.Changes != (Changes{Files: 3, Added: 2}) {
				t.Fatalf("%+v, %v", merged, err)
			}
			if got := r.sh(r.repo, "git rev-list --count main; git show main:b main:src/c main:d"); got != c.commits+"\n2\n1\n3" {
				t.Errorf("main has %q", got)
			}
			r.sh(w.Path, "rm e.log")
			if left := r.Release(t.Context(), w, ""); left.Path != "" || left.Branch != "" {
				t.Errorf("left %+v", left)
			}
			if list := r.sh(r.repo, "git worktree list"); strings.Contains(list, "\n") {
				t.Error(list)
			}
		})
	}
}

func TestAFailedCheckMovesNothing(t *testing.T) {
	r := newRig(t)
	w := r.mustAdd("one")
	r.sh(w.Path, "echo 2 > b")
	const state = "git for-each-ref; git status --porcelain; git worktree list"
	before := r.sh(w.Path, state)
	failed := errors.New("failed")
	_, err := r.Merge(t.Context(), w, Merge{Check: func(context.Context, string) error { return failed }})
	if !errors.Is(err, failed) || r.sh(w.Path, state) != before {
		t.Errorf("%v, and then %s", err, r.sh(w.Path, state))
	}
	commit := func(context.Context, string) error { r.sh(r.repo, "git commit --allow-empty -m meanwhile"); return nil }
	if _, err := r.Merge(t.Context(), w, Merge{Check: commit}); err == nil || !strings.Contains(err.Error(), "main moved") {
		t.Errorf("with a commit during the check: %v", err)
	}
}

func TestAConflictGoesBackToTheAgent(t *testing.T) {
	for name, c := range map[string]struct{ agent, user string }{
		"text":    {"echo 2 > src/a", "echo 3 > src/a"},
		"binary":  {`printf '\0a' > src/a`, `printf '\0b' > src/a`},
		"deleted": {"rm src/a", "echo 3 > src/a"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			w := r.mustAdd("one")
			r.sh(w.Path, c.agent)
			r.sh(r.repo, c.user+"; git commit -am theirs")
			m := Merge{Message: "work"}
			for range 2 { // the second time, the conflict is in the worktree
				_, err := r.Merge(t.Context(), w, m)
				if conflict, ok := errors.AsType[*ConflictError](err); !ok || conflict.Files[0] != "src/a" {
					t.Fatal(err)
				}
				if files, err := r.BeginMerge(t.Context(), w, m); err != nil || !slices.Equal(files, []string{"src/a"}) {
					t.Fatal(files, err)
				}
			}
			r.sh(w.Path, "echo both > src/a")
			if _, err := r.Merge(t.Context(), w, m); err != nil || r.sh(r.repo, "cat src/a") != "both" {
				t.Fatal(err)
			}
			if left := r.Release(t.Context(), w, ""); left.Path != "" || left.Branch != "" {
				t.Errorf("left %+v", left)
			}
		})
	}
}

func TestDiscardSaysWhatItDeleted(t *testing.T) {
	r := newRig(t)
	w := r.mustAdd("one")
	r.sh(w.Path, "echo 2 > src/a; git commit -am second; echo 3 > b; echo 4 > c.log")
	if got := r.Discard(t.Context(), w, "agent_x"); got.Discarded != nil || missing(w.Path) {
		t.Fatalf("under an agent: %+v", got)
	}
	got := r.Discard(t.Context(), w, "")
	if d := got.Discarded; d.Commits != 1 || !slices.Equal(d.Uncommitted, []string{"b"}) || !slices.Equal(d.Ignored, []string{"c.log"}) {
		t.Errorf("%+v", d)
	}
	if left := r.sh(r.repo, "git for-each-ref; git worktree list"); !missing(w.Path) || strings.Contains(left, "one") || got.Branch != "" {
		t.Errorf("left %+v: %s", got, left)
	}
}

func TestDiscardNamesCommitsThatNoBranchHad(t *testing.T) {
	const detach = "git checkout -q --detach; git commit -q --allow-empty -m $$; git rev-parse HEAD; git checkout -q -"
	r := newRig(t)
	for _, name := range []string{"live", "released"} {
		w := r.mustAdd(name)
		detached := r.sh(w.Path, detach)
		if name == "released" {
			r.Release(t.Context(), w, "")
		}
		got := r.Discard(t.Context(), w, "")
		if !slices.Equal(got.Discarded.Loose, []string{detached}) || got.Saved != nil {
			t.Errorf("of the %s worktree it deleted %+v and kept %v", name, got.Discarded, got.Saved)
		}
	}
}
