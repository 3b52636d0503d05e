// Package translate carries a call from the neutral form to a provider and its
// answer back. It holds what would otherwise be written once for each dialect:
// names, ids, state, traits and the emulation of stop sequences.
package translate

import (
	"slices"
	"strings"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// Request fits req to t and appends it to dst in p's dialect. It leaves req
// unchanged. The answer must be read through the [ResponseMapper]. An error is a [*wire.Failure].
func Request(dst []byte, req *llm.Request, p wire.Provider, t *wire.Target) ([]byte, *ResponseMapper, error) {
	f := fitter{Request: *req, target: t, limits: p.Limits(), dialect: p.Name()}
	steps := [...]func() error{f.fitTools, f.fitMessages, f.fitJSONMode, f.fitSampling, f.fitReasoning, f.fitStops}
	for _, step := range steps {
		if err := step(); err != nil {
			return dst, nil, err
		}
	}
	t.OffersTools = len(f.Tools) > 0
	t.Reasons = wire.SwitchOf(req.Reasoning.Level())
	out, err := p.AppendRequest(dst, &f.Request, t)
	if err != nil {
		return dst, nil, err
	}
	if edited, changed := wire.ConformWritten(p, out[len(dst):], t); changed {
		out = append(out[:len(dst)], edited...)
	}
	t.Reasons = wire.SwitchOf(f.Reasoning.Level())
	return out, &ResponseMapper{names: f.names, ids: f.ids, stops: stopper{stops: f.stops}}, nil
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
	case p.Kind == llm.TextPart, p.Kind == llm.ReasoningPart, p.Kind == llm.MediaPart && p.Media != nil,
		p.Kind == llm.CallPart && p.Call != nil:
		return nil
	case p.Kind == llm.ResultPart && p.Result != nil:
		if !slices.ContainsFunc(p.Result.Parts, func(p llm.Part) bool {
			return p.Kind != llm.TextPart && (p.Kind != llm.MediaPart || p.Media == nil)
		}) {
			return nil
		}
	}
	return wire.Malformed("messages", "a part lacks the field that its kind needs")
}

// fitPart reports whether the part stays.
func (f *fitter) fitPart(p *llm.Part) bool {
	own := p.State != nil && p.State.Provider == f.target.Provider && p.State.Dialect == f.dialect
	own = own && !f.target.Model.Traits.NoPastReasoning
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
	f.Temperature = nil
	f.TopP = nil
	f.TopK = nil
	return nil
}

func (f *fitter) fitReasoning() error {
	traits := &f.target.Model.Traits
	level := f.Reasoning.Level()
	switch nearest := wire.NearestEffort(level, traits); {
	case wire.ReadEffort([]byte(level)) != level:
		return wire.Unsupported("reasoning", "the effort is none of none, minimal, low, medium, high, xhigh and max")
	case traits.Reasoning == llm.NoReasoning:
		if wire.SwitchOf(level) == wire.On {
			f.note(llm.Dropped, "reasoning")
		}
		f.Reasoning = llm.Reasoning{}
	case nearest != level:
		f.Reasoning.Effort = nearest
		f.Reasoning.BudgetTokens = 0
		f.note(llm.Clamped, "reasoning")
	}
	return nil
}

// fitJSONMode says in words what a request for any JSON object asks. OpenAI and its imitators reject the mode unless
// a message has the word, and Responses does not look in the instructions. Only the start of the conversation is
// searched, so that a later message never changes what came before it.
func (f *fitter) fitJSONMode() error {
	if f.Format == nil || len(f.Format.Schema) > 0 || f.dialect != llm.Chat && f.dialect != llm.Responses {
		return nil
	}
	first := slices.IndexFunc(f.Messages, func(m llm.Message) bool { return m.Role == llm.User })
	if first < 0 {
		return nil
	}
	searched := f.Messages[:first+1]
	if f.dialect == llm.Responses {
		searched = searched[first:]
	}
	saysJSON := func(m llm.Message) bool { return strings.Contains(strings.ToLower(m.Text()), "json") }
	if !slices.ContainsFunc(searched, saysJSON) {
		m := &f.Messages[first]
		m.Parts = append(m.Parts, llm.Text("Answer with a JSON object."))
		f.note(llm.Emulated, "response_format")
	}
	return nil
}

func (f *fitter) fitStops() error {
	if !f.limits.NoStops || len(f.Stop) == 0 {
		return nil
	}
	if len(f.Stop) > maxEmulatedStops ||
		slices.ContainsFunc(f.Stop, func(s string) bool { return len(s) > maxEmulatedStop }) {
		return wire.Unsupported("stop",
			"on this route finis matches stop sequences itself: at most 64, of 1024 bytes each")
	}
	f.note(llm.Emulated, "stop")
	f.stops = f.Stop
	f.Stop = nil
	return nil
}
