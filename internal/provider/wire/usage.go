package wire

import (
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

// Totals is usage as OpenAI and Google count it, with cached tokens inside the prompt.
type Totals struct {
	Prompt, CacheRead, CacheWrite, CacheWriteLong int64
	Completion, Reasoning, Total                  int64
}

// Usage converts the totals. Some servers count cached tokens beside the prompt, which shows when there are more of
// them than the prompt could hold. Some count reasoning beside the completion, which shows in the total.
func (t Totals) Usage() llm.Usage {
	u := llm.Usage{
		CacheRead: t.CacheRead, CacheWrite: t.CacheWrite, CacheWriteLong: t.CacheWriteLong,
		Output: t.Completion, Reasoning: t.Reasoning, Source: llm.Reported,
	}
	cached := t.CacheRead + t.CacheWrite
	unexplained := t.Total - t.Prompt - t.Completion
	if cached > t.Prompt || cached > 0 && unexplained == cached && t.Reasoning != cached {
		u.Input = t.Prompt
		if unexplained >= cached {
			unexplained -= cached
		}
	} else {
		u.Input = t.Prompt - cached
	}
	switch {
	case unexplained > 0:
		u.Output += unexplained
		u.Reasoning = max(u.Reasoning, unexplained)
	case t.Total == 0 && t.Reasoning > t.Completion:
		u.Output += t.Reasoning
	}
	return u
}
