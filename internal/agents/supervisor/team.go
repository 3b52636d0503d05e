package supervisor

import (
	"context"
	"errors"
	"fmt"

	"github.com/finis/finis/internal/billing/keys"
)

// accountAbove returns the ID of the account that a new agent's key goes under: its team, its parent's key, or none.
func (s *Supervisor) accountAbove(ctx context.Context, spec Spec, parent *agentRecord) (int64, error) {
	if spec.Team == "" {
		return parent.KeyID, nil
	}
	if spec.Parent != "" { // or it would leave its parent's budget
		return 0, fmt.Errorf("%w: a child is under its parent's team", ErrInvalid)
	}
	team, err := s.cfg.Keys.Team(ctx, spec.Team)
	if errors.Is(err, keys.ErrNotFound) {
		return 0, fmt.Errorf("%w: no team is named %.60q", ErrInvalid, spec.Team)
	}
	if err != nil {
		return 0, err
	}
	return team.ID, nil
}
