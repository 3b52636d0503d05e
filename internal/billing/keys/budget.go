package keys

import (
	"context"

	"github.com/finis/finis/money"
)

// SetBudget gives an agent's key, which [Store.SetLimits] refuses, another budget.
// It is for the supervisor, which keeps the same figure.
func (s *Store) SetBudget(ctx context.Context, name string, budget money.USD) error {
	if err := (&Key{Name: name, Budget: &budget}).check(); err != nil {
		return err
	}
	return s.set(ctx, name, "budget", int64(budget))
}
