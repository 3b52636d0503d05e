package ledger

import (
	"context"
	"errors"
	"os"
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

// calm never ticks, so it files only when the journal is long, and never beats.
func calm(now func() time.Time) timing { return timing{now: now, tick: time.Hour, deadAfter: 10} }

// brisk ticks often, and takes a replica for dead after so many ticks.
func brisk(deadAfter int) timing {
	return timing{now: time.Now, tick: 10 * time.Millisecond, deadAfter: deadAfter}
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

// reader reads l's database by l's clock.
func reader(l *Ledger) *Reader { return &Reader{db: l.writer.db, now: l.writer.now} }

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
	budgets, err := reader(l).Budgets(context.Background(), k)
	must(t, err)
	return budgets[0]
}

func wantMoney(t failer, l *Ledger, k *keys.Key, spent, held money.USD) {
	t.Helper()
	if b := budget(t, l, k); b.Spent != spent || b.Held != held {
		t.Fatalf("%s has spent %v and holds %v, want %v and %v", k.Name, b.Spent, b.Held, spent, held)
	}
}

func total(t failer, l *Ledger, f Filter) Totals {
	t.Helper()
	rows, err := reader(l).Usage(context.Background(), f)
	must(t, err)
	return rows[0].Totals
}

func record(t failer, l *Ledger, id ID) *Call {
	t.Helper()
	c, err := reader(l).Call(context.Background(), id.String())
	must(t, err)
	return c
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
func newCaller(l *Ledger, k *keys.Key) func() error {
	c, attempts, cost := new(Call), make([]Attempt, 1), new(money.USD(1020))
	done := end.Ending{Reason: end.EndTurn, Source: end.FromProvider, Native: "stop"}.Fill()
	return func() error {
		*c = Call{ID: l.NewID(), Key: k.Name, Model: "fast", Dialect: llm.Chat, Attempts: attempts}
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
