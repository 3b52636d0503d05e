package faults

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
)

// want runs a command, and checks its exit status and that it printed each of texts.
func want(t *testing.T, d *daemon.Daemon, status int, args []string, texts ...string) {
	t.Helper()
	r := d.Run(t, args...)
	ok := r.Status == status
	for _, text := range texts {
		ok = ok && strings.Contains(r.Stdout+r.Stderr, text)
	}
	if t.Logf("finis %s\n%s%s", strings.Join(args, " "), r.Stdout, r.Stderr); !ok {
		t.Fatalf("got status %d, want %d and %q", r.Status, status, texts)
	}
}

func line(args ...string) []string { return args }

func fakeAgent() string {
	fake := agenttest.FakeCommand()
	return fmt.Sprintf("agents: {fake: {protocol: acp, command: [%q, %q]}}\n", fake[0], fake[1])
}

func onPostgreSQL(t *testing.T) string { return fmt.Sprintf("database: %q\n", dbtest.Postgres(t)) }

func TestAgentsOnSeveralHosts(t *testing.T) {
	config := onPostgreSQL(t) + fakeAgent()
	there, here := daemon.Start(t, config, "WHERE=there"), daemon.Start(t, config, "WHERE=here")
	here.Stop(syscall.SIGTERM)
	here.Serve(t, "--gateway-only")
	run := line("run", "--agent", "fake", "--cwd", t.TempDir())
	want(t, here, 1, append(run, "hello"), "--gateway-only")

	var started struct{ Agent, Turn string }
	there.JSON(t, &started, append(run, "--detach", "say first words\nhang")...)
	id := started.Agent
	reach := func(state string) {
		daemon.Until(t, state, func() bool { return strings.Contains(here.Run(t, "ls").Stdout, state) })
	}
	reach("running")
	want(t, here, 0, line("ls"), id, "HOST", there.Home)
	want(t, here, 0, line("stop", id))
	want(t, here, 0, line("why", id), "Stopped by you", there.Home)
	want(t, here, 0, line("reload", id))
	want(t, here, 0, line("send", id, "env WHERE"), "there", "end_turn")
	want(t, here, 0, line("logs", id), "first words", "env WHERE")

	want(t, here, 0, line("send", id, "--detach", "ask notes.txt"))
	reach("needs_input")
	want(t, here, 0, line("inspect", id), "Permission needed: edit")
	want(t, here, 0, line("permit", id))
	want(t, here, 0, line("wait", id), "end_turn")

	want(t, here, 0, line("send", id, "--detach", "hang"))
	reach("running")
	there.Stop(syscall.SIGKILL)
	want(t, here, 1, line("stop", id), there.Home, "is down; nothing was done")
	want(t, here, 0, line("ls"), "host down")
	want(t, here, 1, line("logs", id), "is down")
	there.Serve(t)
	want(t, here, 4, line("wait", id), "shutdown")
	want(t, here, 0, line("archive", id, "--delete"))
	want(t, there, 1, line("inspect", id), "no agent")
}

func TestAnAgentInheritsNoSecretOfTheDaemons(t *testing.T) {
	const password, signing = "made-up-password", "whsec_bWFkZS11cC1tYWRlLXVwLW1hZGUtdXAtbWFkZS11cA=="
	receiver := httptest.NewServer(http.NotFoundHandler())
	defer receiver.Close()
	hooks := fmt.Sprintf("hooks: [{on: turn_ended, url: %q, secret_env: SIGNING}]\n", receiver.URL)
	d := daemon.Start(t, onPostgreSQL(t)+fakeAgent()+hooks, "PGPASSWORD="+password, "SIGNING="+signing, "OTHER=inherited")
	run := line("run", "--agent", "fake", "--cwd", t.TempDir(), "env PGPASSWORD\nenv SIGNING\nenv OTHER")
	if out := d.Run(t, run...).Stdout; strings.Contains(out, password) || strings.Contains(out, signing) || !strings.Contains(out, "inherited") {
		t.Errorf("the agent saw %q", out)
	}
	d.Env = append(d.Env, "PGPASSWORD=the-project's-own")
	want(t, d, 0, run, "the-project's-own")
}
