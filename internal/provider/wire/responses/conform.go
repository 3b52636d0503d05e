package responses

import (
	"slices"
	"strings"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// Conform implements [wire.Conformer].
func (Dialect) Conform(request *jsonx.Fields, t *wire.Target) {
	traits := &t.Model.Traits
	t.DropSampling(request, "temperature", "top_p")
	if traits.Reasoning == llm.NoReasoning {
		t.Drop(request, "reasoning")
	}
	if traits.Reasoning == llm.NoReasoning || slices.Contains(traits.RejectedFields, wire.IncludedReasoning) {
		excludeReasoning(request, t)
	}
	reasoning := jsonx.Split(request.Get("reasoning"))
	if t.FitEffort(&reasoning, "effort", "reasoning.effort") {
		request.SetObject("reasoning", reasoning)
	}
	if traits.NoPastReasoning {
		dropPastReasoning(request, t)
	}
	if traits.NoDeveloperRole || wire.WantsSystemFirst(traits) {
		conformRoles(request, t)
	}
}

func excludeReasoning(request *jsonx.Fields, t *wire.Target) {
	included := jsonx.Elements(request.Get("include"))
	before := len(included)
	included = slices.DeleteFunc(included, func(v []byte) bool { return string(v) == `"`+encryptedReasoning+`"` })
	if len(included) < before {
		request.Set("include", jsonx.JoinArray(included))
		t.Notes.Add(llm.Dropped, wire.IncludedReasoning)
	}
}

// conformRoles serves a server that puts the input through a chat template. System text at the start joins the
// instructions, and any later is the user's.
func conformRoles(request *jsonx.Fields, t *wire.Target) {
	items, _ := jsonx.Objects(request.Get("input"))
	instructions := request.Text("instructions")
	var kept []jsonx.Fields
	changed := false
	for i, item := range items {
		role := item.Text("role")
		isSystem := item.Get("content") != nil && (role == "developer" || role == "system")
		if !isSystem || role == "system" && !wire.WantsSystemFirst(&t.Model.Traits) {
			kept = append(kept, item)
			continue
		}
		switch text, onlyText := wire.TextOf(item.Get("content")); {
		case !wire.WantsSystemFirst(&t.Model.Traits):
			item.SetText("role", "system")
			kept = append(kept, item)
		case len(kept) == 0 && onlyText && i < len(items)-1: // the input may not be left empty
			instructions = strings.TrimPrefix(instructions+paragraph+text, paragraph)
			request.SetText("instructions", instructions)
		default:
			item.SetText("role", "user")
			kept = append(kept, item)
		}
		changed = true
	}
	if changed {
		request.Set("input", jsonx.JoinObjects(kept))
		t.Notes.Add(llm.SystemMoved, "input")
	}
}

// dropPastReasoning also takes the ids off the other items, since the API rejects one whose reasoning is missing.
func dropPastReasoning(request *jsonx.Fields, t *wire.Target) {
	items, _ := jsonx.Objects(request.Get("input"))
	before := len(items)
	items = slices.DeleteFunc(items, func(item jsonx.Fields) bool { return item.Text("type") == "reasoning" })
	if len(items) == before {
		return
	}
	for i := range items {
		if kind := items[i].Text("type"); kind == "message" || kind == "function_call" || kind == "custom_tool_call" {
			items[i].Delete("id")
		}
	}
	request.Set("input", jsonx.JoinObjects(items))
	t.Notes.Add(llm.StateDropped, "input.reasoning")
}
