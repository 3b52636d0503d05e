package responses

import (
	"slices"
	"strings"

	"github.com/go-faster/jx"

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
		text, onlyText := textOf(item.Get("content"), isSystem)
		switch {
		case !isSystem, role == "system" && !wire.WantsSystemFirst(&t.Model.Traits):
			kept = append(kept, item)
			continue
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

// textOf returns a message's text, if it is wanted and the message has nothing else.
func textOf(content []byte, wanted bool) (text string, ok bool) {
	if !wanted {
		return "", false
	}
	if jsonx.KindOf(content) == jx.String {
		return jsonx.Read(content).String(), true
	}
	parts, ok := jsonx.Objects(content)
	texts := make([]string, len(parts))
	for i, part := range parts {
		ok = ok && part.Get("text") != nil
		texts[i] = part.Text("text")
	}
	return strings.Join(texts, paragraph), ok
}
