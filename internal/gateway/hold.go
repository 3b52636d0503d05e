package gateway

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// Far from its budget's limit a call takes one step: it holds its worst case.
// Near the limit it goes on, until one works:
//
//  1. measure.go finds out how large the input really is.
//  2. It waits for other calls' holds.
//  3. fit.go lowers its output ceiling, and caps the tools that the provider runs.
//  4. refusal.go tells the caller what to do.

// holdWait is how long a call waits for other calls' holds. Tests shorten it.
var holdWait = 10 * time.Second

// fund holds for an attempt. If a budget allows less than the request asks for, it returns
// another attempt, prepared within that. Unless it fails, what it returns must be recorded.
func (c *call) fund(a *attempt, owners *route.Owners) (*attempt, *wire.Failure) {
	g, failure := c.hold(a)
	if failure != nil {
		a.answerer.release()
		return nil, failure
	}
	if g.allowed != a.demand.Asked || g.capsTools {
		a.answerer.release()
		measured := a
		a, failure = prepare(&c.in, &c.out, a.route, owners, &g)
		if failure != nil {
			c.record.Attempts = c.record.Attempts[:len(c.record.Attempts)-1] // it was never sent
			return nil, failure
		}
		a.outline = measured.outline
		a.demand.Measured(measured.demand.Input)
	}
	if sent := a.answerer.relayed(); sent != nil {
		sent.request.InputTokens = a.likelyInput()
	}
	a.count = keepCount(a)
	c.running = a
	return a, nil
}

// likelyInput is charged if the provider gives no count.
func (a *attempt) likelyInput() int64 { return a.demand.Likely(&a.facts) }

// hold reserves the most that the attempt can cost, and returns how far it may then go.
func (c *call) hold(a *attempt) (grant, *wire.Failure) {
	c.gateway.surcharges.expect(a)
	fit := fitter{demand: &a.demand, price: a.price()}
	g := fit.whole()
	err := c.reserve(a, g, nil)
	refusal, refused := errors.AsType[*ledger.Refusal](err)
	if refused && refusal.Ending.Reason == end.Budget {
		c.measure(a, fit, refusal)
		g, err = c.holdNearLimit(a, fit, refusal)
		refusal, refused = errors.AsType[*ledger.Refusal](err)
	}
	switch {
	case err == nil:
		return g, nil
	case c.ctx.Err() != nil:
		return grant{}, &wire.Failure{Ending: exchange.Cause(c.ctx)}
	case refused:
		return grant{}, explainRefusal(refusal, fit, &a.facts)
	}
	c.opts.Log.Error("cannot hold for a call", "call", c.record.ID, "error", err)
	return grant{}, ownFailure(end.Error, end.InternalAccounting, "")
}

// holdNearLimit takes the refusal of the attempt's whole worst case. Each new
// refusal says what is left now, since other calls come and go meanwhile.
func (c *call) holdNearLimit(a *attempt, fit fitter, last *ledger.Refusal) (g grant, err error) {
	const maxTries = 50
	waiting, cancel := context.WithTimeout(c.ctx, holdWait)
	defer cancel()
	crowd := c.gateway.crowds.join(last.Account.ID)
	defer crowd.leave()

	for range maxTries {
		waited := waiting.Err() != nil
		if waited {
			g = fit.beside(last.Unspent, last.Left, crowd.size())
			err = c.reserve(a, g, nil)
		} else {
			g = fit.alone(last.Unspent)
			err = c.reserve(a, g, waiting)
		}
		refusal, refused := errors.AsType[*ledger.Refusal](err)
		if !refused || refusal.Ending.Reason != end.Budget || c.ctx.Err() != nil {
			break
		}
		// The same figures would give the same grant again.
		unchanged := refusal.Unspent == last.Unspent && (!waited || refusal.Left == last.Left)
		if unchanged && (waited || refusal.Ending.Code == end.BudgetSpent) {
			break
		}
		last = refusal
	}
	return g, err
}

// reserve asks the ledger for a grant, and enters the attempt in the record if
// it gets it. With a context, it waits for other calls' holds until that ends.
func (c *call) reserve(a *attempt, g grant, waiting context.Context) error {
	entry := ledger.Attempt{Provider: a.route.Provider, Model: a.route.Model.Name}
	claim := ledger.Claim{Amount: g.amount, Headroom: g.headroom}
	if !a.target.Op.Free {
		claim.Tokens = a.likelyInput()
		claim.Crash = crashTerms(a, g.allowed)
		entry.Usage = claim.Crash.Usage
	}
	if a.price() != nil {
		entry.Cost = &claim.Amount
	}
	earlier := c.record.Attempts
	c.record.Attempts = append(c.record.Attempts, entry)
	var err error
	if waiting != nil {
		err = c.held.Await(waiting, claim)
	} else {
		err = c.held.Reserve(claim)
	}
	if err != nil {
		c.record.Attempts = earlier
	}
	return err
}

// crashTerms price an attempt whose process dies as one whose caller hangs up:
// the estimated input, and output for as long as the model may have written.
func crashTerms(a *attempt, allowed wire.Allowed) ledger.CrashTerms {
	input := llm.Usage{Input: a.likelyInput(), Tier: a.facts.Tier, Source: llm.Estimated}
	terms := ledger.CrashTerms{Usage: input}
	if a.facts.Work != nil && a.price() != nil { // an image or a recording costs the same however long it has taken
		unanswered := wire.Outcome{Usage: input}
		terms.Cost = *unanswered.Charge(&a.target, a.facts.Terms())
		terms.Usage = unanswered.Usage
		return terms
	}
	if a.target.Op.HasCeiling() {
		choices := max(a.facts.Choices, 1)
		terms.TokensPerSecond = wire.HiddenRate * choices
		terms.MaxOutput = allowed.Ceiling * choices
	}
	if price := a.price(); price != nil {
		afterASecond := input
		afterASecond.Output = terms.TokensPerSecond
		terms.Cost = price.Cost(input)
		terms.CostPerSecond = price.Cost(afterASecond) - terms.Cost
		terms.Cost = terms.Cost.Add(a.demand.CertainFees())
	}
	return terms
}

// crowds count the calls in this process that are near the limit of each account's budget, and have no hold yet.
type crowds struct {
	mu        sync.Mutex
	byAccount map[int64]*crowd
}

type crowd struct {
	all           *crowds
	account       int64
	present, peak int
}

func (cs *crowds) join(account int64) *crowd {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := cs.byAccount[account]
	if c == nil {
		c = &crowd{all: cs, account: account}
		cs.byAccount[account] = c
	}
	c.present++
	c.peak = max(c.peak, c.present)
	return c
}

func (c *crowd) leave() {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	c.present--
	if c.present == 0 {
		delete(c.all.byAccount, c.account)
	}
}

// size is the most calls that have waited together.
// They stop waiting together too, and each must leave the rest a share.
func (c *crowd) size() int {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	return c.peak
}
