package web

import (
	"cmp"
	"slices"

	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/control"
)

const (
	listSize      = 30
	breakdownSize = 6
	// maxTagTabs is how many of the latest calls' tags are offered for dividing the spend.
	maxTagTabs = 5
)

// A slice is the tally of one model, key, team or other name.
type slice struct {
	tally
	// Label is its name for people. Filter and Value choose its calls in the page's query.
	Label, Filter, Value string
}

type callsData struct {
	Period  period
	Periods []period
	Total   tally
	Chart   chart
	// By is what Slices divides the calls by, and Dimensions what else it could.
	By         usage.Dimension
	Dimensions []usage.Dimension
	Slices     []slice
	Calls      []*ledger.Call
	Older      string
	Filtered   bool
	// Guesses are filters that have calls, where the one that was given has none.
	Guesses []guess
}

// filterNames are the parameters of the query that choose calls.
var filterNames = []string{"reason", "key", "model", "team", "provider", "user", "session", "tag"}

func (r *request) filter() control.Filter {
	get := r.query.Get
	return control.Filter{
		Reason: get("reason"), Key: get("key"), Model: get("model"), Team: get("team"),
		Provider: get("provider"), User: get("user"), Session: get("session"), Tags: r.query["tag"],
	}
}

func (d *dashboard) calls(r *request) (_ *page, err error) {
	data := &callsData{
		Period:   periods[0],
		Periods:  periods,
		By:       usage.Dimension(cmp.Or(r.query.Get("by"), string(usage.ByModel))),
		Filtered: slices.ContainsFunc(filterNames, func(name string) bool { return r.query.Get(name) != "" }),
	}
	asked := slices.IndexFunc(periods, func(p period) bool { return p.Name == r.query.Get("last") })
	if asked >= 0 {
		data.Period = periods[asked]
	}
	if err := d.sum(r, data); err != nil {
		return nil, err
	}
	// A link to a key's or a model's calls names no period, and should lead to them wherever they are.
	if data.Filtered && !data.Total.Any() {
		if err := d.lookFurther(r, data, asked < 0); err != nil {
			return nil, err
		}
	}
	if err := listCalls(r, data); err != nil {
		return nil, err
	}
	data.Dimensions = dimensionsFor(data)
	return &page{template: "calls", Section: "calls", Title: "Calls", Data: data}, nil
}

// sum fills in the totals, the chart and the slices, for the query's filter and data's period.
func (d *dashboard) sum(r *request, data *callsData) error {
	f := r.filter()
	f.Since = data.Period.start(r.now)
	ranking, err := do(r, control.Rank, control.RankQuery{
		Filter: f, Of: data.By, Top: breakdownSize, By: []usage.Dimension{data.Period.bar, usage.ByGroup},
	})
	if err != nil {
		return err
	}
	data.Total = tallyOf(ranking.Whole)
	data.Chart = draw(data.Period, r.now, ranking.Whole)
	data.Slices = d.breakDown(r, ranking, data.By)
	return nil
}

func tallyOf(rows []usage.Row) (t tally) {
	for _, row := range rows {
		t.add(row)
	}
	return t
}

// breakDown returns the most expensive slices, and the rest in one.
func (d *dashboard) breakDown(r *request, ranking usage.Ranking, by usage.Dimension) (all []slice) {
	rest := slice{tally: tallyOf(ranking.Whole), Label: "No " + dimensionName(by)}
	if ranking.More {
		rest.Label = "All other calls"
	}
	for _, rank := range ranking.Top {
		s := slice{tally: tallyOf(rank.Rows), Label: rank.Name, Filter: string(by), Value: rank.Name}
		switch {
		case by == usage.ByAgent:
			s.Filter = "key" // an agent's key has its id for a name
			s.Label = d.nameOf(r, rank.Name).Title
		case by.Tag() != "":
			s.Filter = "tag"
			s.Value = by.Tag() + "=" + rank.Name
		}
		rest.remove(s.tally)
		all = append(all, s)
	}
	if rest.Any() {
		all = append(all, rest)
	}
	return all
}

func dimensionName(d usage.Dimension) string { return cmp.Or(d.Tag(), string(d)) }

func listCalls(r *request, data *callsData) (err error) {
	q := control.CallQuery{Filter: r.filter(), Limit: listSize + 1}
	q.Since = data.Period.start(r.now)
	if before := r.query.Get("before"); before != "" {
		q.Before, err = ledger.ParseID(before)
		if err != nil {
			return control.Errorf(control.Invalid, "before must be a call's id")
		}
	}
	data.Calls, err = do(r, control.ListCalls, q)
	if len(data.Calls) > listSize {
		data.Calls = data.Calls[:listSize]
		data.Older = data.Calls[listSize-1].ID.String()
	}
	return err
}

func dimensionsFor(data *callsData) []usage.Dimension {
	var tags []usage.Dimension
	for _, c := range data.Calls {
		for name := range c.Tags {
			tags = append(tags, usage.ByTag(name))
		}
	}
	slices.Sort(tags)
	tags = slices.Compact(tags)
	all := slices.DeleteFunc(usage.Dimensions(), func(d usage.Dimension) bool { return !d.CanRank() })
	all = append(all, tags[:min(len(tags), maxTagTabs)]...)
	if !slices.Contains(all, data.By) {
		all = append(all, data.By)
	}
	return all
}

func callPage(r *request) (*page, error) {
	c, err := do(r, control.GetCall, control.Ref{ID: r.PathValue("id")})
	if err != nil {
		return nil, err
	}
	return &page{template: "call", Section: "calls", Title: c.ID.String(), Still: true, Data: c}, nil
}
