package ledger

import (
	"testing"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
)

func TestFilingGoesOnInPartsAfterAFailure(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		const calls = 250
		k, l := newKey(t, db, keys.Key{Name: "ci"}), start(t, db, calm(time.Now))
		held(t, l, k, cent)
		for range calls {
			finish(t, l, held(t, l, k, cent), cent)
		}
		crash(l) // from here the test is the writer, and its context has ended
		l.w.file()
		l.w.ctx = t.Context()
		must(t, l.w.resync())
		filed := func() (n int) {
			must(t, db.Query(t.Context(), "SELECT COUNT(*) FROM calls").Scan(&n))
			if sum := total(t, l.Reader, Filter{}); sum.Calls != calls || sum.Cost != calls*cent {
				t.Fatalf("with %d filed, the totals are %+v", n, sum)
			}
			return n
		}
		if !l.w.fileSome() || filed() == 0 || filed() == calls {
			t.Fatalf("the first part has %d calls", filed())
		}
		l.w.stale = true // so that the rest comes from the journal
		must(t, l.w.resync())
		if l.w.file(); filed() != calls || len(l.w.open) != 1 || l.w.behind {
			t.Errorf("%d calls are filed, and %d open", filed(), len(l.w.open))
		}
	})
}
