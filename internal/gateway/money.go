package gateway

import (
	"errors"
	"fmt"
	"sort"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

var free llm.Price

// price is nil if it is unknown. Providers count tokens for nothing.
func (a *attempt) price() *llm.Price {
	if a.target.Op == wire.Count {
		return &free
	}
	return a.route.Model.Price
}

// PriceOf returns the price of another model at the attempt's provider, or nil.
func (a *attempt) PriceOf(model string) *llm.Price {
	for _, r := range a.call.g.routes.Load().Resolve(a.route.Provider+"/"+model, a.route.Upstream.Dialect) {
		if r.Provider == a.route.Provider {
			return r.Model.Price
		}
	}
	return nil
}

// checkPriced refuses what a budget could not bound.
func (a *attempt) checkPriced() error {
	switch p := a.price(); {
	case p == nil:
		return wire.Refuse(end.UnpricedModel, "model", "give the route "+a.route.String()+" a price")
	case a.call.facts.ZeroCeiling && a.call.dialect.Name() == llm.Chat && p.Output > 0:
		return wire.Unsupported(a.call.facts.CeilingParam, "some servers take 0 for no limit, so a key with a budget needs a ceiling above it")
	case a.target.Op == wire.Generate && a.bound.Output == 0 && p.Output > 0 && !a.call.facts.ZeroCeiling:
		return wire.NoCeiling(a.call.facts.CeilingParam, "a key with a budget needs an output ceiling")
	}
	return nil
}

// hold reserves the attempt's worst case. Until it is booked, that is also what
// a crash would charge.
func (c *call) hold(a *attempt) *wire.Failure {
	entry := ledger.Attempt{Provider: a.route.Provider, Model: a.route.Model.Name}
	var worst money.USD
	if a.target.Op != wire.Count {
		entry.Usage = llm.Usage{Input: a.bound.Input, Output: a.bound.Output, Source: llm.Estimated}
	}
	if p := a.price(); p != nil {
		worst = p.Worst(a.bound)
		entry.Cost = &worst
	}
	r := &c.record
	r.Attempts = append(r.Attempts, entry)
	err := c.g.opts.Ledger.Hold(c.key, r, worst)
	if err == nil {
		c.pending = a
		return nil
	}
	r.Attempts = r.Attempts[:len(r.Attempts)-1]
	if refusal, ok := errors.AsType[*ledger.Refusal](err); ok {
		return a.explain(refusal, worst)
	}
	c.g.opts.Log.Error("cannot hold for a call", "call", r.ID, "error", err)
	return own(end.Error, end.InternalAccounting, "")
}

// explain tells the caller the largest ceiling that its budget has room for.
func (a *attempt) explain(r *ledger.Refusal, worst money.USD) *wire.Failure {
	f := &wire.Failure{Ending: r.Ending}
	if r.Ending.Reason != end.Budget {
		return f
	}
	facts := &a.call.facts
	choices := max(facts.Choices, 1)
	fits := sort.Search(int(a.bound.Output/choices), func(i int) bool {
		b := a.bound
		b.Output = int64(i+1) * choices
		return a.price().Worst(b) > r.Left
	})
	f.Detail = fmt.Sprintf("the call may cost %s and %s is left", worst.Display(), r.Left.Display())
	if fits > 0 {
		f.Ending.Param, f.Ending.Limit = facts.CeilingParam, int64(fits)
		f.Detail += fmt.Sprintf("; %s up to %d would fit", facts.CeilingParam, fits)
	} else {
		f.Detail += "; no output ceiling would fit"
	}
	return f
}

// book puts what an attempt really used in the place of its worst case.
func (c *call) book(a *attempt, res *exchange.Result) {
	r := &c.record
	entry := &r.Attempts[len(r.Attempts)-1]
	a.terms.Took, a.terms.Others = time.Since(a.started), a
	if a.target.Op != wire.Count {
		entry.Cost = res.Charge(&a.target, a.terms)
	}
	entry.Status, entry.Ending, entry.Usage = res.Status, res.Ending, res.Usage
	entry.StartedAt, entry.DurationMS = a.started, a.terms.Took.Milliseconds()
	if res.FirstToken > 0 {
		r.FirstTokenMS = (a.started.Sub(r.StartedAt) + res.FirstToken).Milliseconds()
	}
	r.Notes, c.pending = a.target.Notes, nil
}
