package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/base/proc"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/internal/testenv/tlstest"
	"github.com/finis/finis/sim"
)

const realConfig = `
database: %q
providers:
  acme: {dialect: anthropic, base_url: %q, api_key_env: PROVIDER_KEY}
models:
  %s:
    routes:
      - {provider: acme, model: acme-1, context_window: 200000, max_output_tokens: 8000, price: {input: 3, output: 15}}
`

func takeNotes(_ context.Context, c *sim.Call) sim.Reply {
	switch {
	case len(c.Tools) == 0:
		return agenttest.Saying("An aside.")
	case strings.Contains(string(c.Body), "notes.txt"):
		return agenttest.Saying("The notes are **written**.")
	}
	return agenttest.Calling("Bash", `{"command": "echo kept > notes.txt", "description": "Write the notes"}`)
}

func newRepository(t *testing.T) string {
	dir := t.TempDir()
	for _, args := range []string{"init", "-c user.name=test -c user.email=test@example.com commit --allow-empty -m first"} {
		git := exec.Command(testenv.System(t, "git"), strings.Fields(args)...)
		git.Dir, git.Env = dir, testenv.Env(t)
		if out, err := git.CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v: %s", args, err, out)
		}
	}
	return dir
}

func TestClaudeCodeOnPostgres(t *testing.T) {
	if !offline(t) {
		return
	}
	provider := tlstest.Start(t, &sim.Provider{Script: takeNotes})
	claude := agenttest.Claude(t, nil, "", 0)
	d := daemon.Start(t, fmt.Sprintf(realConfig, dbtest.Postgres(t), provider.URL, claude.Model), append(claude.Env,
		"PATH="+filepath.Dir(claude.Command[0])+":"+proc.Getenv(claude.Env, "PATH"), "PROVIDER_KEY="+agenttest.Key)...)
	b := newTab(t, d.URL)
	b.signIn(strings.TrimSpace(d.Run(t, "open", "--print").Stdout))

	b.fill("prompt", "Take some notes")
	b.fill("cwd", newRepository(t))
	b.fill("model", claude.Model)
	b.fill("budget", "5")
	b.click("[name=worktree]", "")
	b.click("button", "Start agent")
	b.see(".request", "notes.txt")
	id := eval[string](b, `location.pathname.split("/")[2]`)
	b.audit("real-permission")
	b.click(".request .primary", "Allow")
	b.see(".prose strong", "written")
	b.see(".footer.finished", "$0.")

	for path, text := range map[string]string{
		"/calls": claude.Model, "/calls?by=key&last=7d": id, "/calls?by=agent&last=30d&reason=finished": "Take some notes",
		"/routes": "Ready", "/keys": "No keys yet", "/schedules": "No schedules yet",
	} {
		b.visit(path)
		b.see("#slices, #routes, .empty", text)
	}

	b.visit("/agents/" + id)
	b.menu("Archive")
	b.see("#notice", "Kept its worktree")
	b.visit("/agents/" + id)
	b.see("#remains", "finis/"+id)
	b.audit("real-archived")
	b.must(os.Remove(filepath.Join(d.Home, "worktrees", id, "notes.txt")))
	b.click("#remains button", "clear up")
	b.see("#notice", "Removed its worktree and branch")
	b.audit("real-notice")
}
