package ledger

import (
	"strconv"
	"testing"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
)

func TestPruneKeepsTotals(t *testing.T) {
	const old = 2*pruneAtOnce + 5
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		k, l := newKey(t, db, keys.Key{Name: "ci"}), start(t, db, calm(time.Now))
		recent := held(t, l, k, cent)
		recent.Tags = Tags{"env": "ci"}
		finish(t, l, recent, cent)
		must(t, l.Close(t.Context()))
		var calls []*Call
		for i := range old {
			c := &Call{Key: "ci", StartedAt: time.Now().Add(-48*time.Hour - time.Duration(i)*time.Second), Cost: new(cent)}
			c.ID, c.Tags = FirstIDAt(c.StartedAt), Tags{"env": "ci", "shard": strconv.Itoa(i % 3)}
			c.Attempts = make([]Attempt, 2)
			calls = append(calls, c)
		}
		store(t, db, calls...)
		before := total(t, l)

		n, err := Prune(t.Context(), db, time.Now().Add(-24*time.Hour))
		must(t, err)
		left := [...]int{count(t, db, "calls"), count(t, db, "call_tags"), count(t, db, "attempts")}
		if n != old || left != [...]int{1, 1, 0} || record(t, l, recent.ID).Tags["env"] != "ci" {
			t.Errorf("deleted %d, and left %v calls, tags and attempts", n, left)
		}
		if after := total(t, l); after != before || after.Cost != (old+1)*cent {
			t.Errorf("the totals changed to %+v", after)
		}
		wantMoney(t, l, k, cent, 0)
	})
}
