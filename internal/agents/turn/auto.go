package turn

import (
	"time"

	"github.com/finis/finis/end"
)

// Caps on the steps that finis takes by itself for one prompt.
const (
	MaxContinues   = 5
	MaxWaits       = 8
	MaxResends     = 3
	MaxRestarts    = 10
	MaxCompactions = 1
	// MaxWait leaves room for a monthly reset.
	MaxWait = 32 * 24 * time.Hour
)

const (
	waitBackoff   = 5 * time.Second
	resendBackoff = 2 * time.Second
	longestPause  = 5 * time.Minute
)

// A Tally counts the steps that finis has taken for one prompt.
type Tally struct {
	Continues   int `json:"continues,omitzero"`
	Waits       int `json:"waits,omitzero"`
	Resends     int `json:"resends,omitzero"`
	Restarts    int `json:"restarts,omitzero"`
	Compactions int `json:"compactions,omitzero"`
}

// Auto decides whether finis takes the next step of a turn that ended so at now.
// If it does, the step is due at the time returned, and counted in the tally.
func Auto(e end.Ending, now time.Time, taken Tally) (at time.Time, after Tally, ok bool) {
	after, at = taken, now
	switch {
	case e.Source == end.FromFinis && (e.Reason == end.MaxTurns || e.Code == end.TurnTimeout):
		// Going on would undo a limit that the user set.
	case e.Reason == end.Shutdown || e.Reason == end.Reload:
		ok = spend(&after.Restarts, MaxRestarts)
	case e.Group == end.Stopped:
	case e.Next == end.Continue:
		ok = spend(&after.Continues, MaxContinues)
	case e.Next == end.Compact:
		ok = spend(&after.Compactions, MaxCompactions)
	case e.Next == end.Resend:
		at, ok = now.Add(pause(resendBackoff, taken.Resends)), spend(&after.Resends, MaxResends)
	case e.Next == end.Wait:
		at = resumeAt(e, now, taken.Waits)
		ok = at.Sub(now) <= MaxWait && spend(&after.Waits, MaxWaits)
	}
	if !ok {
		return time.Time{}, taken, false
	}
	return at, after, true
}

// resumeAt believes the first time that is named. When that has proved too
// early, it also backs off, so that short delays cannot use up the cap at once.
func resumeAt(e end.Ending, now time.Time, waits int) time.Time {
	named, backoff := now.Add(e.RetryAfter()), now.Add(pause(waitBackoff, waits))
	if e.ResetsAt.After(named) {
		named = e.ResetsAt
	}
	if named.After(backoff) || waits == 0 && named.After(now) {
		return named
	}
	return backoff
}

func pause(first time.Duration, before int) time.Duration {
	return min(first<<min(before, 16), longestPause)
}

func spend(n *int, limit int) bool {
	*n++
	return *n <= limit
}
