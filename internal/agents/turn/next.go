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
	MaxOutages     = 150 // about twelve hours
	MaxRestarts    = 10
	MaxCompactions = 1
	MaxChecks      = 10
	MaxHandOvers   = 16
	// MaxWait leaves room for a monthly reset.
	MaxWait = 32 * 24 * time.Hour
)

const (
	waitBackoff   = 5 * time.Second
	resendBackoff = 2 * time.Second
	longestPause  = 5 * time.Minute
	// Most outages are short, so the first tries are at most a minute apart.
	quickOutageTries = 10
	quickOutagePause = time.Minute
	// Agents that wait for one reset wake over a tenth of the wait, and at most over longestSpread.
	longestSpread = time.Minute
)

// An Outcome is how a turn ended, as far as the next step depends on it.
type Outcome struct {
	// Agent is the agent's id, for the advice.
	Agent   string
	Ending  end.Ending
	EndedAt time.Time
	// Begun is [State.Begun]. Rewound is set if the agent was told to forget the turn.
	Begun   bool
	Rewound bool
	// Tally includes the turn itself.
	Tally Tally
	// ResumedAs and Capped are what finis made of the step when the turn ended, for one who asks later.
	ResumedAs string
	Capped    bool
}

// A Policy is what the user allows, and what the agent can do.
type Policy struct {
	// Auto lets finis take steps by itself, within MaxSteps and Timeout if they are set.
	Auto     bool
	MaxSteps int
	Timeout  time.Duration

	CanCompact bool
	// Others are the agents that may take the task over, in the user's order.
	Others []Other
	// Jitter, from 0 to 1, is this agent's place among those that wait for one reset.
	Jitter float64
}

// An Other is an agent that could go on with a task, from FreeAt if a limit of its own is known.
type Other struct {
	Kind   string
	FreeAt time.Time
}

// An Action is what is sent to an agent after a turn.
type Action string

// The actions.
const (
	Nothing  Action = "none"
	GoOn     Action = "go_on"     // say what cut it short, and to go on
	Resend   Action = "resend"    // the same prompt, on which it had not begun
	Repair   Action = "repair"    // the output of the check that failed
	HandOver Action = "hand_over" // the task and what has been done, to another agent
)

// A Step is what follows a turn. `finis resume` takes it, and so does finis if it is Automatic.
type Step struct {
	Action Action
	// Compact asks for a compaction first, and To names the agent of a HandOver.
	Compact bool
	To      string
	// At is when the step is due, or zero for at once.
	At time.Time

	// Automatic is set if finis takes the step, which Tally then counts. Capped is
	// set if it would, but for a cap or a limit of the user's.
	Automatic bool
	Capped    bool
	Tally     Tally

	// Label names a button that takes the step, and is empty if pressing one could
	// not help. Advice is for a person, with the command.
	Label  string
	Advice string
}

// Next is the one place that decides what follows a turn.
func Next(o Outcome, p Policy) Step {
	step := manualStep(o, p)
	if p.Auto && step.Action != Nothing {
		step = automate(step, o, p)
	}
	step.Label = label(step, o)
	step.Advice = advice(step, o)
	return step
}

// manualStep trusts that a person who asks for the step has fixed what needed it.
func manualStep(o Outcome, p Policy) Step {
	e := o.Ending
	step := Step{Action: Resend, Compact: e.Next == end.Compact, Capped: o.Capped}
	switch {
	case e.Next == end.None, o.Rewound, step.Compact && !p.CanCompact:
		return Step{Action: Nothing}
	case e.Reason == end.FailedCheck, e.Code == end.NoProgress:
		step.Action = Repair
	case o.Begun, e.Next == end.Continue:
		step.Action = GoOn
	}
	if e.Next == end.Wait {
		step.At = namedTime(o)
	}
	return step
}

// automate makes step automatic, if its ending is one that finis can deal with, within its cap.
func automate(step Step, o Outcome, p Policy) Step {
	e, auto := o.Ending, step
	tally := o.Tally
	var allowed bool
	switch other, found := takeOver(o, p); {
	case e.Source == end.FromFinis && (e.Reason == end.MaxTurns || e.Code == end.TurnTimeout):
		return step // going on would undo a limit that the user set
	case e.Reason == end.Shutdown || e.Reason == end.Reload:
		allowed = spend(&tally.Restarts, MaxRestarts)
	case e.Group == end.Stopped:
		return step
	case found:
		auto = Step{Action: HandOver, To: other.Kind, At: spread(o.EndedAt, other.FreeAt, p.Jitter)}
		allowed = spend(&tally.HandOvers, MaxHandOvers)
	case e.Reason == end.FailedCheck:
		tally.IdleRounds = tally.idleRounds()
		tally.Changed = false
		allowed = spend(&tally.Checks, MaxChecks)
	case e.Next == end.Continue:
		allowed = spend(&tally.Continues, MaxContinues)
	case e.Next == end.Compact:
		allowed = spend(&tally.Compactions, MaxCompactions)
	case e.Reason == end.Unreachable && e.Code != end.BadCertificate:
		auto.At = spread(o.EndedAt, o.EndedAt.Add(outagePause(tally.Unanswered)), p.Jitter)
		tally.Unanswered++
		allowed = spend(&tally.Outages, MaxOutages)
	case e.Next == end.Resend:
		auto.At = o.EndedAt.Add(backoff(resendBackoff, tally.Resends))
		allowed = spend(&tally.Resends, MaxResends)
	case e.Next == end.Wait:
		auto.At = spread(o.EndedAt, waitUntil(o), p.Jitter)
		if auto.At.Sub(o.EndedAt) > MaxWait {
			return step
		}
		allowed = spend(&tally.Waits, MaxWaits)
	default:
		return step
	}
	outOfSteps := p.MaxSteps > 0 && tally.Steps >= p.MaxSteps
	outOfTime := p.Timeout > 0 && tally.Ran() >= p.Timeout
	if !allowed || outOfSteps || outOfTime {
		step.Capped = true
		return step
	}
	auto.Automatic, auto.Tally = true, tally
	return auto
}

// takeOver returns the agent that can go on soonest after a usage limit, if that is another one.
func takeOver(o Outcome, p Policy) (best Other, found bool) {
	if o.Ending.Reason != end.UsageLimit {
		return Other{}, false
	}
	soonest := o.Ending.ResetsAt
	if soonest.IsZero() {
		soonest = o.EndedAt.Add(MaxWait)
	}
	for _, other := range p.Others {
		if !other.FreeAt.After(o.EndedAt) {
			return Other{Kind: other.Kind}, true
		}
		if other.FreeAt.Before(soonest) {
			best, found = other, true
			soonest = other.FreeAt
		}
	}
	return best, found
}

// namedTime is when the provider said to try again.
func namedTime(o Outcome) time.Time {
	named := o.EndedAt.Add(o.Ending.RetryAfter())
	if o.Ending.ResetsAt.After(named) {
		return o.Ending.ResetsAt
	}
	return named
}

// waitUntil believes the first time that is named. When that has proved too
// early, it also backs off, so that short delays cannot use up the cap at once.
func waitUntil(o Outcome) time.Time {
	named := namedTime(o)
	backedOff := o.EndedAt.Add(backoff(waitBackoff, o.Tally.Waits))
	if named.After(backedOff) || o.Tally.Waits == 0 && named.After(o.EndedAt) {
		return named
	}
	return backedOff
}

// spread delays a wake-up a little, so that agents do not all call in the same instant.
func spread(now, at time.Time, jitter float64) time.Time {
	if at.IsZero() {
		return at
	}
	width := min(at.Sub(now)/10, longestSpread)
	return at.Add(time.Duration(jitter * float64(width)))
}

func outagePause(tries int) time.Duration {
	if tries < quickOutageTries {
		return min(backoff(resendBackoff, tries), quickOutagePause)
	}
	return longestPause
}

func backoff(first time.Duration, before int) time.Duration {
	return min(first<<min(before, 16), longestPause)
}

func spend(n *int, limit int) bool {
	*n++
	return *n <= limit
}
