package worktree

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var seeds = flag.Int("seeds", 12, "how many random histories each property test tries")

// withSubmodule adds the submodule vendor/lib, and a filter that drops lines from notebooks as they are committed.
const withSubmodule = `git init -q -b main ../lib; git -C ../lib commit -q --allow-empty -m lib
	git submodule -q add "$PWD/../lib" vendor/lib
	git config filter.strip.clean "sed /^out/d"; echo '*.nb filter=strip' > .gitattributes; echo in > a.nb
	git add -A; git commit -qm submodule`

// deeds are what an agent can do to a checkout. Each writes $W, a word that is new, somewhere.
var deeds = map[string]string{
	"edit":               `echo $W >> src/a`,
	"new file":           `echo $W > $W`,
	"ignored file":       `echo $W > $W.log`,
	"staged only":        `echo $W > $W; git add $W; rm $W`,
	"commit":             `commit`,
	"amend":              `commit; git rm -q $W; git commit --amend --allow-empty -m amended`,
	"reset":              `commit; git reset --hard HEAD~`,
	"detached commit":    `git checkout --detach; commit; git checkout -`,
	"stay detached":      `git checkout --detach; commit`,
	"deleted branch":     `git checkout -b $W; commit; git checkout -; git branch -D $W`,
	"private ref":        `git update-ref refs/worktree/$W $(git commit-tree -m $W HEAD^{tree})`,
	"rebase":             `commit; git rebase --onto HEAD~ HEAD`,
	"rebase in progress": `commit; echo $W-2 >> src/a; GIT_SEQUENCE_EDITOR='echo break >' git rebase -i --autostash HEAD~`,
	"merge in progress":  `git merge --no-commit --no-ff $(git commit-tree -p HEAD -m $W HEAD^{tree})`,
	"stash":              `echo $W > $W; git stash -u`,
	"absent submodule":   `echo $W > vendor/lib/fix.c`,
	"submodule commit":   `git submodule update --init; cd vendor/lib; commit`,
	"submodule put away": `git submodule update --init; (cd vendor/lib; commit); git submodule deinit -f vendor/lib`,
	"nested repository":  `git init $W; cd $W; commit`,
	"nested, committed":  `git init $W; (cd $W; commit); git add $W; git commit -m nested`,
	"nested in tracked":  `git init src; cd src; git commit --allow-empty -m $W`,
	"assumed unchanged":  `git update-index --assume-unchanged src/a; echo $W >> src/a`,
	"skipped":            `git update-index --skip-worktree src/a; echo $W >> src/a`,
	"filtered":           `echo out $W >> a.nb; git add a.nb`,
	"squash merged":      `commit; git rm $W; git commit -m gone; echo 1 > $W-2; git add $W-2; git commit -m last; squash`,
	"folder deleted":     `git checkout --detach; commit; git checkout -; git diff --quiet HEAD; rm -rf "$PWD"`,
}

const deedTools = `commit() { echo $W > $W; git add $W; git commit -m $W; }
	squash() { git -C "$REPO" merge --squash $(git rev-parse HEAD); git -C "$REPO" commit -m squashed; }
	`

var word = regexp.MustCompile(`work\d+x(-2)?`)

// do lets a deed fail, as one that does not suit the checkout's state will.
func (r rig) do(dir, deed string, n int) {
	if !missing(dir) {
		r.sh(dir, fmt.Sprintf("W=work%dx; %s (set -e; %s) > /dev/null 2>&1 & wait $! || true", n, deedTools, deed))
	}
}

// words finds the words that a person could still get back from these folders: those in files, and in what
// any repository there reaches from its refs, logs and state. It shares no code with the checks that it tests.
func (r rig) words(folders ...string) map[string]bool {
	const reachable = `export GIT_DIR="$PWD" GIT_WORK_TREE=.
		state=$(cat MERGE_HEAD ORIG_HEAD rebase-merge/autostash rebase-merge/orig-head 2> /dev/null || true)
		git rev-list --all --reflog --indexed-objects --objects --no-object-names $state | git cat-file --batch`
	var text strings.Builder
	for _, folder := range folders {
		_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			inGit := strings.Contains(path, "/.git/")
			switch {
			case err != nil:
			case inGit && entry.Name() == "HEAD" && !strings.Contains(path, "/logs/") && !strings.Contains(path, "/refs/"):
				text.WriteString(r.sh(filepath.Dir(path), reachable))
			case !inGit && entry.Type().IsRegular():
				content, _ := os.ReadFile(path)
				text.Write(content)
			}
			return nil //nolint:nilerr // a folder that is gone has no words
		})
	}
	found := map[string]bool{}
	for _, w := range word.FindAllString(text.String(), -1) {
		found[w] = true
	}
	return found
}

func (r rig) wantNothingLost(before map[string]bool, folders ...string) {
	r.t.Helper()
	after := r.words(folders...)
	for w := range before {
		if !after[w] {
			r.t.Errorf("%s is gone", w)
		}
	}
}

func TestWhatWasThereIsStillThereAfterRelease(t *testing.T) {
	names := slices.Sorted(maps.Keys(deeds))
	histories := map[string][]string{}
	for _, name := range names {
		histories[name] = []string{name}
	}
	for seed := range uint64(*seeds) {
		random := rand.New(rand.NewPCG(seed, 1))
		var history []string
		for range 2 + random.IntN(3) {
			history = append(history, names[random.IntN(len(names))])
		}
		histories[strings.Join(history, ", then ")] = history
	}
	for name, history := range histories {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.sh(r.repo, withSubmodule)
			w := r.mustAdd("one")
			for i, deed := range history {
				r.do(w.Path, deeds[deed], i)
			}
			before := r.words(r.repo, w.Path)
			if len(history) == 1 && len(before) == 0 {
				t.Fatal("the deed left no work")
			}
			t.Logf("%+v", r.Release(t.Context(), w, ""))
			r.wantNothingLost(before, r.repo, w.Path)
		})
	}
}

func TestReleaseKeepsNoMoreThanItMust(t *testing.T) {
	const (
		commits = "echo 2 > src/a; git commit -am second; echo 3 > b; git add b; git commit -m third; "
		squash  = `cd "$REPO"; git merge --squash finis/one; git commit -m squashed; `
	)
	for name, c := range map[string]struct {
		work  string
		saved int
	}{
		"an empty submodule":      {"true", 0},
		"a link":                  {`ln -s src link; git add link; git commit -m link; git -C "$REPO" merge finis/one`, 0},
		"a copy of an ignored":    {`echo 1 > "$REPO/env.log"; cp "$REPO/env.log" .`, 0},
		"converted line ends":     {"git config core.autocrlf true; rm src/a; git checkout src/a", 0},
		"detached commits":        {"git checkout --detach; " + commits + "git checkout -", 1},
		"squashed":                {commits + squash, 1},
		"squashed, then changed":  {commits + squash + "echo 4 > src/a; git commit -am later", 1},
		"rebased onto the target": {commits + `cd "$REPO"; git commit --allow-empty -m on; git cherry-pick ..finis/one`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.sh(r.repo, withSubmodule)
			w := r.mustAdd("one")
			r.sh(w.Path, c.work)
			got := r.Release(t.Context(), w, "")
			if got.Path != "" || got.Branch != "" || got.Unmerged != 0 || len(got.Saved) != c.saved || !missing(w.Path) {
				t.Errorf("%+v", got)
			}
		})
	}
}
