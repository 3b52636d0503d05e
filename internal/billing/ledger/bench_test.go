//go:build unix

package ledger

import (
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/money"
)

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func onEngines(b *testing.B, bench func(b *testing.B, db *sqldb.DB)) {
	b.Run("sqlite", func(b *testing.B) { bench(b, dbtest.Open(b, dbtest.SQLite(b))) })
	b.Run("postgres", func(b *testing.B) { bench(b, dbtest.Open(b, dbtest.Postgres(b))) })
}

func drive(b *testing.B, l *Ledger, all []*keys.Key, callers, calls int) {
	var wg sync.WaitGroup
	var made atomic.Int64
	for range callers {
		wg.Go(func() {
			caller := newCaller(l)
			for n := made.Add(1); n <= int64(calls); n = made.Add(1) {
				var tags Tags
				if len(all) > 1 {
					tags = benchTags[int(n)%len(benchTags)]
				}
				if err := caller(all[int(n)%len(all)], tags); err != nil {
					b.Error(err)
				}
			}
		})
	}
	wg.Wait()
}

// BenchmarkCall measures Hold and Settle in this process's CPU time. Run it with -cpu 1.
func BenchmarkCall(b *testing.B) {
	for _, callers := range []int{1, 32} {
		b.Run(fmt.Sprint(callers), func(b *testing.B) {
			onEngines(b, func(b *testing.B, db *sqldb.DB) {
				l, err := Open(b.Context(), db)
				must(b, err)
				k := newKey(b, db, keys.Key{Name: "bench", Budget: new(1e6 * money.Dollar)})
				b.ReportAllocs()
				b.ResetTimer()
				before := cpuTime()
				drive(b, l, []*keys.Key{k}, callers, b.N)
				must(b, l.Close(b.Context()))
				b.ReportMetric(float64(cpuTime()-before)/float64(b.N), "cpu-ns/op")
				b.ReportMetric(float64(l.writer.seq)/float64(b.N), "commits/op")
			})
		})
	}
}

// BenchmarkCallWithAMillionStored takes turns with an empty ledger, and reports the ratio of their CPU times.
// The calls come from a thousand keys in turn, and each has a tag.
func BenchmarkCallWithAMillionStored(b *testing.B) {
	var turns [2]func()
	var used [2]time.Duration
	for i, stored := range []int{0, 1_000_000} {
		db := dbtest.Open(b, dbtest.SQLite(b))
		var all []*keys.Key
		for n := range 1000 {
			all = append(all, newKey(b, db, keys.Key{Name: fmt.Sprint("key", n), Budget: new(1e6 * money.Dollar)}))
		}
		fill(b, db, stored, all)
		l := start(b, db, calm(time.Now))
		turns[i] = func() {
			before := cpuTime()
			drive(b, l, all, 32, 3*flushEvery)
			used[i] += cpuTime() - before
		}
	}
	for b.Loop() {
		turns[0]()
		turns[1]()
	}
	b.ReportMetric(float64(used[0].Microseconds())/float64(b.N*3*flushEvery), "µs-empty")
	b.ReportMetric(float64(used[1])/float64(used[0]), "x-empty")
}

// fill stores thirty days of calls.
func fill(b *testing.B, db *sqldb.DB, calls int, all []*keys.Key) {
	const month = 30 * 24 * time.Hour
	since := time.Now().Add(-month - time.Hour)
	var some []*Call
	for i := range calls {
		c := sample()
		c.StartedAt = since.Add(month / time.Duration(calls) * time.Duration(i))
		c.ID, c.Key = FirstIDAt(c.StartedAt), all[i%len(all)].Name
		c.Tags, c.Attempts[0].Cost = benchTags[i%len(benchTags)], c.Cost
		some = append(some, c)
		if len(some) == 10_000 {
			store(b, db, some...)
			some = nil
		}
	}
}

var benchTags = []Tags{{"project": "atlas"}, {"project": "borealis"}, {"project": "ceres"}}
