package ledger

import (
	"flag"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/money"
)

// checkFresh runs a property on both engines, with the ledger's tables empty each time.
func checkFresh(t *testing.T, property func(t *rapid.T, db *sqldb.DB)) {
	if flag.Lookup("rapid.checks").Value.String() == "100" {
		must(t, flag.Set("rapid.checks", "25"))
	}
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		rapid.Check(t, func(t *rapid.T) {
			for _, table := range []string{"accounts", "secrets", "meters", "replicas", "journal", "calls", "attempts", "minute_totals", "day_totals", "totals"} {
				_, err := db.Exec(t.Context(), "DELETE FROM "+table)
				must(t, err)
			}
			property(t, db)
		})
	})
}

// An account is the model of money: every charge, and every call in flight, in lists.
type account struct {
	clock   *clock
	charges []charge
	flying  []*flight
}

type charge struct {
	key    *keys.Key
	day    string
	amount money.USD
}

type flight struct {
	key           *keys.Key
	call          *Call
	held, charged money.USD
}

func (a *account) today() string { return a.clock.now().Format(time.DateOnly) }

func (a *account) charge(k *keys.Key, amount money.USD) {
	a.charges = append(a.charges, charge{k, a.today(), amount})
}

func (a *account) of(k *keys.Key) (spent, held money.USD) {
	for _, c := range a.charges {
		if (c.key == k || c.key.Parent == k.ID) && (k.Period == keys.Life || c.day == a.today()) {
			spent += c.amount
		}
	}
	for _, f := range a.flying {
		if f.key == k || f.key.Parent == k.ID {
			held += f.held
		}
	}
	return spent, held
}

// verdict is the code that refuses a hold for f, which is not yet charged for owed.
func (a *account) verdict(all []*keys.Key, f *flight, amount, owed money.USD) (code end.Code) {
	for _, k := range all {
		if k.Budget == nil || k != f.key && k.ID != f.key.Parent {
			continue
		}
		if spent, held := a.of(k); spent+owed+amount > *k.Budget {
			return end.BudgetSpent
		} else if spent+owed+held-f.held+amount > *k.Budget {
			code = end.BudgetHeld
		}
	}
	return code
}

func TestMoneyAgainstModel(t *testing.T) {
	checkFresh(t, func(t *rapid.T, db *sqldb.DB) {
		a := account{clock: newClock()}
		root := newKey(t, db, keys.Key{Name: "root", Budget: new(money.USD(100)), Period: keys.Day})
		all := []*keys.Key{
			root,
			newKey(t, db, keys.Key{Name: "capped", Parent: root.ID, Budget: new(money.USD(60))}),
			newKey(t, db, keys.Key{Name: "child", Parent: root.ID}),
			newKey(t, db, keys.Key{Name: "free"}),
		}
		l, err := open(t.Context(), db, calm(a.clock.now))
		must(t, err)
		defer func() { crash(l) }()
		amounts := rapid.Map(rapid.IntRange(0, 50), func(n int) money.USD { return money.USD(n) })
		land := func(f *flight) {
			must(t, settle(l, f.call))
			a.charge(f.key, costOf(f.call.Attempts)-f.charged)
			a.flying = slices.DeleteFunc(a.flying, func(g *flight) bool { return g == f })
		}
		hold := func(t *rapid.T, f *flight) {
			amount, owed := amounts.Draw(t, "hold"), costOf(f.call.Attempts)-f.charged
			want, err := a.verdict(all, f, amount, owed), attempt(l, f.key, f.call, amount)
			if want != "" {
				refusal(t, err, want)
				land(f)
				return
			}
			must(t, err)
			a.charge(f.key, owed)
			f.held, f.charged = amount, f.charged+owed
		}
		begin := func(t *rapid.T) *flight {
			k := rapid.SampledFrom(all).Draw(t, "key")
			a.flying = append(a.flying, &flight{key: k, call: newCall(l, k)})
			return a.flying[len(a.flying)-1]
		}
		answered := func(then func(*rapid.T, *flight)) func(*rapid.T) {
			return func(t *rapid.T) {
				if len(a.flying) == 0 {
					hold(t, begin(t))
					return
				}
				f := a.flying[rapid.IntRange(0, len(a.flying)-1).Draw(t, "call")]
				answer(f.call, end.EndTurn, amounts.Draw(t, "cost"))
				then(t, f)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"hold":      func(t *rapid.T) { hold(t, begin(t)) },
			"hold more": func(t *rapid.T) { hold(t, begin(t)) },
			"fail over": answered(hold),
			"settle":    answered(func(_ *rapid.T, f *flight) { land(f) }),
			"wait":      func(*rapid.T) { a.clock.advance(13 * time.Hour) },
			"crash": func(t *rapid.T) {
				crash(l)
				l.writer.ctx = t.Context()
				must(t, l.writer.leave()) // as its successor does
				l, err = open(t.Context(), db, calm(a.clock.now))
				must(t, err)
				for _, f := range a.flying {
					a.charge(f.key, f.held)
				}
				a.flying = nil
			},
			"": func(t *rapid.T) {
				for _, k := range all {
					spent, held := a.of(k)
					wantMoney(t, l, k, spent, held)
				}
			},
		})
		must(t, l.Close(t.Context()))
		var sum money.USD
		for _, c := range a.charges {
			sum += c.amount
		}
		for _, f := range a.flying {
			sum += f.held
		}
		if got := total(t, l).Cost; got != sum {
			t.Fatalf("the records cost %d, the charges %d", got, sum)
		}
	})
}
