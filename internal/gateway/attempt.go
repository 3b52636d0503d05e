package gateway

import (
	"context"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// An attempt is a call on one route.
type attempt struct {
	route    *route.Route
	target   wire.Target
	answerer answerer
	facts    wire.Facts  // of the request as the provider gets it
	demand   wire.Demand // the most that it can use
	started  time.Time

	// These are set for few attempts.
	ifCut   end.Ending // the call's ending, if the answer reaches a ceiling that was lowered for a budget
	outline *outline   // to be remembered with the provider's count
	count   *count     // for hidden input, in case the provider never says how large that was
}

// An answerer is one way of answering a request: [passThrough], [translation], [localCount] or [geminiEmbedding].
type answerer interface {
	// sentFacts describes the request as the provider gets it.
	sentFacts() wire.Facts
	// relayed returns the exchange with the provider, or nil if there is none.
	relayed() *relay
	// fetch gets the answer. A stream goes to the caller as it comes, all but its end.
	fetch(ctx context.Context) *exchange.Result
	// abandon judges what was read by a fetch that panicked.
	abandon(why end.Ending) wire.Outcome
	// canSay reports whether the caller can be given o as an answer. If not, it gets an error.
	canSay(o *wire.Outcome) bool
	// finish returns what the caller has still to get: the end of a stream, or all of a buffered answer.
	finish(res *exchange.Result, closing *wire.Closing) []byte
	// release gives up the memory of the request to the provider. It may be called again.
	release()
}

func (a *attempt) run(ctx context.Context) *exchange.Result {
	defer a.answerer.release()
	a.started = time.Now()
	return a.answerer.fetch(ctx)
}

var free llm.Price

// price is nil if it is unknown. Providers count tokens for nothing.
func (a *attempt) price() *llm.Price {
	if a.target.Op.Free {
		return &free
	}
	return a.route.Model.Price
}

// recordAttempt puts what an attempt really used in the place of its worst case.
func (c *call) recordAttempt(a *attempt, res *exchange.Result) {
	took := time.Since(a.started)
	entry := &c.record.Attempts[len(c.record.Attempts)-1]
	if !a.target.Op.Free {
		entry.Cost = c.charge(a, &res.Outcome, took)
		entry.CacheSaved = cacheSaved(a.price(), res.Usage)
	}
	if res.Said != "" {
		c.opts.Said.add(c.in.id, Said{Attempt: len(c.record.Attempts), Provider: entry.Provider, Message: res.Said})
	}
	entry.RequestID = res.RequestID()
	entry.Status = res.Status
	entry.Ending = res.Ending
	entry.Usage = res.Usage
	entry.StartedAt = a.started
	entry.DurationMS = took.Milliseconds()
	if res.FirstToken > 0 {
		c.record.FirstTokenMS = (a.started.Sub(c.record.StartedAt) + res.FirstToken).Milliseconds()
	}
	c.record.Notes = a.target.NotesWith(res.Notes)
	c.running = nil
}

// charge prices an attempt, and remembers what bears on the price of later calls.
func (c *call) charge(a *attempt, o *wire.Outcome, took time.Duration) *money.USD {
	c.countHiddenInput(a, &o.Usage)
	c.rememberStored(a, o.Usage)
	c.gateway.outlines.remember(a.outline, o.Usage)
	c.gateway.surcharges.learn(a, o)

	terms := a.facts.Terms()
	terms.Took = took
	terms.ContainerPaid = c.payContainer(a, o, took)
	terms.Others = providerPrices{c.table, a.route}
	return o.Charge(&a.target, terms)
}

// cacheSaved is how much more the tokens would have cost with nothing cached.
func cacheSaved(price *llm.Price, u llm.Usage) money.USD {
	if price == nil || u.Input == u.Prompt() {
		return 0
	}
	uncached := llm.Usage{Input: u.Prompt(), Output: u.Output, Searches: u.Searches, Tier: u.Tier}
	return price.Cost(uncached) - price.Cost(u)
}

// providerPrices finds the prices of the other models at a route's provider.
type providerPrices struct {
	table *route.Table
	route *route.Route
}

// PriceOf returns a model's price, or nil.
func (p providerPrices) PriceOf(model string) *llm.Price {
	return p.table.Describe(p.route.Provider, model).Model.Price
}
