package chat

import (
	"slices"
	"strconv"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

func (in *inbound) Splice(t *wire.Target) ([][]byte, error) {
	p := jsonx.NewPatch(in.body)
	if t.Model.Name != in.facts.Model {
		p.Replace(in.model, jsonx.AppendString(nil, t.Model.Name))
	}
	if t.Ceiling > 0 {
		in.spliceCeiling(&p, t)
	}
	if !in.facts.WantsUsage && !t.Model.Traits.NoStreamOptions {
		if isBlank(in.streamOptions) {
			p.Set(in.body, "stream_options", in.streamOptions, []byte(withUsage))
		} else {
			p.Set(in.streamOptions, "include_usage", in.includeUsage, []byte("true"))
		}
	}
	if in.suspect || in.hasState && t.Foreign != nil {
		s := scrubber{&p, t}
		s.each(jsonx.Member(in.body, "messages"), s.message)
	}
	return wire.ConformSpliced(Dialect{}, p.Pieces(), &in.facts.Settings, t), nil
}

const withUsage = `{"include_usage":true}`

// ceilingFor picks the name for a ceiling that finis adds.
func ceilingFor(m *llm.Model) int {
	if m.Traits.MaxCompletionTokens && !m.Traits.LegacyMaxTokens {
		return maxCompletionTokens
	}
	return maxTokens
}

func (in *inbound) spliceCeiling(p *jsonx.Patch, t *wire.Target) {
	value := strconv.AppendInt(nil, t.Ceiling, 10)
	for _, c := range in.ceilings {
		if c.given && (c.tokens <= 0 || c.tokens > t.Ceiling) {
			p.Replace(c.raw, value)
		}
	}
	if t.Ceiling != in.facts.Ceiling {
		t.ClampThinking(p, in.thinkingBudget, "reasoning.max_tokens")
	}
	// Some servers, such as DeepSeek, pass over the newer name in silence. Only OpenAI's refuse the older.
	newerOnly := in.ceilings[maxCompletionTokens].given && in.ceilings[maxTokens].raw == nil
	if t.Budgeted && ceilingFor(t.Model) == maxTokens && newerOnly {
		p.Rename(in.ceilings[maxCompletionTokens].raw, ceilingNames[maxTokens])
		t.Notes.Add(llm.Renamed, ceilingNames[maxCompletionTokens])
	} else if older := in.ceilings[maxTokens]; t.Budgeted && older.raw != nil && !older.given {
		if ceilingFor(t.Model) == maxTokens && in.ceilings[maxCompletionTokens].given {
			p.Replace(older.raw, value) // it was null
		}
	}
	// Most servers ignore n_predict, so it cannot stand alone.
	if !in.ceilings[maxTokens].given && !in.ceilings[maxCompletionTokens].given {
		i := ceilingFor(t.Model)
		p.Set(in.body, ceilingNames[i], in.ceilings[i].raw, value)
	}
}

// A scrubber takes out of messages the state that must not reach a target.
type scrubber struct {
	patch  *jsonx.Patch
	target *wire.Target
}

// each scrubs a list of messages or of tool calls.
func (s scrubber) each(list []byte, drop func(name, value []byte) bool) {
	r := jsonx.Read(list)
	for range r.Array() {
		if object := r.Raw(); object[0] == '{' {
			s.patch.Remove(object, drop)
		}
	}
}

func (s scrubber) message(name, value []byte) (drop bool) {
	switch string(name) {
	case "reasoning_details":
		return s.details(value)
	case "tool_calls":
		s.each(value, s.member)
		return false
	}
	return s.member(name, value)
}

// member scrubs what messages and tool calls both have.
func (s scrubber) member(name, value []byte) (drop bool) {
	switch string(name) {
	case "id", "tool_call_id":
		if bare, packed := wire.BareID(jsonx.Read(value).Word()); packed {
			s.patch.Replace(value, jsonx.AppendBytes(nil, bare))
			s.target.Notes.Add(llm.StateDropped, "tool_calls.id")
		}
	case "extra_content":
		signature := readSignature(jsonx.Read(value))
		return len(signature) > 0 && s.rejects(signature, "extra_content")
	}
	return false
}

// details drops the whole list if nothing is left of it, since strict servers do not know the member.
func (s scrubber) details(list []byte) (drop bool) {
	var rejected []bool
	r := jsonx.Read(list)
	for range r.Array() {
		d := readDetail(r, nil)
		rejected = append(rejected, d.signed() && s.rejects(d.state(), "reasoning_details"))
	}
	if !slices.Contains(rejected, false) {
		return len(rejected) > 0
	}
	s.patch.Remove(list, func(_, _ []byte) bool {
		drop = rejected[0]
		rejected = rejected[1:]
		return drop
	})
	return false
}

func (s scrubber) rejects(state []byte, param string) bool {
	rejected := s.target.Rejects(state)
	if rejected {
		s.target.Notes.Add(llm.StateDropped, param)
	}
	return rejected
}
