package web

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/format"
	"github.com/finis/finis/money"
)

const (
	listSize      = 30
	breakdownSize = 6
)

// A tally sums calls, and counts them by group.
type tally struct {
	calls, unpriced, durationMS int64
	cost                        money.USD
	groups                      map[end.Group]int64
}

func (t *tally) add(r usage.Row) {
	if t.groups == nil {
		t.groups = map[end.Group]int64{}
	}
	t.calls, t.unpriced, t.durationMS, t.cost = t.calls+r.Calls, t.unpriced+r.Unpriced, t.durationMS+r.DurationMS, t.cost.Add(r.Cost)
	t.groups[r.Group] += r.Calls
}

func (t *tally) remove(part tally) {
	t.calls, t.unpriced, t.durationMS, t.cost = t.calls-part.calls, t.unpriced-part.unpriced, t.durationMS-part.durationMS, t.cost-part.cost
	for g, n := range part.groups {
		t.groups[g] -= n
	}
}

func (t tally) Calls() int64    { return t.calls }
func (t tally) Unpriced() int64 { return t.unpriced }

// Cost is nil if no call had a price.
func (t tally) Cost() *money.USD {
	if t.cost == 0 && t.unpriced > 0 {
		return nil
	}
	return &t.cost
}

func (t tally) Latency() string {
	if t.calls == 0 {
		return "–"
	}
	return format.Took(t.durationMS / t.calls)
}

// Share never rounds some calls to none, or to all.
func (t tally) Share(g end.Group) string {
	switch n := t.groups[g]; {
	case t.calls == 0:
		return "–"
	case n == 0 || n == t.calls:
		return fmt.Sprintf("%d%%", 100*n/t.calls)
	default:
		return fmt.Sprintf("%.1f%%", min(max(100*float64(n)/float64(t.calls), 0.1), 99.9))
	}
}

// A slice is the tally of one model, key or agent.
type slice struct {
	tally
	Name, Label string
}

type callsData struct {
	Period  period
	Periods []period
	Total   tally
	Chart   chart
	// By is what Slices divides the calls by, and Filter the query's name for choosing one.
	By, Filter string
	Slices     []slice
	Calls      []*ledger.Call
	Older      string
	Filtered   bool
}

func (d *dashboard) calls(r *request) (*page, error) {
	data := &callsData{Period: periods[0], Periods: periods, By: cmp.Or(r.query.Get("by"), "model"), Filter: "key"}
	if i := slices.IndexFunc(periods, func(p period) bool { return p.Name == r.query.Get("last") }); i >= 0 {
		data.Period = periods[i]
	}
	f := control.Filter{Reason: r.query.Get("reason"), Key: r.query.Get("key"), Model: r.query.Get("model")}
	data.Filtered = f != control.Filter{}
	f.Since = data.Period.start(r.now)
	ranking, err := do(r, control.Rank, control.RankQuery{
		Filter: f, Of: usage.Dimension(data.By), Top: breakdownSize, By: []usage.Dimension{data.Period.by, usage.ByGroup},
	})
	if err != nil {
		return nil, err
	}
	for _, row := range ranking.Whole {
		data.Total.add(row)
	}
	if data.Chart = draw(data.Period, r.now, ranking.Whole); data.By == "model" {
		data.Filter = "model"
	}
	d.breakDown(r, ranking, data)
	return &page{template: "calls", Section: "calls", Title: "Calls", Data: data}, d.list(r, f, data)
}

func (d *dashboard) list(r *request, f control.Filter, data *callsData) (err error) {
	q := control.CallQuery{Filter: f, Limit: listSize + 1}
	if before := r.query.Get("before"); before != "" {
		if q.Before, err = ledger.ParseID(before); err != nil {
			return control.Errorf(control.Invalid, "before must be a call's id")
		}
	}
	if data.Calls, err = do(r, control.ListCalls, q); len(data.Calls) > listSize {
		data.Calls = data.Calls[:listSize]
		data.Older = data.Calls[listSize-1].ID.String()
	}
	return err
}

// breakDown has the dearest slices, and the rest in one.
func (d *dashboard) breakDown(r *request, ranking usage.Ranking, data *callsData) {
	rest := slice{Label: "No " + data.By}
	if ranking.More {
		rest.Label = "All other calls"
	}
	for _, row := range ranking.Whole {
		rest.add(row)
	}
	for _, rank := range ranking.Top {
		s := slice{Name: rank.Name, Label: rank.Name}
		if data.By == "agent" {
			s.Label = d.nameOf(r, s.Name).Title
		}
		for _, row := range rank.Rows {
			s.add(row)
		}
		rest.remove(s.tally)
		data.Slices = append(data.Slices, s)
	}
	if rest.calls > 0 {
		data.Slices = append(data.Slices, rest)
	}
}

func callPage(r *request) (*page, error) {
	c, err := do(r, control.GetCall, control.Ref{ID: r.PathValue("id")})
	if err != nil {
		return nil, err
	}
	return &page{template: "call", Section: "calls", Title: c.ID.String(), Still: true, Data: c}, nil
}

// A period is a stretch that ends now. Its name is what `finis usage --since` takes for the same one.
type period struct {
	Name, Label string
	length      time.Duration
	by          usage.Dimension
	bar         time.Duration
}

const day = 24 * time.Hour

var periods = []period{
	{"24h", "24 hours", day, usage.ByHour, time.Hour},
	{"7d", "7 days", 7 * day, usage.ByDay, day},
	{"30d", "30 days", 30 * day, usage.ByDay, day},
}

func (p period) start(now time.Time) time.Time { return now.Add(-p.length) }

// bars counts the whole hours or days that the period touches. The first and the last are partly outside it.
func (p period) bars() int { return int(p.length/p.bar) + 1 }

// Daily reports whether the bars are days, which are UTC's.
func (p period) Daily() bool { return p.by == usage.ByDay }
