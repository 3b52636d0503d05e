package ledger

import (
	"cmp"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
)

func checkRanking(t *rapid.T, r *Reader, f Filter, calls []*Call) {
	type place struct {
		name        string
		cost, calls int64
	}
	d, n := rapid.SampledFrom([]Dimension{ByKey, ByAgent, ByModel}).Draw(t, "of"), rapid.IntRange(1, 3).Draw(t, "top")
	places, rest := map[string]place{}, place{}
	for _, c := range calls {
		name := map[Dimension]string{ByKey: c.Key, ByAgent: c.Agent, ByModel: c.Model}[d]
		places[name] = place{name, places[name].cost + int64(*c.Cost), places[name].calls + 1}
		rest.cost, rest.calls = rest.cost+int64(*c.Cost), rest.calls+1
	}
	delete(places, "")
	want := slices.SortedFunc(maps.Values(places), func(a, b place) int {
		return cmp.Or(cmp.Compare(b.cost, a.cost), cmp.Compare(b.calls, a.calls), cmp.Compare(a.name, b.name))
	})[:min(n, len(places))]
	ranking, err := r.Rank(t.Context(), f, d, n, rapid.SampledFrom([][]Dimension{nil, {ByHour, ByGroup}}).Draw(t, "by")...)
	must(t, err)
	var got []place
	for _, rank := range ranking.Top {
		p := place{name: rank.Name}
		for _, row := range rank.Rows {
			p.cost, p.calls = p.cost+int64(row.Cost), p.calls+row.Calls
		}
		got, rest.cost, rest.calls = append(got, p), rest.cost-p.cost, rest.calls-p.calls
	}
	left := ranking.Rest()
	if !slices.Equal(got, want) || ranking.More != (len(places) > n) || rest != (place{"", int64(left.Cost), left.Calls}) {
		t.Fatalf("ranked %v, more %t, leaving %+v; want %v, leaving %v", got, ranking.More, left, want, rest)
	}
}

func TestWindowsFollowTheClock(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		clock, timing := newClock(), brisk(1000)
		timing.now = clock.now
		l := start(t, db, timing)
		finish(t, l, held(t, l, newKey(t, db, keys.Key{Name: "ci"}), cent), 7)
		const day = 24 * time.Hour
		for _, step := range []struct {
			by   time.Duration
			want [3]int64
		}{{0, [3]int64{7, 7, 7}}, {day, [3]int64{7, 7, 0}}, {6 * day, [3]int64{7, 0, 0}}, {23 * day, [3]int64{}}, {-30 * day, [3]int64{7, 7, 7}}} {
			clock.advance(step.by)
			eventually(t, "the windows move by "+step.by.String(), func() bool {
				var got [3]int64
				err := db.Query(t.Context(), "SELECT month_cost, week_cost, day_cost FROM standings WHERE name = 'ci' AND reason = ''").Scan(&got[0], &got[1], &got[2])
				return err == nil && got == step.want
			})
		}
	})
}
