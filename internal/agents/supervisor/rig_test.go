package supervisor

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/adapter/acp"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/usage"
)

func TestMain(m *testing.M) {
	agenttest.MaybeFake()
	if len(os.Args) == 4 && os.Args[1] == "doomed-daemon" {
		doomedDaemon(os.Args[2], os.Args[3])
	}
	dbtest.Main(m)
}

func must[T any](v T, err error) T {
	try(err)
	return v
}

func try(err error) {
	if err != nil {
		panic(err)
	}
}

// rewinder is the fake agent with marks, and a record of how it was started.
type rewinder struct {
	acp.Adapter
	mu     sync.Mutex
	starts []agent.Options
}

func (r *rewinder) Info() agent.Info { return agent.Info{Name: "Rewinder", Rewind: true} }

func (r *rewinder) Start(ctx context.Context, h *agent.Host) (agent.Session, error) {
	r.mu.Lock()
	r.starts = append(r.starts, h.Options)
	r.mu.Unlock()
	s, err := r.Adapter.Start(ctx, h)
	return marker{s}, err
}

func (r *rewinder) last() agent.Options {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.starts[len(r.starts)-1]
}

type marker struct{ agent.Session }

func (m marker) Prompt(ctx context.Context, t *agent.Turn) error {
	t.Emit(agent.Mark{Value: t.ID})
	return m.Session.Prompt(ctx, t)
}

func config(db *sqldb.DB, dir string) Config {
	fake := func(env ...string) Kind { return Kind{acp.Adapter{}, agenttest.FakeCommand(), env} }
	return Config{
		DB: db, Keys: keys.NewStore(db), Ledger: usage.NewReader(db), Dir: dir, Host: "here", URL: "http://127.0.0.1:1",
		Env:          []string{"PATH=/usr/bin:/bin", "ACME_KEY=made-up", "CODEX_API_KEY=made-up", "FINIS_HOME=/nowhere"},
		ProviderKeys: func() []string { return []string{"ACME_KEY"} },
		Grace:        time.Second,
		Kinds: map[string]Kind{
			"fake": fake(), "auth": fake("FAKE_START=auth"), "exit": fake("FAKE_START=exit"), "hang": fake("FAKE_START=hang"),
			"missing":  {Adapter: acp.Gemini{}, Command: []string{"no-such-agent"}},
			"rewinder": {Adapter: &rewinder{}, Command: agenttest.FakeCommand()},
		},
	}
}

type rig struct {
	*Supervisor
	t   testing.TB
	ctx context.Context
}

func open(t testing.TB, cfg Config) rig {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	s := must(Open(ctx, cfg))
	t.Cleanup(func() { s.Close(); cancel() })
	return rig{s, t, ctx}
}

func newRig(t *testing.T, change ...func(*Config)) rig {
	t.Parallel()
	cfg := config(dbtest.Open(t, dbtest.SQLite(t)), t.TempDir())
	for _, f := range change {
		f(&cfg)
	}
	return open(t, cfg)
}

func (r rig) start(spec Spec, script string) Turn {
	if spec.Dir = filepath.Dir(r.cfg.Dir); spec.Kind == "" {
		spec.Kind = "fake"
	}
	return must(r.Run(r.ctx, spec, Prompt{Text: script, By: end.Owner}))
}

func (r rig) send(to Turn, script string) Turn {
	return must(r.Send(r.ctx, to.Agent, Prompt{Text: script, By: end.Owner}))
}

func (r rig) ends(t Turn, want end.Reason) Result {
	r.t.Helper()
	got := must(r.Wait(r.ctx, t.Agent, t.ID))
	if got.Ending.Reason != want {
		r.t.Fatalf("ended %#v, want %s; %s %s", *got.Ending, want, got.Detail, got.Advice)
	}
	return got
}

// hears waits for a turn's first entry of a kind.
func (r rig) hears(t Turn, kind transcript.Kind) transcript.Entry {
	r.t.Helper()
	for e, err := range must(r.Logs(r.ctx, t.Agent, Span{From: t.Offset, Follow: true})) {
		if must(e, err).Kind == kind && e.Turn == t.ID {
			return e
		}
	}
	r.t.Fatalf("no %s entry", kind)
	return transcript.Entry{}
}

// busy starts a turn that has spoken, and goes on until it is stopped.
func (r rig) busy(spec Spec) Turn {
	t := r.start(spec, "say working\nhang")
	r.hears(t, transcript.Text)
	return t
}

func (r rig) eventually(what string, ok func() bool) {
	r.t.Helper()
	for !ok() {
		if time.Sleep(10 * time.Millisecond); r.ctx.Err() != nil {
			r.t.Fatalf("never: %s", what)
		}
	}
}

func (r rig) inspect(t Turn) Inspection { return must(r.Inspect(r.ctx, t.Agent)) }

func (r rig) released(t Turn) {
	r.t.Helper()
	r.eventually("the process is given up", func() bool { return must(r.store.agent(r.ctx, t.Agent)).Process == nil })
}

func alive(pid string) bool {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(must(strconv.Atoi(pid))) + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}
