package supervisor

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/adapter/acp"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/base/sqldb"
)

// stubborn offers to rewind, and then cannot.
type stubborn struct{ rewinder }

func (s *stubborn) Start(ctx context.Context, h *agent.Host) (agent.Session, error) {
	if h.Rewind != nil {
		return nil, agent.ErrNotRewound
	}
	return s.rewinder.Start(ctx, h)
}

func TestARewindThatFailsIsTakenBack(t *testing.T) {
	r := newRig(t, func(c *Config) { c.Kinds["fake"] = Kind{Adapter: &stubborn{}, Command: agenttest.FakeCommand()} })
	one := r.start(Spec{}, "one")
	two := r.send(one, "two")
	r.ends(two, end.EndTurn)
	try(r.Rewind(r.ctx, one.Agent, "", end.Owner))
	if got := r.ends(r.send(one, "session"), end.Error); !strings.Contains(got.Advice, "taken back") {
		t.Errorf("the advice is %q", got.Advice)
	}
	if r.ends(two, end.EndTurn).Rewound {
		t.Error("a turn that the agent remembers is marked as rewound")
	}
	if got := r.ends(must(r.Resume(r.ctx, one.Agent, Resumption{By: end.Owner})), end.EndTurn); !strings.HasPrefix(got.Text, "loaded") {
		t.Errorf("the conversation was not resumed: %q", got.Text)
	}
}

// prelude runs before it spawns.
type prelude struct {
	acp.Adapter
	before func(*agent.Host)
}

func (p prelude) Start(ctx context.Context, h *agent.Host) (agent.Session, error) {
	p.before(h)
	return p.Adapter.Start(ctx, h)
}

func TestAProcessIsStoredBeforeItIsSpawned(t *testing.T) {
	r := newRig(t)
	before := func(h *agent.Host) {
		stored := must(r.store.agent(r.ctx, h.Getenv("FINIS_AGENT_ID"))).Process
		if stored == nil || stored.Mark == 0 || stored.Mark != h.Mark {
			t.Errorf("a crash now would find %+v, and the process will bear %d", stored, h.Mark)
		}
	}
	r.SetKinds(map[string]Kind{"fake": {Adapter: prelude{before: before}, Command: agenttest.FakeCommand()}})
	r.ends(r.start(Spec{}, "hello"), end.EndTurn)
}

func TestATokenDoesNotOutliveACrash(t *testing.T) {
	r := newRig(t)
	turn := r.start(Spec{}, "env FINIS_TOKEN")
	token := r.ends(turn, end.EndTurn).Text
	crashed := must(r.store.agent(r.ctx, turn.Agent))
	r.Close()
	try(r.cfg.DB.Write(r.ctx, func(tx *sqldb.Tx) error { return putAgent(tx, crashed) }))
	r = open(t, r.cfg)
	if _, err := r.Authenticate(r.ctx, token); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v", err)
	}
}
