package wire

import (
	"net/http"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
)

// Circumstances are what is known of an answer from outside it.
type Circumstances struct {
	Target *Target
	// InputTokens is the estimate to use if the provider gives no count.
	InputTokens int64
	// Break is why the reading stopped early, or zero at a clean end of the body.
	Break  end.Ending
	Header http.Header
	// Started is when the request was sent, or zero if that is unknown.
	Started, Now time.Time
	// Window is the context window as the server gives it, if the route declares none.
	Window int64
}

// An Outcome is the verdict on one answer.
type Outcome struct {
	Ending end.Ending
	Usage  llm.Usage
	// Extras is nil for most answers.
	Extras *Extras
	// Answered is set if the provider brought its answer to an end, whole or not, and the answer may go to a caller
	// as it is. If not, the caller gets an error.
	Answered bool
	// Amend is [Closing.Amend].
	Amend bool
	// Fault is the provider's error, if it sent one.
	Fault *Fault
	// Cut holds the tool calls that must not be run.
	Cut []*Call
	// Notes are the reading's, and those on the charge. They follow the target's.
	Notes llm.Notes
}

// Judge gives the verdict on an answer that is over, in three steps: how it ended, what it used, and which of its
// tool calls are whole. The listener gets those of them that it has not had.
func (r *Reading) Judge(c Circumstances) Outcome {
	r.doubtCount(c.Target)
	o := r.ending(&c)
	if o.Ending.Inferred {
		r.Notes.Add(llm.EndingInferred, "")
	}
	o.Usage = r.usage(&c, &o)
	o.Extras = r.extras
	o.Cut = r.settleCalls(&o)
	o.Notes = r.Notes
	return o
}

// ending takes the first of these cases that holds. Only the fourth can give a success that the provider claimed.
func (r *Reading) ending(c *Circumstances) Outcome {
	callerLeft := c.Break.Source == end.FromCaller || c.Break.Code == end.SlowCaller
	switch {
	case r.fault != nil:
		// The provider sent an error, or something that cannot be read.
		return Outcome{Ending: r.fault.Ending(http.StatusOK, c.Header, c.Now), Fault: r.fault}
	case callerLeft:
		// Whatever the provider said, the caller did not get it.
		return Outcome{Ending: c.Break}
	case r.stated.Reason != "":
		// The provider is another finis, which has weighed the evidence already.
		return Outcome{Ending: r.stated, Answered: true}
	case r.everyChoiceFinished(c.Target):
		// A break after this point lost only the usage or the terminator.
		return r.weighFinish(c)
	case c.Break.Reason != "":
		// A timeout or a lost connection came before the finish value.
		return Outcome{Ending: c.Break}
	case r.frames > 0 && !r.recognized:
		return Outcome{Ending: Broken(end.WrongDialect)}
	case r.done:
		// The stream has its terminator, and never said why it ended.
		return Outcome{Ending: end.New(end.Unknown, end.FromProvider), Answered: true}
	}
	// The body ended in mid-answer.
	return Outcome{Ending: end.New(end.Disconnected, end.FromFinis)}
}

// everyChoiceFinished takes a terminator's word that no more choices were coming: some servers give one choice
// however many are asked for.
func (r *Reading) everyChoiceFinished(t *Target) bool {
	return r.choices.settled() && (r.done || r.choices.finished >= t.Choices)
}
