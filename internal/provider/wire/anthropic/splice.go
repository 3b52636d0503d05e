package anthropic

import (
	"slices"
	"strconv"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// Splice implements [wire.Inbound].
func (in *inbound) Splice(t *wire.Target) ([][]byte, error) {
	p := jsonx.NewPatch(in.body)
	if t.Model.Name != in.facts.Model {
		p.Replace(in.model, jsonx.AppendString(nil, t.Model.Name))
	}
	if in.op == wire.Generate && t.Ceiling > 0 && t.Ceiling != in.facts.Ceiling && !in.facts.ZeroCeiling {
		p.Set(in.body, "max_tokens", in.ceiling, strconv.AppendInt(nil, t.Ceiling, 10))
		in.clampBudget(&p, t)
	}
	if t.ToolUses > 0 {
		in.capTools(&p, t)
	}
	if in.packed || slices.ContainsFunc(in.states, t.Rejects) {
		p.Remove(jsonx.Member(in.body, "messages"), func(_, message []byte) bool {
			return cleanMessage(&p, t, message)
		})
	}
	return wire.ConformSpliced(Dialect{}, p.Pieces(), &in.facts.Settings, t), nil
}

func (in *inbound) capTools(p *jsonx.Patch, t *wire.Target) {
	for i, tool := range in.cappable {
		if own := in.facts.ToolLoop.Caps[i]; own == 0 || own > t.ToolUses {
			p.Set(tool.object, "max_uses", tool.maxUses, strconv.AppendInt(nil, t.ToolUses, 10))
			t.Notes.Add(llm.Clamped, "tools.max_uses")
		}
	}
}

// clampBudget keeps the thinking budget below a ceiling that finis has set.
func (in *inbound) clampBudget(p *jsonx.Patch, t *wire.Target) {
	if in.thinking == nil {
		return
	}
	raw := jsonx.Member(in.thinking, "budget_tokens")
	asked := jsonx.Read(raw).Int()
	if asked < t.Ceiling {
		return
	}
	if budget := fitBudget(asked, t.Ceiling, &t.Notes); budget > 0 {
		p.Replace(raw, strconv.AppendInt(nil, budget, 10))
	} else {
		p.Replace(in.thinking, []byte(`{"type":"disabled"}`))
	}
}

// cleanMessage takes out of a message the state that t must not get. If that
// would leave nothing, it changes nothing and reports that the message must go.
func cleanMessage(p *jsonx.Patch, t *wire.Target, message []byte) (drop bool) {
	content := jsonx.Member(message, "content")
	r := jsonx.Read(content)
	if r.Kind() != jx.Array {
		return false
	}
	var rejected []bool
	kept := 0
	for range r.Array() {
		reject := cleanBlock(p, t, r)
		rejected = append(rejected, reject)
		if !reject {
			kept++
		}
	}
	if kept == len(rejected) {
		return false
	}
	t.Notes.Add(llm.StateDropped, "messages")
	if kept > 0 {
		i := -1
		p.Remove(content, func(_, _ []byte) bool { i++; return rejected[i] })
	}
	return kept == 0
}

// cleanBlock reports whether the block at r is thinking that t must not get,
// and otherwise unpacks its call id.
func cleanBlock(p *jsonx.Patch, t *wire.Target, r *jsonx.Reader) (reject bool) {
	var kind, state, id []byte
	for name := range r.Object() {
		switch string(name) {
		case "type":
			kind = r.Word()
		case "signature":
			state = r.Word()
		case "data":
			state = redactedState(r.Word())
		case "id", "tool_use_id":
			id = r.Raw()
		}
	}
	if isThought(kind) {
		return t.Rejects(state)
	}
	if id != nil {
		if bare, packed := wire.BareID(jsonx.Read(id).Word()); packed {
			p.Replace(id, jsonx.AppendBytes(nil, bare))
			t.Notes.Add(llm.StateDropped, "messages")
		}
	}
	return false
}
