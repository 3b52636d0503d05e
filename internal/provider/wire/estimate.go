package wire

import (
	"cmp"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
)

// A model that works out of sight is taken to write HiddenRate tokens a second, once it has had the request for
// longer than it takes to read it.
const (
	HiddenRate  = 100
	hiddenAfter = 2 * time.Second
)

// MaxChoices keeps a product with the number of choices far from overflow.
const MaxChoices = 1 << 16

// Likely is the best guess at the input of the request that has this demand. A guess from its size alone can be far
// above the model's window or the provider's count, and would then be charged past what was held.
func (d *Demand) Likely(f *Facts) int64 { return min(f.InputTokens(), d.Input) }

// doubtCount marks as an estimate a count that cannot be of the whole answer.
func (r *Reading) doubtCount(t *Target) {
	if r.Usage.Source != llm.Reported || t.Op != Generate {
		return
	}
	cameEarly := r.countIsStale && r.fault == nil
	missedOutput := r.Usage.Output == 0 && r.textBytes+r.reasoningBytes > 0 && r.Usage.Prompt() > 0
	if cameEarly || missedOutput || r.FirstChoiceOnly {
		r.Usage.Source = llm.Estimated
	}
}

// usage returns the provider's count if that is of the whole answer, and otherwise fills it out with estimates.
func (r *Reading) usage(c *Circumstances, o *Outcome) llm.Usage {
	u := clampCounts(r.Usage)
	// A zero that came before a break may only have stood in for the count.
	reported := u.Source == llm.Reported && (u.Total() > 0 || c.Break.Reason == "")
	ended := r.done || r.everyChoiceFinished(c.Target)
	// An answer that cannot be read is no refusal: the model may well have run.
	refused := r.fault != nil && o.Ending.Code != end.MalformedResponse
	switch {
	case reported && ended:
	case !r.HasContent() && (refused || c.Target.Op.Free):
		// A refusal before any work costs what the provider says, or nothing.
	default:
		if u.Prompt() == 0 {
			u.Input = c.InputTokens
		}
		u.Searches = max(u.Searches, r.Searches)
		visible := r.visibleOutput(u.Output)
		errorHasCount := reported && o.Fault != nil && u.Output >= visible
		if !errorHasCount {
			guess := max(visible, r.hiddenOutput(c))
			u.Output = max(u.Output, min(guess, r.mostOutput(c.Target)))
			u.Source = llm.Estimated
		}
	}
	u.Reasoning = min(u.Reasoning, u.Output)
	return u
}

func clampCounts(u llm.Usage) llm.Usage {
	for _, n := range [...]*int64{
		&u.Input, &u.CacheRead, &u.CacheWrite, &u.CacheWriteLong, &u.Output, &u.Reasoning, &u.Searches,
	} {
		*n = min(max(*n, 0), maxCount)
	}
	return u
}

// mostOutput bounds an estimate. Four bytes a token is too few for many scripts, and the model cannot have written
// more than it was allowed.
func (r *Reading) mostOutput(t *Target) int64 {
	each := min(cmp.Or(t.Ceiling, t.Model.MaxOutputTokens, t.Model.ContextWindow, maxCount), maxCount)
	return each * min(max(t.Choices, r.choices.open+r.choices.finished, 1), MaxChoices)
}

// visibleOutput estimates the tokens in the output that came, of which the provider counted some.
func (r *Reading) visibleOutput(counted int64) int64 {
	firstChoice := r.textBytes + r.reasoningBytes
	for _, call := range r.calls {
		firstChoice += int64(len(call.Name) + len(call.Args))
	}
	if r.FirstChoiceOnly && firstChoice > 0 {
		tokensPerByte := float64(counted) / float64(firstChoice)
		return counted + int64(min(tokensPerByte*float64(r.extraChoiceBytes), maxCount))
	}
	return Tokens(firstChoice + r.extraChoiceBytes)
}

// hiddenOutput estimates the output from the time that it took, where not all of it shows: in an answer that is not
// streamed and never came, and in reasoning that the provider has not counted.
func (r *Reading) hiddenOutput(c *Circumstances) int64 {
	t := c.Target
	took := c.Now.Sub(c.Started)
	if t.Op != Generate || t.ZeroCeiling || c.Started.IsZero() || took < hiddenAfter {
		return 0
	}
	neverCame := !t.Stream && r.frames == 0
	uncountedReasoning := (r.Thinks || mayReason(t)) && r.Usage.Reasoning == 0
	if !neverCame && !uncountedReasoning {
		return 0
	}
	return min(int64(took.Seconds()*HiddenRate), maxCount) * min(max(t.Choices, 1), MaxChoices)
}

// mayReason goes by what the request asks for, and failing that by what is known of the model.
func mayReason(t *Target) bool {
	style := t.Model.Traits.Reasoning
	if t.Reasons == Unset {
		return style == llm.ByEffort || style == llm.ByBudget
	}
	return t.Reasons == On && style != llm.NoReasoning
}
