// Package translate carries a call from the neutral form to a provider and its
// answer back. It holds what would otherwise be written once for each dialect:
// names, ids, state, traits and the emulation of stop sequences.
package translate

import (
	"slices"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// Request fits req to t and appends it to dst in p's dialect. It leaves req
// unchanged. The answer must be read through the [Back]. An error is a [*wire.Failure].
func Request(dst []byte, req *llm.Request, p wire.Provider, t *wire.Target) ([]byte, *Back, error) {
	f := fitter{Request: *req, target: t, limits: p.Limits(), dialect: p.Name()}
	for _, step := range [...]func() error{f.fitTools, f.fitMessages, f.fitSampling, f.fitReasoning, f.fitStops} {
		if err := step(); err != nil {
			return dst, nil, err
		}
	}
	t.OffersTools = len(f.Tools) > 0
	t.Reasons = wire.SwitchOf(f.Reasoning.Level())
	out, err := p.AppendRequest(dst, &f.Request, t)
	if err != nil {
		return dst, nil, err
	}
	return out, &Back{names: f.names, stops: stopper{stops: f.stops}, notes: &t.Notes}, nil
}

// A fitter holds a shallow copy of a request, and copies what it changes.
type fitter struct {
	llm.Request
	target  *wire.Target
	limits  wire.Limits
	dialect llm.Dialect

	names map[string]string // the caller's names for the tools that were renamed
	ids   map[string]callID
	stops []string // to emulate
}

func (f *fitter) note(code llm.NoteCode, param string) { f.target.Notes.Add(code, param) }

func (f *fitter) fitTools() error {
	if f.ToolChoice.Mode == llm.ToolsRequired && len(f.Tools) == 0 {
		return wire.Unsupported("tool_choice", "a call is required, and the route can be offered no tool")
	}
	if f.ToolChoice.Mode == llm.ToolsRequired && f.target.Model.Traits.NoForcedTool {
		return wire.Unsupported("tool_choice", "this model cannot be made to call a tool")
	}
	if slices.ContainsFunc(f.Tools, func(t llm.Tool) bool { return !f.takesName(t.Name) }) {
		f.Tools = slices.Clone(f.Tools)
		for i := range f.Tools {
			f.Tools[i].Name = f.toolName(f.Tools[i].Name)
		}
	}
	if f.ToolChoice.Name != "" {
		f.ToolChoice.Name = f.toolName(f.ToolChoice.Name)
	}
	return nil
}

func (f *fitter) fitMessages() error {
	count := 0
	for _, m := range f.Messages {
		count += len(m.Parts)
	}
	parts, messages := make([]llm.Part, 0, count), make([]llm.Message, 0, len(f.Messages))
	for _, m := range f.Messages {
		first := len(parts)
		for _, p := range m.Parts {
			if err := checkPart(p); err != nil {
				return err
			}
			if f.fitPart(&p) {
				parts = append(parts, p)
			}
		}
		if len(parts) > first {
			messages = append(messages, llm.Message{Role: m.Role, Parts: parts[first:len(parts):len(parts)]})
		}
	}
	f.Messages = messages
	if len(messages) == 0 {
		return wire.Malformed("messages", "the conversation is empty")
	}
	if messages[len(messages)-1].Role == llm.Assistant && f.target.Model.Traits.NoPrefill {
		return wire.Unsupported("messages", "this model cannot go on from an assistant message")
	}
	return nil
}

func checkPart(p llm.Part) error {
	switch {
	case p.Kind == llm.TextPart, p.Kind == llm.ReasoningPart, p.Kind == llm.MediaPart && p.Media != nil, p.Kind == llm.CallPart && p.Call != nil:
		return nil
	case p.Kind == llm.ResultPart && p.Result != nil:
		if !slices.ContainsFunc(p.Result.Parts, func(p llm.Part) bool { return p.Kind != llm.TextPart && (p.Kind != llm.MediaPart || p.Media == nil) }) {
			return nil
		}
	}
	return wire.Malformed("messages", "a part lacks the field that its kind needs")
}

// fitPart reports whether the part stays.
func (f *fitter) fitPart(p *llm.Part) bool {
	own := p.State != nil && p.State.Provider == f.target.Provider && p.State.Dialect == f.dialect
	if !own && (p.State != nil || p.Kind == llm.ReasoningPart) {
		f.note(llm.StateDropped, "")
		p.State = nil
	}
	switch p.Kind {
	case llm.ReasoningPart:
		return own
	case llm.CallPart:
		if id, name := f.newCallID(p.Call.ID), f.toolName(p.Call.Name); id != p.Call.ID || name != p.Call.Name {
			p.Call = &llm.ToolCall{ID: id, Name: name, Args: p.Call.Args}
		}
	case llm.ResultPart:
		if p.Result.IsError { // some dialects say so in the text
			p.Result = wire.Unquoted(p.Result)
		}
		if id := f.resultID(p.Result.CallID); id != p.Result.CallID {
			p.Result = new(*p.Result)
			p.Result.CallID = id
		}
	}
	return true
}

func (f *fitter) fitSampling() error {
	if !f.target.Model.Traits.FixedSampling {
		return nil
	}
	if f.Temperature != nil {
		f.note(llm.Dropped, "temperature")
	}
	if f.TopP != nil {
		f.note(llm.Dropped, "top_p")
	}
	if f.TopK != nil {
		f.note(llm.Dropped, "top_k")
	}
	f.Temperature, f.TopP, f.TopK = nil, nil, nil
	return nil
}

var efforts = []llm.Effort{llm.EffortNone, llm.EffortMinimal, llm.EffortLow, llm.EffortMedium, llm.EffortHigh, llm.EffortXHigh, llm.EffortMax}

func (f *fitter) fitReasoning() error {
	traits, level := f.target.Model.Traits, f.Reasoning.Level()
	asked := slices.Index(efforts, level)
	switch {
	case level != "" && asked < 0:
		return wire.Unsupported("reasoning", "the effort is none of none, minimal, low, medium, high, xhigh and max")
	case traits.Reasoning == llm.NoReasoning:
		if asked > 0 {
			f.note(llm.Dropped, "reasoning")
		}
		f.Reasoning = llm.Reasoning{}
	case level != "" && len(traits.Efforts) > 0 && !slices.Contains(traits.Efforts, level):
		// Of two that are as near, the one that thinks.
		distance := func(e llm.Effort) int {
			d := 2 * (slices.Index(efforts, e) - asked)
			return max(d-1, -d)
		}
		f.Reasoning.Effort = slices.MinFunc(traits.Efforts, func(a, b llm.Effort) int { return distance(a) - distance(b) })
		f.Reasoning.BudgetTokens = 0
		f.note(llm.Clamped, "reasoning")
	}
	return nil
}

func (f *fitter) fitStops() error {
	if !f.limits.NoStops || len(f.Stop) == 0 {
		return nil
	}
	if len(f.Stop) > maxEmulatedStops || slices.ContainsFunc(f.Stop, func(s string) bool { return len(s) > maxEmulatedStop }) {
		return wire.Unsupported("stop", "on this route finis matches stop sequences itself: at most 64, of 1024 bytes each")
	}
	f.note(llm.Emulated, "stop")
	f.stops, f.Stop = f.Stop, nil
	return nil
}
