package gateway

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/operation"
	"github.com/finis/finis/internal/provider/wire"
)

// countTimeout bounds the wait for a provider's count.
const countTimeout = 5 * time.Second

// measure replaces the bound of a token for each byte with a closer one, where that can make a difference.
func (c *call) measure(a *attempt, fit fitter, refusal *ledger.Refusal) {
	sent := a.answerer.relayed()
	if sent == nil || a.target.Op != wire.Generate && a.target.Op != operation.Compact {
		return
	}
	withoutInput := a.demand
	withoutInput.Measured(0)
	leastOutput := fitter{&withoutInput, fit.price}.cost(fit.least())
	inputMatters := fit.cost(fit.least())-leastOutput > refusal.Left/20
	if leastOutput > refusal.Unspent || !inputMatters {
		return
	}
	// Both ways work on a copy of the body.
	if c.in.memory.add(attemptPart, 2*a.facts.Size) != nil {
		return
	}
	if count := newCount(sent); count != nil {
		if tokens := count.ask(c.ctx); tokens > 0 {
			a.demand.Counted(tokens, count.uncounted)
			return
		}
	}
	a.outline = c.gateway.outlines.recall(&c.in, a)
}

// A count asks a provider how many tokens a request has, which costs nothing.
type count struct {
	upstream  *exchange.Upstream
	counter   wire.Counter
	request   exchange.Request
	uncounted int64
}

// newCount returns the count of a request that is ready to be sent, or nil if
// its provider cannot give one. The count refers to none of the request's bytes.
func newCount(r *relay) *count {
	target := &wire.Target{Provider: r.request.Target.Provider, Model: r.request.Target.Model, Op: wire.Count}
	counter, ok := r.upstream.Wire.(wire.Counter)
	if !ok || !r.upstream.Serves(target) {
		return nil
	}
	body, uncounted := counter.CountRequest(bytes.Join(r.request.Body, nil), target)
	if body == nil {
		return nil
	}
	request := exchange.Request{Target: target, Body: body, Forwarded: r.request.Forwarded.Clone()}
	return &count{upstream: r.upstream, counter: counter, request: request, uncounted: uncounted}
}

// ask returns the number of tokens, or zero if the provider gives none, as many that speak a dialect do not.
func (c *count) ask(ctx context.Context) int64 {
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	res := c.upstream.Do(ctx, &c.request, new(wire.Reading), nil)
	defer res.Body.Release()
	if !res.Ending.Finished() {
		return 0
	}
	return c.counter.ReadCount(res.Body.B)
}

// surcharges remembers the routes whose provider has charged a dearer tier or
// region than was asked for, as an account's own settings can make it do.
type surcharges struct {
	mu      sync.Mutex // guards writes; the map is replaced, never changed
	byRoute atomic.Pointer[map[string]surcharge]
}

type surcharge struct{ tier, region string }

// expect makes the attempt's bound allow for what its route has charged before.
func (s *surcharges) expect(a *attempt) {
	if known := s.byRoute.Load(); known != nil && a.price() != nil {
		last := (*known)[a.route.String()]
		a.demand.Expect(a.price(), last.tier, last.region)
	}
}

func (s *surcharges) learn(a *attempt, o *wire.Outcome) {
	price := a.price()
	if price == nil {
		return
	}
	var unasked surcharge
	if a.facts.Tier == "" && price.TierPercent[o.Usage.Tier] > 100 {
		unasked.tier = o.Usage.Tier
	}
	if a.facts.Region == "" && o.Extras != nil && price.TierPercent[o.Extras.Region] > 100 {
		unasked.region = o.Extras.Region
	}
	if unasked == (surcharge{}) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	known := map[string]surcharge{}
	if old := s.byRoute.Load(); old != nil {
		maps.Copy(known, *old)
	}
	last := known[a.route.String()]
	known[a.route.String()] = surcharge{cmp.Or(unasked.tier, last.tier), cmp.Or(unasked.region, last.region)}
	s.byRoute.Store(&known)
}
