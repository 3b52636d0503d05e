package automation

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/internal/testenv/tlstest"
	"github.com/finis/finis/sim"
)

const realConfig = `
agents:
  claude: {protocol: claude, command: [%q]}
  codex: {protocol: codex, command: [%q]}
providers:
  first: {dialect: anthropic, base_url: %q, api_key_env: TEST_KEY}
  second: {dialect: responses, base_url: %q, api_key_env: TEST_KEY}
models:
  claude-opus-5-5: {routes: [{provider: first, price: {input: 1, output: 1}}]}
  worker: {routes: [{provider: second, max_output_tokens: 1000, price: {input: 1, output: 1}}]}
`

// limited is a provider whose plan is used up until some seconds after the first call.
func limited(t *testing.T, reply sim.Reply, reset *atomic.Int64) string {
	server := tlstest.Start(t, &sim.Provider{Script: func(context.Context, *sim.Call) sim.Reply {
		if reset.CompareAndSwap(0, time.Now().Unix()+8); time.Now().Unix() >= reset.Load() {
			return reply
		}
		return sim.Reply{Reason: end.UsageLimit, ResetsAt: time.Unix(reset.Load(), 0)}
	}})
	return server.URL
}

func TestClaudeCodeHearsOfCodexAtItsLimitAndAtItsEnd(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	first := agenttest.NewStage(t)
	first.Play(agenttest.Calling("mcp__finis__start", `{"agent":"codex","model":"worker","auto":true,"prompt":"Count the apples."}`), agenttest.Saying("Noted."))
	var reset atomic.Int64
	config := fmt.Sprintf(realConfig, testenv.Tool(t, "claude/node_modules/.bin/claude"), testenv.Tool(t, "codex/node_modules/.bin/codex"),
		first.URL, limited(t, agenttest.Saying("There are seven apples."), &reset))
	dir := t.TempDir()
	r := rig{daemon.Start(t, config, "TEST_KEY="+agenttest.Key, "TMPDIR="+t.TempDir(), "PATH="+testenv.Tool(t, "node/node_modules/.bin")+":/usr/bin:/bin"), t, dir}

	var parent control.Outcome
	if status := r.JSON(t, &parent, "run", "--agent", "claude", "--model", "claude-opus-5-5", "--budget", "5", "--cwd", dir, "Have the apples counted."); status != 0 {
		t.Fatalf("the parent: %+v", parent)
	}
	var child supervisor.Agent
	daemon.Until(t, "the child to wait", func() bool {
		for _, child = range r.list() {
			if child.Parent == parent.Agent {
				return child.State == supervisor.Waiting || child.Ending != nil
			}
		}
		t.Fatalf("there is no child; the parent was sent %s", first.Sent()[max(0, len(first.Sent())-1500):])
		return false
	})
	var last control.Outcome
	if status := r.JSON(t, &last, "wait", child.ID); status != 0 || last.Text != "There are seven apples." || !child.Gateway {
		t.Fatalf("the child: %+v", last)
	}
	turns := r.inspect(child.ID).Turns
	if at := time.Unix(reset.Load(), 0); len(turns) != 2 || turns[0].Ending.Reason != end.UsageLimit || !turns[0].Ending.ResetsAt.Equal(at) || turns[1].StartedAt.Before(at) {
		t.Fatalf("the reset was at %v, and the child's turns are %+v", at, turns)
	}
	r.settle()

	// The parent's last request holds its whole conversation.
	for _, once := range []string{`\nreason: usage_limit\n`, `\nreason: end_turn\n`, "turn: " + turns[0].ID, "turn: " + turns[1].ID, "There are seven apples."} {
		if n := strings.Count(first.Sent(), once); n != 1 {
			t.Errorf("the parent's model was told %q %d times", once, n)
		}
	}
	var budgets []control.Key
	r.JSON(t, &budgets, "keys", "ls")
	if own := *r.inspect(parent.Agent).Cost; *last.Cost == 0 || budgets[0].Budget.Spent != own.Add(*last.Cost) {
		t.Errorf("the parent cost %v and the child %v, but its budget says %+v", own, last.Cost, budgets[0].Budget)
	}
}
