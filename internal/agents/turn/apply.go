package turn

import (
	"slices"
	"time"

	"github.com/finis/finis/end"
)

// OutOfTime is the ending of a turn that has reached its deadline.
var OutOfTime = end.Ending{Reason: end.Timeout, Source: end.FromFinis, Code: end.TurnTimeout}

// Apply returns the state after in. It never changes a turn that has a verdict.
func (s State) Apply(now time.Time, in Input) (State, Effect) {
	if s.Verdict != nil {
		return s, NoEffect
	}
	halted := s.Intent != nil
	switch in := in.(type) {
	case Reported, Exited, Abandoned:
		s.Verdict = s.judge(in)
		return s, End
	case Asked:
		s.halt(in.Ending)
	case Stepped:
		s.stepped()
	case Spoke:
		s.acted()
	case ToolBegan:
		s.tools++
		s.acted()
	case ToolEnded:
		s.toolEnded(now, in)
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
	return s, NoEffect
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
	if s.quietUntil.After(s.giveUpAt) {
		return s.quietUntil
	}
	return s.giveUpAt
}

func (s *State) tick(now time.Time) {
	if at := s.stalledAt(); !at.IsZero() && !now.Before(at) {
		s.giveUp(s.Main.Ending)
	}
	if !s.Deadline.IsZero() && !now.Before(s.Deadline) {
		s.halt(OutOfTime)
	}
}

func (s *State) halt(e end.Ending) {
	if s.Intent == nil {
		s.Intent = &Intent{Ending: e.Fill()}
	}
}

func (s *State) giveUp(cause end.Ending) {
	if s.Intent == nil {
		s.Intent = &Intent{Ending: cause.Fill(), GaveUp: true}
	}
}

// acted notes that the model's output has reached the agent.
func (s *State) acted() {
	s.Begun = true
	if !s.watched { // without the gateway, this is the only sign that a call worked
		s.recover()
	}
}

func (s *State) stepped() {
	if s.watched { // the gateway's count is exact, and comes before the cost
		return
	}
	s.limitSteps()
	s.rounds++
	s.Steps++
}

// limitSteps halts the turn if it may not take another step.
func (s *State) limitSteps() {
	if s.MaxSteps > 0 && s.StepsBefore+s.rounds >= s.MaxSteps {
		s.halt(end.Ending{Reason: end.MaxTurns, Source: end.FromFinis, Limit: int64(s.MaxSteps)})
	}
}

func (s *State) toolEnded(now time.Time, tool ToolEnded) {
	s.tools = max(0, s.tools-1)
	s.quietUntil = now.Add(sideCallGrace)
	switch {
	case tool.Digest == 0:
		return
	case !tool.Failed:
		s.Repeats = 0
	case tool.Digest == s.lastTool:
		s.Repeats++
	default:
		s.Repeats = 1
	}
	s.lastTool = tool.Digest
	if s.Repeats >= HaltRepeats {
		s.halt(repeatedCall(s.Repeats))
	}
}

func (s *State) callBegan(c CallBegan) {
	if c.Side {
		s.sides++
		return
	}
	if !s.watched {
		s.watched = true
		s.rounds, s.Steps = 0, 0
	}
	s.hasTools = s.hasTools || !c.Toolless
	s.mains++
	s.limitSteps()
}

func (s *State) callEnded(now time.Time, c CallEnded) {
	if c.Side {
		s.sideCallEnded(now, c)
		return
	}
	s.mains = max(0, s.mains-1)
	if c.Toolless && s.hasTools {
		return // the real main loop has begun beside it
	}
	if s.Intent != nil && s.Main != nil && !c.Ending.Finished() {
		return // halting caused this; keep what was known before
	}
	s.Main = &Call{ID: c.ID, Ending: c.Ending, Overlapped: s.answered.After(c.Began)}
	s.Side = nil
	s.retried = c.Retried
	switch {
	case c.Ending.Reason == end.User: // the agent hung up, which says nothing of the provider
	case !failing(c.Ending):
		s.recover()
		s.sideFails = streak{}
		s.Steps++
		if c.Ending.Reason == end.ToolUse || c.Toolless { // a loop without tools goes on after any answer
			s.rounds++
		} else if c.Ending.Finished() {
			s.answered = now
		}
	case !c.Began.Before(s.failures.last): // calls that fail side by side are one failure
		s.fail(now, c.Ending)
		s.limitRetries(now, c.Ending)
	}
}

func (s *State) sideCallEnded(now time.Time, c CallEnded) {
	s.sides = max(0, s.sides-1)
	s.quietUntil = now.Add(sideCallGrace)
	if !failing(c.Ending) {
		s.Side = nil
		s.sideFails = streak{}
		return
	}
	s.Side = &Call{ID: c.ID, Ending: c.Ending}
	// An agent that fails at side calls while its main call runs is not held up by them.
	if s.mains > 0 || c.Began.Before(s.sideFails.last) {
		return
	}
	s.sideFails = streak{s.sideFails.count + 1, now}
	if s.sideFails.count >= MaxSideFailures {
		s.giveUp(c.Ending)
	}
}

func (s *State) retrying(now time.Time, r Retrying) {
	switch {
	case !s.watched:
		s.fail(now, r.Cause)
	case s.Main != nil && failing(s.Main.Ending):
		r.Cause = s.Main.Ending
		if s.retried && slices.Contains(passing, r.Cause.Reason) { // the agent would only multiply those attempts
			s.giveUp(r.Cause)
		}
	case s.mains > 0: // the notice is late: the next try is under way
		return
	default:
		s.fail(now, r.Cause)
	}
	if r.Cause.Group != end.Failed && r.Cause.Group != end.CutOff {
		r.Cause = end.Ending{Reason: end.Error, Source: r.Cause.Source, Native: r.Cause.Native}
	}
	if s.keepsOwnRetries(r.Cause) && r.Wait > MaxOwnWait {
		s.giveUp(r.Cause)
	}
	s.limitRetries(now.Add(r.Wait), r.Cause)
}

// passing are the failures that go away by themselves, or may.
var passing = []end.Reason{
	end.RateLimit, end.Overloaded, end.Timeout, end.Unreachable, end.Disconnected, end.Error, end.Unknown,
}

// keepsOwnRetries reports whether the agent is left to retry cause as it would without finis.
func (s *State) keepsOwnRetries(cause end.Ending) bool {
	return s.OwnRetries > 0 && slices.Contains(passing, cause.Reason)
}

func (s *State) fail(now time.Time, cause end.Ending) {
	if s.failures.count == 0 {
		s.giveUpAt = now.Add(s.retryWindow(cause))
	}
	s.failures = streak{s.failures.count + 1, now}
}

// retryWindow is how long calls may fail, if the first of them fails with cause.
func (s *State) retryWindow(cause end.Ending) time.Duration {
	switch {
	case s.keepsOwnRetries(cause):
		return s.OwnRetries
	case cause.RetryAfter() <= MaxRetryAfter:
		return RetryWindow + cause.RetryAfter()
	}
	return RetryWindow
}

// limitRetries gives up unless a try at next is still within the limits.
func (s *State) limitRetries(next time.Time, cause end.Ending) {
	tooMany := s.failures.count >= MaxFailures && !s.keepsOwnRetries(cause)
	if tooMany || next.After(s.giveUpAt) {
		s.giveUp(cause)
	}
}

func (s *State) recover() {
	s.failures.count = 0
	s.giveUpAt = time.Time{}
}

// failing reports whether a call that ended so brought the turn no further. An
// unknown ending may have: some servers never give a reason.
func failing(e end.Ending) bool { return e.Reason.Group() == end.Failed || e.Reason == end.Refusal }

// HasTools reports whether a main call of the turn has offered tools.
func (s *State) HasTools() bool { return s.hasTools }
