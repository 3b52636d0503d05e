package converse

import (
	"slices"
	"strings"

	"github.com/finis/finis/llm"
)

// reasoning is how a request asks its model to think: within a budget, at an effort, or not at all.
type reasoning struct {
	budget int64
	effort llm.Effort
}

func (r reasoning) on() bool { return r != reasoning{} }

// leastBudget is the smallest that Claude takes.
const leastBudget = 1024

func (w *requestWriter) planReasoning() reasoning {
	asked := w.req.Reasoning
	level := asked.Level()
	if level == "" || level == llm.EffortNone {
		return reasoning{}
	}
	var planned reasoning
	switch {
	case w.family == claude:
		planned = w.planClaude(asked)
	case w.family == gptOSS:
		planned.effort = w.clampEffort(level, llm.EffortHigh)
	case w.family == nova && strings.Contains(w.target.Model.Name, "nova-2"):
		planned.effort = w.clampEffort(level, llm.EffortMedium) // at high it refuses a ceiling
	}
	if !planned.on() {
		w.note(llm.Dropped, "reasoning")
	}
	return planned
}

func (w *requestWriter) planClaude(asked llm.Reasoning) reasoning {
	if w.offersTools && w.req.ToolChoice.Mode == llm.ToolsRequired { // it does not think before a forced call
		return reasoning{}
	}
	if w.target.Model.Traits.Reasoning != llm.ByBudget {
		return reasoning{effort: w.clampEffort(asked.Level(), llm.EffortMax)}
	}
	budget := max(asked.Budget(), leastBudget)
	if ceiling := w.target.Ceiling; ceiling > 0 && budget >= ceiling {
		budget = ceiling - ceiling/4
		w.note(llm.Clamped, "reasoning")
	}
	if budget < leastBudget {
		return reasoning{}
	}
	return reasoning{budget: budget}
}

var efforts = []llm.Effort{llm.EffortLow, llm.EffortMedium, llm.EffortHigh, llm.EffortXHigh, llm.EffortMax}

// clampEffort returns the nearest effort from low up to most.
func (w *requestWriter) clampEffort(level, most llm.Effort) llm.Effort {
	clamped := efforts[min(max(slices.Index(efforts, level), 0), slices.Index(efforts, most))]
	if clamped != level {
		w.note(llm.Clamped, "reasoning")
	}
	return clamped
}

// modelFields writes the members that Converse hands to the model unread.
func (w *requestWriter) modelFields(r reasoning) {
	if !r.on() {
		return
	}
	w.PutObject("additionalModelRequestFields", func() {
		switch {
		case r.budget > 0:
			w.PutObject("thinking", func() {
				w.Put("type", "enabled")
				w.PutInt("budget_tokens", r.budget)
			})
		case w.family == claude:
			w.PutObject("thinking", func() { w.Put("type", "adaptive") })
			w.PutObject("output_config", func() { w.Put("effort", string(r.effort)) })
		case w.family == nova:
			w.PutObject("reasoningConfig", func() {
				w.Put("type", "enabled")
				w.Put("maxReasoningEffort", string(r.effort))
			})
		default:
			w.Put("reasoning_effort", string(r.effort))
		}
	})
}
