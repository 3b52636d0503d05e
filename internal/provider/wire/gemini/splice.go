package gemini

import (
	"strconv"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

const skipValidator = wire.SkipValidator

// Splice implements [wire.Inbound].
func (in *inbound) Splice(t *wire.Target) ([][]byte, error) {
	p := jsonx.NewPatch(in.body)
	if len(in.models) > 0 {
		name := jsonx.AppendString(nil, resource(t.Model.Name))
		for _, old := range in.models {
			p.Replace(old, name)
		}
	}
	if in.op == wire.Generate && t.Ceiling > 0 && t.Ceiling != in.facts.Ceiling {
		t.ClampThinking(&p, in.thinkingBudget, "generationConfig.thinkingConfig.thinkingBudget")
		ceiling := strconv.AppendInt(nil, t.Ceiling, 10)
		if in.config != nil && in.config[0] == '{' {
			p.Set(in.config, "maxOutputTokens", in.ceiling, ceiling)
		} else {
			p.Set(in.body, "generationConfig", in.config, []byte(`{"maxOutputTokens":`+string(ceiling)+`}`))
		}
	}
	if in.suspect || in.signed && t.Foreign != nil {
		(&scrubber{&p, t}).request(jsonx.Read(in.body), true)
	}
	return wire.ConformSpliced(Dialect{}, p.Pieces(), &in.facts.Settings, t), nil
}

// A scrubber takes out the signatures that must not reach a target.
type scrubber struct {
	patch  *jsonx.Patch
	target *wire.Target
}

func (s *scrubber) request(r *jsonx.Reader, outer bool) {
	for name := range fields(r) {
		switch {
		case outer && string(name) == "generateContentRequest":
			s.request(r, false)
		case string(name) == "contents":
			s.filter(r.Raw(), s.content)
		}
	}
}

// filter removes from a repeated member the values that drop picks. A lone
// value cannot go, and is only visited.
func (s *scrubber) filter(values []byte, drop func(value []byte, removable bool) bool) {
	if values[0] == '[' {
		s.patch.Remove(values, func(_, value []byte) bool { return drop(value, true) })
	} else {
		drop(values, false)
	}
}

// content drops a turn that held only rejected state: Gemini refuses an empty one.
func (s *scrubber) content(content []byte, removable bool) bool {
	parts := jsonx.Member(content, "parts")
	if parts == nil {
		return false
	}
	total, hollow := 0, 0
	r := jsonx.Read(parts)
	for range repeated(r) {
		total++
		if f := s.inspect(r.Raw()); f.rejected && !f.substance {
			hollow++
		}
	}
	if hollow > 0 && hollow == total && removable {
		return true
	}
	s.filter(parts, func(part []byte, removable bool) bool { return s.part(part, removable && hollow < total) })
	return false
}

func (s *scrubber) part(part []byte, removable bool) (drop bool) {
	switch f := s.inspect(part); {
	case !f.rejected:
	case f.call:
		s.patch.Replace(f.signature, []byte(`"`+skipValidator+`"`))
	case removable && !f.substance:
		return true
	default:
		s.patch.Remove(part, func(name, _ []byte) bool { return string(camel(name)) == "thoughtSignature" })
	}
	return false
}

type partFacts struct {
	signature      []byte // as written
	rejected, call bool
	substance      bool // it holds more than reasoning and its signature
}

func (s *scrubber) inspect(part []byte) (f partFacts) {
	var text, thought bool
	r := jsonx.Read(part)
	for name := range fields(r) {
		switch string(name) {
		case "thoughtSignature":
			f.signature = r.Raw()
			state := jsonx.Read(f.signature).Word()
			f.rejected = string(state) != skipValidator && s.target.Rejects(state)
		case "text":
			text = len(r.Raw()) > len(`""`)
		case "thought":
			thought = r.Bool()
		default:
			f.substance = true
			f.call = f.call || string(name) == "functionCall"
		}
	}
	if f.rejected {
		s.target.Notes.Add(llm.StateDropped, "thoughtSignature")
	}
	f.substance = f.substance || text && !thought
	return f
}
