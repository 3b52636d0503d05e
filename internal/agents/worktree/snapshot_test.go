package worktree

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func (r rig) history(dir string) History {
	r.t.Helper()
	h, err := r.History(r.t.Context(), dir, nil, filepath.Join(r.t.TempDir(), "a:b"))
	if err != nil {
		r.t.Fatal(err)
	}
	return h
}

func (r rig) take(h History) Snapshot {
	r.t.Helper()
	snapshot, err := h.Take(r.t.Context())
	if err != nil {
		r.t.Fatal(err)
	}
	return snapshot
}

func TestSnapshotsSeeWhatGitAddWould(t *testing.T) {
	for name, c := range map[string]struct {
		work string
		want []FileChange
	}{
		"nothing":        {"echo 1 > notes.log; touch src/a", nil},
		"only committed": {"git add -A; git commit -m second", nil},
		"edited":         {"printf '2\n3\n' > src/a", []FileChange{{Path: "src/a", Added: 2, Removed: 1}}},
		"committed":      {"echo 2 >> src/a; git commit -am second", []FileChange{{Path: "src/a", Added: 1}}},
		"untracked":      {`echo 2 > '"a b'`, []FileChange{{Path: `"a b`, Added: 1}}},
		"odd name":       {"echo 2 > 'a\n\\\té'", []FileChange{{Path: "a\n\\\té", Added: 1}}},
		"deleted":        {"rm -r src", []FileChange{{Path: "src/a", Removed: 1}}},
		"renamed":        {"git mv src/a b", []FileChange{{Path: "b", From: "src/a"}}},
		"binary":         {`printf 'a\0b' > b`, []FileChange{{Path: "b", Binary: true}}},
		"unstaged":       {"git rm --cached src/a", nil},
		"executable":     {"chmod +x src/a", []FileChange{{Path: "src/a"}}},
		"empty nested":   {"git init nested; echo 1 > nested/a", nil},
		"folder to link": {"rm -r src; ln -s /tmp src", []FileChange{{Path: "src", Added: 1}, {Path: "src/a", Removed: 1}}},
		"new folders": {
			"mkdir -p 'x*/y' xz; echo 5 > 'x*/y/b'; echo 6 > 'x*/c.log'; echo 7 > xz/c.log; git init -q 'x*/nested'",
			[]FileChange{{Path: "x*/y/b", Added: 1}},
		},
		"file to folder": {
			"rm src/a; mkdir src/a; echo 5 > src/a/b",
			[]FileChange{{Path: "src/a", Removed: 1}, {Path: "src/a/b", Added: 1}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.sh(r.repo, "echo 'from before the turn' > mine")
			h := r.history(filepath.Join(r.repo, "src"))
			before := r.take(h)
			r.sh(r.repo, c.work)
			const fingerprint = "find .git -type f | sort | xargs cksum"
			untouched := r.sh(r.repo, fingerprint)
			after := r.take(h)
			got, err := h.Compare(t.Context(), before, after)
			if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
				t.Errorf("%v\n%s", err, diff)
			}
			if r.sh(r.repo, fingerprint) != untouched {
				t.Error("the repository was written to")
			}
			if again := r.take(h); again != after {
				t.Errorf("the same files gave %s and %s", after, again)
			}
		})
	}
}

func TestCachedSnapshotsSeeWhatGitAddWould(t *testing.T) {
	r := newRig(t)
	w := r.mustAdd("one")
	h := r.historyOf(w)
	for _, work := range []string{
		"true", "echo 1 > src/b", "mkdir -p c/d; echo 1 > c/d/e; git status", "echo 2 > c/d/f; echo 3 > c/g.log",
		"git add -A; git commit -m c; rm -r c/d", "echo > .gitignore", "for i in $(seq 60); do mkdir $i; echo > $i/a; done",
	} {
		r.take(h)
		r.sh(w.Path, work)
		want := r.sh(w.Path, `export GIT_INDEX_FILE=~/index; git read-tree HEAD; git add -A; git write-tree`)
		snapshot, err := h.Peek(t.Context())
		if got, _ := h.git.run(t.Context(), "rev-parse", string(snapshot)+"^{tree}"); err != nil || got != want {
			t.Errorf("after %s it recorded %s, and not %s: %v", work, got, want, err)
		}
	}
}

func TestSnapshotsOutsideTheUsual(t *testing.T) {
	r := newRig(t)
	dir := t.TempDir()
	if _, err := r.History(t.Context(), dir, nil, t.TempDir()); !errors.Is(err, ErrNoRepository) {
		t.Errorf("outside a repository: %v", err)
	}
	r.sh(dir, "git init")
	h := r.history(dir)
	before := r.take(h)
	r.sh(dir, "echo 1 > a")
	if got, err := h.Compare(t.Context(), before, r.take(h)); err != nil || Total(got) != (Changes{1, 1, 0}) {
		t.Errorf("before the first commit: %v, %v", got, err)
	}
	if err := os.Truncate(filepath.Join(dir, "a"), maxSnapshotBytes+1); err != nil {
		t.Fatal(err)
	}
	if _, err := h.Take(t.Context()); !errors.Is(err, ErrTooLarge) {
		t.Errorf("with a huge file: %v", err)
	}
}

func TestASnapshotRunsNothingThatTheAgentConfigured(t *testing.T) {
	r := newRig(t)
	r.sh(r.repo, `git config filter.x.clean 'touch ran; cat'; git config filter.x.required true
		git config filter.y=z.process 'touch ran'; git config core.fsmonitor 'touch ran'
		printf 'a filter=x\nb filter=y=z\n' > .gitattributes; echo 2 > src/a; echo 3 > b`)
	h := r.history(r.repo)
	files := r.files(h, Span{Snapshot(r.sh(r.repo, "git rev-parse HEAD")), r.take(h)})
	if len(files) != 3 || !missing(filepath.Join(r.repo, "ran")) {
		t.Errorf("it ran a program, or recorded %v", files)
	}
}

func FuzzGitOutput(f *testing.F) {
	f.Add("# branch.oid a\x001 .M N... 100644 100644 100644 a b c d\x00? e")
	f.Add("1\t2\t\x00a\x00b\x00-\t-\tc")
	f.Fuzz(func(t *testing.T, text string) {
		records := strings.Split(text, "\x00")
		if s, err := parseStatus(records); err == nil && len(s.entries) > len(records) {
			t.Errorf("%d entries from %d records", len(s.entries), len(records))
		}
		if files, err := parseNumstat(records); err == nil && len(files) > len(records) {
			t.Errorf("%d files from %d records", len(files), len(records))
		}
	})
}

// BenchmarkRecordChanges reports what the start and the end of a turn cost among 100,000
// files, as multiples of git status in the user's checkout. Each figure is the best of its runs.
func BenchmarkRecordChanges(b *testing.B) {
	r := rigFor(b)
	r.sh(r.repo, `blob=$(echo 1 | git hash-object -w --stdin)
		seq 0 99999 | awk -v blob=$blob '{printf "100644 %s\t%d/%d/%d.txt\n", blob, $1/2500, $1/50%50, $1%50}' |
		git update-index --index-info; git -c gc.auto=0 commit -qm many; git checkout-index -afu`)
	w := r.mustAdd("one")
	r.sh(r.repo, "sleep 1; git status") // git trusts a file's time only once that second is over
	b.Run("worktree", func(b *testing.B) { r.benchmarkTurns(b, w.Path, &w) })
	b.Run("shared", func(b *testing.B) { r.benchmarkTurns(b, r.repo, nil) })
}

func (r rig) benchmarkTurns(b *testing.B, dir string, w *Worktree) {
	store := b.TempDir()
	open := func() History {
		h, err := r.History(b.Context(), dir, w, store)
		if err != nil {
			b.Fatal(err)
		}
		return h
	}
	timed := func(do func()) float64 {
		began := time.Now()
		do()
		return time.Since(began).Seconds()
	}
	var status, start, end []float64
	var work Span
	for b.Loop() {
		var turn Span
		start = append(start, timed(func() { turn.From = r.take(open()) }))
		r.sh(dir, "for i in 1 2 3 4 5; do echo 2 >> $i/$i/$i.txt; echo 2 >> $i/new; done; git status")
		end = append(end, timed(func() {
			h := open()
			var peekErr, extendErr error
			turn.To, peekErr = h.Peek(b.Context())
			work, extendErr = h.Extend(b.Context(), work, turn)
			if err := errors.Join(peekErr, extendErr); err != nil || len(r.files(h, turn)) != 10 || len(r.files(h, work)) != 10 {
				b.Fatal(err)
			}
		}))
		status = append(status, timed(func() { _, _ = r.in(r.repo).run(b.Context(), "status") }))
	}
	b.ReportMetric(slices.Min(status)*1000, "status-ms")
	b.ReportMetric(slices.Min(start)/slices.Min(status), "start/status")
	b.ReportMetric(slices.Min(end)/slices.Min(status), "end/status")
}
