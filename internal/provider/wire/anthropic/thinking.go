package anthropic

import (
	"bytes"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// redactedMark begins the state of a redacted_thinking block. Lack of text
// would not tell it from a thinking block, whose text may be omitted.
const redactedMark = "redacted:"

func isThought(kind []byte) bool {
	return string(kind) == "thinking" || string(kind) == "redacted_thinking"
}

// redactedState returns the neutral state for a redacted_thinking block's data.
func redactedState(data []byte) []byte {
	if wire.Suspect(data) {
		return data
	}
	return append([]byte(redactedMark), data...)
}

// thinkingStyle reads a request's thinking field.
func thinkingStyle(thinking []byte) llm.ReasoningStyle {
	switch {
	case bytes.Contains(thinking, []byte(`"disabled"`)):
		return llm.NoReasoning
	case bytes.Contains(thinking, []byte(`"adaptive"`)):
		return llm.ByEffort
	case bytes.Contains(thinking, []byte(`"enabled"`)):
		return llm.ByBudget
	}
	return ""
}

const leastBudget = 1024

// fitBudget returns the nearest budget that the API takes under a ceiling, or
// zero if there is none. A budget that must shrink leaves room for the answer.
func fitBudget(budget, ceiling int64, notes *llm.Notes) int64 {
	if ceiling > 0 && ceiling <= leastBudget {
		notes.Add(llm.Dropped, "thinking")
		return 0
	}
	fitted := budget
	if ceiling > 0 && budget >= ceiling {
		fitted = ceiling - ceiling/4
	}
	fitted = max(fitted, leastBudget)
	if fitted != budget {
		notes.Add(llm.Clamped, "thinking.budget_tokens")
	}
	return fitted
}

// thinking is how a request that finis writes asks the model to think.
type thinking struct {
	kind   string // empty leaves it to the model
	budget int64
	effort llm.Effort
	show   bool
}

func (th thinking) on() bool { return th.kind == "adaptive" || th.kind == "enabled" }

// planThinking picks the form that t's model takes. The API does not think
// before a forced tool call or after a prefill. Those fix the answer's shape,
// so it is the thinking that gives way.
func planThinking(r llm.Reasoning, t *wire.Target, barred bool) (th thinking) {
	byBudget := t.Model.Traits.Reasoning == llm.ByBudget
	switch {
	case byBudget && r.Budget() > 0:
		th = thinking{kind: "enabled", budget: fitBudget(r.Budget(), t.Ceiling, &t.Notes)}
		if th.budget == 0 {
			return thinking{}
		}
	case byBudget, r == llm.Reasoning{}:
	case r.Effort == llm.EffortNone:
		th.kind = "disabled"
	case t.Reasons == wire.Off:
		// The caller wants no reasoning, and the model's cannot be turned off. It gets the least, and is not asked for.
		th.effort = r.Level()
	default:
		th = thinking{kind: "adaptive", effort: r.Level(), show: r.Show}
		if th.effort != r.Effort {
			t.Notes.Add(llm.Emulated, "reasoning.budget_tokens")
		}
	}
	if th.effort == llm.EffortMinimal {
		th.effort = llm.EffortLow
		t.Notes.Add(llm.Clamped, "output_config.effort")
	}
	if barred && th.on() {
		t.Notes.Add(llm.Dropped, "thinking")
		return thinking{effort: th.effort}
	}
	return th
}

func (th thinking) put(w *jsonx.Writer) {
	if th.kind == "" {
		return
	}
	w.PutObject("thinking", func() {
		w.Put("type", th.kind)
		if th.budget > 0 {
			w.PutInt("budget_tokens", th.budget)
		}
		if th.show {
			w.Put("display", "summarized")
		}
	})
}
