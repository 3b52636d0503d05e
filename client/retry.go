package client

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/retry"
)

// A Policy bounds [Retry]. A zero field takes its default.
type Policy struct {
	// Attempts is the most tries, the first included. The default is 3.
	Attempts int
	// Delay is the first pause, which then doubles. The default is 400 ms.
	Delay time.Duration
	// MaxDelay is the longest pause. A provider that asks for more is not tried
	// again. The default is 8 s.
	MaxDelay time.Duration
}

// Retry tries again after a fault that passes (a rate limit, an overload, a
// timeout, a broken connection, a transient 5xx), and when a check asks for it.
// It never repeats an answer that the caller has begun to see, unless a check
// asks, nor what a finis gateway or an inner Retry has given up on.
func Retry(policy Policy) Middleware {
	attempts := cmp.Or(policy.Attempts, retry.DefaultAttempts)
	backoff := retry.Backoff{First: cmp.Or(policy.Delay, retry.Default.First), Max: cmp.Or(policy.MaxDelay, retry.Default.Max)}
	return func(next Provider) Provider {
		return ProviderFunc(func(ctx context.Context, call *Call) (*Result, error) {
			inner := *call
			inner.policy = policy
			s := series{call: &inner, hopeless: new(sync.Map)}
			for n := 1; ; n++ {
				e := s.try(ctx, next)
				if e == nil || e.tried {
					return s.res, s.err
				}
				delay, ok := time.Duration(0), wantsAgain(e.Err)
				if !ok && s.move(e) == retry.Anywhere {
					delay, ok = backoff.Delay(n, e.Ending, rand.Float64())
				}
				if !ok || n >= attempts || !s.restart() {
					e.tried = true
					return s.res, s.err
				}
				if !retry.Sleep(ctx, delay) {
					s.res.Ending = exchange.Cause(ctx)
					return s.res, s.res.failure(context.Cause(ctx))
				}
			}
		})
	}
}

// Fallback asks each provider in turn, for as long as the failure is one that
// another provider may not have. A bad request, a refusal and a cut-off answer
// end it. Give each provider its own name for the model with [As].
//
// A [Retry] around it repeats only the providers whose failure may pass.
func Fallback(first Provider, others ...Provider) Provider {
	all := append([]Provider{first}, others...)
	return ProviderFunc(func(ctx context.Context, call *Call) (*Result, error) {
		s := series{call: call, hopeless: cmp.Or(call.hopeless, new(sync.Map))}
		for i := range all {
			lastChance := s.res == nil && i == len(all)-1
			if _, skip := s.hopeless.Load(&all[i]); skip && !lastChance {
				continue
			}
			e := s.try(ctx, all[i])
			if e == nil || s.move(e) == retry.Stop {
				break
			}
			if e.tried || s.move(e) != retry.Anywhere {
				s.hopeless.Store(&all[i], true)
			}
		}
		return s.res, s.err
	})
}

// As asks p for the model, whichever one the call names.
func As(model string, p Provider) Provider {
	return ProviderFunc(func(ctx context.Context, call *Call) (*Result, error) {
		renamed := *call
		renamed.Model = model
		return p.Do(ctx, &renamed)
	})
}

// A series is the tries of one call. Its result has the attempts of them all.
type series struct {
	call      *Call
	res       *Result
	err       error
	delivered bool
	hopeless  *sync.Map
}

func (s *series) try(ctx context.Context, p Provider) *Error {
	call := *s.call
	call.hopeless = s.hopeless
	if emit := call.Emit; emit != nil {
		call.Emit = func(e Event) bool {
			s.delivered = e.Kind != Restart
			return emit(e)
		}
	}
	earlier := s.res
	s.res, s.err = call.through(ctx, p)
	s.res.follow(earlier)
	e, _ := errors.AsType[*Error](s.err)
	return e
}

func (s *series) move(e *Error) retry.Move {
	return retry.Decide(retry.Attempt{Ending: e.Ending, Status: e.Status, Delivered: s.delivered, Final: e.final})
}

// restart takes back what the caller has seen, and reports whether it is still listening.
func (s *series) restart() bool {
	seen := s.delivered
	s.delivered = false
	return !seen || s.call.Emit(Event{Kind: Restart})
}
