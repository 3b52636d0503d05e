package turn

import (
	"time"

	"github.com/finis/finis/end"
)

// Step returns the state after in. A turn that has ended never changes.
func (s State) Step(now time.Time, in Input) (State, Action) {
	if s.Verdict != nil {
		return s, None
	}
	halted := s.Intent != nil
	switch in := in.(type) {
	case Reported, Exited, Abandoned:
		s.Verdict = s.judge(in)
		return s, End
	case Asked:
		s.intend(in.Ending, false)
	case Stepped:
		if !s.watched { // the gateway's count is exact, and comes before the cost
			s.limitSteps()
			s.steps++
		}
	case ToolBegan:
		s.tools++
		if !s.watched {
			s.recover()
		}
	case ToolEnded:
		s.tools = max(0, s.tools-1)
		s.quietTill = now.Add(breath)
	case Retrying:
		s.retrying(now, in)
	case CallBegan:
		s.callBegan(in)
	case CallEnded:
		s.callEnded(now, in)
	case Tick:
		s.tick(now)
	}
	if !halted && s.Intent != nil {
		return s, Halt
	}
	return s, None
}

// Wake returns when a [Tick] is next due, or zero.
func (s State) Wake() time.Time {
	if s.Intent != nil || s.Verdict != nil {
		return time.Time{}
	}
	if at := s.stalledAt(); !at.IsZero() && (s.Deadline.IsZero() || at.Before(s.Deadline)) {
		return at
	}
	return s.Deadline
}

// stalledAt is when an agent that does nothing after a failed call is given up.
// Only the gateway can tell that from a slow answer.
func (s State) stalledAt() time.Time {
	if s.giveUpAt.IsZero() || s.Main == nil || !failing(s.Main.Ending) || s.mains+s.sides+s.tools > 0 {
		return time.Time{}
	}
	if s.quietTill.After(s.giveUpAt) {
		return s.quietTill
	}
	return s.giveUpAt
}

func (s *State) tick(now time.Time) {
	if at := s.stalledAt(); !at.IsZero() && !now.Before(at) {
		s.intend(s.Main.Ending, true)
	}
	if !s.Deadline.IsZero() && !now.Before(s.Deadline) {
		s.intend(end.Ending{Reason: end.Timeout, Source: end.FromFinis, Code: end.TurnTimeout}, false)
	}
}

func (s *State) intend(e end.Ending, gaveUp bool) {
	if s.Intent == nil {
		s.Intent = &Intent{e.Fill(), gaveUp}
	}
}

// limitSteps halts the turn if it may not take another step.
func (s *State) limitSteps() {
	if s.MaxSteps > 0 && s.steps >= s.MaxSteps {
		s.intend(end.Ending{Reason: end.MaxTurns, Source: end.FromFinis, Limit: int64(s.MaxSteps)}, false)
	}
}

func (s *State) callBegan(c CallBegan) {
	if c.Side {
		s.sides++
		return
	}
	if !s.watched {
		s.watched, s.steps = true, 0
	}
	s.mains++
	s.limitSteps()
}

func (s *State) callEnded(now time.Time, c CallEnded) {
	call := &Call{ID: c.ID, Ending: c.Ending}
	if c.Side {
		s.sides = max(0, s.sides-1)
		s.quietTill, s.Side = now.Add(breath), nil
		if failing(c.Ending) {
			s.Side = call
		}
		return
	}
	s.mains = max(0, s.mains-1)
	if s.Intent != nil && s.Main != nil && !c.Ending.Finished() {
		return // halting caused this; keep what was known before
	}
	call.Overlapped = s.answered.After(c.Began)
	s.Main, s.Side = call, nil
	switch {
	case c.Ending.Reason == end.User: // the agent hung up, which says nothing of the provider
	case !failing(c.Ending):
		s.recover()
		if c.Ending.Reason == end.ToolUse {
			s.steps++
		} else if c.Ending.Finished() {
			s.answered = now
		}
	case !c.Began.Before(s.failedAt): // calls that fail side by side are one failure
		s.fail(now)
		s.persist(now, c.Ending)
	}
}

func (s *State) retrying(now time.Time, r Retrying) {
	switch {
	case !s.watched:
		s.fail(now)
	case s.Main != nil && failing(s.Main.Ending):
		r.Cause = s.Main.Ending
	case s.mains > 0: // the notice is late: the next try is under way
		return
	default:
		s.fail(now)
	}
	if r.Cause.Group != end.Failed && r.Cause.Group != end.CutOff {
		r.Cause = end.Ending{Reason: end.Error, Source: r.Cause.Source, Native: r.Cause.Native}
	}
	s.persist(now.Add(r.Wait), r.Cause)
}

func (s *State) fail(now time.Time) {
	if s.failures == 0 {
		s.giveUpAt = now.Add(Patience)
	}
	s.failures++
	s.failedAt = now
}

// persist gives up unless a try at next is still within the limits.
func (s *State) persist(next time.Time, cause end.Ending) {
	if s.failures >= MaxFailures || next.After(s.giveUpAt) {
		s.intend(cause, true)
	}
}

func (s *State) recover() { s.failures, s.giveUpAt = 0, time.Time{} }

// failing reports whether a call that ended so brought the turn no further. An
// unknown ending may have: some servers never give a reason.
func failing(e end.Ending) bool { return e.Reason.Group() == end.Failed || e.Reason == end.Refusal }
