package responses

import (
	"bytes"
	"strconv"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// marks are the members of an input item that tie it to one provider.
type marks struct {
	kind, id []byte
	// callID and encrypted are raw.
	callID, encrypted []byte
}

func (m *marks) read(r *jsonx.Reader, name []byte) {
	switch string(name) {
	case "type":
		m.kind = r.Word()
	case "id":
		m.id = r.Word()
	case "call_id":
		m.callID = r.Raw()
	case "encrypted_content":
		if !r.Null() {
			m.encrypted = r.Raw()
		}
	}
}

// suspect reports whether reasoning comes from a translated answer. Even with
// no state it must go, since a provider would look its id up.
func (m *marks) suspect() bool {
	if m.encrypted != nil {
		return wire.Suspect(bytes.Trim(m.encrypted, `"`))
	}
	return bytes.HasPrefix(m.id, []byte("rs_"+idMark))
}

func (m *marks) rejectedBy(t *wire.Target) bool {
	if m.suspect() {
		return true
	}
	return m.encrypted != nil && t.Foreign != nil && t.Foreign(joinState(m.id, jsonx.Read(m.encrypted).Word()))
}

func (in *inbound) Splice(t *wire.Target) ([][]byte, error) {
	p := jsonx.NewPatch(in.body)
	if t.Model.Name != in.facts.Model {
		p.Replace(in.model, jsonx.AppendString(nil, t.Model.Name))
	}
	if t.Op == wire.Generate && t.Ceiling > 0 && t.Ceiling != in.facts.Ceiling {
		p.Set(in.body, ceilingParam, in.ceiling, strconv.AppendInt(nil, t.Ceiling, 10))
	}
	if caps := in.facts.ToolLoop.Caps; t.ToolUses > 0 && len(caps) > 0 && (caps[0] == 0 || caps[0] > t.ToolUses) {
		p.Set(in.body, "max_tool_calls", in.maxToolCalls, strconv.AppendInt(nil, t.ToolUses, 10))
		t.Notes.Add(llm.Clamped, "max_tool_calls")
	}
	if in.tainted || in.signed && t.Foreign != nil {
		p.Remove(jsonx.Member(in.body, "input"), func(_, item []byte) bool { return scrub(&p, item, t) })
	}
	return wire.ConformSpliced(Dialect{}, p.Pieces(), &in.facts.Settings, t), nil
}

// scrub unpacks an item's call id, and reports whether the whole item must go.
func scrub(p *jsonx.Patch, item []byte, t *wire.Target) (drop bool) {
	var m marks
	r := jsonx.Read(item)
	for name := range r.Object() {
		m.read(r, name)
	}
	if string(m.kind) == "reasoning" && m.rejectedBy(t) {
		t.Notes.Add(llm.StateDropped, "input.reasoning")
		return true
	}
	if bare, packed := wire.BareID(jsonx.Read(m.callID).Word()); packed {
		p.Replace(m.callID, jsonx.AppendBytes(nil, bare))
		t.Notes.Add(llm.StateDropped, "input.call_id")
	}
	return false
}
