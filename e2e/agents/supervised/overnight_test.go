package supervised

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/base/proc"
	"github.com/finis/finis/sim"
)

// unfixed returns a repository whose test.sh passes once there is a file named fixed.
func unfixed(t *testing.T) string {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "test.sh"), []byte("#!/bin/sh\ntest -e fixed\n"), 0o700))
	git := exec.Command("sh", "-c", "git init -q && git add . && git -c user.name=a -c user.email=a@a commit -qm first")
	git.Dir, git.Env = dir, []string{"PATH=/usr/bin:/bin"}
	check(t, git.Run())
	return dir
}

// fixesWhenTold is a model that claims success, and does the work only once its prompt has cue.
func fixesWhenTold(cue string, shell func(string) (string, string)) func(context.Context, *sim.Call) sim.Reply {
	return func(_ context.Context, c *sim.Call) sim.Reply {
		if body := string(c.Body); len(c.Tools) > 0 && strings.Contains(body, cue) && !strings.Contains(body, "touch fixed") {
			return agenttest.Calling(shell("touch fixed"))
		}
		return agenttest.Saying("The tests pass.")
	}
}

func TestTheOvernightCommand(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	readme, err := os.ReadFile("../../../README.md")
	check(t, err)
	line := regexp.MustCompile(`(?m)^finis run .*--auto.*--detach.*$`).Find(readme)
	if line == nil {
		t.Fatal("the README has no overnight command")
	}
	for name, c := range map[string]struct{ login, flags, refusal string }{
		"on a subscription":          {login: "CLAUDE_CODE_OAUTH_TOKEN"},
		"on an API key":              {login: "ANTHROPIC_API_KEY"},
		"with a budget":              {login: "ANTHROPIC_API_KEY", flags: " --budget 50"},
		"a budget on a subscription": {login: "CLAUDE_CODE_OAUTH_TOKEN", flags: " --budget 50", refusal: "need an API key"},
		"signed out":                 {refusal: "has no working login"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			user := claude(t, "")
			provider := httptest.NewServer(&sim.Provider{Script: fixesWhenTold("exited with 1", user.Shell)})
			t.Cleanup(provider.Close)
			if c.login != "" {
				user.Env = append(user.Env, c.login+"="+agenttest.Key, "ANTHROPIC_BASE_URL="+provider.URL)
			}
			d := daemon.Start(t, "", shell(user)...)
			typed := exec.Command("sh", "-c", daemon.Binary(t)+strings.TrimPrefix(string(line), "finis")+c.flags)
			typed.Dir, typed.Env = unfixed(t), d.Env
			out, err := typed.CombinedOutput()
			if (err != nil) != (c.refusal != "") || !strings.Contains(string(out), c.refusal) {
				t.Fatalf("%v: %s", err, out)
			}
			if c.refusal != "" {
				return
			}
			if r := d.Run(t, "wait", strings.TrimSpace(string(out))); r.Status != 0 || !strings.Contains(r.Stdout, "check passed") {
				t.Errorf("%+v", r)
			}
			if used := d.Run(t, "usage").Stdout; strings.Contains(used, "at list price") != (c.flags == "") {
				t.Errorf("usage says:\n%s", used)
			}
			if used := d.Run(t, "usage", "--csv").Stdout; strings.Contains(used, ",true,2,0,0.") != (c.flags == "") {
				t.Errorf("its CSV is:\n%s", used)
			}
		})
	}
}

func TestCodexTakesOverFromClaudeCode(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	var first agenttest.Subject
	spent := httptest.NewServer(&sim.Provider{Script: func(_ context.Context, c *sim.Call) sim.Reply {
		if !strings.Contains(string(c.Body), "touch first-half") {
			return agenttest.Calling(first.Shell("touch first-half"))
		}
		return sim.Reply{Reason: end.UsageLimit, ResetsAt: time.Now().Add(3 * time.Hour)}
	}})
	t.Cleanup(spent.Close)
	first = claude(t, spent.URL)
	fresh := httptest.NewServer(&sim.Provider{Script: fixesWhenTold("touch first-half", plainShell(programs[1], first))})
	t.Cleanup(fresh.Close)
	second := codex(t, fresh.URL)
	env := append(shell(first), "ACME_KEY="+agenttest.Key, "CODEX_HOME="+proc.Getenv(second.Env, "HOME")+"/.codex",
		"PATH="+proc.Getenv(shell(first), "PATH")+":"+proc.Getenv(shell(second), "PATH"))
	d, dir := daemon.Start(t, "", env...), unfixed(t)
	var o struct {
		outcome
		Kind string
	}
	d.JSON(t, &o, "run", "--agent", "claude,codex", "--cwd", dir, "--mode", "full", "--auto",
		"--check", "test -e first-half && ./test.sh", "Do both halves.")
	if !o.Ending.Finished() || o.Kind != "codex" {
		t.Errorf("%s ended as %s:\n%s", o.Kind, o.Ending, d.Run(t, "logs", o.Agent).Stdout)
	}
}

func TestNoCallToFinisGoesThroughAProxy(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	for _, p := range programs {
		if os.Getenv(allVar) == "" && !slices.Contains([]string{"claude", "codex"}, p.name) {
			continue
		}
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			var leaked atomic.Int64
			proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if strings.HasPrefix(r.Host, "127.0.0.1") {
					leaked.Add(1)
				}
				w.WriteHeader(http.StatusBadGateway)
			}))
			t.Cleanup(proxy.Close)
			s := newStage(t, p, true)
			for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
				s.Env = append(s.Env, name+"="+proxy.URL)
			}
			o := s.wait(t, s.begin(t, always(agenttest.Saying(answer)), "Hello."))
			if !o.Ending.Finished() || leaked.Load() > 0 {
				t.Errorf("it ended as %s, and the proxy got %d requests for finis", o.Ending, leaked.Load())
			}
		})
	}
}
