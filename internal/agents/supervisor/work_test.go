package supervisor

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/worktree"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/testenv"
)

// A project is a repository, with a supervisor whose agents work on it.
type project struct {
	rig
	dir string
}

func newProject(t *testing.T, change ...func(*Config)) project {
	testenv.System(t, "git")
	p := project{newRig(t, change...), t.TempDir()}
	p.sh(`git init -b main; git config user.name test; git config user.email test@example.com
		seq 20 > a; echo '*.log' > .gitignore; git add .; git commit -m first`)
	return p
}

func (p project) sh(script string) string {
	p.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = p.dir
	cmd.Env = p.cfg.Env
	out, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s: %v: %s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (p project) launch(spec Spec, command string) Turn {
	spec.Dir = p.dir
	if spec.Kind == "" {
		spec.Kind = "fake"
	}
	return must(p.Run(p.ctx, spec, Prompt{Text: "sh " + command + "\nsay done", By: end.Owner}))
}

// work has an agent run a command in a worktree of its own.
func (p project) work(spec Spec, command string) Turn {
	p.t.Helper()
	spec.Worktree = true
	return p.ends(p.launch(spec, command), end.EndTurn).Turn
}

func TestNamesFromPrompts(t *testing.T) {
	for prompt, want := range map[string]string{
		"Please fix the login page, and then deploy it": "fix-login-page",
		"Internationalise everything immediately":       "internationali",
		"use sk-a1b2c3d4e5f6g7h8i9 now":                 "use-sk-now",
		"Überprüfe ../die/Tests":                        "überprüfe-die-tests",
		"?!":                                            "task",
	} {
		if got := nameFrom(prompt); got != want || checkName(got) != nil {
			t.Errorf("%q is called %q", prompt, got)
		}
	}
}

func TestOnlyAGivenNameLeavesTheHost(t *testing.T) {
	heard := make(chan string, 3)
	p := newProject(t, func(c *Config) {
		c.Outbox = func(_ *sqldb.Tx, a Agent, _ Turn) error { heard <- a.Name; return nil }
	})
	made, again, given := p.work(Spec{}, "true canary"), p.work(Spec{}, "true canary"), p.work(Spec{Name: "Auth"}, "true")
	for name, turn := range map[string]Turn{"sh-true-canary": made, "sh-true-canary-2": again, "auth": given} {
		if id := must(p.Resolve(p.ctx, "", name)); id != turn.Agent || !strings.EqualFold(p.inspect(turn).Name, name) {
			t.Errorf("%s is %s, and %s is called %s", name, id, turn.Agent, p.inspect(turn).Name)
		}
	}
	stored := strings.Join(must(p.store.strings(p.ctx, `SELECT CAST(record AS TEXT) FROM agents`)), "")
	outside := stored + <-heard + <-heard + p.sh("git branch")
	if strings.Contains(outside, "canary") || <-heard != "Auth" || !strings.Contains(outside, "finis/Auth") {
		t.Errorf("the database, hooks and branches have %s", outside)
	}
	if _, err := p.Resolve(p.ctx, made.Agent, "auth"); !errors.Is(err, ErrNotFound) {
		t.Errorf("an agent reached another by its name: %v", err)
	}
	for name, want := range map[string]error{"auth": ErrRefused, "a b": ErrInvalid, "../a": ErrInvalid, "turn_1": ErrInvalid} {
		if _, err := p.Run(p.ctx, Spec{Kind: "fake", Dir: p.dir, Name: name}, Prompt{Text: "hello"}); !errors.Is(err, want) {
			t.Errorf("the name %q: %v", name, err)
		}
	}
	try(p.Archive(p.ctx, made.Agent, end.Owner, true))
	if left := p.names.all(); len(left) != 1 {
		t.Errorf("after a deletion, the made names are %v", left)
	}
}

func TestConflictsShowBeforeAndAfterAMerge(t *testing.T) {
	p := newProject(t)
	auth := p.work(Spec{Name: "auth"}, "sed -i 1s/1/auth/ a; echo 1 > new")
	docs := p.work(Spec{Name: "docs"}, "sed -i 1s/1/docs/ a")
	other := p.work(Spec{Name: "other"}, "sed -i 20s/20/other/ a")
	conflicts := map[string]string{}
	for _, a := range must(p.List(p.ctx, Filter{})) {
		conflicts[a.Name] = strings.Join(a.Conflicts, ",")
	}
	if conflicts["auth"] != "docs" || conflicts["docs"] != "auth" || conflicts["other"] != "" {
		t.Errorf("conflicts: %v", conflicts)
	}
	if got := *p.inspect(auth).Changes; got != (worktree.Changes{Files: 2, Added: 2, Removed: 1}) {
		t.Errorf("auth changed %+v", got)
	}

	for _, turn := range []Turn{auth, other} {
		if got := must(p.Merge(p.ctx, turn.Agent, Merging{})); got.Outcome != MergeDone || got.Worktree.Path != "" {
			t.Fatalf("%+v", got)
		}
	}
	if a := p.inspect(docs); a.Conflicts != nil || a.ConflictsWithBranch != "main" {
		t.Errorf("after the merges, docs is %+v", a.Agent)
	}
	if got := must(p.Diff(p.ctx, auth.Agent, "", TextPatch)); !strings.Contains(string(got.Patch), "+auth") {
		t.Errorf("a merged agent's diff is %+v", got)
	}

	sent := must(p.Merge(p.ctx, docs.Agent, Merging{SendBack: true}))
	if sent.Outcome != MergeConflict || !slices.Equal(sent.Files, []string{"a"}) {
		t.Fatalf("%+v", sent)
	}
	if said := p.ends(Turn{Agent: docs.Agent, ID: sent.SentBack}, end.EndTurn).Text; !strings.Contains(said, "- a") {
		t.Errorf("the agent was told %q", said)
	}
	p.ends(p.send(docs, "sh sed -i '/^[<=>]/d' a\nsay done"), end.EndTurn)
	if a := p.inspect(docs); a.ConflictsWithBranch != "" || *a.Changes != (worktree.Changes{Files: 1, Added: 1}) {
		t.Errorf("after it has resolved them, docs is %+v with %+v", a.Agent, a.Changes)
	}
	must(p.Merge(p.ctx, docs.Agent, Merging{}))
	if got := p.sh("sed -n '1,2p;$p' a; git status --porcelain; git branch"); got != "docs\nauth\nother\n* main" {
		t.Errorf("the checkout has %q", got)
	}
}

func TestListingRunsNoGit(t *testing.T) {
	trace := filepath.Join(t.TempDir(), "trace")
	p := newProject(t, func(c *Config) { c.Env = append(c.Env, "GIT_TRACE="+trace) })
	p.work(Spec{}, "echo 1 > a")
	turn := p.work(Spec{}, "echo 2 > a")
	for range 98 { // copies of its record, since real turns would take a minute to try against one another
		rec := must(p.store.agent(p.ctx, turn.Agent))
		rec.ID, rec.TokenHash = newID(AgentPrefix), ""
		rec.Lineage = "/" + rec.ID + "/"
		try(p.store.write(p.ctx, func(tx *sqldb.Tx) error { return putAgent(tx, rec) }))
	}
	try(os.Remove(trace)) // which shows that git does write it
	page, _, err := p.Roster(p.ctx, false, 0, 100, "")
	all := must(p.List(p.ctx, Filter{}))
	if err != nil || len(page) != 100 || len(all) != 100 {
		t.Fatalf("it lists %d and %d agents: %v", len(page), len(all), err)
	}
	for _, a := range append(all, page[0].Agent, p.inspect(turn).Agent) {
		if a.Changes.Files != 1 || len(a.Conflicts) == 0 {
			t.Errorf("%+v", a)
		}
	}
	if ran, err := os.ReadFile(trace); err == nil {
		t.Errorf("git ran:\n%s", ran)
	}
}

func TestAMergeRunsTheCheckOnTheMergedResult(t *testing.T) {
	p := newProject(t)
	turn := p.work(Spec{Setup: "echo 1 > ready.log", Check: "test -f ready.log && ! cat clash"}, "echo 1 > b")
	before := p.sh("echo 'they clash' > clash; git add clash; git commit -qm clash; git rev-parse HEAD")
	got := must(p.Merge(p.ctx, turn.Agent, Merging{}))
	if got.Outcome != MergeCheckFailed || !strings.Contains(got.CheckOutput, "they clash") {
		t.Errorf("%+v", got)
	}
	if p.sh("git rev-parse HEAD") != before || p.inspect(turn).Archived {
		t.Error("something has changed")
	}
	p.sh("git rm clash; git commit -m gone")
	running := p.send(turn, "hang")
	if _, err := p.Merge(p.ctx, turn.Agent, Merging{}); !errors.Is(err, ErrRefused) {
		t.Errorf("while it is at work: %v", err)
	}
	try(p.Stop(p.ctx, running.Agent, end.Owner))
	if got := must(p.Merge(p.ctx, turn.Agent, Merging{Squash: true, Message: "Add b"})); !got.Archived {
		t.Errorf("%+v", got)
	}
	if got := p.sh("git log -1 --format=%s; cat b"); got != "Add b\n1" {
		t.Errorf("the checkout has %q", got)
	}
}

func TestAFailedSetupKeepsTheAgentFromStarting(t *testing.T) {
	p := newProject(t)
	flag := filepath.Join(t.TempDir(), "flag")
	turn := p.launch(Spec{Worktree: true, Setup: "echo once >> setup.log; cat " + flag}, "cat setup.log")
	if got := p.ends(turn, end.Error); got.Ending.Code != end.SetupFailed || !strings.Contains(got.Detail, "No such file") {
		t.Errorf("%+v", got)
	}
	try(os.WriteFile(flag, nil, 0o600))
	p.ends(must(p.Resume(p.ctx, turn.Agent, Resumption{By: end.Owner})), end.EndTurn)
	if got := p.ends(p.send(turn, "sh cat setup.log"), end.EndTurn).Text; strings.Count(got, "once") != 2 {
		t.Errorf("the setup's log has %q", got)
	}

	slow := p.launch(Spec{Worktree: true, Setup: "sleep 1000"}, "true")
	p.eventually("the setup runs", func() bool { return p.inspect(slow).Activity != nil })
	try(p.Stop(p.ctx, slow.Agent, end.Owner))
	p.ends(slow, end.User)
}

func TestRewindPutsFilesBack(t *testing.T) {
	p := newProject(t)
	first := p.ends(p.launch(Spec{Kind: "rewinder"}, "echo 1 > kept"), end.EndTurn).Turn
	p.sh("echo mine > mine")
	second := p.ends(p.send(first, "sh echo 2 > dropped; rm a\nsay done"), end.EndTurn).Turn
	if got := must(p.Diff(p.ctx, first.Agent, second.ID, CountsOnly)); got.Changes.Files != 2 {
		t.Errorf("the second turn changed %+v", got.Files)
	}
	if got := must(p.Diff(p.ctx, first.Agent, "", CountsOnly)); got.Changes.Files != 3 {
		t.Errorf("the agent changed %+v", got.Files)
	}
	must(p.RewindFiles(p.ctx, first.Agent, "", end.Owner))
	a := p.inspect(first)
	if got := p.sh("ls"); got != "a\nkept\nmine" || !a.Turns[1].Rewound || a.Changes.Files != 1 {
		t.Errorf("the folder has %q, and the agent %+v", got, a.Changes)
	}
	if got := must(p.Diff(p.ctx, first.Agent, second.ID, CountsOnly)); got.Changes.Files != 2 {
		t.Errorf("what was taken out can no longer be had: %+v", got.Files)
	}
}

func TestAdviceCallsAnAgentByItsName(t *testing.T) {
	heard := make(chan string, 2)
	p := newProject(t, func(c *Config) {
		c.Outbox = func(_ *sqldb.Tx, _ Agent, t Turn) error { heard <- t.Step.Advice; return nil }
	})
	for given, name := range map[string]string{"auth": "auth", "": "sh-true-canary"} {
		ended := p.ends(p.launch(Spec{Name: given, Check: "false"}, "true canary"), end.FailedCheck)
		a := p.inspect(ended.Turn)
		for _, step := range []*Step{ended.Step, a.Step, a.Turns[0].Step} {
			if !strings.Contains(step.Advice, "`finis resume "+name+"`") {
				t.Errorf("the advice for %s is %q", name, step.Advice)
			}
		}
		if advice := <-heard; !strings.Contains(advice, a.ID) {
			t.Errorf("a hook heard %q", advice)
		}
	}
}

func TestRewindKeepsWhatAPersonWroteDuringTheTurn(t *testing.T) {
	p := newProject(t)
	turn := p.launch(Spec{Kind: "rewinder"}, "echo 1 > agents; until test -e mine; do sleep 0.01; done")
	p.sh(`until test -e agents; do sleep 0.01; done; echo mine >> a; printf 'a\0b' > draft; mv draft mine`)
	p.ends(turn, end.EndTurn)
	const files = "cksum *"
	before := p.sh(files)
	undone := must(p.RewindFiles(p.ctx, turn.Agent, "", end.Owner))
	if left := p.sh("git status --porcelain"); left != "" || len(undone.Files) != 3 || !undone.Shared {
		t.Fatalf("it took out %+v, and left %q", undone, left)
	}
	if after := p.sh("git -C " + undone.Checkout + " apply " + undone.Patch + "; " + files); after != before {
		t.Errorf("the folder had\n%s\nand the patch makes\n%s", before, after)
	}
}

func TestAnOldAgentCannotReachTheBranchOfItsNamesake(t *testing.T) {
	p := newProject(t)
	archive := func(turn Turn, discard bool) {
		try(p.Archive(p.ctx, turn.Agent, end.Owner, false))
		must(p.ReleaseWorktree(p.ctx, p.inspect(turn).Agent, discard))
	}
	old := p.work(Spec{Name: "nightly"}, "true")
	archive(old, false)
	recent := p.work(Spec{Name: "nightly"}, "echo 1 > b; git add b; git commit -m b")
	archive(recent, false)
	if got, err := p.Merge(p.ctx, old.Agent, Merging{}); err == nil {
		t.Errorf("the old agent's merge brought %+v", got)
	}
	archive(old, true)
	if got := p.sh("git show finis/nightly:b"); got != "1" {
		t.Errorf("the branch has %q", got)
	}
	if id := must(p.Resolve(p.ctx, "", "nightly")); id != recent.Agent {
		t.Errorf("the name now stands for %s", id)
	}
}

func TestADiffBringsTheCountsUpToDate(t *testing.T) {
	p := newProject(t)
	turn := p.work(Spec{}, "true")
	p.sh("echo 1 > " + p.inspect(turn).Dir + "/by-hand")
	must(p.Diff(p.ctx, turn.Agent, "", CountsOnly))
	if got := p.inspect(turn).Changes; got.Files != 1 {
		t.Errorf("the list has %+v", got)
	}
}

// An earlier version of finis kept no counts with its agents.
func TestADiffCountsWorkThatWasNeverCounted(t *testing.T) {
	p := newProject(t)
	turn := p.work(Spec{}, "echo 1 > b")
	counted := must(p.store.agent(p.ctx, turn.Agent)).Work
	try(p.ask(p.ctx, turn.Agent, workChanged{from: counted.Span}).err)
	must(p.Diff(p.ctx, turn.Agent, "", CountsOnly))
	if got := p.inspect(turn).Changes; got == nil || got.Files != 1 {
		t.Errorf("the list has %+v", got)
	}
}
