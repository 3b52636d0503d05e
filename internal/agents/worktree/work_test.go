package worktree

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"testing"
)

func (r rig) turn(h History, dir, work string) Span {
	r.t.Helper()
	before := r.take(h)
	r.sh(dir, work)
	return Span{before, r.take(h)}
}

func (r rig) historyOf(w Worktree) History {
	r.t.Helper()
	h, err := r.History(r.t.Context(), w.Path, &w, filepath.Join(r.t.TempDir(), filepath.Base(w.Path)))
	if err != nil {
		r.t.Fatal(err)
	}
	return h
}

func (r rig) files(h History, s Span) []FileChange {
	r.t.Helper()
	files, err := h.Compare(r.t.Context(), s.From, s.To)
	if err != nil {
		r.t.Fatal(err)
	}
	return files
}

func TestWorkLeavesOutWhatOthersDid(t *testing.T) {
	t.Run("in a shared checkout", func(t *testing.T) {
		r := newRig(t)
		h := r.history(r.repo)
		first := r.turn(h, r.repo, "echo 2 > b")
		r.sh(r.repo, "echo mine > mine; echo mine >> src/a")
		all, err := h.Extend(t.Context(), first, r.turn(h, r.repo, "echo 3 >> b; echo 4 >> src/a"))
		want := []FileChange{{Path: "b", Added: 2}, {Path: "src/a", Added: 1}}
		if got := r.files(h, all); err != nil || !slices.Equal(got, want) {
			t.Error(got, err)
		}
	})
	t.Run("in a worktree that has merged its target", func(t *testing.T) {
		r := newRig(t)
		w := r.mustAdd("one")
		r.sh(r.repo, "echo mine > mine; git add mine; git commit -m mine")
		r.sh(w.Path, `echo 2 > b; git add b; git commit -m b; git merge --no-commit main; printf '\0' > c`)
		h := r.historyOf(w)
		all, err := h.Now(t.Context())
		want := []FileChange{{Path: "b", Added: 1}, {Path: "c", Binary: true}}
		if got := r.files(h, all); err != nil || !slices.Equal(got, want) {
			t.Fatal(got, err)
		}
		patch, err := h.Patch(t.Context(), all, true)
		if _, applyErr := r.in(r.repo).withInput(string(patch)).run(t.Context(), "apply"); err != nil || applyErr != nil {
			t.Fatal(err, applyErr)
		}
		if !sameFile(filepath.Join(r.repo, "c"), filepath.Join(w.Path, "c")) {
			t.Errorf("the patch did not make the binary file:\n%s", patch)
		}
	})
}

func TestConflictsBetweenAgents(t *testing.T) {
	r := newRig(t)
	r.sh(r.repo, "seq 20 > src/a; git commit -am lines")
	var stores []string
	for _, c := range []struct {
		name, work string
		want       []string
	}{
		{"top", "sed -i 1s/1/top/ src/a", nil},
		{"bottom", "sed -i 20s/20/bottom/ src/a; echo 1 > x", nil},
		{"top-too", "sed -i 1s/1/mine/ src/a; git commit -am mine", []string{"top"}},
		{"folder", "mkdir x; echo 1 > x/y", []string{"bottom"}},
	} {
		w := r.mustAdd(c.name)
		h := r.historyOf(w)
		work := r.turn(h, w.Path, c.work)
		conflicts, err := h.Conflicts(t.Context(), work.To, r.files(h, work), stores)
		var got []string
		for store := range maps.Keys(conflicts) {
			got = append(got, filepath.Base(store))
		}
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s conflicts with %q: %v", c.name, got, err)
		}
		stores = append(stores, h.store)
	}
}

func TestUndoKeepsWhatOthersDid(t *testing.T) {
	r := newRig(t)
	r.sh(r.repo, "seq 20 > src/a; git commit -am lines")
	h := r.history(r.repo)
	first := r.turn(h, r.repo, `sed -i 1s/1/agent/ src/a; printf '\0' > image; git rm -q .gitignore`)
	r.sh(r.repo, "sed -i 20s/20/mine/ src/a; echo mine > mine")
	second := r.turn(h, r.repo, "sed -i 2s/2/agent/ src/a; echo 1 > new")

	r.sh(r.repo, "echo mine >> new")
	_, err := h.PlanUndo(t.Context(), []Span{first, second})
	if conflict, ok := errors.AsType[*ConflictError](err); !ok || conflict.Files[0] != "new" {
		t.Fatalf("with a later edit of the agent's file: %v", err)
	}
	r.sh(r.repo, "echo 1 > new")
	undo, err := h.PlanUndo(t.Context(), []Span{first, second})
	if err == nil {
		_, err = undo.Apply(t.Context())
	}
	if got := r.sh(r.repo, "ls -A; sed -n '1p;2p;20p' src/a"); err != nil || got != ".git\n.gitignore\nmine\nsrc\n1\n2\nmine" {
		t.Errorf("%q, %v", got, err)
	}
}

func TestAWorktreeIsMadeReady(t *testing.T) {
	r := newRig(t)
	r.sh(r.repo, `git branch old; git branch finis/auth; git commit --allow-empty -m newer; git tag v1
		printf '\357\273\277# secrets\r\n*.log\r\n!big.log\r\nnotes\r\n' > .worktreeinclude
		echo 1 > src/env.log; echo 2 > big.log; echo 3 > notes; ln -s src/a link.log`)
	w, inside, err := r.Plan(t.Context(), r.repo, r.root, "one")
	if err != nil {
		t.Fatal(err)
	}
	if err := r.StartFrom(t.Context(), &w, "--all"); err == nil {
		t.Error("an option was taken for a revision")
	}
	if err := r.StartFrom(t.Context(), &w, "v1"); err != nil || w.Target != "" {
		t.Errorf("from a tag: %+v, %v", w, err)
	}
	err = errors.Join(r.StartFrom(t.Context(), &w, "old"), r.NameBranch(t.Context(), &w, "auth"))
	if err := errors.Join(err, r.Create(t.Context(), w, inside)); err != nil || w.Target != "old" {
		t.Fatalf("%+v, %v", w, err)
	}
	const want = "finis/auth-2\nfirst\nlink.log\nsrc/env.log"
	if got := r.sh(w.Path, "git branch --show-current; git log --format=%s; git ls-files --others"); got != want {
		t.Errorf("it has %q", got)
	}
	if left := r.Release(t.Context(), w, ""); left.Path != "" {
		t.Errorf("copies of the user's own files kept it: %+v", left)
	}
}

func TestUndoKeepsFilesThatWereIgnoredBefore(t *testing.T) {
	for name, exposes := range map[string]string{
		"the rules are rewritten": "echo dist > .gitignore",
		"the rules are deleted":   "rm .gitignore src/.gitignore",
		"the files are forced in": "git add --force mine.log src/data",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.sh(r.repo, `echo data/ > src/.gitignore; mkdir src/data; echo 1 > mine.log; echo 2 > 'src/data/:rows'`)
			h := r.history(r.repo)
			turn := r.turn(h, r.repo, exposes+"; echo 3 > new")
			undo, err := h.PlanUndo(t.Context(), []Span{turn})
			if err == nil {
				_, err = undo.Apply(t.Context())
			}
			const want = ".git\n.gitignore\nmine.log\nsrc\n:rows"
			if got := r.sh(r.repo, "ls -A; ls src/data || true"); err != nil || got != want {
				t.Errorf("%q, %v", got, err)
			}
		})
	}
}

func TestUndoLeavesTheTargetsCommits(t *testing.T) {
	r := newRig(t)
	w := r.mustAdd("one")
	r.sh(r.repo, "echo mine > mine; git add mine; git commit -m mine")
	h := r.historyOf(w)
	if _, err := h.PlanUndo(t.Context(), []Span{r.turn(h, w.Path, "git rebase main; echo 2 > b")}); err == nil {
		t.Error("a merge after this undo would delete the user's file from main")
	}
	if _, err := h.PlanUndo(t.Context(), []Span{r.turn(h, w.Path, "git add b; git commit -m b")}); err != nil {
		t.Errorf("with a commit of its own: %v", err)
	}
}
