package gemini

import (
	"slices"
	"strconv"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// Conform implements [wire.Conformer]. It knows the fields by the names that Google's SDKs write.
func (Dialect) Conform(request *jsonx.Fields, t *wire.Target) {
	const param = "generationConfig.thinkingConfig"
	t.DropSampling(request, "generationConfig.temperature", "generationConfig.topP", "generationConfig.topK")
	if t.Model.Traits.SignedCalls || t.Model.Traits.NoPastReasoning {
		signCalls(request, t)
	}
	if t.Model.Traits.Reasoning == llm.NoReasoning {
		t.Drop(request, param)
		return
	}
	config := jsonx.Split(request.Get("generationConfig"))
	thinking := jsonx.Split(config.Get("thinkingConfig"))
	level := wire.ReadEffort([]byte(thinking.Text("thinkingLevel")))
	if level != "" && t.Model.Traits.Reasoning == llm.ByBudget {
		budget := min(llm.Reasoning{Effort: level}.Budget(), llm.Reasoning{Effort: llm.EffortHigh}.Budget())
		thinking.Delete("thinkingLevel")
		thinking.Set("thinkingBudget", strconv.AppendInt(nil, budget, 10))
		t.Notes.Add(llm.Emulated, param+".thinkingLevel")
	} else if !t.FitEffort(&thinking, "thinkingLevel", param+".thinkingLevel") {
		return
	}
	config.SetObject("thinkingConfig", thinking)
	request.SetObject("generationConfig", config)
}

// signCalls puts Google's stand-in for a signature on the first call of each turn that lacks one, or whose own the
// model cannot verify.
func signCalls(request *jsonx.Fields, t *wire.Target) {
	contents, _ := jsonx.Objects(request.Get("contents"))
	changed := false
	for i := range contents {
		parts, _ := jsonx.Objects(contents[i].Get("parts"))
		first := slices.IndexFunc(parts, func(part jsonx.Fields) bool { return part.Get("functionCall") != nil })
		if first < 0 || parts[first].Get("thought_signature") != nil {
			continue
		}
		signature := parts[first].Text("thoughtSignature")
		if signature == "" || t.Model.Traits.NoPastReasoning && signature != skipValidator {
			parts[first].SetText("thoughtSignature", skipValidator)
			contents[i].Set("parts", jsonx.JoinObjects(parts))
			changed = true
		}
	}
	if changed {
		request.Set("contents", jsonx.JoinObjects(contents))
		t.Notes.Add(llm.Emulated, "thoughtSignature")
	}
}
