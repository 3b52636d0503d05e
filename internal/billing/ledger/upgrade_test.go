package ledger

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/sync/errgroup"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
)

// storeFormat1 writes totals for calls as format 1 did, and the records of those from kept on.
// cmd/finis has homes that the release itself wrote.
func storeFormat1(t *testing.T, db *sqldb.DB, calls []*Call, kept int) {
	type cell struct {
		grain, start int64
		reason       end.Reason
	}
	cells := map[cell]*tally{}
	must(t, db.Write(t.Context(), func(tx *sqldb.Tx) error {
		for i, c := range calls {
			for _, sums := range c.Shares() {
				for grain, span := range map[int64]int64{Minute + 2: Minute, Hour: Hour, Day: Day} {
					addTally(cells, cell{grain, Floor(c.StartedAt.UnixMilli(), span), c.Reason()}, &tally{c.ID, c.ID, sums}, +1)
				}
			}
			if i >= kept {
				var attribution codec
				attribution.attribution(c)
				record := appendRecord(nil, c)
				record[0] = 1
				tx.Queue("INSERT INTO calls_format1 VALUES (?, ?)", int64(c.ID), record[:len(record)-len(attribution.b)])
			}
		}
		insert := "INSERT INTO totals_format1 (grain, start, reason, model, key_name, agent, first_id, last_id, " +
			strings.Join(SumColumns[:12], ", ") + ") VALUES (?, ?, ?, 'fast', 'ci', '', " + sqldb.Marks(14) + ")"
		for at, tally := range cells {
			args := []any{at.grain, at.start, string(at.reason), int64(tally.first), int64(tally.last)}
			for _, n := range tally.sums[:12] {
				args = append(args, n)
			}
			tx.Queue(insert, args...)
		}
		return nil
	}))
}

func TestAnUpgradeThatIsInterruptedLosesNothing(t *testing.T) {
	const pruned = 1001 // which ends inside a minute
	var calls []*Call
	var want Totals
	for i := range pruned + upgradeAtOnce + 7 {
		c := sample()
		c.StartedAt = c.StartedAt.Add(time.Duration(i/4) * 7 * time.Minute)
		if i > 2*pruned {
			c.StartedAt = calls[2*pruned].StartedAt
		}
		c.ID = FirstIDAt(c.StartedAt) + ID(i)
		if i%5 == 0 {
			c.Ending = end.New(end.MaxTokens, end.FromProvider)
		}
		for _, sums := range c.Shares() {
			want = want.Plus(sums.Totals())
		}
		calls = append(calls, c)
	}
	wantWhole := func(t *testing.T, db *sqldb.DB) {
		if got := total(t, observer(db)); got != want || got.Waste.CutOff == 0 {
			t.Errorf("the totals are %+v, want %+v", got, want)
		}
		got := records(t, observer(db), 0, math.MaxInt64)
		if len(got) != len(calls)-pruned {
			t.Fatalf("%d calls have records", len(got))
		}
		for i := 0; i < len(got); i += 101 {
			if diff := cmp.Diff(calls[pruned+i], got[i], cmpopts.IgnoreUnexported(Call{})); diff != "" {
				t.Fatal(diff)
			}
		}
	}
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		storeFormat1(t, db, calls, pruned)
		var reached []int64
		// Each try ends after the first step that gets further.
		for err := context.Canceled; err != nil; {
			ctx, interrupt := context.WithCancel(t.Context())
			err = Upgrade(ctx, db, func(done, _ int64) {
				if len(reached) == 0 || done > reached[len(reached)-1] {
					reached = append(reached, done)
					interrupt()
				}
			})
			interrupt()
			if err != nil && !errors.Is(err, context.Canceled) {
				t.Fatal(err)
			}
		}
		if len(reached) < 5 || reached[len(reached)-1] != want.Calls {
			t.Errorf("it stopped at %v of %d calls", reached, want.Calls)
		}
		wantWhole(t, db)
	})
	t.Run("replicas at once", func(t *testing.T) {
		db := dbtest.Open(t, dbtest.Postgres(t))
		storeFormat1(t, db, calls, pruned)
		var replicas errgroup.Group
		for range 3 {
			replicas.Go(func() error { return Upgrade(t.Context(), db, nil) })
		}
		must(t, replicas.Wait())
		wantWhole(t, db)
	})
}

func TestAnUpgradedKeyHasItsSpendInEveryPeriod(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		key := newKey(t, db, keys.Key{Name: "ci"})
		now := time.Now().Truncate(time.Millisecond)
		var calls []*Call
		for _, at := range []time.Time{now.AddDate(0, -2, 0), now} {
			c := sample()
			c.ID, c.KeyID, c.StartedAt = FirstIDAt(at), key.ID, at
			calls = append(calls, c)
		}
		storeFormat1(t, db, calls, 0)
		_, err := db.Exec(t.Context(), "INSERT INTO meters (account, life_spent) VALUES (?, 7)", key.ID)
		must(t, errors.Join(err, Upgrade(t.Context(), db, nil)))

		own, monthly := *key, *key
		monthly.Period = keys.Month
		got, err := ReadBudgets(t.Context(), db, now, &own, &monthly)
		must(t, err)
		if got[0].Spent != 7 || got[1].Spent != *calls[1].Cost {
			t.Errorf("it has spent %v in its own period, and %v this month", got[0].Spent, got[1].Spent)
		}
	})
}
