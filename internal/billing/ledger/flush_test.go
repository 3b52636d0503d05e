package ledger

import (
	"testing"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
)

func TestFlushingGoesOnInPartsAfterAFailure(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		const calls = 250
		k, l := newKey(t, db, keys.Key{Name: "ci"}), start(t, db, calm(time.Now))
		held(t, l, k, cent)
		for range calls {
			finish(t, l, held(t, l, k, cent), cent)
		}
		crash(l) // from here the test is the writer, and its context has ended
		l.writer.flushJournal()
		l.writer.ctx = t.Context()
		must(t, l.writer.resync())
		filed := func() (n int) {
			must(t, db.Query(t.Context(), "SELECT COUNT(*) FROM calls").Scan(&n))
			if sum := total(t, l); sum.Calls != calls || sum.Cost != calls*cent {
				t.Fatalf("with %d filed, the totals are %+v", n, sum)
			}
			return n
		}
		if l.writer.flushPart() != nil || filed() == 0 || filed() == calls {
			t.Fatalf("the first part has %d calls", filed())
		}
		l.writer.isUnsure = true // so that the rest comes from the journal
		must(t, l.writer.resync())
		if l.writer.flushJournal(); filed() != calls || len(l.writer.journal.open) != 1 || l.writer.isBehind {
			t.Errorf("%d calls are filed, and %d open", filed(), len(l.writer.journal.open))
		}
	})
}
