package ledger

import (
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
)

func TestOverrideEnding(t *testing.T) {
	withheld := end.Ending{Reason: end.Error, Source: end.FromFinis, Code: end.InternalAccounting}.Fill()
	for name, fault := range map[string]dbtest.Fault{"commit lost": dbtest.LoseCommit, "answer lost": dbtest.LoseAnswer} {
		t.Run(name, func(t *testing.T) {
			proxy := dbtest.NewProxy(t, dbtest.Postgres(t))
			db := dbtest.Open(t, proxy.URL)
			k, l := newKey(t, db, keys.Key{Name: "ci"}), start(t, db, calm(time.Now))
			c := held(t, l, k, 30*cent)
			answer(c, end.EndTurn, cent)
			proxy.Set(fault)
			if settle(l, c) == nil {
				t.Fatal("the settlement got through")
			}
			holdOf(l, k, c).OverrideEnding(withheld)
			proxy.Set(dbtest.Healthy)
			eventually(t, "the override", func() bool { return l.Ping(t.Context()) == nil && len(l.queue.peekOverrides()) == 0 })

			wantMoney(t, l, k, cent, 0)
			if got := record(t, l, c.ID); got.Ending != withheld || !got.Attempts[0].Ending.Finished() {
				t.Errorf("got %+v", got)
			}
			if sum := total(t, l, end.Error); sum != total(t, l) || sum.Calls != 1 || sum.Waste != (Waste{Broken: cent}) {
				t.Errorf("got %+v", sum)
			}
		})
	}
}

func TestLongBacklogAfterBeingTakenForDead(t *testing.T) {
	const calls = 300
	source := dbtest.Postgres(t)
	proxy, db := dbtest.NewProxy(t, source), dbtest.Open(t, source)
	k, l := newKey(t, db, keys.Key{Name: "ci"}), start(t, dbtest.Open(t, proxy.URL), calm(time.Now))
	proxy.Set(dbtest.Down)
	for range calls {
		if settle(l, newCall(l, k)) == nil {
			t.Fatal("a settlement got through")
		}
	}
	_, err := db.Exec(t.Context(), "DELETE FROM replicas")
	must(t, err)
	proxy.Set(dbtest.Far)
	eventually(t, "catching up", func() bool { return l.Ping(t.Context()) == nil })
	if sum := total(t, l); sum.Calls != calls {
		t.Errorf("got %+v", sum)
	}
}
