package hooks

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/config"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func webhook(t *testing.T, serve http.HandlerFunc) Hook {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	h := NewHook(config.Hook{On: []config.Event{config.TurnEnded, config.BudgetReached}, URL: config.URL(server.URL + "/secret-path")})
	check(h.SignWith(NewSecret()))
	return h
}

func newOutbox(db *sqldb.DB, hooks ...Hook) *Outbox {
	return New(Config{DB: db, Keys: keys.NewStore(db), Host: "here", Hooks: hooks, Retries: []time.Duration{0, 10 * time.Millisecond}})
}

func endTurn(t *testing.T, o *Outbox) {
	check(o.cfg.DB.Write(t.Context(), func(tx *sqldb.Tx) error {
		return o.TurnEnded(tx, supervisor.Agent{ID: "agent_a"}, supervisor.Turn{ID: "turn_a", Ending: new(end.New(end.EndTurn, end.FromAgent))})
	}))
	o.Committed()
}

func until(t *testing.T, o *Outbox, ok func([]Delivery) bool) []Delivery {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		if all := must(o.List(t.Context())); ok(all) {
			return all
		} else if time.Now().After(deadline) {
			t.Fatalf("still %+v", all)
		}
	}
}

func givenUp(all []Delivery) bool { return len(all) == 1 && all[0].NextAt.IsZero() }

func TestARedirectIsAFailureThatIsRetriedAndShown(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		var ids sync.Map
		var mended atomic.Bool
		o := newOutbox(db, webhook(t, func(w http.ResponseWriter, r *http.Request) {
			ids.Store(r.Header.Get("Webhook-Id"), true)
			if r.URL.Path == "/secret-path" && !mended.Load() {
				http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
			}
		}))
		defer o.Start()()
		endTurn(t, o)
		d := until(t, o, givenUp)[0]
		if d.Attempts != 3 || !strings.Contains(d.Failure, "307") || strings.Contains(d.Hook+d.Failure, "secret-path") {
			t.Errorf("got %+v", d)
		}
		mended.Store(true)
		must(o.Retry(t.Context()))
		until(t, o, func(all []Delivery) bool { return len(all) == 0 })
		for id := range ids.Range {
			if id != d.Event.ID {
				t.Errorf("an attempt had the id %s, not %s", id, d.Event.ID)
			}
		}
	})
}

func TestASlowHookKeepsNoOtherWaitingAndLosesNothing(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		const events = 3 * atOnce
		var taken atomic.Int32
		free := make(chan struct{})
		slow := webhook(t, func(http.ResponseWriter, *http.Request) { <-free })
		o := newOutbox(db, slow, webhook(t, func(http.ResponseWriter, *http.Request) { taken.Add(1) }))
		stop := o.Start()
		for range events {
			endTurn(t, o)
		}
		until(t, o, func(all []Delivery) bool { return len(all) == events && taken.Load() == events })
		stop()
		close(free)
		until(t, o, func(all []Delivery) bool { return len(all) == events && all[events-1].Attempts == 0 })
		defer o.Start()()
		until(t, o, func(all []Delivery) bool { return len(all) == 0 })
	})
}

func TestWhatARemovedHookIsOwedIsShown(t *testing.T) {
	o := newOutbox(dbtest.Open(t, dbtest.SQLite(t)), webhook(t, http.NotFound))
	endTurn(t, o)
	o.SetHooks(nil)
	defer o.Start()()
	if d := until(t, o, givenUp)[0]; !strings.Contains(d.Failure, "no longer configured") || must(o.Clear(t.Context())) != 1 {
		t.Errorf("got %+v", d)
	}
}
