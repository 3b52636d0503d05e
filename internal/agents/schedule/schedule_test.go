package schedule

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/adapter/acp"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/usage"
)

func TestMain(m *testing.M) {
	agenttest.MaybeFake()
	dbtest.Main(m)
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A rig is a scheduler with no loop, whose clock the test moves.
type rig struct {
	*Scheduler
	t     *testing.T
	clock time.Time
}

func newRig(t *testing.T, db *sqldb.DB, host string) *rig {
	dir := t.TempDir()
	agents := must(supervisor.Open(t.Context(), supervisor.Config{
		DB: db, Keys: keys.NewStore(db), Ledger: usage.NewReader(db), Dir: dir, Host: host, Env: []string{"HOME=" + t.TempDir()},
		Kinds: map[string]supervisor.Kind{"fake": {Adapter: acp.Adapter{}, Command: agenttest.FakeCommand()}},
	}))
	t.Cleanup(agents.Close)
	r := &rig{View(Config{DB: db, Agents: agents, Host: host, Dir: t.TempDir()}), t, at("2027-01-04 08:30Z")}
	r.now = func() time.Time { return r.clock }
	return r
}

func (r *rig) hourly(c Settings, prompt string) string {
	if c.Timing = (Timing{Cron: "@hourly", Zone: "UTC"}); c.To == "" {
		c.Start = &supervisor.Spec{Kind: "fake", Dir: r.t.TempDir()}
	}
	return must(r.Create(r.t.Context(), c, prompt)).ID
}

func (r *rig) pass(d time.Duration) {
	r.clock = r.clock.Add(d)
	must(r.dispatch(r.t.Context()))
	r.running.Wait()
}

func (r *rig) last(id string) Run { return *must(r.Inspect(r.t.Context(), id)).LastRun }

func (r *rig) settle(id string) { must(r.Agents.Wait(r.t.Context(), r.last(id).Agent, "")) }

func (r *rig) expect(id, want string) {
	r.t.Helper()
	var got []string
	for _, run := range must(r.Inspect(r.t.Context(), id)).Runs {
		word := string(run.Status)
		if run.Ending != nil {
			word = string(run.Ending.Reason)
		}
		got = append(got, strings.TrimSuffix(fmt.Sprintf("%s %s+%d", run.DueAt.Format("15:04"), word, run.MissedBefore), "+0"))
	}
	if strings.Join(got, ", ") != want {
		r.t.Errorf("runs are %q, want %s", got, want)
	}
}

func each(t *testing.T, test func(*testing.T, *rig)) {
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) { test(t, newRig(t, db, "here")) })
}

func TestMissedRunsAndPauses(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		once := r.hourly(Settings{Name: "Once"}, `result {"stopReason":"max_tokens"}`)
		skip := r.hourly(Settings{Missed: SkipMissed}, "say hello")
		r.pass(29 * time.Minute)
		r.expect(once, "")
		r.pass(time.Minute)
		r.settle(once)
		r.settle(skip)
		r.pass(0)
		r.pass(-time.Hour) // the clock is set back
		r.pass(time.Hour)
		r.pass(3*time.Hour + 2*time.Minute)
		r.settle(once)
		r.expect("once", "09:00 max_tokens, 12:00 max_tokens+2")
		r.expect(skip[len(Prefix):][:8], "09:00 end_turn, 12:00 missed+2")

		must(r.SetPaused(t.Context(), once, true))
		r.pass(2 * time.Hour)
		must(r.RunNow(t.Context(), once))
		r.settle(once)
		must(r.SetPaused(t.Context(), once, false))
		r.pass(0)
		r.expect(once, "09:00 max_tokens, 12:00 max_tokens+2, 14:02 max_tokens")
		if all := must(r.List(t.Context())); len(all) != 2 || all[0].Name != "Once" || !all[0].NextAt.Equal(at("2027-01-04 15:00Z")) {
			t.Errorf("listed %+v", all)
		}
	})
}

func TestOverlapsAndRefusals(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		ctx, skip := t.Context(), r.hourly(Settings{}, "hang")
		r.pass(30 * time.Minute)
		agent := r.last(skip).Agent
		queued := r.hourly(Settings{To: agent[:12], Overlap: AllowOverlap}, "say more")
		r.pass(time.Hour)
		r.pass(time.Hour)
		if _, err := r.RunNow(ctx, skip); !errors.Is(err, supervisor.ErrRefused) {
			t.Errorf("ran over a run: %v", err)
		}
		r.expect(queued, "10:00 running, 11:00 running")
		check(r.Agents.Archive(ctx, agent, end.Owner, false))
		r.pass(time.Hour)
		r.expect(skip, "09:00 user, 10:00 skipped, 11:00 skipped, 12:00 running")
		check(r.Agents.Archive(ctx, agent, end.Owner, true))
		r.expect(queued, "10:00 deleted, 11:00 deleted, 12:00 not_started")
		if why := r.last(queued).Error; !strings.Contains(why, "archived") {
			t.Errorf("not started because %q", why)
		}

		for range KeptRuns + 5 {
			r.pass(time.Hour)
		}
		if runs := must(r.Inspect(ctx, skip)).Runs; len(runs) != KeptRuns+2 || runs[1].Status != Running {
			t.Errorf("kept %d runs, the second %+v", len(runs), runs[1])
		}
		must(r.Delete(ctx, skip))
		if _, err := r.Inspect(ctx, skip); !errors.Is(err, supervisor.ErrNotFound) || len(must(os.ReadDir(r.Dir))) != 1 {
			t.Errorf("it, or its prompt, is still there: %v", err)
		}
	})
}

func TestARunLastsThroughAutomaticSteps(t *testing.T) {
	r := newRig(t, dbtest.Open(t, dbtest.SQLite(t)), "here")
	c := Settings{Timing: Timing{EveryMS: 60_000}, Start: &supervisor.Spec{Kind: "fake", Dir: t.TempDir(), Auto: true}}
	id := must(r.Create(t.Context(), c, `result {"stopReason":"max_tokens"}`)).ID
	first := must(r.RunNow(t.Context(), id))
	cut := must(r.Agents.Wait(t.Context(), first.Agent, first.Turn))
	r.settle(id)
	if r.expect(id, "08:30 end_turn"); cut.Ending.Reason != end.MaxTokens || r.last(id).Turn != cut.ResumedAs {
		t.Errorf("%+v led to %+v", cut, r.last(id))
	}
}

func TestOnlyOneOfManyFires(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		id := r.hourly(Settings{Overlap: AllowOverlap}, "say hello")
		r.clock = r.clock.Add(time.Hour)
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() {
				if err := r.fireDue(t.Context(), id); err != nil && !errors.Is(err, errStale) {
					t.Error(err)
				}
			})
		}
		all.Wait()
		r.settle(id)
		r.expect(id, "09:00 end_turn")
		if agents := must(r.Agents.List(t.Context(), supervisor.Filter{})); len(agents) != 1 {
			t.Errorf("%d agents", len(agents))
		}
	})
}

func TestEachHostFiresItsOwn(t *testing.T) {
	db := dbtest.Open(t, dbtest.Postgres(t))
	here, there := newRig(t, db, "here"), newRig(t, db, "there")
	id := here.hourly(Settings{}, "say hello")
	there.pass(time.Hour)
	there.expect(id, "")
	if _, err := there.RunNow(t.Context(), id); !errors.Is(err, supervisor.ErrElsewhere) {
		t.Error(err)
	}
	here.pass(time.Hour)
	here.settle(id)
	must(there.SetPaused(t.Context(), id, true))
	here.pass(time.Hour)
	there.expect(id, "09:00 end_turn")
}

func TestBadSettings(t *testing.T) {
	r := newRig(t, dbtest.Open(t, dbtest.SQLite(t)), "here")
	r.hourly(Settings{Name: "taken"}, "say hello")
	for want, change := range map[string]func(*Settings){
		"either a cron line":  func(c *Settings) { c.EveryMS = 1000 },
		"between a second":    func(c *Settings) { c.Timing = Timing{EveryMS: -5} },
		"has 6":               func(c *Settings) { c.Cron = "0 0 9 * * *" },
		"(60)":                func(c *Settings) { c.Cron = "60 * * * *" },
		"never comes due":     func(c *Settings) { c.Cron = "0 0 30 2 *" },
		"apart from":          func(c *Settings) { c.Cron = "CRON_TZ=UTC 0 9 * * *" },
		"no time zone is":     func(c *Settings) { c.Zone = "Mars/Olympus" },
		"up to 64 letters":    func(c *Settings) { c.Name = "a/b" },
		"called TAKEN":        func(c *Settings) { c.Name = "TAKEN" },
		"skip or allow":       func(c *Settings) { c.Overlap = "queue" },
		"once or skip":        func(c *Settings) { c.Missed = "all" },
		"no agent is called":  func(c *Settings) { c.Start.Kind = "nobody" },
		"either an agent":     func(c *Settings) { c.To = "a" },
		`"nobody": not found`: func(c *Settings) { c.Start, c.To = nil, "nobody" },
	} {
		c := Settings{Timing: Timing{Cron: "@daily"}, Start: &supervisor.Spec{Kind: "fake", Dir: t.TempDir()}}
		change(&c)
		if _, err := r.Create(t.Context(), c, "say hello"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if files := must(os.ReadDir(r.Dir)); len(files) != 1 || must(files[0].Info()).Mode() != 0o600 {
		t.Errorf("prompts: %v", files)
	}
}
