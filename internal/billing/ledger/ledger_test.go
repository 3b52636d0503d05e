package ledger

import (
	"errors"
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

// each runs test on both engines, with a ledger and one key.
func each(t *testing.T, k keys.Key, test func(t *testing.T, l *Ledger, k *keys.Key, clock *clock)) {
	k.Name = "ci"
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		clock := newClock()
		test(t, start(t, db, calm(clock.now)), newKey(t, db, k), clock)
	})
}

var dollar = keys.Key{Budget: new(money.Dollar)}

func TestTwentyAtOnceAdmitThree(t *testing.T) {
	each(t, dollar, func(t *testing.T, l *Ledger, k *keys.Key, _ *clock) {
		var wg sync.WaitGroup
		var admitted, refused atomic.Int32
		for range 20 {
			wg.Go(func() {
				err := attempt(l, k, newCall(l, k), 30*cent)
				if r, ok := errors.AsType[*Refusal](err); ok && r.Ending.Code == end.BudgetHeld && r.Ending.Next == end.Wait && r.Left == 10*cent {
					refused.Add(1)
				} else if err == nil {
					admitted.Add(1)
				}
			})
		}
		if wg.Wait(); admitted.Load() != 3 || refused.Load() != 17 {
			t.Errorf("%d admitted, %d refused", admitted.Load(), refused.Load())
		}
		wantMoney(t, l, k, 0, 90*cent)
	})
}

func TestSettlingReleasesTheHoldOnce(t *testing.T) {
	each(t, dollar, func(t *testing.T, l *Ledger, k *keys.Key, _ *clock) {
		for i := range money.USD(10) {
			c := held(t, l, k, 40*cent)
			finish(t, l, c, cent)
			if settle(l, c) == nil || attempt(l, k, c, cent) == nil {
				t.Error("a settled call was taken again")
			}
			wantMoney(t, l, k, (i+1)*cent, 0)
			record(t, l, c.ID)
		}
	})
}

func TestCostAboveTheHoldIsBookedInFull(t *testing.T) {
	each(t, keys.Key{Budget: new(50 * cent)}, func(t *testing.T, l *Ledger, k *keys.Key, _ *clock) {
		finish(t, l, held(t, l, k, 30*cent), 80*cent)
		wantMoney(t, l, k, 80*cent, 0)
		if r := refusal(t, attempt(l, k, newCall(l, k), 1), end.BudgetSpent); r.Left != 0 || r.Ending.Next != end.Fix {
			t.Errorf("got %+v", r)
		}
	})
}

func TestFailover(t *testing.T) {
	each(t, keys.Key{Budget: new(money.Dollar), RPM: 1, Concurrent: 1}, func(t *testing.T, l *Ledger, k *keys.Key, _ *clock) {
		c := held(t, l, k, 90*cent)
		answer(c, end.Disconnected, 20*cent)
		if r := refusal(t, attempt(l, k, c, 81*cent), end.BudgetSpent); r.Left != 80*cent {
			t.Errorf("left %v", r.Left)
		}
		must(t, attempt(l, k, c, 80*cent))
		wantMoney(t, l, k, 20*cent, 80*cent)
		finish(t, l, c, 5*cent)
		wantMoney(t, l, k, 25*cent, 0)
	})
}

func TestPeriodRollsOverWithAHoldOpen(t *testing.T) {
	each(t, keys.Key{Budget: new(money.Dollar), Period: keys.Day}, func(t *testing.T, l *Ledger, k *keys.Key, clock *clock) {
		finish(t, l, held(t, l, k, 50*cent), 50*cent)
		c := held(t, l, k, 40*cent)
		midnight := clock.now().Add(2 * time.Minute)
		if r := refusal(t, attempt(l, k, newCall(l, k), 70*cent), end.BudgetSpent); !r.Ending.ResetsAt.Equal(midnight) || r.Ending.Next != end.Wait {
			t.Errorf("got %+v", r)
		}
		if r := refusal(t, attempt(l, k, newCall(l, k), 101*cent), end.BudgetSpent); r.Ending.Next != end.Fix {
			t.Errorf("no reset can make room for this, yet got %+v", r)
		}
		clock.advance(2 * time.Minute)
		wantMoney(t, l, k, 0, 40*cent)
		refusal(t, attempt(l, k, newCall(l, k), 70*cent), end.BudgetHeld)
		clock.advance(-time.Minute) // a clock that steps back does not reopen yesterday
		finish(t, l, c, 10*cent)
		if b := budget(t, l, k); b.Spent != 10*cent || !b.ResetsAt.Equal(midnight.AddDate(0, 0, 1)) {
			t.Errorf("got %+v", b)
		}
	})
}

func TestLimitsOnCalls(t *testing.T) {
	each(t, keys.Key{RPM: 3, Concurrent: 2}, func(t *testing.T, l *Ledger, k *keys.Key, clock *clock) {
		a, b := held(t, l, k, 0), held(t, l, k, 0)
		refusal(t, attempt(l, k, newCall(l, k), 0), end.TooManyCalls)
		finish(t, l, a, 0)
		finish(t, l, b, 0)
		held(t, l, k, 0)
		r := refusal(t, attempt(l, k, newCall(l, k), 0), end.RequestsPerMinute)
		if r.Ending.Reason != end.RateLimit || r.Ending.RetryAfter() != 20*time.Second {
			t.Errorf("got %+v", r)
		}
		clock.advance(r.Ending.RetryAfter())
		held(t, l, k, 0)
	})
}

func TestChildSpendsFromItsAncestors(t *testing.T) {
	each(t, dollar, func(t *testing.T, l *Ledger, root *keys.Key, _ *clock) {
		middle := newKey(t, l.writer.db, keys.Key{Name: "middle", Parent: root.ID})
		child := newKey(t, l.writer.db, keys.Key{Name: "child", Parent: middle.ID, Budget: new(5 * money.Dollar)})
		finish(t, l, held(t, l, child, 60*cent), 60*cent)
		refusal(t, attempt(l, child, newCall(l, child), 50*cent), end.BudgetSpent)
		unheld := newCall(l, child)
		unheld.Cost = new(cent)
		must(t, holdOf(l, child, unheld).Settle())
		for _, k := range []*keys.Key{root, middle, child} {
			wantMoney(t, l, k, 61*cent, 0)
		}
	})
}

func TestAbsurdValuesHarmNothing(t *testing.T) {
	each(t, keys.Key{}, func(t *testing.T, l *Ledger, k *keys.Key, _ *clock) {
		for _, c := range []*Call{held(t, l, k, money.Max), held(t, l, k, money.Max)} {
			c.Model, c.Cost, c.Usage.Input = "a\x00\xff'"+string(make([]byte, 1<<20)), new(money.Max), 1<<63-1
			must(t, holdOf(l, k, c).Settle())
		}
		must(t, l.Close(t.Context()))
		wantMoney(t, l, k, money.Max, 0)
		if sum := total(t, l); sum.Calls != 2 || sum.Cost != 2*mostCost {
			t.Errorf("got %+v", sum)
		}
	})
}

func TestCloseEndsOpenCalls(t *testing.T) {
	each(t, dollar, func(t *testing.T, l *Ledger, k *keys.Key, _ *clock) {
		c := held(t, l, k, 30*cent)
		must(t, l.Ping(t.Context()))
		must(t, l.Close(t.Context()))
		wantMoney(t, l, k, 30*cent, 0)
		if got := record(t, l, c.ID); got.Ending.Reason != end.Shutdown || got.Usage.Source != llm.Estimated {
			t.Errorf("got %+v", got)
		}
		if err := settle(l, c); !errors.Is(err, ErrClosed) || l.Ping(t.Context()) == nil {
			t.Errorf("after Close: %v", err)
		}
	})
}
