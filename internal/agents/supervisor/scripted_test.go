package supervisor

import (
	"context"
	"sync"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/adapter/acp"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/agent/agenttest"
)

// A puppet is an agent whose turns the test plays, event by event. It has a real process, which does nothing.
type puppet struct {
	acp.Adapter
	turns     chan puppetTurn
	rollsBack bool
}

func (p puppet) Info() agent.Info {
	info := p.Adapter.Info()
	info.RollsBack = p.rollsBack
	return info
}

type puppetTurn struct {
	*agent.Turn
	host *agent.Host
	// replies has each decision and each answer.
	replies chan string
}

func newPuppet() puppet { return puppet{turns: make(chan puppetTurn, 100)} }

func (p puppet) kind() Kind { return Kind{Adapter: p, Command: agenttest.FakeCommand()} }

// puppetRig has the puppet as its usual agent.
func puppetRig(t *testing.T, change ...func(*Config)) (rig, puppet) {
	p := newPuppet()
	return newRig(t, append(change, func(c *Config) { c.Kinds["fake"] = p.kind() })...), p
}

func (p puppet) Start(ctx context.Context, h *agent.Host) (agent.Session, error) {
	_, err := p.Adapter.Start(ctx, h)
	return &puppetSession{turns: p.turns, host: h}, err
}

// next returns the turn in which the agent has just been prompted.
func (p puppet) next(r rig) puppetTurn {
	r.t.Helper()
	select {
	case t := <-p.turns:
		return t
	case <-r.ctx.Done():
		r.t.Fatal("no prompt came")
		return puppetTurn{}
	}
}

func (t puppetTurn) end(reason end.Reason) { t.Emit(agent.Ended{Ending: end.Ending{Reason: reason}}) }

func (t puppetTurn) failingCalls(times int) {
	for range times {
		t.Emit(agent.ToolCall{ID: "t", Name: "Bash", Input: "make"})
		t.Emit(agent.ToolResult{ID: "t", Output: "no rule", Failed: true})
	}
}

type puppetSession struct {
	turns chan puppetTurn
	host  *agent.Host

	mu   sync.Mutex
	turn puppetTurn
}

func (s *puppetSession) current() puppetTurn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.turn
}

func (s *puppetSession) Prompt(_ context.Context, t *agent.Turn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.turn = puppetTurn{t, s.host, make(chan string, 10)}
	s.turns <- s.turn
	return nil
}

func (s *puppetSession) Interrupt(context.Context) error {
	s.current().end(end.Provider)
	return nil
}

func (s *puppetSession) Permit(_ context.Context, _ string, d agent.Decision) error {
	s.current().replies <- string(d)
	return nil
}

func (s *puppetSession) Answer(_ context.Context, _, text string) error {
	s.current().replies <- text
	return nil
}
