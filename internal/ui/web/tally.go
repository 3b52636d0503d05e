package web

import (
	"fmt"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/ui/format"
	"github.com/finis/finis/money"
)

// A tally sums calls, and counts them by group.
type tally struct {
	ledger.Totals
	groups map[end.Group]int64
}

func (t *tally) add(r usage.Row) {
	if t.groups == nil {
		t.groups = map[end.Group]int64{}
	}
	t.Totals = t.Plus(r.Totals)
	t.groups[r.Group] += r.Calls
}

func (t *tally) remove(part tally) {
	t.Totals = t.Minus(part.Totals)
	for g, n := range part.groups {
		t.groups[g] -= n
	}
}

// Any reports whether there is anything to show. A provider that only failed over has a cost and no calls.
func (t tally) Any() bool { return t.Calls > 0 || t.Cost > 0 }

// Spend is nil if no call had a price.
func (t tally) Spend() *money.USD {
	if t.Cost == 0 && t.Unpriced > 0 {
		return nil
	}
	return &t.Cost
}

func (t tally) Latency() string {
	if t.Calls == 0 {
		return "–"
	}
	return format.Took(t.DurationMS / t.Calls)
}

// Share never rounds some calls to none, or to all.
func (t tally) Share(g end.Group) string {
	switch n := t.groups[g]; {
	case t.Calls == 0:
		return "–"
	case n == 0 || n == t.Calls:
		return fmt.Sprintf("%d%%", 100*n/t.Calls)
	default:
		return fmt.Sprintf("%.1f%%", min(max(100*float64(n)/float64(t.Calls), 0.1), 99.9))
	}
}
