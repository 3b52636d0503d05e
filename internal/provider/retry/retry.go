// Package retry decides, from an attempt's ending alone, whether to try again,
// where and when. It is pure, and serves both the gateway and the Go client.
package retry

import (
	"cmp"
	"net/http"
	"time"

	"github.com/finis/finis/end"
)

// DefaultAttempts is the most upstream requests for one call.
const DefaultAttempts = 3

// An Attempt is what matters of one that is over.
type Attempt struct {
	Ending end.Ending
	// Status is the provider's HTTP status, or zero.
	Status int
	// Delivered is set once content has gone to the caller.
	Delivered bool
	// Final is set if the provider said that another try there cannot help.
	Final bool
}

// A Move is what another attempt may be.
type Move uint8

// The moves.
const (
	Stop      Move = iota // nothing would help, or it is too late
	Anywhere              // the fault passes: another route, or this one after a delay
	Elsewhere             // another route only
	Larger                // a route with a larger context window only
)

// Decide returns the move after a.
func Decide(a Attempt) Move {
	e := a.Ending
	if a.Delivered || e.Source == end.FromCaller || e.Code == end.SlowCaller {
		return Stop
	}
	if e.Code == end.ModelUnavailable || e.Code == end.UnsupportedParameter { // what one host lacks, another may have
		return Elsewhere
	}
	switch e.Reason {
	case end.ContextWindow:
		return Larger
	case end.UsageLimit, end.Auth, end.Budget:
		return Elsewhere
	case end.RateLimit, end.Overloaded, end.Timeout, end.Unreachable, end.Disconnected, end.Error:
		if a.Final || lasting(a) {
			return Elsewhere
		}
		return Anywhere
	}
	return Stop
}

func lasting(a Attempt) bool {
	switch a.Ending.Code {
	case end.BadCertificate, end.WrongDialect, end.MalformedResponse, end.ResponseTooLarge, end.InternalError:
		return true
	}
	return a.Status/100 == 3 || a.Status == http.StatusNotImplemented
}

// Futile reports whether the same request cannot succeed soon, so that a caller
// should be told not to repeat it.
func Futile(a Attempt) bool {
	a.Delivered = false // a new request would begin afresh
	switch {
	case a.Ending.Code == end.BudgetHeld, a.Ending.Reason == end.Shutdown:
		return false
	case a.Ending.RetryAfter() > longestAdvised:
		return true
	}
	return Decide(a) != Anywhere
}

// longestAdvised is the longest delay that is passed on as advice. Some SDKs
// would sleep through any.
const longestAdvised = time.Minute

// A Backoff spaces the attempts on one route.
type Backoff struct {
	// First is the first delay, which then doubles.
	First time.Duration
	// Max is the longest. A provider that asks for more is not tried again.
	Max time.Duration
	// Plateau, if set, ends the doubling below Max.
	Plateau time.Duration
}

// Default keeps a lasting failure well under half a minute.
var Default = Backoff{First: 400 * time.Millisecond, Max: 8 * time.Second}

// Delay returns the wait after a route's nth failure, counted from 1, or false
// if it would be too long. Jitter is a random number from 0 up to 1.
func (b Backoff) Delay(n int, e end.Ending, jitter float64) (time.Duration, bool) {
	if asked := e.RetryAfter(); asked > 0 {
		return asked + time.Duration(jitter*float64(min(asked/4, b.First))), asked <= b.Max
	}
	longest := cmp.Or(b.Plateau, b.Max)
	d := b.First
	for ; n > 1 && d < longest; n-- {
		d *= 2
	}
	d = min(d, longest)
	return d/2 + time.Duration(jitter*float64(d/2)), true
}
