package telemetry

import (
	"context"
	"slices"

	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/money"
)

// maxBudgets bounds the accounts that have budget metrics. Teams come first, then the oldest keys.
const maxBudgets = 2000

// gaugeBudgets gives nothing, not zeros, when it cannot read them. Agents' keys come and go, and are left out.
func (e Endpoint) gaugeBudgets(ctx context.Context, gauges registry) {
	if e.Accounts == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, databaseTimeout)
	defer cancel()
	accounts, err := e.Accounts.WithBudgets(ctx)
	if err != nil {
		return
	}
	accounts = slices.DeleteFunc(accounts, func(a *keys.Account) bool { return a.Agent != "" })
	accounts = accounts[:min(len(accounts), maxBudgets)]
	budgets, err := e.Records.Budgets(ctx, accounts...)
	if err != nil {
		return
	}
	limit := gauges.gauge("finis_budget_limit_usd", "A key's or a team's budget for one period.", "kind", "name")
	remaining := gauges.gauge("finis_budget_remaining_usd",
		"What is not yet spent of a budget in this period, on all replicas.", "kind", "name")
	held := gauges.gauge("finis_budget_held_usd",
		"The part of what remains that calls in flight hold.", "kind", "name")
	dollars := func(amount money.USD) float64 { return float64(amount) / float64(money.Dollar) }
	for i, b := range budgets {
		labels := []string{string(accounts[i].Kind()), accounts[i].Name}
		limit.WithLabelValues(labels...).Set(dollars(*b.Limit))
		remaining.WithLabelValues(labels...).Set(dollars(max(*b.Limit-b.Spent, 0)))
		held.WithLabelValues(labels...).Set(dollars(b.Held))
	}
}
