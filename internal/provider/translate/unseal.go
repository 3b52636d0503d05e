package translate

import (
	"slices"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// Unseal puts the state that a [Writer] sealed back where its provider had it.
// Any other state in a parsed request is left with no provider, and so goes to none.
func Unseal(req *llm.Request) {
	var u unsealer
	for i := range req.Messages {
		m := &req.Messages[i]
		if m.Role != llm.Assistant {
			u = unsealer{}
		} else if u.first == nil {
			u.first = m
		}
		if slices.ContainsFunc(m.Parts, carries) || u.call != nil {
			u.message(m)
		}
	}
}

func carries(p llm.Part) bool {
	id := ""
	switch {
	case p.Call != nil:
		id = p.Call.ID
	case p.Result != nil:
		id = p.Result.CallID
	}
	_, sealed := wire.Unpack(id)
	return sealed != "" || p.State != nil && p.State.Data != ""
}

// An unsealer works through one answer, which a caller may have split into several messages.
type unsealer struct {
	first   *llm.Message
	leading []llm.Part
	call    *llm.State // of the next call
}

func (u *unsealer) message(m *llm.Message) {
	var parts []llm.Part
	opened := false
	for _, p := range m.Parts {
		if seal, ok := wire.Open(takeSeal(&p)); ok && u.first != nil {
			parts = u.expand(parts, seal)
			opened = true
			p.State = nil
		}
		if p.Kind == llm.CallPart && u.call != nil {
			p.State = u.call
			u.call = nil
		}
		parts = append(parts, p)
	}
	if opened { // the seals held the reasoning that the caller also sent as text
		parts = slices.DeleteFunc(parts, func(p llm.Part) bool {
			return p.Kind == llm.ReasoningPart && (p.State == nil || p.State.Provider == "" && p.State.Data == "")
		})
	}
	m.Parts = parts
	if len(u.leading) > 0 {
		u.first.Parts = append(u.leading, u.first.Parts...)
		u.leading = nil
	}
}

// takeSeal returns what may be a part's seal, and takes it out of an id.
func takeSeal(p *llm.Part) (sealed string) {
	switch {
	case p.Call != nil:
		p.Call.ID, sealed = wire.Unpack(p.Call.ID)
	case p.Result != nil:
		p.Result.CallID, _ = wire.Unpack(p.Result.CallID)
	}
	if sealed == "" && p.State != nil {
		return p.State.Data
	}
	return sealed
}

func (u *unsealer) expand(parts []llm.Part, s wire.Seal) []llm.Part {
	state := func(data string) *llm.State { return &llm.State{Provider: s.Provider, Dialect: s.Dialect, Data: data} }
	for _, t := range s.Thoughts {
		if p := (llm.Part{Kind: llm.ReasoningPart, Text: t.Text, State: state(t.Data)}); t.Leads {
			u.leading = append(u.leading, p)
		} else {
			parts = append(parts, p)
		}
	}
	if s.Call != "" {
		u.call = state(s.Call)
	}
	return parts
}
