package gateway

import (
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

const (
	// leastCeiling is how far an output ceiling may be lowered. Less would cut off ordinary answers.
	leastCeiling = 4096
	// roomyCeiling is kept while tools are capped, so that uses that may never come do not take all the output's room.
	roomyCeiling = 16_384
	// toolShare is the part of what is left that tools may hold, if the caller asked for no number of uses.
	toolShare = 8
)

// A grant is how far a call may go, and what that needs of its budgets.
type grant struct {
	allowed wire.Allowed
	// amount is held. Headroom must be free beside it, and stays free for other calls.
	amount, headroom money.USD
	// capsTools is set if allowed.ToolUses has to be sent.
	capsTools bool
	// forOthers is set if other calls' holds have made the grant smaller.
	forOthers bool
}

// A fitter works out what of a demand fits into what is left of a budget. It is pure.
type fitter struct {
	demand *wire.Demand
	price  *llm.Price // nil if it is unknown, and then the key has no budget
}

func (f fitter) cost(a wire.Allowed) money.USD {
	if f.price == nil {
		return 0
	}
	return f.price.Worst(f.demand.Bound(a))
}

// least is the lowest that a call is ever brought.
func (f fitter) least() wire.Allowed {
	asked := f.demand.Asked
	return wire.Allowed{Ceiling: min(asked.Ceiling, leastCeiling), ToolUses: min(asked.ToolUses, 1)}
}

// whole is the grant of a call that is far from the limit, and so goes out as it came.
func (f fitter) whole() grant {
	g := grant{allowed: f.demand.Asked, amount: f.cost(f.demand.Asked)}
	g.headroom = g.amount
	if f.assumesToolUses() && !f.demand.Unbounded() {
		// Its tools could be capped and are not, so there must be room for many more uses than are held for.
		g.headroom = g.amount.Scale(toolShare-1, 1)
	}
	return g
}

func (f fitter) assumesToolUses() bool {
	return f.demand.Asked.ToolUses > 0 && !f.demand.CallerCapsTools
}

// alone is the grant of a call that would have all that is unspent to itself.
// Of what it could do without, it takes at most half of what is left.
func (f fitter) alone(unspent money.USD) grant {
	if f.oneAtATime(unspent) {
		return f.exclusive(unspent/4*3, unspent)
	}
	least := f.cost(f.least())
	g := f.within(least+max(unspent-least, 0)/2, unspent)
	// A small call beside it must not make it wait, but a second one of its size must not take all the rest.
	g.headroom = (g.amount - least) / 2
	return g
}

// beside is the grant of a call that has waited in vain, with so many others, for holds to go.
func (f fitter) beside(unspent, left money.USD, crowd int) grant {
	alone := f.alone(unspent)
	var g grant
	if f.oneAtATime(unspent) {
		g = f.exclusive(min(left, alone.amount), unspent)
	} else {
		g = f.within(min(left/money.USD(crowd+1), alone.amount), left)
	}
	g.forOthers = g.allowed.Ceiling < alone.allowed.Ceiling
	return g
}

// oneAtATime reports whether nothing can bound the call, and it is near the limit.
func (f fitter) oneAtATime(unspent money.USD) bool {
	return f.demand.Unbounded() && f.fullCost() > unspent/2
}

// fullCost is what the call may cost as it was asked for.
func (f fitter) fullCost() money.USD { return f.cost(f.demand.Asked) }

// exclusive holds more than half of what is unspent, so that no second such call fits, on any replica.
func (f fitter) exclusive(limit, unspent money.USD) grant {
	modest := *f.demand
	modest.AssumeLess()
	f.demand = &modest
	g := f.within(limit, unspent)
	g.amount = max(g.amount, limit, unspent/2+1)
	return g
}

// within returns the most that costs no more than limit, or the least if nothing does.
// Tools are capped first. Left is all that the budget has room for.
func (f fitter) within(limit, left money.USD) grant {
	asked, least := f.demand.Asked, f.least()
	limit = max(limit, f.cost(least)) // which keeps all that costs nothing more
	toolLimit := limit
	if f.assumesToolUses() {
		toolLimit = min(limit, left/toolShare)
	}
	allowed := wire.Allowed{Ceiling: min(asked.Ceiling, roomyCeiling)}
	allowed.ToolUses = largest(least.ToolUses, asked.ToolUses, func(uses int64) bool {
		return f.cost(wire.Allowed{Ceiling: allowed.Ceiling, ToolUses: uses}) <= toolLimit
	})
	allowed.Ceiling = largest(least.Ceiling, asked.Ceiling, func(ceiling int64) bool {
		return f.cost(wire.Allowed{Ceiling: ceiling, ToolUses: allowed.ToolUses}) <= limit
	})
	return grant{allowed: allowed, amount: f.cost(allowed), capsTools: allowed.ToolUses > 0}
}

// largest returns the largest number from low to high that fits, or low if none does.
func largest(low, high int64, fits func(int64) bool) int64 {
	for low < high {
		middle := high - (high-low)/2
		if fits(middle) {
			low = middle
		} else {
			high = middle - 1
		}
	}
	return low
}
