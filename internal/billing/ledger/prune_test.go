package ledger

import (
	"slices"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
)

func TestPruneKeepsTotals(t *testing.T) {
	const old = 2*maxPage + 5
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		k, l := newKey(t, db, keys.Key{Name: "ci"}), start(t, db, calm(time.Now))
		recent, list := held(t, l, k, cent), codec{}
		finish(t, l, recent, cent)
		must(t, l.Close(t.Context()))
		for i := range old {
			c := &Call{Key: "ci", Model: "fast", StartedAt: time.Now().Add(-time.Duration(48+i) * time.Hour), Cost: new(cent)}
			c.ID, c.Ending = ID(c.StartedAt.UnixMilli()-idEpochMS)<<(countBits+nodeBits), end.New(end.MaxTokens, end.FromProvider)
			list.settledCall(&c.ID, new(appendRecord(nil, c)))
		}
		var marksBefore, marksAfter int
		must(t, db.Query(t.Context(), "SELECT COUNT(*) FROM marks").Scan(&marksBefore))
		must(t, db.Write(t.Context(), func(tx *sqldb.Tx) error { return storeCalls(tx, list.b) }))
		before, err := reader(l).Usage(t.Context(), Filter{}, ByDay, ByKey, ByReason)
		must(t, err)

		n, err := Prune(t.Context(), db, time.Now().Add(-24*time.Hour))
		must(t, err)
		left, err := reader(l).Calls(t.Context(), Filter{Key: "ci"}, 0, 9)
		must(t, err)
		must(t, db.Query(t.Context(), "SELECT COUNT(*) FROM marks").Scan(&marksAfter))
		if n != old || len(left) != 1 || left[0].ID != recent.ID || marksAfter != marksBefore {
			t.Errorf("deleted %d, and left %d calls and %d marks in place of %d", n, len(left), marksAfter, marksBefore)
		}
		after, err := reader(l).Usage(t.Context(), Filter{}, ByDay, ByKey, ByReason)
		if must(t, err); !slices.Equal(before, after) || total(t, l, Filter{}).Cost != (old+1)*cent {
			t.Errorf("the totals changed to %+v", after)
		}
		wantMoney(t, l, k, cent, 0)
	})
}
