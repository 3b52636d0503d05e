package ledger

import (
	"errors"
	"fmt"
	"math/rand/v2"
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

const never = 1 << 30

func TestCrash(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		k := newKey(t, db, keys.Key{Name: "ci", Budget: new(money.Dollar), Concurrent: 3})
		const flushAfter = 64
		timing := calm(time.Now)
		timing.flushAfter = flushAfter
		dead := start(t, db, timing)
		answered, open, failedOver := held(t, dead, k, 30*cent), held(t, dead, k, 30*cent), held(t, dead, k, 20*cent)
		for range flushAfter / 2 { // the open holds live through a flush
			finish(t, dead, answered, 0)
			answered = held(t, dead, k, 30*cent)
		}
		finish(t, dead, answered, cent)
		answer(failedOver, end.Disconnected, 2*cent)
		must(t, attempt(dead, k, failedOver, 10*cent))
		crash(dead)

		l := start(t, db, brisk(3))
		if db.Postgres() {
			start(t, db, brisk(3))
			eventually(t, "recovery", func() bool { return budget(t, l, k).Held == 0 })
		}
		wantMoney(t, l, k, 43*cent, 0)
		if sum := total(t, l); sum.Calls != flushAfter/2+3 || sum.Cost != 43*cent {
			t.Errorf("got %+v", sum)
		}
		if got := record(t, l, answered.ID); !got.Ending.Finished() {
			t.Errorf("the answered call ended %v", got.Ending)
		}
		for c, cost := range map[*Call]money.USD{open: 30 * cent, failedOver: 12 * cent} {
			got := record(t, l, c.ID)
			if got.Ending.Reason != end.Shutdown || *got.Cost != cost || costOf(got.Attempts) != cost || got.Usage.Source != llm.Estimated {
				t.Errorf("got %+v", got)
			}
		}
		for range k.Concurrent {
			held(t, l, k, 0)
		}
	})
}

func TestPausedReplica(t *testing.T) {
	db := dbtest.Open(t, dbtest.Postgres(t))
	k := newKey(t, db, keys.Key{Name: "ci", Budget: new(money.Dollar)})
	paused := start(t, db, calm(time.Now))
	cheap, dear, unheld := held(t, paused, k, 30*cent), held(t, paused, k, 10*cent), newCall(paused, k)
	other := start(t, db, brisk(3))
	eventually(t, "recovery", func() bool { return budget(t, other, k).Held == 0 })
	must(t, other.Close(t.Context()))

	answer(cheap, end.Disconnected, cent)
	if err := attempt(paused, k, cheap, cent); !errors.Is(err, ErrTakenOver) {
		t.Errorf("a call that has ended was held again: %v", err)
	}
	answer(dear, end.EndTurn, 15*cent)
	for i, c := range []*Call{cheap, dear} {
		if err := settle(paused, c); !errors.Is(err, ErrTakenOver) {
			t.Errorf("a call that has ended was settled again: %v", err)
		}
		wantMoney(t, paused, k, []money.USD{40 * cent, 45 * cent}[i], 0)
	}
	must(t, attempt(paused, k, unheld, 10*cent))
	finish(t, paused, unheld, cent)
	wantMoney(t, paused, k, 46*cent, 0)
	if sum := total(t, paused, end.Shutdown); sum.Calls != 2 || sum.Cost != 45*cent {
		t.Errorf("got %+v", sum)
	}
}

func TestReplicasRaceOnOneBudget(t *testing.T) {
	t.Run("directly", func(t *testing.T) { raceOnOneBudget(t, dbtest.Postgres(t)) })
	t.Run("behind PgBouncer", func(t *testing.T) { raceOnOneBudget(t, dbtest.PgBouncer(t, dbtest.Postgres(t))) })
}

func raceOnOneBudget(t *testing.T, source string) {
	db := dbtest.Open(t, source)
	root := newKey(t, db, keys.Key{Name: "root", Budget: new(20 * money.Dollar)})
	var served, calls atomic.Int64
	var wg sync.WaitGroup
	for replica := range 3 {
		l := start(t, dbtest.Open(t, source), brisk(never))
		for caller := range 8 {
			k := newKey(t, db, keys.Key{Name: fmt.Sprint(replica, "-", caller), Parent: root.ID})
			wg.Go(func() {
				for spent := false; !spent; calls.Add(1) {
					c := newCall(l, k)
					err := attempt(l, k, c, 3*cent)
					if r, ok := errors.AsType[*Refusal](err); ok {
						spent, err = r.Ending.Code == end.BudgetSpent, nil
					} else if err == nil {
						answer(c, end.EndTurn, rand.N(3*cent))
						served.Add(int64(costOf(c.Attempts)))
					}
					if err := errors.Join(err, settle(l, c)); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
	}
	wg.Wait()
	cost := money.USD(served.Load())
	wantMoney(t, observer(db), root, cost, 0)
	if sum := total(t, observer(db)); cost > *root.Budget || cost < *root.Budget-3*cent || sum.Cost != cost || sum.Calls != calls.Load() {
		t.Errorf("served %v in %d calls, and the ledger has %+v", cost, calls.Load(), sum)
	}
}

// survive breaks the database during a Hold or a Settle, mends it, and expects one exact charge.
func survive(t *testing.T, l, r *Ledger, duringHold bool, breakIt, mend func()) {
	k := newKey(t, r.writer.db, keys.Key{Name: "ci", Budget: new(money.Dollar), Concurrent: 1})
	finish(t, l, held(t, l, k, cent), cent)
	c, spent := newCall(l, k), cent
	if duringHold {
		breakIt()
		if err := attempt(l, k, c, 30*cent); err == nil || errors.As(err, new(*Refusal)) {
			t.Errorf("Hold: %v", err)
		}
	} else {
		must(t, attempt(l, k, c, 30*cent))
		answer(c, end.EndTurn, 5*cent)
		spent += 5 * cent
		breakIt()
	}
	if settle(l, c) == nil || l.Ping(t.Context()) == nil {
		t.Error("Settle or Ping worked with no database")
	}
	mend()
	eventually(t, "the record", func() bool { return total(t, r).Calls == 2 })
	eventually(t, "service", func() bool { return l.Ping(t.Context()) == nil })
	wantMoney(t, r, k, spent, 0)
	finish(t, l, held(t, l, k, cent), 0)
	must(t, l.Close(t.Context()))
	if sum := total(t, r); sum.Calls != 3 || sum.Cost != spent {
		t.Errorf("got %+v", sum)
	}
}

func TestDatabaseDownAndBack(t *testing.T) {
	for name, fault := range map[string]dbtest.Fault{
		"down": dbtest.Down, "hung": dbtest.Hung, "lost commit": dbtest.LoseCommit, "lost answer": dbtest.LoseAnswer,
	} {
		for _, duringHold := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, in hold %v", name, duringHold), func(t *testing.T) {
				t.Parallel()
				source := dbtest.Postgres(t)
				proxy := dbtest.NewProxy(t, source)
				timing := brisk(never)
				timing.tick = 500 * time.Millisecond
				l := start(t, dbtest.Open(t, proxy.URL), timing)
				survive(t, l, observer(dbtest.Open(t, source)), duringHold, func() { proxy.Set(fault) }, func() { proxy.Set(dbtest.Healthy) })
			})
		}
	}
}

func TestSQLiteLockedByAnotherProcess(t *testing.T) {
	t.Parallel()
	source := dbtest.SQLite(t)
	l, other := start(t, dbtest.Open(t, source), brisk(never)), dbtest.Open(t, source)
	locked, unlock := make(chan struct{}), make(chan struct{})
	survive(t, l, observer(other), false, func() {
		go other.Write(t.Context(), func(*sqldb.Tx) error { //nolint:errcheck // it writes nothing
			close(locked)
			<-unlock
			return nil
		})
		<-locked
	}, func() { close(unlock) })
}

func TestRandomCutsUnderLoad(t *testing.T) {
	source := dbtest.Postgres(t)
	proxy, r := dbtest.NewProxy(t, source), observer(dbtest.Open(t, source))
	l, k := start(t, dbtest.Open(t, proxy.URL), brisk(never)), newKey(t, r.writer.db, keys.Key{Name: "ci"})
	var served, calls atomic.Int64
	var done atomic.Bool
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for ; !done.Load(); calls.Add(1) {
				c := newCall(l, k)
				for range 1 + rand.N(2) {
					if attempt(l, k, c, 5) == nil {
						answer(c, end.Disconnected, 3)
						served.Add(3)
					}
				}
				_ = settle(l, c) // it is retried
			}
		})
	}
	for range 40 {
		proxy.Set([]dbtest.Fault{dbtest.Down, dbtest.LoseCommit, dbtest.LoseAnswer}[rand.N(3)])
		time.Sleep(rand.N(10 * time.Millisecond))
		proxy.Set(dbtest.Healthy)
		time.Sleep(rand.N(40 * time.Millisecond))
	}
	done.Store(true)
	wg.Wait()
	must(t, l.Close(t.Context()))
	wantMoney(t, r, k, money.USD(served.Load()), 0)
	if sum := total(t, r, end.Failed.Reasons()...); sum.Calls != calls.Load() || int64(sum.Cost) != served.Load() || sum.Cost == 0 {
		t.Errorf("served %d in %d calls, and the ledger has %+v", served.Load(), calls.Load(), sum)
	}
}
