package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/money"
)

// A key's name is its place in the tree, such as co.1.0.7, so the model needs no more to know its teams.
func TestFiftyKeysRaceOnTheirCompanysBudget(t *testing.T) {
	source := dbtest.Postgres(t)
	proxy := dbtest.NewProxy(t, source)
	r := newRig(t, true, source, proxy.URL, source)
	admin, cut, killed := r.replicas[0], r.replicas[1], r.replicas[2]
	store, reader := keys.NewStore(r.db), usage.NewReader(r.db)

	admin.Run(t, "teams", "create", "co", "--budget", "0")
	for _, name := range []string{"co.0", "co.1", "co.0.0", "co.0.1", "co.1.0", "co.1.1"} {
		admin.Run(t, "teams", "create", name, "--team", name[:len(name)-2], "--budget", "1000")
	}
	for i := range 50 {
		team, err := store.Team(t.Context(), fmt.Sprintf("co.%d.%d", i%2, i/2%2))
		r.check(err)
		name := fmt.Sprint(team.Name, ".", i)
		_, r.secrets[name], err = store.Create(t.Context(), keys.Key{Name: name, Parent: team.ID})
		r.check(err)
	}
	company, err := store.Team(t.Context(), "co")
	r.check(err)

	breakWay := func(f dbtest.Fault) func() {
		return func() {
			proxy.Set(f)
			daemon.Until(r, "/readyz to fail", func() bool { return !cut.ready() })
			proxy.Set(dbtest.Healthy)
		}
	}
	// Each fault strikes while the replicas race for money that was just added.
	var budget money.USD
	stop := r.load(150, func() *story { return &story{ceiling: 500} }, slices.Sorted(maps.Keys(r.secrets))...)
	spentOf := func() money.USD {
		budgets, err := reader.Budgets(t.Context(), company)
		r.check(err)
		if budgets[0].Spent+budgets[0].Held > budget {
			t.Fatalf("the budget of %v is passed: %+v", budget, budgets[0])
		}
		return budgets[0].Spent
	}
	for _, strike := range []func(){func() { r.kill(killed) }, breakWay(dbtest.LoseAnswer), breakWay(dbtest.LoseCommit)} {
		budget += 3 * money.Dollar
		admin.Run(t, "teams", "set", "co", "--budget", budget.String())
		before := spentOf()
		daemon.Until(t, "the race to be under way", func() bool { return spentOf() > before+30*money.Cent })
		strike()
	}
	daemon.Until(t, "the budget to be spent", func() bool {
		return spentOf() > budget-10*money.Cent && r.number("SELECT MAX(held) FROM meters") == 0
	})
	stop()
	r.audit()

	var served money.USD
	for _, s := range r.stories.all {
		for _, v := range s.servings {
			served += money.USD(v.cost())
		}
	}
	spent := spentOf()
	t.Logf("of %v, %.2f%% was spent, and the provider served %.2f%%",
		budget, 100*float64(spent)/float64(budget), 100*float64(served)/float64(budget))
	if served > budget || spent < budget.Scale(95, 100) {
		t.Errorf("of %v, %v was spent and %v served", budget, spent, served)
	}

	calls, err := reader.Calls(t.Context(), usage.Filter{}, 0, 1<<30)
	r.check(err)
	teams, err := store.Teams(t.Context())
	r.check(err)
	budgets, err := reader.Budgets(t.Context(), teams...)
	r.check(err)
	for i, team := range teams {
		var cost money.USD
		var count int64
		for _, c := range calls {
			if strings.HasPrefix(c.Key, team.Name+".") {
				cost += c.Charge()
				count++
			}
		}
		rows, err := reader.Usage(t.Context(), usage.Filter{Team: team.Name})
		r.check(err)
		if budgets[i].Spent != cost || rows[0].Cost != cost || rows[0].Calls != count || cost == 0 {
			t.Errorf("%s's %d calls cost %v; its budget is %+v, and its totals %+v", team.Name, count, cost, budgets[i], rows[0])
		}
	}
}
