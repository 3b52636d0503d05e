package control

import (
	"cmp"
	"context"
	"slices"

	"github.com/finis/finis/internal/billing/usage"
)

// A UsageQuery asks for totals.
type UsageQuery struct {
	Filter
	By  []string `json:"by,omitempty" jsonschema:"Any of reason, group, key, team, model, provider, agent, user, session, tag:NAME, and one of hour, day and month. With none there is one row."`
	Top int      `json:"top,omitzero" jsonschema:"With one grouping that has names: list only so many, the most expensive first, and sum the rest in a last row. At most 1000."`
}

// Dimensions returns what q groups by, without repeats.
func (q UsageQuery) Dimensions() ([]usage.Dimension, error) {
	var by []usage.Dimension
	for _, word := range q.By {
		d, err := usage.ParseDimension(word)
		switch {
		case err != nil:
			return nil, Errorf(Invalid, "%v", err)
		case slices.Contains(by, d):
			continue
		case d.IsTime() && slices.ContainsFunc(by, usage.Dimension.IsTime):
			return nil, Errorf(Invalid, "group by only one of hour, day and month")
		}
		by = append(by, d)
	}
	return by, nil
}

var Usage = declare(Op[UsageQuery, []usage.Row]{
	name:    "usage",
	summary: "Sum calls, tokens, cost and waste.",
	access:  viewers,
	run:     (*Service).usage,
})

func (s *Service) usage(ctx context.Context, p Principal, in UsageQuery) ([]usage.Row, error) {
	filter, filterErr := s.resolveFilter(ctx, p, in.Filter)
	by, byErr := in.Dimensions()
	if err := cmp.Or(filterErr, byErr); err != nil {
		return nil, err
	}
	switch {
	case in.Top == 0:
		return s.Records.Usage(ctx, filter, by...)
	case len(by) != 1:
		return nil, Errorf(Invalid, "top needs exactly one grouping, such as key, team or model")
	}
	ranking, err := s.rank(ctx, p, RankQuery{Filter: in.Filter, Of: by[0], Top: in.Top})
	rows := []usage.Row{}
	for _, rank := range ranking.Top {
		rows = append(rows, rank.Rows...)
	}
	// A provider whose attempts all failed over has a cost and no calls.
	if rest := ranking.Rest(); rest.Calls > 0 || rest.Cost > 0 {
		rows = append(rows, usage.Row{Others: ranking.More, Totals: rest})
	}
	return rows, err
}

const maxTop = 1000

// A RankQuery asks for totals, and the share that the most expensive names of a dimension have in them.
type RankQuery struct {
	Filter
	Of  usage.Dimension
	Top int
	By  []usage.Dimension
}

var Rank = declare(Op[RankQuery, usage.Ranking]{
	name:    "rank",
	summary: "Sum calls, and find the most expensive keys, teams or models.",
	access:  viewers,
	run:     (*Service).rank,
})

func (s *Service) rank(ctx context.Context, p Principal, in RankQuery) (none usage.Ranking, _ error) {
	filter, err := s.resolveFilter(ctx, p, in.Filter)
	if err != nil {
		return none, err
	}
	of, err := usage.ParseDimension(string(in.Of))
	switch {
	case err != nil:
		return none, Errorf(Invalid, "%v", err)
	case !of.CanRank():
		return none, Errorf(Invalid, "only a grouping that has names can be ranked, and not %s", of)
	case in.Top < 1 || in.Top > maxTop:
		return none, Errorf(Invalid, "top must be from 1 to %d", maxTop)
	}
	return s.Records.Rank(ctx, filter, of, in.Top, in.By...)
}
