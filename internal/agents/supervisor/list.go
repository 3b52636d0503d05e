package supervisor

import (
	"cmp"
	"context"
	"slices"

	"github.com/finis/finis/money"
)

// listedWithWords is how many agents of a list get their last line, each of which opens a file.
const listedWithWords = 100

// A Filter selects agents.
type Filter struct {
	// Under keeps only that agent and its descendants.
	Under string
	// Archived lists archived agents too.
	Archived bool
}

// List returns the agents of all hosts: those that need a person first, and then the most recent.
func (s *Supervisor) List(ctx context.Context, f Filter) ([]Agent, error) {
	records, err := s.store.agents(ctx, `archived <= ? AND lineage LIKE ? ESCAPE '!'`, flag(f.Archived), tree(f.Under))
	if err != nil {
		return nil, err
	}
	budgets, err := s.budgets(ctx, records)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(records, byAttention)
	review := s.newReview(records)
	agents := make([]Agent, len(records))
	for i, r := range records {
		agents[i] = review.complete(s.agentView(r))
		if budget, hasKey := budgets[r.ID]; hasKey {
			agents[i].Budget = budget
		}
		if i < listedWithWords || r.State == NeedsInput {
			s.addWords(&agents[i], r)
		}
	}
	return agents, nil
}

// budgets returns the budget of each agent's key, if any of records has a key.
func (s *Supervisor) budgets(ctx context.Context, records []*agentRecord) (map[string]*money.USD, error) {
	if !slices.ContainsFunc(records, func(r *agentRecord) bool { return r.Gateway }) {
		return nil, nil
	}
	all, err := s.cfg.Keys.List(ctx)
	budgets := make(map[string]*money.USD, len(all))
	for _, k := range all {
		budgets[k.Agent] = k.Budget
	}
	return budgets, err
}

func byAttention(a, b *agentRecord) int {
	return cmp.Or(
		cmp.Compare(flag(a.Archived), flag(b.Archived)), cmp.Compare(a.attention(), b.attention()),
		b.UpdatedAt.Compare(a.UpdatedAt), cmp.Compare(a.ID, b.ID),
	)
}
