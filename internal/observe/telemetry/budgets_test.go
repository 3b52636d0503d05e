package telemetry

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/money"
)

func TestBudgetMetrics(t *testing.T) {
	db, ctx := dbtest.Open(t, dbtest.SQLite(t)), t.Context()
	store := keys.NewStore(db)
	team, teamErr := store.CreateTeam(ctx, keys.Account{Name: "pay", Budget: new(10 * money.Dollar)})
	l, openErr := ledger.Open(ctx, db)
	if err := errors.Join(teamErr, openErr); err != nil {
		t.Fatal(err)
	}
	defer l.Close(ctx)
	for _, k := range []keys.Key{{Name: "ci"}, {Name: "agent_1", Agent: "agent_1"}} {
		k.Parent, k.Budget = team.ID, new(2*money.Dollar)
		key, _, err := store.Create(ctx, k)
		if err != nil {
			t.Fatal(err)
		}
		done, open := l.NewHold(key, &ledger.Call{Cost: new(50 * money.Cent)}), l.NewHold(key, new(ledger.Call))
		if err := errors.Join(done.Settle(), open.Reserve(ledger.Claim{Amount: money.Dollar})); err != nil {
			t.Fatal(err)
		}
	}
	e := Endpoint{Metrics: newMetrics(), Tokens: []string{"good"}, Accounts: store, Records: usage.NewReader(db)}
	e.Agents = func(context.Context, supervisor.Filter) ([]supervisor.Agent, error) { return nil, nil }
	r, w := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer good")
	e.ServeHTTP(w, r)
	var got string
	for line := range strings.Lines(w.Body.String()) {
		if rest, ok := strings.CutPrefix(line, "finis_budget_"); ok {
			got += rest
		}
	}
	const want = `held_usd{kind="key",name="ci"} 1
held_usd{kind="team",name="pay"} 2
limit_usd{kind="key",name="ci"} 2
limit_usd{kind="team",name="pay"} 10
remaining_usd{kind="key",name="ci"} 1.5
remaining_usd{kind="team",name="pay"} 9
`
	if got != want {
		t.Errorf("got\n%s", got)
	}
}
