package faults

import (
	"testing"
	"time"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
)

func TestThreeReplicasRaceOnOneBudget(t *testing.T) {
	const budget = 5_000_000_000
	source := dbtest.Postgres(t)
	r := newRig(t, true, source, source, source)
	r.key("shared", "--budget", "5")
	next := func() *story { return &story{ceiling: 500} }
	stop := r.load(*callers, next, "shared")
	daemon.Until(t, "the budget to be spent", func() bool {
		return r.number("SELECT COUNT(*) FROM totals WHERE reason = 'budget'") > 0 && r.number("SELECT MAX(held) FROM meters") == 0
	})
	stop()
	r.audit()

	var served int64
	shares := map[string]int{}
	for _, s := range r.stories.all {
		for _, v := range s.servings {
			served += v.cost()
			shares[s.replica.name]++
		}
	}
	t.Logf("the provider served %.2f%% of the budget: %v", 100*float64(served)/budget, shares)
	if served > budget || served < budget*95/100 || len(shares) < 3 {
		t.Errorf("served %d nano-dollars of %d, through %v", served, budget, shares)
	}

	r.replicas[0].Run(t, "keys", "revoke", "shared")
	time.Sleep(2 * time.Second)
	for _, p := range r.replicas {
		if s := r.probe(p, "shared"); s.reason != end.Auth {
			t.Errorf("two seconds after its key was revoked, %v", s)
		}
	}
}
