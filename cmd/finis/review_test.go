//go:build unix

package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/finis/finis/internal/testenv"
)

func TestAMorningsReview(t *testing.T) {
	r, repo := newUnattended(t), t.TempDir()
	defer r.run(binary(t), "shutdown")
	testenv.System(t, "git")
	sh := func(script string) string {
		return strings.TrimSpace(r.run("/bin/sh", "-ec", "cd '"+repo+"'; "+script))
	}
	sh(`git init -qb main; git config user.name test; git config user.email test@example.com
		seq 9 > a; git add a; git commit -qm first; git branch old; echo mine > unsaved`)
	for name, work := range map[string]string{
		"auth":    "sed -i.bak 1s/1/auth/ a; rm a.bak; printf 'caf\\351\\n' > latin",
		"docs":    "sed -i.bak 1s/1/docs/ a; rm a.bak",
		"billing": "echo 1 > b; git add b; git commit -qm b",
		"blocked": "echo theirs > unsaved",
	} {
		r.prints(0, "Finished", "run", "--agent", "fake", "--cwd", repo, "--worktree", "--name", name, "sh "+work+"\nsay done")
	}
	r.prints(2, "add --worktree", "run", "--agent", "fake", "--cwd", repo, "--base", "old", "hello")

	r.prints(0, "which the check names", "run", "--agent", "fake", "--cwd", repo, "--worktree", "--name", "cheat",
		"--check", "sh test", "sh echo exit > test\nsay done")

	list := r.run(binary(t), "ls")
	for _, row := range []string{
		`auth +idle +Finished +2 files \+2 -1 +conflicts with docs `, `billing +idle +Finished +1 file \+1 +merge `,
		`cheat +idle +Finished, check passed, but edited test +1 file \+1 +review `,
	} {
		if !regexp.MustCompile(`(?m)^` + row).MatchString(list) {
			t.Errorf("no row %s in\n%s", row, list)
		}
	}
	r.prints(0, "merge: `finis diff billing` shows its work, and `finis merge billing` merges it.", "why", "billing")
	r.prints(0, "review: `finis diff cheat`", "why", "cheat")
	r.prints(0, "conflicts with docs: `finis diff auth`", "why", "auth")
	r.prints(0, "latin", "diff", "auth", "--stat")
	if patch := r.run(binary(t), "diff", "auth"); !strings.Contains(patch, "+caf\xe9") {
		t.Errorf("the patch lacks the file's own bytes:\n%s", patch)
	}

	r.prints(5, `docs was not merged: it conflicts with main in "a"`, "merge", "auth", "docs", "billing")
	r.prints(5, "Commit or stash that", "merge", "blocked")
	r.prints(0, "conflicts with main", "ls")
	r.prints(0, "conflicts with main: `finis merge docs --send-back`", "why", "docs")
	r.prints(0, "with uncommitted changes to a.", "archive", "docs", "blocked", "cheat", "--discard")
	const want = "auth\n1\nmine\n?? unsaved\nmain\nold"
	if got := sh("head -1 a; cat b unsaved; git status --porcelain; git branch --format='%(refname:short)'"); got != want {
		t.Errorf("the checkout has\n%s", got)
	}
	r.prints(0, "No agents", "ls")

	name := strings.TrimPrefix(r.turn("run", "--agent", "fake", "--cwd", repo, "say one").Turn, "turn_")[:4]
	r.prints(0, "Finished", "run", "--agent", "fake", "--cwd", repo, "--name", name, "say two")
	r.prints(0, " of "+name+" ", "why", name)
}
