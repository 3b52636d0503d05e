package browser

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/base/proc"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

const reviewConfig = `
providers:
  acme: {dialect: anthropic, base_url: %q, api_key_env: PROVIDER_KEY}
models:
  "*": {routes: [{provider: acme, like: claude-sonnet-4-6}]}
`

const program = `package main

// greet says hello.
func greet(name string) string {
	return "Hello, " + name
}
`

// commands are what the scripted model runs when the last prompt has their words.
var commands = map[string]string{
	"Task auth":      `sed -i 's/Hello, /Welcome back, /' main.go; echo '<script>alert(1)</script>' > '<img src=x>.html'`,
	"Task billing":   "echo 'total = 40  # dollars' > billing.py; git add -A; git commit -qm 'Add billing'",
	"Task docs":      `sed -i 's/Hello, /Good day, /' main.go`,
	"Task data":      `seq 20000 | sed 's/.*/var n& = "line &" \/\/ generated/' > data.go`,
	"Task search":    "echo search > search.txt",
	"Task cache":     "echo cache > cache.txt; git add -A; git commit -qm cache",
	"Say 42 instead": "sed -i s/40/42/ billing.py",
	"files conflict": `sed -i '/^[<=>]/d; /Welcome/d' main.go`,
}

// A night is six real agents' work on one repository.
type night struct {
	*daemon.Daemon
	t    *testing.T
	repo string
}

func (n night) sh(script string) string {
	n.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = n.repo
	cmd.Env = append(testenv.Env(n.t), "PATH=/usr/bin:/bin")
	out, err := cmd.CombinedOutput()
	if err != nil {
		n.t.Fatalf("%s: %v: %s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (n night) finis(args ...string) string {
	n.t.Helper()
	r := n.Run(n.t, args...)
	if r.Status != 0 {
		n.t.Fatalf("finis %q: %+v", args, r)
	}
	return r.Stdout
}

func newNight(t *testing.T) night {
	claude, codex := agenttest.Claude(t, nil, "", 0), agenttest.Codex(t, nil, "", 0)
	provider := httptest.NewServer(&sim.Provider{Script: func(_ context.Context, c *sim.Call) sim.Reply {
		shell := codex.Shell
		if slices.ContainsFunc(c.Tools, func(tool llm.Tool) bool { return tool.Name == "Bash" }) {
			shell = claude.Shell
		}
		if command := nextCommand(c); command != "" {
			tool, args := shell(command)
			return agenttest.Calling(tool, strings.Replace(args, "require_escalated", "use_default", 1))
		}
		return agenttest.Saying("Done.")
	}})
	t.Cleanup(provider.Close)
	path := filepath.Dir(claude.Command[0]) + ":" + filepath.Dir(codex.Command[0]) + ":" + proc.Getenv(codex.Env, "PATH")
	env := slices.Concat(claude.Env, []string{"PATH=" + path, "PROVIDER_KEY=" + agenttest.Key, "IS_SANDBOX=1"})
	n := night{daemon.Start(t, fmt.Sprintf(reviewConfig, provider.URL), env...), t, t.TempDir()}
	n.sh("git init -qb main; git config user.name test; git config user.email test@example.com\n" +
		"cat > main.go <<'END'\n" + program + "END\ngit add .; git commit -qm first; echo mine > unsaved")
	names := []string{"auth", "billing", "docs", "data", "search", "cache"}
	for i, name := range names {
		kind, model := "claude", claude.Model
		if i%2 == 1 {
			kind, model = "codex", codex.Model
		}
		n.finis("run", "--agent", kind, "--model", model, "--gateway", "--mode", "full", "--cwd", n.repo, "--worktree",
			"--name", name, "--check", "! grep -r '<<<<' main.go", "--detach", "Task "+name)
	}
	for _, name := range names {
		n.finis("wait", name)
	}
	return n
}

// nextCommand returns the command for the last prompt, unless it has been run.
func nextCommand(c *sim.Call) string {
	for _, m := range slices.Backward(c.Messages) {
		for _, part := range slices.Backward(m.Parts) {
			if part.Result != nil || len(c.Tools) == 0 {
				return ""
			}
			for words, command := range commands {
				if m.Role == llm.User && strings.Contains(part.Text, words) {
					return command
				}
			}
		}
	}
	return ""
}

func (n night) wantCheckout(greeting, total string) {
	n.t.Helper()
	got := n.sh("grep return main.go; cat billing.py unsaved; git status --porcelain; git branch; git worktree list | wc -l")
	want := fmt.Sprintf("return %q + name\ntotal = %s  # dollars\nmine\n?? unsaved\n* main\n1", greeting, total)
	if got != want || !strings.Contains(n.finis("ls"), "No agents") {
		n.t.Errorf("the checkout has\n%s\nand finis\n%s", got, n.finis("ls"))
	}
}

func TestSixAgentsInThreeCommands(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	n := newNight(t)
	list := n.finis("ls")
	t.Log("\n" + list)
	if strings.Count(list, "  merge  ") != 4 || !strings.Contains(list, "conflicts with auth") {
		t.Errorf("ls says\n%s", list)
	}
	t.Log("\n" + n.finis("merge", "auth", "billing", "data"))
	t.Log("\n" + n.finis("archive", "docs", "search", "cache", "--discard"))
	n.wantCheckout("Welcome back, ", "40")
}

func TestSixAgentsOnAPhone(t *testing.T) {
	if !offline(t) {
		return
	}
	n := newNight(t)
	b := newTab(t, n.URL)
	b.resize(phone)
	b.signIn(strings.TrimSpace(n.finis("open", "--print")))
	open := func(name string) {
		b.click("#roster a", "Task "+name)
		b.click("#changes", "")
		b.see(".review h1", "Task "+name)
	}
	merge := func(name string) {
		b.click("footer button", "Merge…")
		b.click("#merge .primary", "")
		b.see("#notice", "Merged "+name+" into main")
	}

	open("auth")
	b.see(".facts", "conflicts with docs")
	b.see(".added mark.string", "Welcome back")
	b.see(".added code", "<script>alert(1)</script>")
	b.click(".added", "Welcome back")
	b.audit("diff")
	merge("auth")

	open("billing")
	b.click(".added", "total = 40")
	b.see(".note textarea", "")
	eval[bool](b, `document.execCommand("insertText", false, "Say 42 instead")`)
	b.visit("/agents/billing/diff") // a comment outlives its page
	b.click("#send-comments", "Send 1 comment")
	b.audit("diff-comments")
	b.click("#comments .primary", "Send")
	b.see(".prompt", "billing.py, line 1:\n> total = 40")
	n.finis("wait", "billing")
	b.visit("/agents/billing/diff")
	b.click(".review .tabs a", "Turn 2")
	b.see(".removed", "total = 40")
	b.miss("#send-comments", "")
	merge("billing")

	open("docs")
	b.click("footer button", "Merge…")
	b.click("#merge .primary", "")
	b.see("#merge .error", `conflicts with main in "main.go"`)
	b.audit("diff-conflict")
	b.click("#merge button", "Have the agent fix it")
	b.see("#notice", "sent back")
	n.finis("wait", "docs")
	b.visit("/agents/docs/diff")
	merge("docs")

	const opening = `performance.getEntriesByType("navigation")[0].duration`
	open("search")
	small := eval[float64](b, opening)
	b.visit("/")
	open("data")
	t.Logf("20,000 lines opened in %.0f ms, and one line in %.0f ms", eval[float64](b, opening), small)
	b.until(`(scrollTo(0, 1e9), document.querySelector(".chunk:last-child").textContent.includes("line 20000"))`)
	if shown := eval[int](b, `document.querySelectorAll(".chunk > div").length`); shown > 5000 {
		t.Errorf("the page has laid out %d lines", shown)
	}
	b.visit("/")
	for _, name := range []string{"data", "search", "cache"} {
		open(name)
		b.click("footer button", "Discard")
		b.see("#notice", "Deleted its worktree and branch, with")
	}
	n.wantCheckout("Good day, ", "42")
}
