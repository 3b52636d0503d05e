package wire

import (
	"bytes"
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/jsonx"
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
	// Answered is set if the provider brought its answer to an end, whole or not.
	// If not, the caller gets an error.
	Answered bool
	// Amend is [Closing.Amend].
	Amend bool
	// Fault is the provider's error, if it sent one.
	Fault *Fault
	// Cut holds the tool calls that must not be run.
	Cut []*Call
}

// Judge decides how the answer ended and what it used. The listener gets the
// remaining whole tool calls.
func (r *Reading) Judge(c Circumstances) Outcome {
	o := Outcome{Extras: r.extras}
	r.doubtCount(c.Target)
	switch {
	case r.fault != nil:
		o.Ending, o.Fault = r.fault.Ending(http.StatusOK, c.Header, c.Now), r.fault
	case c.Break.Source == end.FromCaller, c.Break.Code == end.SlowCaller:
		o.Ending = c.Break // whatever the provider said, the caller did not get it
	case r.stated.Reason != "":
		o.Ending, o.Answered = r.stated, true
	case r.finish != "" && (c.Target.Choices <= 1 || r.Summed || r.done): // or it broke off between two choices
		o.Ending, o.Answered = r.finished(c.Target, cmp.Or(c.Target.Model.ContextWindow, c.Window)), true
		o.Amend = r.finish.Group() == end.Finished && (o.Ending.Reason == end.MaxTokens || o.Ending.Reason == end.ContextWindow)
	case c.Break.Reason != "":
		o.Ending = c.Break
	case r.frames > 0 && !r.recognized:
		o.Ending = Broken(end.WrongDialect)
	case r.done:
		o.Ending, o.Answered = end.New(end.Unknown, end.FromProvider), true
	default:
		o.Ending = end.New(end.Disconnected, end.FromFinis)
	}
	if o.Ending.Inferred {
		c.Target.Notes.Add(llm.EndingInferred, "")
	}
	o.Usage, o.Cut = r.usage(c, &o), r.settleCalls(&o)
	return o
}

// finished checks the provider's finish value against the rest of the evidence.
func (r *Reading) finished(t *Target, window int64) end.Ending {
	e := end.Ending{Reason: r.finish, Source: end.FromProvider, Native: r.native}
	infer := func(reason end.Reason) { e.Reason, e.Source, e.Inferred = reason, end.FromFinis, true }
	counted := t.Op == Generate && r.Usage.Source == llm.Reported && !r.Summed
	// Only an exact match is evidence: a count above a limit shows that the limit did not apply.
	atCeiling := counted && t.Ceiling > 0 && (r.Usage.Output == t.Ceiling || r.Usage.Output-r.Usage.Reasoning == t.Ceiling)
	room := window - r.Usage.Total()
	atWindow := counted && !atCeiling && window > 0 && room >= -1 && room <= 1

	switch e.Reason {
	case end.MaxTokens:
		if atWindow {
			infer(end.ContextWindow)
		}
	case end.EndTurn, end.ToolUse:
		switch flaw := r.flawInCalls(); {
		case r.refused:
			e.Reason = end.Refusal
		case atWindow:
			infer(end.ContextWindow)
		case atCeiling, errors.Is(flaw, jsonx.ErrTruncated):
			infer(end.MaxTokens)
		case flaw != nil:
			infer(end.Error)
			e.Code = end.MalformedToolCall
		case len(r.calls) > 0:
			e.Reason = end.ToolUse
		}
	}
	return e.Fill()
}

func (r *Reading) flawInCalls() error {
	for _, c := range r.calls[r.released:] {
		if err := c.flaw(); err != nil {
			return err
		}
	}
	return nil
}

var errNameless = errors.New("the call names no tool")

// flaw takes no arguments at all for a call of a tool that has none.
func (c *Call) flaw() error {
	switch {
	case c.Name == "":
		return errNameless
	case c.Freeform, len(bytes.TrimSpace(c.Args)) == 0:
		return nil
	}
	return jsonx.Check(c.Args)
}

// settleCalls judges by the ending, since a cut-off call can be valid JSON with members missing.
func (r *Reading) settleCalls(o *Outcome) (cut []*Call) {
	open := o.Ending.Finished() || o.Ending.Reason == end.Unknown
	interrupted := o.Answered && (o.Ending.Reason == end.MaxTokens || o.Ending.Reason == end.ContextWindow)
	for i := r.released; i < len(r.calls); i++ {
		c := r.calls[i]
		whole := c.flaw() == nil && (open || interrupted && i < len(r.calls)-1)
		switch {
		case !whole:
			cut = append(cut, c)
		case r.Listener != nil:
			if len(bytes.TrimSpace(c.Args)) == 0 {
				c.Args = []byte("{}")
			}
			r.Listener.Call(c)
		}
	}
	r.released = len(r.calls)
	return cut
}
