package ledger

import (
	"context"
	"errors"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

func TestMain(m *testing.M) {
	if source := os.Getenv(victimEnv); source != "" {
		panic(serveUntilKilled(source))
	}
	dbtest.Main(m)
}

const cent = money.Cent

// A clock stands still until it is moved.
type clock struct{ ns atomic.Int64 }

func newClock() *clock {
	c := new(clock)
	c.ns.Store(time.Date(2027, 3, 30, 23, 58, 0, 0, time.UTC).UnixNano()) // a Tuesday
	return c
}

func (c *clock) now() time.Time          { return time.Unix(0, c.ns.Load()).UTC() }
func (c *clock) advance(d time.Duration) { c.ns.Add(int64(d)) }

// A failer is a testing.TB or a rapid.T.
type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// calm never ticks, so it flushes only when the journal is long, and never beats.
func calm(now func() time.Time) timing {
	return timing{now: now, tick: time.Hour, flushAfter: flushEvery, deadAfter: 10}
}

// brisk ticks often, and takes a replica for dead after so many ticks.
func brisk(deadAfter int) timing {
	return timing{now: time.Now, tick: 10 * time.Millisecond, flushAfter: flushEvery, deadAfter: deadAfter}
}

func start(t testing.TB, db *sqldb.DB, timing timing) *Ledger {
	t.Helper()
	l, err := open(t.Context(), db, timing)
	must(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
		defer cancel()
		must(t, l.Close(ctx))
	})
	return l
}

// crash stops l as a kill would: it writes nothing more.
func crash(l *Ledger) {
	l.stop()
	l.queue.wakeWriter()
	<-l.stopped
}

func newKey(t failer, db *sqldb.DB, k keys.Key) *keys.Key {
	t.Helper()
	key, _, err := keys.NewStore(db).Create(context.Background(), k)
	must(t, err)
	return key
}

func newTeam(t failer, db *sqldb.DB, a keys.Account) *keys.Account {
	t.Helper()
	team, err := keys.NewStore(db).CreateTeam(context.Background(), a)
	must(t, err)
	return team
}

// observer is a ledger that only the helpers which read can use.
func observer(db *sqldb.DB) *Ledger {
	l := new(Ledger)
	l.writer.init(context.Background(), db, calm(time.Now))
	return l
}

func newCall(l *Ledger, k *keys.Key) *Call {
	c := &Call{Key: k.Name, Model: "fast", Dialect: llm.Chat}
	holdOf(l, k, c)
	return c
}

// holds has the hold of each call that a test has made.
var holds sync.Map

func holdOf(l *Ledger, k *keys.Key, c *Call) *Hold {
	if h, ok := holds.Load(c); ok {
		return h.(*Hold)
	}
	h := new(l.NewHold(k, c))
	holds.Store(c, h)
	return h
}

// claim reserves for one more attempt, as the gateway does.
func claim(l *Ledger, k *keys.Key, c *Call, claim Claim) error {
	pending := Attempt{Provider: "acme", Model: "acme-small", Usage: llm.Usage{Input: 10, Output: 4000}, Cost: &claim.Amount}
	c.Attempts = append(c.Attempts, pending)
	err := holdOf(l, k, c).Reserve(claim)
	if err != nil {
		c.Attempts = c.earlier()
	}
	return err
}

func attempt(l *Ledger, k *keys.Key, c *Call, amount money.USD) error {
	return claim(l, k, c, Claim{Amount: amount})
}

// answer ends the pending attempt.
func answer(c *Call, reason end.Reason, cost money.USD) {
	a := &c.Attempts[len(c.Attempts)-1]
	a.Status, a.Ending, a.Cost = 200, end.New(reason, end.FromProvider), &cost
	a.Usage = llm.Usage{Input: 10, Output: 100, Source: llm.Reported}
}

func settle(l *Ledger, c *Call) error {
	c.Ending, c.Usage, c.Cost = end.New(end.Budget, end.FromFinis), llm.Usage{}, new(costOf(c.Attempts))
	for _, a := range c.Attempts {
		c.Ending, c.Usage = a.Ending, c.Usage.Add(a.Usage)
	}
	return holdOf(l, nil, c).Settle()
}

func held(t failer, l *Ledger, k *keys.Key, amount money.USD) *Call {
	t.Helper()
	c := newCall(l, k)
	must(t, attempt(l, k, c, amount))
	return c
}

func finish(t failer, l *Ledger, c *Call, cost money.USD) {
	t.Helper()
	answer(c, end.EndTurn, cost)
	must(t, settle(l, c))
}

func refusal(t failer, err error, code end.Code) Refusal {
	t.Helper()
	r, ok := errors.AsType[*Refusal](err)
	if !ok || r.Ending.Code != code {
		t.Fatalf("got %v, want a refusal as %s", err, code)
	}
	return *r
}

func budget(t failer, l *Ledger, k *keys.Key) Budget {
	t.Helper()
	budgets, err := ReadBudgets(context.Background(), l.writer.db, l.writer.now(), k)
	must(t, err)
	return budgets[0]
}

func wantMoney(t failer, l *Ledger, k *keys.Key, spent, held money.USD) {
	t.Helper()
	if b := budget(t, l, k); b.Spent != spent || b.Held != held {
		t.Fatalf("%s has spent %v and holds %v, want %v and %v", k.Name, b.Spent, b.Held, spent, held)
	}
}

// total sums the calls that ended with one of reasons, or all calls, from the totals and the journal.
func total(t failer, l *Ledger, reasons ...end.Reason) Totals {
	t.Helper()
	var all Sums
	add := func(reason end.Reason, sums Sums) {
		if len(reasons) == 0 || slices.Contains(reasons, reason) {
			all.Add(&sums, +1)
		}
	}
	must(t, l.writer.db.Read(context.Background(), func(tx *sqldb.Tx) error {
		unflushed, err := ReadUnflushed(tx, 0, math.MaxInt64)
		for _, c := range unflushed {
			for _, sums := range c.Shares() {
				add(c.Reason(), sums)
			}
		}
		query := "SELECT reason, " + strings.Join(SumColumns[:], ", ") +
			" FROM totals WHERE dimension = '' AND span = ? AND reason_group <> ''"
		return errors.Join(err, tx.Query(query, Day).Each(func(row sqldb.Row) error {
			var reason end.Reason
			var sums Sums
			dest := []any{&reason}
			for i := range sums {
				dest = append(dest, &sums[i])
			}
			err := row.Scan(dest...)
			add(reason, sums)
			return err
		}))
	}))
	return all.Totals()
}

// records returns the finished calls with IDs from first to last, from the tables and the journal.
func records(t failer, l *Ledger, first, last ID) (calls []*Call) {
	t.Helper()
	must(t, l.writer.db.Read(context.Background(), func(tx *sqldb.Tx) error {
		stored, errStored := ReadCalls(tx, "WHERE id BETWEEN ? AND ? ORDER BY id", int64(first), int64(last))
		unflushed, errUnflushed := ReadUnflushed(tx, first, last)
		calls = slices.Concat(stored, unflushed)
		return errors.Join(errStored, errUnflushed)
	}))
	return calls
}

func record(t failer, l *Ledger, id ID) *Call {
	t.Helper()
	calls := records(t, l, id, id)
	if len(calls) != 1 {
		t.Fatalf("%v has %d records", id, len(calls))
	}
	return calls[0]
}

func count(t failer, db *sqldb.DB, table string) (n int) {
	t.Helper()
	must(t, db.Query(context.Background(), "SELECT COUNT(*) FROM "+table).Scan(&n))
	return n
}

func store(t failer, db *sqldb.DB, calls ...*Call) {
	t.Helper()
	must(t, db.Write(context.Background(), func(tx *sqldb.Tx) error {
		Store(tx, calls)
		return nil
	}))
}

func eventually(t failer, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// newCaller returns a function that makes one whole call, and itself allocates nothing.
func newCaller(l *Ledger) func(*keys.Key, Tags) error {
	c, attempts, cost := new(Call), make([]Attempt, 1), new(money.USD(1020))
	done := end.Ending{Reason: end.EndTurn, Source: end.FromProvider, Native: "stop"}.Fill()
	return func(k *keys.Key, tags Tags) error {
		*c = Call{Tags: tags, Key: k.Name, Model: "fast", Dialect: llm.Chat, Attempts: attempts}
		attempts[0] = Attempt{Provider: "acme", Model: "acme-small", Usage: llm.Usage{Input: 100, Output: 4000}, Cost: cost}
		h := l.NewHold(k, c)
		if err := h.Reserve(Claim{Amount: 4 * cent}); err != nil {
			return err
		}
		c.Ending, c.Usage, c.Cost, c.DurationMS = done, llm.Usage{Input: 10, Output: 100, Source: llm.Reported}, cost, 412
		attempts[0].Status, attempts[0].Ending, attempts[0].Usage = 200, c.Ending, c.Usage
		return h.Settle()
	}
}
