package control

import (
	"context"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/adapter/acp"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/schedule"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/observe/hooks"
	"github.com/finis/finis/money"
)

// A world is a home with a family of agents, a stranger, a key and a call.
type world struct {
	*Service
	t           *testing.T
	ledger      *ledger.Ledger
	credentials map[string]Principal
	gatewayKey  string
	// names pairs each $name of a rule's input with its id.
	names []string
}

type idleDaemon struct{}

func (idleDaemon) Reload() (Setup, error) { return Setup{}, nil }
func (idleDaemon) Reroute() error         { return nil }
func (idleDaemon) Shutdown(bool)          {}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newWorld(t *testing.T) *world {
	quits, err := exec.LookPath("false")
	if err != nil {
		t.Skip("the agents of this test are the program false")
	}
	h := home.Home(t.TempDir())
	db, err := sqldb.Open(t.Context(), h.Database())
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	l, err := ledger.Open(t.Context(), db)
	must(t, err)
	t.Cleanup(func() { must(t, l.Close(context.Background())) })
	store := keys.NewStore(db)
	agents, err := supervisor.Open(t.Context(), supervisor.Config{
		DB: db, Keys: store, Ledger: l.Reader, Dir: string(h), Host: "here",
		Kinds: map[string]supervisor.Kind{"quits": {Adapter: acp.Adapter{Name: "quits"}, Command: []string{quits}}},
	})
	must(t, err)
	t.Cleanup(agents.Close)
	schedules, err := schedule.Open(t.Context(), schedule.Config{DB: db, Agents: agents, Host: "here", Dir: h.Path("s")})
	must(t, err)
	t.Cleanup(schedules.Close)

	w := &world{t: t, ledger: l, Service: &Service{
		Mode: Supervising, Home: h, Token: "owner-token", Keys: store, Records: l.Reader, Agents: agents,
		Schedules: schedules, Hooks: hooks.New(hooks.Config{DB: db, Keys: store, Host: "here"}),
		Routes: func() (*route.Table, error) { return route.New(route.Spec{}) },
		Hosts:  SoleHost{}, Daemon: idleDaemon{},
	}}
	w.populate()
	return w
}

func (w *world) populate() {
	asAgent := func(q Queued) Principal { return Principal{role: RoleAgent, agent: q.Agent} }
	fullParent := asAgent(w.addAgent(Owner(), agent.ModeFull))
	parent := asAgent(w.addAgent(fullParent, agent.ModeDefault))
	child := w.addAgent(parent, agent.ModeDefault)
	w.credentials = map[string]Principal{
		"nobody":      {},
		"owner":       Owner(),
		"parent":      parent,
		"full-parent": fullParent,
		"stranger":    asAgent(w.addAgent(Owner(), agent.ModeFull)),
	}
	key, err := CreateKey.Do(w.t.Context(), w.Service, Owner(), KeySettings{Name: "caller"})
	must(w.t, err)
	w.gatewayKey = key.Key
	w.names = []string{
		"$child", child.Agent,
		"$turn", child.Turn,
		"$spare", w.addAgent(parent, agent.ModeDefault).Agent,
		"$call", w.addCall("caller", child.Agent),
	}
}

func (w *world) expand(input string) string { return strings.NewReplacer(w.names...).Replace(input) }

// addAgent returns once the agent's first turn has ended.
func (w *world) addAgent(parent Principal, mode agent.Mode) Queued {
	launch := Launch{Kind: "quits", Prompt: "hi", Dir: string(w.Home), Mode: mode}
	queued, err := Run.Do(w.t.Context(), w.Service, parent, launch)
	must(w.t, err)
	_, err = Wait.Do(w.t.Context(), w.Service, parent, Subject{queued.Turn})
	must(w.t, err)
	return queued
}

// addCall records a finished call that cost a cent, and returns its id.
func (w *world) addCall(keyName, agentID string) string {
	key, err := w.Keys.Get(w.t.Context(), keyName)
	must(w.t, err)
	call := &ledger.Call{
		ID: w.ledger.NewID(), KeyID: key.ID, Key: key.Name, Agent: agentID, StartedAt: time.Now(),
		Model: "model", Ending: end.New(end.EndTurn, end.FromProvider), Cost: new(money.Cent),
	}
	must(w.t, w.ledger.Settle(call))
	return call.ID.String()
}
