package ledger

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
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
			for _, table := range []string{"accounts", "secrets", "meters", "replicas", "journal", "calls", "marks", "totals", "standings"} {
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
		if got := total(t, l, Filter{}).Cost; got != sum {
			t.Fatalf("the records cost %d, the charges %d", got, sum)
		}
	})
}

func TestReadsAgainstModel(t *testing.T) {
	base := newClock().now()
	times := rapid.Custom(func(t *rapid.T) time.Time {
		unit := rapid.SampledFrom([]time.Duration{time.Millisecond, 20 * time.Second, time.Minute, 17 * time.Minute, 11 * time.Hour, 6 * 24 * time.Hour}).Draw(t, "unit")
		return base.Add(unit * time.Duration(rapid.IntRange(-6, 6).Draw(t, "units")))
	})
	names := rapid.SampledFrom([]string{"", "a", "b", "C"})
	reasons := rapid.SampledFrom([]end.Reason{end.EndTurn, end.ToolUse, end.MaxTokens, end.Unknown, "novel"})
	filters := rapid.Custom(func(t *rapid.T) (f Filter) {
		for _, set := range []func(){
			func() { f.Reason = reasons.Draw(t, "reason") }, func() { f.Group = reasons.Draw(t, "group").Group() },
			func() { f.Key = names.Draw(t, "key") }, func() { f.Model = names.Draw(t, "model") },
			func() { f.Agent = names.Draw(t, "agent") }, func() { f.Turn = names.Draw(t, "turn") },
			func() { f.Since = times.Draw(t, "since") }, func() { f.Until = times.Draw(t, "until") },
		} {
			if rapid.IntRange(0, 3).Draw(t, "set") == 3 {
				set()
			}
		}
		return f
	})
	checkFresh(t, func(t *rapid.T, db *sqldb.DB) {
		var calls []*Call // newest first
		var l *Ledger
		free := rapid.IntRange(0, 4).Draw(t, "free") == 4 // for ties
		for round := range 3 {                            // the last round's calls stay in the journal
			var err error
			now := times.Draw(t, "now") // which moves the standings' windows either way
			l, err = open(t.Context(), db, calm(func() time.Time { return now }))
			must(t, err)
			for range rapid.IntRange(3, 20).Draw(t, "calls") {
				c := &Call{
					ID: l.NewID(), Key: names.Draw(t, "key"), Model: names.Draw(t, "model"), Agent: names.Draw(t, "agent"), Turn: names.Draw(t, "turn"),
					StartedAt: times.Draw(t, "at"), Ending: end.New(reasons.Draw(t, "reason"), end.FromProvider), Cost: new(money.USD(1) << len(calls)),
				}
				*c.Cost %= 1e12 + 39 // distinct enough that a sum tells its calls
				if free {
					*c.Cost = 0
				}
				must(t, holdOf(l, new(keys.Key), c).Settle())
				calls = slices.Insert(calls, 0, c)
			}
			if round < 2 {
				must(t, l.Close(t.Context()))
			}
		}
		defer crash(l)
		// Within a millisecond, two replicas' IDs are in no order.
		slices.SortFunc(calls, func(a, b *Call) int { return int(b.ID - a.ID) })
		for i := range 18 {
			f := filters.Draw(t, "filter")
			if i%3 == 0 { // these read the standings
				w := rapid.SampledFrom(windows[:]).Draw(t, "window")
				since := rapid.SampledFrom([]time.Time{f.Since, times.Draw(t, "since"), time.UnixMilli(w.since(l.writer.hour))}).Draw(t, "from")
				if f = (Filter{Reason: f.Reason, Group: f.Group, Model: f.Model, Since: since}); i%2 == 0 {
					f = Filter{Since: since}
				}
			}
			want := slices.DeleteFunc(slices.Clone(calls), func(c *Call) bool {
				return f.Reason != "" && f.Reason != c.Ending.Reason || f.Group != "" && f.Group != c.Ending.Group ||
					f.Key != "" && f.Key != c.Key || f.Model != "" && f.Model != c.Model || f.Agent != "" && f.Agent != c.Agent ||
					f.Turn != "" && f.Turn != c.Turn || c.StartedAt.Before(f.Since) || !f.Until.IsZero() && !c.StartedAt.Before(f.Until)
			})
			checkPages(t, reader(l), f, want)
			checkUsage(t, reader(l), f, want)
			checkRanking(t, reader(l), f, want)
		}
		if _, err := reader(l).Call(t.Context(), "call_"+calls[0].ID.String()[5:7]); !errors.Is(err, ErrAmbiguous) {
			t.Fatalf("a shared prefix: %v", err)
		}
	})
}

func checkPages(t *rapid.T, r *Reader, f Filter, calls []*Call) {
	var got, want []ID
	for _, c := range calls {
		want = append(want, c.ID)
	}
	for before, size := ID(0), rapid.IntRange(1, 20).Draw(t, "page"); ; before = got[len(got)-1] {
		page, err := r.Calls(t.Context(), f, before, size)
		must(t, err)
		for _, c := range page {
			got = append(got, c.ID)
		}
		if len(page) < size {
			break
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("listed %v, want %v", got, want)
	}
}

func checkUsage(t *rapid.T, r *Reader, f Filter, calls []*Call) {
	by := rapid.SliceOfN(rapid.SampledFrom(Dimensions()), 1, 3).Draw(t, "by")
	label := func(row Row) (s string) {
		values := map[Dimension]any{
			ByReason: row.Reason, ByGroup: row.Group, ByKey: row.Key, ByModel: row.Model, ByAgent: row.Agent,
			ByHour: row.Start.Format("2006-01-02 15"), ByDay: row.Start.Format(time.DateOnly),
		}
		for _, d := range by {
			s += fmt.Sprint(values[d], "|")
		}
		return s
	}
	got, want := map[string][2]int64{}, map[string][2]int64{}
	for _, c := range calls {
		at := label(Row{Start: c.StartedAt, Key: c.Key, Agent: c.Agent, Model: c.Model, Reason: c.Ending.Reason, Group: c.Ending.Group})
		want[at] = [2]int64{want[at][0] + 1, want[at][1] + int64(*c.Cost)}
	}
	rows, err := r.Usage(t.Context(), f, by...)
	must(t, err)
	for _, row := range rows {
		got[label(row)] = [2]int64{row.Calls, int64(row.Cost)}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("usage (-want +got):\n%s", diff)
	}
}
