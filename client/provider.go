package client

import (
	"context"
	"errors"
	"slices"

	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
)

// A Provider answers calls. An [Endpoint] is one, and so is anything wrapped around one.
//
// Do returns what it has of the answer even with an error. It must not change
// the call, only pass on a copy. Whatever it returns is checked again by the
// layer outside it, so a wrapper cannot turn a cut-off answer into a success by
// mistake, and any error of its own counts as a [Check]'s.
type Provider interface {
	Do(ctx context.Context, call *Call) (*Result, error)
}

// ProviderFunc makes a [Provider] of a function.
type ProviderFunc func(ctx context.Context, call *Call) (*Result, error)

// Do calls f.
func (f ProviderFunc) Do(ctx context.Context, call *Call) (*Result, error) { return f(ctx, call) }

// A Middleware wraps a provider.
type Middleware func(next Provider) Provider

// A Call is a request with its options.
type Call struct {
	llm.Request
	Accept []end.Reason
	Labels map[string]string
	Checks []func(*Result) error
	// Emit, if set, gets the answer's events, and returns false to end the call.
	// It must be called on the goroutine that called Do.
	Emit func(Event) bool

	// policy is that of the nearest [Retry] outside.
	policy Policy
	// mayRetry is set if a [Fallback] is to do that Retry's repeating.
	mayRetry bool
}

func (c *Call) accepts(e end.Ending) bool { return e.Finished() || slices.Contains(c.Accept, e.Reason) }

func verified(p Provider) Provider {
	return ProviderFunc(func(ctx context.Context, call *Call) (*Result, error) { return call.through(ctx, p) })
}

// through is how every layer calls the next.
func (c *Call) through(ctx context.Context, p Provider) (*Result, error) {
	return c.conclude(p.Do(ctx, c))
}

// conclude is the one place that decides whether a call succeeded. It makes the
// result, its last attempt and the error agree, and changes nothing the second time.
func (c *Call) conclude(res *Result, err error) (*Result, error) {
	known, isKnown := errors.AsType[*Error](err)
	if isKnown && res == nil {
		res = known.Result
	}
	if res == nil {
		res = &Result{}
	}
	if isKnown && known.Result == res {
		return res, err
	}
	if isKnown && known.Ending.Reason != "" {
		res.Ending = known.Ending
		err = known.Err
	}
	if res.Ending.Group == "" {
		res.Ending = res.Ending.Fill()
	}
	if err == nil && c.accepts(res.Ending) && !res.checked {
		res.checked = true
		err = c.check(res)
	}
	accepted := c.accepts(res.Ending)
	if accepted && err == nil {
		return res, nil
	}
	neverSent := len(res.Attempts) == 0 && res.Ending.Reason == end.Unknown
	if err != nil && (accepted || neverSent) { // the error is a check's, or a wrapper's own
		res.reject(err)
	}
	return res, res.failure(err)
}

func (c *Call) check(res *Result) error {
	for _, check := range c.Checks {
		if err := check(res); err != nil {
			return err
		}
	}
	return nil
}
