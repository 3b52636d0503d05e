package client

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/retry"
)

// A Policy bounds [Retry]. A zero field takes its default.
type Policy struct {
	// Attempts is the most tries of a provider, the first included. The default is 3.
	Attempts int
	// Delay is the first pause, which then doubles. The default is 400 ms.
	Delay time.Duration
	// MaxDelay is the longest pause. A provider that asks for more is not tried
	// again. The default is 8 s.
	MaxDelay time.Duration
}

func (p Policy) plan(providers int) retry.Plan {
	each := max(cmp.Or(p.Attempts, retry.DefaultAttempts), 1)
	return retry.Plan{
		Backoff: retry.Backoff{
			First: cmp.Or(p.Delay, retry.Default.First),
			Max:   cmp.Or(p.MaxDelay, retry.Default.Max),
		},
		Attempts: max(each*providers, each), // the product may overflow
		PerRoute: each,
		Routes:   make([]retry.Route, providers),
	}
}

// Retry tries again after a fault that passes (a rate limit, an overload, a
// timeout, a broken connection, a transient 5xx), and when a check asks for it.
// It never repeats an answer that the caller has begun to see, unless a check
// asks, nor what a finis gateway or an inner Retry has given up on.
func Retry(policy Policy) Middleware {
	return func(next Provider) Provider {
		return ProviderFunc(func(ctx context.Context, call *Call) (*Result, error) {
			f := failover{call: *call, providers: []Provider{next}, plan: policy.plan(1), obeysChecks: true}
			f.call.policy = policy
			f.call.mayRetry = true
			if e := f.run(ctx); e != nil {
				e.exhausted = true
			}
			return f.res, f.err
		})
	}
}

// Fallback asks each provider in turn, for as long as the failure is one that
// another provider may not have. A bad request, a refusal and a cut-off answer
// end it. Give each provider its own name for the model with [As].
//
// Inside a [Retry], it then repeats the providers whose failure may pass, by
// that Retry's policy, and each as soon as its own pause is over.
func Fallback(first Provider, others ...Provider) Provider {
	var all fallback
	for _, p := range append([]Provider{first}, others...) {
		if inner, ok := p.(*fallback); ok {
			all.providers = append(all.providers, inner.providers...)
		} else {
			all.providers = append(all.providers, p)
		}
	}
	return &all
}

type fallback struct{ providers []Provider }

func (fb *fallback) Do(ctx context.Context, call *Call) (*Result, error) {
	policy := Policy{Attempts: 1}
	if call.mayRetry {
		policy = call.policy
	}
	f := failover{call: *call, providers: fb.providers, plan: policy.plan(len(fb.providers))}
	f.call.mayRetry = false // so that every provider is asked before any is repeated
	if e := f.run(ctx); e != nil && !wantsAgain(e.Err) {
		e.exhausted = call.mayRetry
	}
	return f.res, f.err
}

// As asks p for the model, whichever one the call names.
func As(model string, p Provider) Provider {
	return ProviderFunc(func(ctx context.Context, call *Call) (*Result, error) {
		renamed := *call
		renamed.Model = model
		return p.Do(ctx, &renamed)
	})
}

// A failover takes one call through its providers, by the plan that the gateway
// follows for its routes. Its result has the attempts of them all.
type failover struct {
	call      Call
	providers []Provider
	plan      retry.Plan
	// obeysChecks is set if a check's [Again] gets its attempt here.
	obeysChecks bool

	res       *Result
	err       error
	delivered bool // the caller has seen part of an answer
}

// run returns the last failure, or nil after a success.
func (f *failover) run(ctx context.Context) *Error {
	i := 0
	for {
		failure := f.try(ctx, f.providers[i])
		if failure == nil {
			return nil
		}
		f.replan(i, failure)
		next, wait, ok := f.plan.Next(time.Now())
		if !ok || !f.retract() {
			return failure
		}
		if !retry.Sleep(ctx, wait) {
			f.res.Ending = exchange.Cause(ctx)
			failure = f.res.failure(context.Cause(ctx))
			f.err = failure
			return failure
		}
		i = next
	}
}

func (f *failover) try(ctx context.Context, p Provider) *Error {
	call := f.call
	if call.Emit != nil {
		call.Emit = func(e Event) bool {
			f.delivered = e.Kind != Restart
			return f.call.Emit(e)
		}
	}
	earlier := f.res
	f.res, f.err = call.through(ctx, p)
	f.res.follow(earlier)
	failure, _ := errors.AsType[*Error](f.err)
	return failure
}

// replan tells the plan of a failure of provider i.
func (f *failover) replan(i int, e *Error) {
	attempt := retry.Attempt{Ending: e.Ending, Status: e.Status, Delivered: f.delivered, Final: e.final || e.exhausted}
	switch {
	case f.obeysChecks && wantsAgain(e.Err) && !e.exhausted:
		f.plan.Attempts-- // the provider did no wrong, so there is no pause
	case retry.Decide(attempt) == retry.Larger:
		f.plan.Skip(i) // a provider does not say how large its window is, so any other may do
	default:
		f.plan.Failed(i, attempt, time.Now(), rand.Float64())
	}
}

// retract takes back what the caller has seen, and reports whether it is still listening.
func (f *failover) retract() bool {
	if !f.delivered {
		return true
	}
	f.delivered = false
	return f.call.Emit(Event{Kind: Restart})
}
