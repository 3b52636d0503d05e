package wire

import (
	"cmp"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/llm"
)

// maxCount keeps sums of a hostile provider's counts far from overflow.
const maxCount = 1 << 40

// ReadCount reads a count that can be added to others without overflow.
func ReadCount(r *jsonx.Reader) int64 { return min(max(r.Int(), 0), maxCount) }

// CountIn reads an object for one count in it, which is otherwise as given.
func CountIn(r *jsonx.Reader, member string, otherwise int64) int64 {
	for name := range r.Object() {
		if string(name) == member && !r.Null() {
			otherwise = ReadCount(r)
		}
	}
	return otherwise
}

// A model that works out of sight is taken to write unseenRate tokens a second,
// once it has had the request for longer than it takes to read it.
const (
	unseenRate  = 100
	unseenAfter = 2 * time.Second
)

// doubtCount marks a count that cannot be of the whole answer.
func (r *Reading) doubtCount(t *Target) {
	early := r.uncounted && r.fault == nil || r.Usage.Output == 0 && r.written > 0 && r.Usage.Prompt() > 0
	if r.Usage.Source == llm.Reported && t.Op == Generate && (early || r.FirstChoiceOnly) {
		r.Usage.Source = llm.Estimated
	}
}

func (r *Reading) usage(c Circumstances, o *Outcome) llm.Usage {
	u := r.Usage
	for _, n := range [...]*int64{&u.Input, &u.CacheRead, &u.CacheWrite, &u.CacheWriteLong, &u.Output, &u.Reasoning, &u.Searches} {
		*n = min(max(*n, 0), maxCount)
	}
	// A zero that came before a break may only have stood in for the count.
	reported := u.Source == llm.Reported && (u.Total() > 0 || c.Break.Reason == "")
	switch {
	case reported && (r.finish != "" || r.done):
	case r.content == 0 && (r.fault != nil && o.Ending.Code != end.MalformedResponse || c.Target.Op == Count):
		// A refusal before any work costs what the provider says, or nothing. An answer that cannot be read is no refusal.
	default:
		if u.Prompt() == 0 {
			u.Input = c.InputTokens
		}
		if seen := r.seen(u.Output); !reported || o.Fault == nil || seen > u.Output {
			u.Output, u.Source = max(u.Output, seen, r.unseen(c)), llm.Estimated
		}
	}
	u.Reasoning = min(u.Reasoning, u.Output)
	return u
}

// seen estimates the tokens in the output that came, of which the provider counted some.
func (r *Reading) seen(counted int64) int64 {
	written := r.written
	for _, call := range r.calls {
		written += int64(len(call.Name) + len(call.Args))
	}
	if r.FirstChoiceOnly && written > 0 {
		return counted + int64(min(float64(counted)*float64(r.aside)/float64(written), maxCount))
	}
	return Tokens(written + r.aside)
}

// unseen estimates the output from the time that it took, where not all of it
// shows: in an answer that is not streamed and never came, and in reasoning.
func (r *Reading) unseen(c Circumstances) int64 {
	t := c.Target
	style, took := t.Model.Traits.Reasoning, c.Now.Sub(c.Started)
	thinks := (r.Thinks || style == llm.ByEffort || style == llm.ByBudget) && r.Usage.Reasoning == 0
	if t.Op != Generate || c.Started.IsZero() || took < unseenAfter || !thinks && (t.Stream || r.frames > 0) {
		return 0
	}
	most := cmp.Or(t.Ceiling, t.Model.MaxOutputTokens, t.Model.ContextWindow, maxCount)
	return min(int64(took.Seconds()*unseenRate), most) * min(max(t.Choices, 1), 1<<16)
}

// Totals is usage as OpenAI and Google count it, with cached tokens inside the prompt.
type Totals struct {
	Prompt, CacheRead, CacheWrite, CacheWriteLong int64
	Completion, Reasoning, Total                  int64
}

// Usage converts the totals. Some servers count reasoning inside the completion
// and some beside it: the total shows which.
func (t Totals) Usage() llm.Usage {
	u := llm.Usage{
		Input: max(t.Prompt-t.CacheRead-t.CacheWrite, 0), CacheRead: t.CacheRead, CacheWrite: t.CacheWrite, CacheWriteLong: t.CacheWriteLong,
		Output: t.Completion, Reasoning: t.Reasoning, Source: llm.Reported,
	}
	switch extra := t.Total - t.Prompt - t.Completion; {
	case extra > 0:
		u.Output, u.Reasoning = u.Output+extra, max(u.Reasoning, extra)
	case t.Total == 0 && t.Reasoning > t.Completion:
		u.Output += t.Reasoning
	}
	return u
}
