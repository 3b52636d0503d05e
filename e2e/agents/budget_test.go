package agents

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/internal/testenv/tlstest"
	"github.com/finis/finis/sim"
)

func TestAgentsShowABudgetsRefusal(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	for _, a := range []agent{claude, codex, gemini} {
		t.Run(a.name, func(t *testing.T) {
			const route = "{provider: on-chat, max_output_tokens: 64000, price: {input: 5, output: 25}}"
			models := fmt.Sprintf("models:\n  %s: {routes: [%s]}\n", a.model, route)
			d := daemon.Start(t, daemon.EveryDialect(tlstest.Start(t, &sim.Provider{}).URL)+models)

			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			args, env := a.setUp(t, d.URL, d.Key(t, "ci", "--budget", "0.01"))
			cmd := exec.CommandContext(ctx, testenv.Tool(t, a.name+"/node_modules/.bin/"+a.name), args...)
			cmd.Dir = t.TempDir()
			cmd.WaitDelay = time.Second
			cmd.Env = append(agenttest.Env(t, testenv.Tool(t, "node/node_modules/.bin")), env...)
			out, _ := cmd.CombinedOutput() // the turn fails

			if !strings.Contains(string(out), "finis keys set ci --budget") {
				t.Errorf("it does not say what to do:\n%s", out[max(0, len(out)-2000):])
			}
			if calls := d.Calls(t, "--model", a.model); len(calls) > 2 {
				t.Errorf("it tried %d times", len(calls))
			}
		})
	}
}
