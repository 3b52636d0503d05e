package gateway

import (
	"fmt"
	"strings"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/provider/wire"
)

// refusalFailure names the key or team that refused.
func refusalFailure(r *ledger.Refusal) *wire.Failure {
	f := &wire.Failure{Ending: r.Ending, Detail: r.Error()}
	if r.Ending.Code == end.BudgetSpent {
		f.Detail += ". " + howToRaise(r.Account)
	}
	return f
}

// explainRefusal tells the caller what the call needs at the least, and what to do about it.
func explainRefusal(r *ledger.Refusal, fit fitter, facts *wire.Facts) *wire.Failure {
	if r.Ending.Reason != end.Budget {
		return refusalFailure(r)
	}
	least := fit.least()
	f := &wire.Failure{Ending: r.Ending, Detail: r.Error()}
	if fit.oneAtATime(r.Unspent) && r.Ending.Code == end.BudgetHeld {
		f.Detail += ", and other calls hold the rest. Nothing can bound what this call costs, " +
			"so near the limit only one such call runs at a time. Try again when they have ended"
		return f
	}
	need := fit.cost(least)
	if fit.oneAtATime(r.Unspent) {
		need = fit.exclusive(0, 0).amount
	}
	f.Detail += fmt.Sprintf(", and this call may cost %s", need.Display())
	if least.Ceiling < fit.demand.Asked.Ceiling {
		f.Detail += " even with a short answer"
	}
	if least.ToolUses > 0 {
		f.Detail += ", counting the tools that the provider runs"
	}
	fits := largest(0, least.Ceiling, func(ceiling int64) bool {
		return fit.cost(wire.Allowed{Ceiling: ceiling, ToolUses: least.ToolUses}) <= r.Left
	})
	if fits > 0 {
		f.Ending.Param = facts.CeilingParam
		f.Ending.Limit = fits
		f.Detail += fmt.Sprintf("; %s up to %d would fit", facts.CeilingParam, fits)
	}
	if r.Ending.Code == end.BudgetHeld {
		f.Detail += ". Other calls hold the rest: try again when they have ended"
	} else {
		f.Detail += ". " + howToRaise(r.Account)
	}
	return f
}

func howToRaise(a *keys.Account) string {
	const advice = "Raise the budget with: finis "
	switch a.Kind() {
	case keys.KindAgent:
		return advice + "resume " + a.Agent + " --budget USD"
	case keys.KindTeam:
		return advice + "teams set " + shellWord(a.Name) + " --budget USD"
	}
	return advice + "keys set " + shellWord(a.Name) + " --budget USD"
}

// shellWord stands in for a name that would need quoting, since the advice may be pasted into a shell.
func shellWord(name string) string {
	if wire.IsName(strings.ReplaceAll(name, ".", "_"), 200) {
		return name
	}
	return "NAME"
}
