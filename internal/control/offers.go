package control

import (
	"context"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/internal/agents/worktree"
	"github.com/finis/finis/internal/billing/keys"
)

// Offers are the orders that an agent would take now, so that a page shows no button that must fail.
type Offers struct {
	// Orders is set if its host can be reached. Without it nothing else is.
	Orders bool
	// Step is the label for resuming it, if that could help.
	Step string
	// NewBudget is set if resuming it can help only with a larger budget of its own.
	NewBudget bool
	// Shortfall is set if it is the budget of a team or an ancestor that must be raised first.
	Shortfall *keys.Account
	// HandOver is set if its last turn left work that another agent or model could take up.
	HandOver bool
	// RewindTo is its last turn that it can be made to forget.
	RewindTo string
	// Images is set if a prompt can bring pasted images, and Reason if a denial can say why.
	Images, Reason bool
	// Schedule is set if a schedule that is made here can prompt it.
	Schedule bool
	// Worktree is what is left of an archived agent's, to clear up.
	Worktree worktree.Present
}

func (s *Service) offersFor(ctx context.Context, p Principal, a supervisor.Inspection) Offers {
	if a.HostDown || !a.Elsewhere && s.meets(needsSupervisor) != nil {
		return Offers{}
	}
	offers := Offers{Orders: true}
	if a.Archived {
		// Another host's disk is out of sight, so there it is offered in any case.
		offers.Worktree = worktree.Present{Folder: a.Checkout != nil, Branch: a.Checkout != nil}
		if !a.Elsewhere {
			offers.Worktree = s.Agents.LookAtWorktree(ctx, a.Agent)
		}
		return offers
	}
	can := s.Agents.Abilities(a.Kind)
	offers.Images = can.Images && !a.Elsewhere // they do not travel between hosts
	offers.Reason = can.Reasons
	offers.Schedule = !a.Elsewhere && CreateSchedule.Available(s, p)
	if a.Step != nil && a.Step.Action != turn.Nothing {
		offers.Step = a.Step.Label
		if a.Ending.Reason == end.Budget && offers.Step == "" && p.isOwner() {
			s.offerMoreBudget(ctx, a, &offers)
		}
	}
	for _, t := range a.Turns {
		if t.ID == a.Turn && a.Step != nil {
			offers.HandOver = a.Ending.Next != end.None && !t.Rewound
		}
		if t.Rewindable {
			offers.RewindTo = t.ID
		}
	}
	return offers
}

// offerMoreBudget adds the way on for an agent that a budget stopped. It adds none if the budgets cannot be read.
func (s *Service) offerMoreBudget(ctx context.Context, a supervisor.Inspection, offers *Offers) {
	key, err := s.Keys.Get(ctx, a.ID)
	if err != nil {
		return
	}
	// Once a team has more, the budget with the least left may be one that never stopped the agent.
	if raised, _ := s.Keys.TeamBudgetChanged(ctx, key, lastEnd(a)); raised {
		offers.Step = "Go on"
		return
	}
	tightest := s.tightestBudget(ctx, key)
	if tightest != nil && tightest.Agent == a.ID {
		offers.NewBudget = true
	} else {
		offers.Shortfall = tightest
	}
}

// lastEnd returns when the turn that has the agent's ending ended.
func lastEnd(a supervisor.Inspection) time.Time {
	for _, t := range a.Turns {
		if t.ID == a.Turn {
			return t.EndedAt
		}
	}
	return a.UpdatedAt
}

// tightestBudget returns the account with the least left, of key and those above it.
// It is nil if none has a budget, or if they cannot be read.
func (s *Service) tightestBudget(ctx context.Context, key *keys.Account) *keys.Account {
	var budgeted []*keys.Account
	for account := key; account != nil; account = account.Above() {
		if account.Budget != nil {
			budgeted = append(budgeted, account)
		}
	}
	budgets, err := s.Records.Budgets(ctx, budgeted...)
	if err != nil || len(budgets) == 0 {
		return nil
	}
	tightest := 0
	for i, budget := range budgets {
		if budget.Left() < budgets[tightest].Left() {
			tightest = i
		}
	}
	return budgeted[tightest]
}
