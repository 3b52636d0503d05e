package faults

import (
	"slices"
	"time"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/money"
)

// An audit compares the ledger with the stories.
type audit struct {
	*rig
	faults int

	named    map[string]*story // whose record has not been seen
	nameless []*story          // whose callers never learned an id
	orphans  []*ledger.Call    // whose id no caller learned

	records int
	endings map[end.Reason]int64
	spent   map[string]money.USD
}

func (a *audit) fault(format string, args ...any) {
	if a.faults++; a.faults <= 12 {
		a.Errorf(format, args...)
	}
}

// audit runs once the callers have stopped.
func (r *rig) audit() {
	daemon.Until(r, "nothing to be held", func() bool {
		return !slices.ContainsFunc(r.replicas, func(p *replica) bool { return !p.ready() }) &&
			r.number("SELECT COUNT(*) FROM meters WHERE held <> 0 OR in_flight <> 0") == 0
	})
	r.stories.mu.Lock()
	defer r.stories.mu.Unlock()
	a := &audit{rig: r, named: map[string]*story{}, endings: map[end.Reason]int64{}, spent: map[string]money.USD{}}
	served := 0
	for _, s := range r.stories.all {
		if slices.ContainsFunc(s.servings, serving.worked) {
			served++
		}
		switch {
		case s.id == "":
			a.nameless = append(a.nameless, s)
		case a.named[s.id] != nil:
			a.fault("two calls have one id: %v", s)
		default:
			a.named[s.id] = s
		}
	}
	a.readRecords()
	a.matchNameless()
	a.checkSums()
	r.Logf("%d calls were sent, %d served and %d recorded (%d without their caller learning the id), with %d faults: %v",
		len(r.stories.all), served, a.records, len(a.orphans), a.faults, a.endings)
}

func (a *audit) readRecords() {
	for before := ledger.ID(0); ; {
		page, err := usage.NewReader(a.db).Calls(a.Context(), usage.Filter{}, before, 4096)
		if a.check(err); len(page) == 0 {
			break
		}
		for _, c := range page {
			if c.ID == before {
				a.fault("%s has two records", c.ID)
			}
			before = c.ID
			a.record(c)
		}
	}
	for _, s := range a.named {
		if len(s.servings) > 0 || !s.diedInOutage() {
			a.fault("%v, and has no record", s)
		}
	}
}

func (a *audit) record(c *ledger.Call) {
	if c.Cost == nil {
		c.Cost = new(money.USD(0))
	}
	a.records++
	a.endings[c.Ending.Reason]++
	a.spent[c.Key] += *c.Cost
	s := a.named[c.ID.String()]
	if s == nil {
		a.orphans = append(a.orphans, c)
		return
	}
	delete(a.named, s.id)
	if err := judge(s, c); err != nil {
		a.fault("%v: %v: %+v", s, err, *c)
	}
}

// matchNameless wants a call of its own for each record that is left, and a
// record of its own for each such call that reached the provider. If both can
// be had, one pairing gives both.
func (a *audit) matchNameless() {
	fit := func(s *story, c *ledger.Call) bool {
		return c.StartedAt.After(s.from.Add(-time.Millisecond)) && c.StartedAt.Before(s.until) && judge(s, c) == nil
	}
	for _, i := range unmatched(len(a.orphans), len(a.nameless), func(i, j int) bool { return fit(a.nameless[j], a.orphans[i]) }) {
		a.fault("no call fits the record %+v", *a.orphans[i])
	}
	reached := slices.DeleteFunc(a.nameless, func(s *story) bool { return len(s.servings) == 0 })
	for _, i := range unmatched(len(reached), len(a.orphans), func(i, j int) bool { return fit(reached[i], a.orphans[j]) }) {
		a.fault("%v, and no record fits", reached[i])
	}
}

// checkSums compares the records with what users read: budgets and totals.
func (a *audit) checkSums() {
	var keys []struct {
		Name   string
		Budget ledger.Budget
	}
	a.replicas[0].JSON(a, &keys, "keys", "ls")
	if len(keys) != len(a.secrets) {
		a.fault("the keys are %+v", keys)
	}
	reader := usage.NewReader(a.db)
	for _, k := range keys {
		rows, err := reader.Usage(a.Context(), usage.Filter{Key: k.Name})
		a.check(err)
		if want := a.spent[k.Name]; k.Budget.Spent != want || rows[0].Cost != want || k.Budget.Held != 0 {
			a.fault("%s's records cost %s, its totals %s, and its budget is %+v", k.Name, want, rows[0].Cost, k.Budget)
		}
	}
	rows, err := reader.Usage(a.Context(), usage.Filter{}, usage.ByReason)
	a.check(err)
	if len(rows) != len(a.endings) || slices.ContainsFunc(rows, func(row usage.Row) bool { return row.Calls != a.endings[row.Reason] }) {
		a.fault("the records end as %v, and the totals are %+v", a.endings, rows)
	}
}
