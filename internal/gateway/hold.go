package gateway

import (
	"errors"
	"fmt"
	"sort"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// hold reserves the attempt's worst case. Until the attempt is recorded, that
// is also what a crash would charge.
func (c *call) hold(a *attempt) *wire.Failure {
	entry := ledger.Attempt{Provider: a.route.Provider, Model: a.route.Model.Name}
	if !a.target.Op.Free {
		entry.Usage = llm.Usage{Input: a.bound.Input, Output: a.bound.Output, Source: llm.Estimated}
	}
	var worst money.USD
	if price := a.price(); price != nil {
		worst = price.Worst(a.bound)
		entry.Cost = &worst
	}
	earlier := c.record.Attempts
	c.record.Attempts = append(c.record.Attempts, entry)
	err := c.opts.Ledger.Hold(c.in.key, &c.record, worst)
	if err == nil {
		c.running = a
		return nil
	}
	c.record.Attempts = earlier
	if refusal, ok := errors.AsType[*ledger.Refusal](err); ok {
		return explainRefusal(refusal, a, &c.in.facts)
	}
	c.opts.Log.Error("cannot hold for a call", "call", c.record.ID, "error", err)
	return ownFailure(end.Error, end.InternalAccounting, "")
}

// explainRefusal tells the caller the largest ceiling that its budget has room for.
func explainRefusal(r *ledger.Refusal, a *attempt, facts *wire.Facts) *wire.Failure {
	f := &wire.Failure{Ending: r.Ending}
	if r.Ending.Reason != end.Budget {
		return f
	}
	choices := max(facts.Choices, 1)
	fits := sort.Search(int(a.bound.Output/choices), func(i int) bool {
		b := a.bound
		b.Output = int64(i+1) * choices
		return a.price().Worst(b) > r.Left
	})
	f.Detail = fmt.Sprintf("the call may cost %s and %s is left", a.price().Worst(a.bound).Display(), r.Left.Display())
	if fits == 0 {
		f.Detail += "; no output ceiling would fit"
		return f
	}
	f.Ending.Param = facts.CeilingParam
	f.Ending.Limit = int64(fits)
	f.Detail += fmt.Sprintf("; %s up to %d would fit", facts.CeilingParam, fits)
	return f
}

// refusalFailure names the key or team that refused.
func refusalFailure(r *ledger.Refusal) *wire.Failure {
	return &wire.Failure{Ending: r.Ending, Detail: r.Error()}
}
