package control

import (
	"context"

	"github.com/finis/finis/internal/agents/supervisor"
)

var ListPlans = declare(Op[None, []supervisor.Plan]{
	name:    "listPlans",
	summary: "Say how much of each subscription is used, as this host's agents last reported it.",
	access:  ownerAndAgents,
	run:     (*Service).listPlans,
})

func (s *Service) listPlans(context.Context, Principal, None) ([]supervisor.Plan, error) {
	return s.Agents.Plans(), nil
}
