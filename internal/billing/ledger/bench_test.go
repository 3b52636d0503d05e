//go:build unix

package ledger

import (
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/finis/finis/end"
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

func drive(b *testing.B, l *Ledger, k *keys.Key, callers, calls int) {
	var wg sync.WaitGroup
	var made atomic.Int64
	for range callers {
		wg.Go(func() {
			for caller := newCaller(l, k); made.Add(1) <= int64(calls); {
				if err := caller(); err != nil {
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
				drive(b, l, k, callers, b.N)
				must(b, l.Close(b.Context()))
				b.ReportMetric(float64(cpuTime()-before)/float64(b.N), "cpu-ns/op")
				b.ReportMetric(float64(l.writer.seq)/float64(b.N), "commits/op")
			})
		})
	}
}

// BenchmarkCallWithTenMillionStored takes turns with an empty ledger, and reports the ratio of their CPU times.
func BenchmarkCallWithTenMillionStored(b *testing.B) {
	var turns [2]func()
	var used [2]time.Duration
	for i, stored := range []int{0, 10_000_000} {
		db := dbtest.Open(b, dbtest.SQLite(b))
		fill(b, db, stored, time.Now().Add(-time.Hour))
		l, err := Open(b.Context(), db)
		must(b, err)
		defer func() { must(b, l.Close(b.Context())) }()
		k := newKey(b, db, keys.Key{Name: "bench", Budget: new(1e6 * money.Dollar)})
		turns[i] = func() {
			before := cpuTime()
			drive(b, l, k, 32, 10*flushEvery)
			used[i] += cpuTime() - before
		}
	}
	for b.Loop() {
		turns[0]()
		turns[1]()
	}
	b.ReportMetric(float64(used[1])/float64(used[0]), "x-empty")
}

// BenchmarkRead measures reads of thirty days of calls, with one agent for each thousand.
func BenchmarkRead(b *testing.B) {
	for _, calls := range []int{10_000, 1_000_000} {
		b.Run(fmt.Sprint(calls), func(b *testing.B) {
			onEngines(b, func(b *testing.B, db *sqldb.DB) {
				now := time.Date(2027, 3, 30, 12, 34, 56, 0, time.UTC)
				r, newest := NewReader(db), fill(b, db, calls, now)
				day := Filter{Since: now.Add(-24 * time.Hour)}
				for name, read := range map[string]func() (any, error){
					"call":         func() (any, error) { return r.Call(b.Context(), newest.String()) },
					"list":         func() (any, error) { return r.Calls(b.Context(), Filter{}, 0, 50) },
					"list-reason":  func() (any, error) { return r.Calls(b.Context(), Filter{Reason: end.MaxTokens}, 0, 50) },
					"list-day":     func() (any, error) { return r.Calls(b.Context(), day, 0, 50) },
					"list-agent":   func() (any, error) { return r.Calls(b.Context(), Filter{Agent: "agent3"}, 0, 50) },
					"turn":         func() (any, error) { return r.Turn(b.Context(), "turn7") },
					"usage-model":  func() (any, error) { return r.Usage(b.Context(), Filter{}, ByModel) },
					"usage-key":    func() (any, error) { return r.Usage(b.Context(), Filter{}, ByKey) },
					"usage-agent":  func() (any, error) { return r.Usage(b.Context(), Filter{Agent: "agent3"}) },
					"usage-hourly": func() (any, error) { return r.Usage(b.Context(), day, ByHour, ByReason) },
				} {
					b.Run(name, func(b *testing.B) {
						for b.Loop() {
							_, err := read()
							must(b, err)
						}
					})
				}
			})
		})
	}
}

func fill(b *testing.B, db *sqldb.DB, calls int, until time.Time) (newest ID) {
	const month = 30 * 24 * time.Hour
	var list codec
	for i := range calls {
		c := &Call{Key: fmt.Sprint("key", i%3), Model: fmt.Sprint("model", i%4), Cost: new(cent), Ending: end.Ending{Reason: end.EndTurn}}
		c.StartedAt = until.Add(month/time.Duration(calls)*time.Duration(i) - month)
		c.ID = ID(c.StartedAt.UnixMilli()-idEpochMS) << (countBits + nodeBits)
		c.Agent, c.Turn = fmt.Sprint("agent", i/1000), fmt.Sprint("turn", i/20)
		if i%97 == 0 {
			c.Ending.Reason = end.MaxTokens
		}
		newest = c.ID
		if list.settledCall(&c.ID, new(appendRecord(nil, c))); i%10_000 == 9_999 {
			must(b, db.Write(b.Context(), func(tx *sqldb.Tx) error { return storeCalls(tx, list.b) }))
			list.b = nil
		}
	}
	return newest
}
