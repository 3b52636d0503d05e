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
	"github.com/finis/finis/internal/billing/usage"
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
		DB: db, Keys: store, Ledger: usage.NewReader(db), Dir: string(h), Host: "here",
		Kinds: map[string]supervisor.Kind{"quits": {Adapter: acp.Adapter{Name: "quits"}, Command: []string{quits}}},
	})
	must(t, err)
	t.Cleanup(agents.Close)
	schedules, err := schedule.Open(t.Context(), schedule.Config{DB: db, Agents: agents, Host: "here", Dir: h.Path("s")})
	must(t, err)
	t.Cleanup(schedules.Close)

	w := &world{t: t, ledger: l, Service: &Service{
		Mode: Supervising, Home: h, Token: "owner-token", DB: db,
		Keys: store, Records: usage.NewReader(db), Agents: agents,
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
	w.addAccounts()
	// The child's key is under pay, as that of an agent that was started there would be.
	pay, err := w.Keys.Team(w.t.Context(), "pay")
	must(w.t, err)
	_, _, err = w.Keys.Create(w.t.Context(), keys.Key{Name: child.Agent, Agent: child.Agent, Parent: pay.ID})
	must(w.t, err)
	w.names = []string{
		"$child", child.Agent,
		"$turn", child.Turn,
		"$spare", w.addAgent(parent, agent.ModeDefault).Agent,
		"$outside", w.addCall("outer-key", ""),
		"$call", w.addCall(child.Agent, child.Agent),
	}
}

// addAccounts makes this tree, in which all that the tokens of pay may not know of is named outer-.
//
//	outer-corp
//	    pay: alice
//	        fraud
//	    outer-ops: outer-key
//	outer-loose and drifter, keys in no team
func (w *world) addAccounts() {
	w.addTeam("outer-corp", "")
	w.addTeam("pay", "outer-corp")
	w.addTeam("fraud", "pay")
	w.addTeam("outer-ops", "outer-corp")
	w.addKey("outer-key", "outer-ops")
	w.addKey("outer-loose", "")
	w.addKey("drifter", "")
	w.gatewayKey = w.addKey("alice", "outer-ops")
	owner(w, SetKey, KeyLimits{Name: "alice", Limits: Limits{Team: "pay"}})

	for prefix, team := range map[string]string{"": "", "pay-": "pay", "ops-": "outer-ops"} {
		for _, role := range []Role{RoleAdmin, RoleViewer} {
			name := prefix + string(role)
			token := owner(w, CreateToken, TokenSettings{Name: name, Role: role, Team: team})
			p, err := w.Authenticate(w.t.Context(), token.Token)
			must(w.t, err)
			w.credentials[name] = p
		}
	}
	for name := range w.credentials { // each has its own to move or to end
		w.addKey("moved-"+name, "pay")
		w.addKey("spare-"+name, "pay")
		w.addTeam("spare-"+name, "pay")
	}
}

// owner runs an operation that must succeed.
func owner[In, Out any](w *world, op *Op[In, Out], in In) Out {
	w.t.Helper()
	out, err := op.Do(w.t.Context(), w.Service, Owner(), in)
	must(w.t, err)
	return out
}

func (w *world) addTeam(name, under string) {
	owner(w, CreateTeam, KeySettings{Name: name, Limits: Limits{Team: under, Budget: new(50 * money.Dollar)}})
}

func (w *world) addKey(name, team string) (secret string) {
	return owner(w, CreateKey, KeySettings{Name: name, Limits: Limits{Team: team}}).Key
}

func (w *world) lastChange() int64 { return owner(w, Audit, AuditQuery{Limit: 1})[0].Seq }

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
		Model: keyName + "_model", User: keyName + "_user", Session: keyName + "_session",
		Tags:     ledger.Tags{"project": keyName + "_project"},
		Attempts: []ledger.Attempt{{Provider: keyName + "_provider"}},
		Ending:   end.New(end.EndTurn, end.FromProvider), Cost: new(money.Cent),
	}
	hold := w.ledger.NewHold(key, call)
	must(w.t, hold.Settle())
	return call.ID.String()
}
