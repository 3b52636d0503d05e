package retry

import (
	"context"
	"slices"
	"time"
)

// A Plan walks one call's routes. Every route is tried before any is repeated.
type Plan struct {
	Backoff Backoff
	// Attempts is how many are left.
	Attempts int
	// PerRoute, if set, is the most attempts on any one route.
	PerRoute int
	// Routes is in order of preference.
	Routes []Route
}

// A Route is a plan's view of one.
type Route struct {
	// Window is the context window, or zero if it is unknown.
	Window int64

	out      bool
	failures int
	ready    time.Time
}

// Next returns the route to try, and how long to wait first. It returns the same
// route until [Plan.Failed] or [Plan.Skip] is told of it.
func (p *Plan) Next(now time.Time) (route int, wait time.Duration, ok bool) {
	route = -1
	for i, r := range p.Routes {
		if !r.out && (route < 0 || r.ready.Before(p.Routes[route].ready)) {
			route = i
		}
	}
	if route < 0 || p.Attempts <= 0 {
		return 0, 0, false
	}
	return route, max(p.Routes[route].ready.Sub(now), 0), true
}

// Skip rules out a route that cannot serve the call. It uses no attempt.
func (p *Plan) Skip(route int) { p.Routes[route].out = true }

// HasLarger reports whether an attempt is left for a route with a larger window.
func (p *Plan) HasLarger(route int) bool {
	isLarger := func(r Route) bool { return !r.out && r.Window > p.Routes[route].Window }
	return p.Attempts > 1 && slices.ContainsFunc(p.Routes, isLarger)
}

// Failed takes in an attempt on a route.
func (p *Plan) Failed(route int, a Attempt, now time.Time, jitter float64) {
	p.Attempts--
	r := &p.Routes[route]
	switch Decide(a) {
	case Stop:
		p.Attempts = 0
	case Elsewhere:
		r.out = true
	case Larger:
		// A window that is known counts as larger than one that is not.
		for i := range p.Routes {
			p.Routes[i].out = p.Routes[i].out || p.Routes[i].Window <= r.Window
		}
	case Anywhere:
		r.failures++
		delay, ok := p.Backoff.Delay(r.failures, a.Ending, jitter)
		r.ready = now.Add(delay)
		r.out = !ok || r.failures == p.PerRoute
	}
}

// Sleep waits for d, and reports whether ctx outlasted it.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
