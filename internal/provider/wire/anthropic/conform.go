package anthropic

import (
	"bytes"
	"cmp"
	"strconv"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// Conform implements [wire.Conformer].
func (Dialect) Conform(request *jsonx.Fields, t *wire.Target) {
	traits := &t.Model.Traits
	asked := thinkingStyle(request.Get("thinking"))
	// A caller that asks a model with budgets for adaptive thinking takes it for a newer one, as Claude Code does with
	// a name that it does not know. Such a model also predates system messages inside the conversation.
	takenForNewer := asked == llm.ByEffort && traits.Reasoning == llm.ByBudget
	switch {
	case traits.Reasoning == llm.NoReasoning:
		t.Drop(request, "thinking")
		t.Drop(request, "output_config.effort")
	case takenForNewer:
		thinkByBudget(request, t)
	case asked == llm.ByBudget && traits.Reasoning == llm.ByEffort && !traits.AlsoByBudget:
		budget := jsonx.Read(jsonx.Member(request.Get("thinking"), "budget_tokens")).Int()
		request.Set("thinking", []byte(`{"type":"adaptive"}`))
		defaultEffort(request, llm.Reasoning{BudgetTokens: budget}.Level())
		t.Notes.Add(llm.Emulated, "thinking.budget_tokens")
	case asked == llm.NoReasoning && wire.AlwaysReasons(traits):
		t.Drop(request, "thinking")
		defaultEffort(request, llm.EffortLow)
	}
	if traits.ForcedToolStopsReasoning && forcesTool(request) {
		t.Drop(request, "thinking")
	}
	config := jsonx.Split(request.Get("output_config"))
	if t.FitEffort(&config, "effort", "output_config.effort") {
		request.SetObject("output_config", config)
	}
	// The API rejects an edit that clears thinking when there is none.
	thinks := request.Get("thinking") != nil && thinkingStyle(request.Get("thinking")) != llm.NoReasoning
	if asked != "" && !thinks && bytes.Contains(request.Get("context_management"), []byte("clear_thinking")) {
		t.Drop(request, "context_management")
	}
	t.DropSampling(request, "temperature", "top_p", "top_k")
	if takenForNewer || wire.WantsSystemFirst(traits) {
		demoteSystem(request, t)
	}
}

// thinkByBudget turns adaptive thinking and its effort into a budget.
func thinkByBudget(request *jsonx.Fields, t *wire.Target) {
	effort := wire.ReadEffort([]byte(jsonx.Split(request.Get("output_config")).Text("effort")))
	t.Drop(request, "output_config.effort")
	t.Notes.Add(llm.Emulated, "thinking.type")

	ceiling := jsonx.Read(request.Get("max_tokens")).Int()
	budget := fitBudget(llm.Reasoning{Effort: cmp.Or(effort, llm.EffortMedium)}.Budget(), ceiling, &t.Notes)
	if forcesTool(request) || budget == 0 {
		t.Drop(request, "thinking")
		return
	}
	thinking := jsonx.Split(request.Get("thinking"))
	thinking.SetText("type", "enabled")
	thinking.Set("budget_tokens", strconv.AppendInt(nil, budget, 10))
	request.SetObject("thinking", thinking)
}

func forcesTool(request *jsonx.Fields) bool {
	choice := jsonx.Split(request.Get("tool_choice")).Text("type")
	return choice == "any" || choice == "tool"
}

func defaultEffort(request *jsonx.Fields, effort llm.Effort) {
	config := jsonx.Split(request.Get("output_config"))
	if config.Get("effort") == nil && effort != "" {
		config.SetText("effort", string(effort))
		request.SetObject("output_config", config)
	}
}

// demoteSystem gives to the user the system messages inside the conversation.
func demoteSystem(request *jsonx.Fields, t *wire.Target) {
	messages, _ := jsonx.Objects(request.Get("messages"))
	var kept []jsonx.Fields
	demoted := false
	for _, m := range messages {
		if m.Text("role") != "system" {
			kept = append(kept, m)
			continue
		}
		demoted = true
		// One with no content only changes a setting, such as the effort, in a way that the model lacks too.
		if content := m.Get("content"); len(content) > len(`""`) {
			kept = append(kept, jsonx.Fields{
				{Name: "role", Value: []byte(`"user"`)}, {Name: "content", Value: content},
			})
		}
	}
	if demoted {
		request.Set("messages", jsonx.JoinObjects(kept))
		t.Notes.Add(llm.SystemMoved, "messages")
	}
}
