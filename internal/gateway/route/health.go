package route

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/retry"
	"github.com/finis/finis/internal/provider/wire"
)

// How long a route cools when its provider does not say.
const (
	firstCooling   = time.Second // doubles with each failure in a row
	longestCooling = 30 * time.Second
	spentCooling   = 5 * time.Minute
)

// health is what a route's last attempts showed.
type health struct {
	until atomic.Int64 // Unix nanoseconds; zero once an attempt has gone well

	lessons lessons

	mu       sync.Mutex
	failures int
	last     end.Ending
}

// Report takes in an attempt. Only what the route is to blame for counts against it.
func (r *Route) Report(a retry.Attempt, now time.Time) {
	h, e := r.health, a.Ending
	a.Delivered = false
	move := retry.Decide(a)
	modelsSlip := e.Code == end.MalformedToolCall || e.Code == end.EmptyAnswer
	thisCallOnly := modelsSlip || wire.AboutOneRequest(e) || e.Code == end.InternalError ||
		e.Code == end.UnsupportedParameter
	blamed := (move == retry.Anywhere || move == retry.Elsewhere) && !thisCallOnly
	if !blamed && (h.until.Load() == 0 || e.Source != end.FromProvider) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if !blamed {
		h.until.Store(0)
		h.failures, h.last = 0, end.Ending{}
		return
	}
	if now.UnixNano() >= h.until.Load() { // calls that were under way together fail as one
		h.failures++
	}
	h.last = e
	h.until.Store(now.Add(cooling(e, h.failures, now)).UnixNano())
}

func cooling(e end.Ending, failures int, now time.Time) time.Duration {
	switch {
	case !e.ResetsAt.IsZero():
		return min(e.ResetsAt.Sub(now), 366*24*time.Hour)
	case e.RetryAfterMS > 0:
		return e.RetryAfter()
	case e.Reason == end.UsageLimit:
		return spentCooling
	case e.Reason == end.Auth, e.Code == end.ModelUnavailable:
		return longestCooling
	}
	return min(firstCooling<<min(max(failures-1, 0), 8), longestCooling)
}

// left is how much longer the route cools.
func (h *health) left(now time.Time) int64 { return max(h.until.Load()-now.UnixNano(), 0) }

func (h *health) status(now time.Time) (until time.Time, last end.Ending) {
	if h == nil {
		return until, last
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if left := h.left(now); left > 0 {
		until = now.Add(time.Duration(left))
	}
	return until, h.last
}
