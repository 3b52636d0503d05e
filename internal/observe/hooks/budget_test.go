package hooks

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/config"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

func TestABudgetIsAnnouncedOnceForItsAccountAndPeriod(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		hook, ctx := webhook(t, http.NotFound), t.Context()
		hook.On = []config.Event{config.BudgetLow, config.BudgetReached}
		replicas := []*Outbox{newOutbox(db, hook), newOutbox(db, hook)}
		l, store := must(ledger.Open(ctx, db)), keys.NewStore(db)
		defer func() { check(l.Close(ctx)) }()
		team := must(store.CreateTeam(ctx, keys.Account{Name: "pay", Budget: new(money.Dollar), Period: keys.Month}))
		key, _, err := store.Create(ctx, keys.Key{Name: "ci", Parent: team.ID, Budget: new(2 * money.Dollar)})
		check(err)

		ended := func(c ledger.Call) {
			hold := l.NewHold(key, &c)
			check(hold.Settle())
			for _, o := range replicas {
				o.Ended(&c)
				o.checkLowIfDue()
			}
		}
		spend := func(cents money.USD) { ended(ledger.Call{Cost: new(cents * money.Cent)}) }
		spent := end.Ending{Reason: end.Budget, Source: end.FromFinis, Code: end.BudgetSpent}.Fill()
		refuse := func() { ended(ledger.Call{Ending: spent}) }
		var want []string
		expect := func(when string, more ...string) {
			t.Helper()
			var got []string
			for _, d := range must(replicas[0].List(ctx)) {
				got = append(got, fmt.Sprint(d.Event.Event, " ", d.Event.Team, "/", d.Event.Key, " ", d.Event.Budget.Spent))
			}
			want = append(want, more...)
			if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
				t.Fatalf("%s: got %q, want %q", when, got, want)
			}
		}

		spend(49)
		refuse()
		expect("refused with less than half spent")
		spend(30)
		ended(ledger.Call{Ending: spent, Notes: llm.Notes{{Code: llm.CeilingLowered}}})
		expect("cut off at a lowered ceiling, with 79% spent")
		spend(1)
		spend(1)
		expect("80% spent", "budget_low pay/ 0.8")
		refuse()
		refuse()
		expect("refused", "budget_reached pay/ 0.81")

		must(db.Exec(ctx, "UPDATE budgets_low SET period = ?", time.Now().AddDate(1, 0, 0).Unix()))
		spend(1)
		expect("last announced under a clock that was ahead", "budget_low pay/ 0.82")

		must(store.SetTeam(ctx, "pay", func(a *keys.Account) { a.Budget = new(10 * money.Dollar) }))
		for _, o := range replicas {
			check(o.NewBudget(ctx, team.ID))
		}
		spend(80)
		refuse()
		expect("the team's budget is raised", "budget_low /ci 1.62", "budget_reached /ci 1.62")
	})
}
