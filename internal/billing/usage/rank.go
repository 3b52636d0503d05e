package usage

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/finis/finis/internal/billing/ledger"
)

// A Ranking is some calls' totals, and the share that the most expensive names of a dimension have in them.
type Ranking struct {
	// Whole is what [Reader.Usage] gives.
	Whole []Row
	// Top goes by cost, then calls, then name. Calls with no such name are only in Whole.
	Top []Rank
	// More reports whether any name was left out.
	More bool
}

// A Rank has one name's rows, grouped as the whole is, but not by time.
type Rank struct {
	Name string
	Rows []Row
}

// Rank finds the n most expensive names of d among the calls that f chooses.
func (r *Reader) Rank(ctx context.Context, f Filter, d Dimension, n int, by ...Dimension) (Ranking, error) {
	if !d.CanRank() {
		return Ranking{}, fmt.Errorf("cannot rank by %q: its values are not names", d)
	}
	whole, err := newGrouping(by)
	if err != nil {
		return Ranking{}, err
	}
	top, err := newGrouping(append(slices.Clone(whole.by), d))
	if err != nil {
		return Ranking{}, err
	}
	var ranking Ranking
	err = r.sum(ctx, f, func(s *selection) error {
		names, err := s.namesByCost(d)
		if err != nil {
			return err
		}
		ranking.More = len(names) > n
		top.onlyOf, top.only = d, names[:min(len(names), n)]
		if len(top.only) == 0 {
			return s.sum(whole)
		}
		return cmp.Or(s.sum(whole), s.sum(top))
	})
	if err != nil {
		return Ranking{}, err
	}
	rows := map[string][]Row{}
	for _, row := range top.rows() {
		rows[row.Name(d)] = append(rows[row.Name(d)], row)
	}
	for _, name := range top.only {
		ranking.Top = append(ranking.Top, Rank{name, rows[name]})
	}
	ranking.Whole = whole.rows()
	return ranking, nil
}

// namesByCost returns the selection's names in d, in the order of [Ranking.Top].
func (s *selection) namesByCost(d Dimension) ([]string, error) {
	g, err := newGrouping([]Dimension{d})
	if err != nil {
		return nil, err
	}
	g.sumCount = 2
	if err := s.sum(g); err != nil {
		return nil, err
	}
	rows := g.rows()
	slices.SortFunc(rows, func(a, b Row) int {
		if a.Cost != b.Cost {
			return cmp.Compare(b.Cost, a.Cost)
		}
		return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Name(d), b.Name(d)))
	})
	var names []string
	for _, row := range rows {
		if name := row.Name(d); name != "" && (row.Calls > 0 || row.Cost > 0) {
			names = append(names, name)
		}
	}
	return names, nil
}

// Rest returns the totals of the calls that are not in Top.
func (r Ranking) Rest() ledger.Totals {
	var rest ledger.Totals
	for _, row := range r.Whole {
		rest = rest.Plus(row.Totals)
	}
	for _, rank := range r.Top {
		for _, row := range rank.Rows {
			rest = rest.Minus(row.Totals)
		}
	}
	return rest
}
