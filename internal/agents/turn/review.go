package turn

import (
	"fmt"
	"slices"

	"github.com/finis/finis/end"
)

// MaxIdleRounds is how many rounds in a row may change nothing while the check fails.
const MaxIdleRounds = 2

// A Check is how the user's check ran after a turn.
type Check struct {
	Passed bool `json:"passed"`
	// Exit is -1 if a signal ended it, or if it could not be started.
	Exit     int  `json:"exit"`
	TimedOut bool `json:"timed_out,omitzero"`
	// Failures counts the times that it has failed for this prompt, this one included.
	Failures int `json:"failures,omitzero"`
	// Edited is the first file that the command names and the agent changed, if there is one.
	Edited string `json:"edited,omitzero"`
}

// String completes a sentence that begins with the command.
func (c Check) String() string {
	switch {
	case c.Passed:
		return "passed"
	case c.TimedOut:
		return "ran out of time"
	case c.Exit < 0:
		return "was killed, or could not be started"
	}
	return fmt.Sprintf("exited with %d", c.Exit)
}

// Findings are what finis learns of a turn apart from the agent's word and the gateway's.
type Findings struct {
	// Check is nil if none ran to its end. Interrupted is then why, if one was due.
	Check       *Check
	Interrupted *end.Ending
	// OutputLost is set if the transcript lacks some of what the agent wrote.
	OutputLost bool
	// Tally is the turn's, with its own changes counted by [Tally.After].
	Tally Tally
}

// Review returns the final verdict. It can take a success away, and never gives one.
func (s State) Review(f Findings) *Verdict {
	v := *s.Verdict
	v.Evidence = slices.Clone(v.Evidence)
	passed := f.Check != nil && f.Check.Passed
	looped := s.Repeats >= StuckRepeats && !passed
	if !v.Ending.Finished() {
		// An agent's own limit on steps is how many loops end, and to go on would prolong them.
		if looped && v.Ending.Reason == end.MaxTurns && v.Ending.Source == end.FromAgent {
			v.overrule(ByRepeats, Finis, repeatedCall(s.Repeats))
		}
		return &v
	}
	switch {
	case passed:
		v.Evidence = append(v.Evidence, Claim{Witness: Checker, Ending: end.New(end.EndTurn, end.FromFinis)})
	case f.Check != nil:
		v.overrule(ByCheck, Checker, end.New(end.FailedCheck, end.FromFinis))
	}
	switch {
	case f.Interrupted != nil:
		v.overrule(ByUnchecked, Finis, *f.Interrupted)
	case looped:
		v.overrule(ByRepeats, Finis, repeatedCall(s.Repeats))
	case f.Check != nil && !passed:
		if f.Tally.idleRounds() >= MaxIdleRounds {
			v.overrule(ByNoProgress, Finis, end.Ending{Reason: end.Stuck, Source: end.FromFinis, Code: end.NoProgress})
		}
	case f.OutputLost:
		v.overrule(ByLostOutput, Finis, OutputLost)
	}
	return &v
}

// OutputLost is the ending of a turn whose output finis could not keep.
var OutputLost = end.Ending{Reason: end.Error, Source: end.FromFinis, Code: end.OutputLost}

func (v *Verdict) overrule(rule Rule, by Witness, e end.Ending) {
	for i := range v.Evidence {
		v.Evidence[i].Won = false
	}
	v.Ending, v.Rule = e.Fill(), rule
	v.Evidence = append(v.Evidence, Claim{Witness: by, Ending: v.Ending, Won: true})
}

func repeatedCall(times int) end.Ending {
	return end.Ending{Reason: end.Stuck, Source: end.FromFinis, Code: end.RepeatedCall, Limit: int64(times)}
}
