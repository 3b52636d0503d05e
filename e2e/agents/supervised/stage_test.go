package supervised

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/testenv/tlstest"
	"github.com/finis/finis/sim"
)

// A call holds about $8 of the budget, and costs a cent unless the script says otherwise.
const config = `
providers:
  acme: {dialect: %s, base_url: %q, api_key_env: PROVIDER_KEY}
models:
  %s:
    routes:
      - {provider: acme, model: acme-1, context_window: 200000, max_output_tokens: 8000, price: {input: 1, output: 1000}}
`

const (
	budget   = "35"
	maxTurns = 8
)

// A stage is one agent under one daemon, whose conversation goes through scenario after scenario.
type stage struct {
	program
	*daemon.Daemon
	gateway bool
	dir     string
	launch  []string // the arguments of run
	agent   string   // its id, once it has one

	// What the conversation must have, and must have lost.
	kept, dropped string

	mu     sync.Mutex // guards the rest
	script script
	calls  []*sim.Call // the main ones, since the script was set
	since  time.Time   // the first of those
}

// A script replies to a turn's nth main call, from 0.
type script func(n int) sim.Reply

func newStage(t testing.TB, p program, gateway bool) *stage {
	s := &stage{program: p, gateway: gateway, dir: t.TempDir()}
	var options []tlstest.Option
	if !gateway { // the agents call it themselves, and each has its own way of trusting a certificate
		options = append(options, tlstest.Plain)
	}
	server := tlstest.Start(t, &sim.Provider{Script: s.reply}, options...)
	s.launch = []string{"run", "--agent", p.kind, "--cwd", s.dir, "--max-turns", strconv.Itoa(maxTurns)}
	if gateway {
		user := p.install(t, "")
		s.Daemon = daemon.Start(t, fmt.Sprintf(config, p.dialect, server.URL, user.Model), append(shell(user), "PROVIDER_KEY="+agenttest.Key)...)
		s.launch = append(s.launch, "--model", user.Model, "--budget", budget)
	} else {
		user := p.install(t, server.URL)
		s.Daemon = daemon.Start(t, "limits: {agent_retries: 15s}", shell(user)...) // OpenCode would retry for ever
		s.launch = append(s.launch, "--model", user.Model)
	}
	return s
}

func (s *stage) reply(_ context.Context, c *sim.Call) sim.Reply {
	if len(c.Tools) == 0 {
		return agenttest.Saying("An aside.")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls = append(s.calls, c); len(s.calls) == 1 {
		s.since = time.Now()
	}
	reply := s.script(len(s.calls) - 1)
	if c.MaxTokens > 0 && reply.Usage.Output > c.MaxTokens { // near a budget's limit the ceiling is lowered
		reply = sim.Ending(end.MaxTokens, c)
		reply.Usage.Output = c.MaxTokens
	}
	return reply
}

func (s *stage) play(sc script) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script, s.calls = sc, nil
}

func (s *stage) heard() (calls []*sim.Call, since time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls, s.since
}

// An outcome is what run, send and wait print.
type outcome struct {
	Agent, Turn, Text, Detail string
	Ending                    end.Ending
	Cost                      *string `json:"cost_usd"`
}

// begin starts a turn, and returns its id.
func (s *stage) begin(t testing.TB, sc script, prompt string, flags ...string) string {
	t.Helper()
	s.play(sc)
	args := []string{"send", s.agent}
	if s.agent == "" {
		args = s.launch
	}
	var o outcome
	s.JSON(t, &o, append(append(args, flags...), "--detach", prompt)...)
	s.agent = o.Agent
	return o.Turn
}

func (s *stage) wait(t testing.TB, turn string) (o outcome) {
	t.Helper()
	// A turn that never ends fails its own cell, and lets the next one begin.
	watchdog := time.AfterFunc(4*time.Minute, func() { _ = s.Command(t, "stop", s.agent).Run() })
	defer watchdog.Stop()
	if status := s.JSON(t, &o, "wait", turn); status != o.Ending.Reason.Group().ExitStatus() {
		t.Errorf("%s gave the exit status %d", o.Ending.Reason, status)
	}
	return o
}

func (s *stage) do(t testing.TB, args ...string) {
	t.Helper()
	if r := s.Run(t, args...); r.Status != 0 {
		t.Fatalf("finis %s: %+v", args[0], r)
	}
}

// busy starts a turn, and returns it once the provider is in the middle of its answer.
func (s *stage) busy(t testing.TB, prompt string) string {
	t.Helper()
	turn := s.begin(t, always(agenttest.Hanging()), prompt)
	daemon.Until(t, "the agent's call", func() bool {
		calls, _ := s.heard()
		return len(calls) > 0
	})
	s.checkMemory(t)
	return turn
}

func (s *stage) checkMemory(t testing.TB) {
	t.Helper()
	calls, _ := s.heard()
	if len(calls) == 0 {
		t.Fatal("the provider got no call")
	}
	sent := string(calls[0].Body)
	if !strings.Contains(sent, s.kept) {
		t.Errorf("the conversation has lost %q", s.kept)
	}
	if s.dropped != "" && strings.Contains(sent, s.dropped) {
		t.Errorf("the conversation still has %q", s.dropped)
	}
}

// reading is a model that reads one new file after another, at so many tokens a call.
func (s *stage) reading(t testing.TB, tokens int64) script {
	return func(n int) sim.Reply {
		file := filepath.Join(s.dir, fmt.Sprintf("%d-%d.txt", tokens, n))
		if err := os.WriteFile(file, []byte(file), 0o600); err != nil {
			t.Error(err)
		}
		r := agenttest.Calling(s.tool, fmt.Sprintf(`{%q:%q}`, s.arg, s.before+file))
		r.Usage.Output = tokens
		return r
	}
}

func always(r sim.Reply) script { return func(int) sim.Reply { return r } }

// process returns the agent's, which is the daemon's child.
func (s *stage) process(t testing.TB) int {
	t.Helper()
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
		if parent, alive := parentOf(pid); alive && parent == s.Process().Pid {
			return pid
		}
	}
	t.Fatal("the agent has no process")
	return 0
}

func parentOf(pid int) (parent int, alive bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	var state string
	_, err := fmt.Sscan(string(stat[strings.LastIndexByte(string(stat), ')')+1:]), &state, &parent)
	return parent, err == nil && state != "Z"
}
