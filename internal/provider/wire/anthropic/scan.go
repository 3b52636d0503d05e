package anthropic

import (
	"bytes"

	"github.com/go-faster/jx"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// inbound is a scanned request.
type inbound struct {
	facts wire.Facts
	op    wire.Operation
	body  []byte
	// The values that Splice may replace, as written. Each is nil if absent.
	model, ceiling, thinking []byte
	// states has the state of each thinking block, so that Splice walks the
	// history again only if one must go, or a call id is packed.
	states [][]byte
	packed bool
	// cappable has the tools behind the facts' ToolLoop.Caps, in the same order.
	cappable []cappableTool
}

// A cappableTool is a tool that takes max_uses, as written. MaxUses is nil if it is absent.
type cappableTool struct{ object, maxUses []byte }

// Facts implements [wire.Inbound].
func (in *inbound) Facts() *wire.Facts { return &in.facts }

type scanner struct {
	*inbound
	r   jsonx.Reader
	err error
}

// Scan implements [wire.Caller].
func (Dialect) Scan(e wire.Endpoint, body []byte) (wire.Inbound, error) {
	s := scanner{inbound: &inbound{op: e.Op, body: body, facts: wire.Facts{
		WantsUsage: true, CeilingParam: "max_tokens", StopParam: "stop_sequences", Size: int64(len(body)),
	}}}
	s.facts.ToolLoop.CeilingPerStep = true
	s.r.Reset(body)
	for name := range wire.Members(&s.r, priced, &s.err) {
		s.member(name)
	}
	switch err := wire.Syntax(&s.r); {
	case err != nil:
		return nil, err
	case s.err != nil:
		return nil, s.err
	case s.facts.Model == "":
		return nil, wire.Refuse(end.MissingParameter, "model", "")
	}
	return s.inbound, nil
}

var priced = []string{"model", "stream", "max_tokens", "speed", "fallbacks", "inference_geo"}

func (s *scanner) member(name []byte) {
	r, f := &s.r, &s.facts
	switch string(name) {
	case "model":
		s.model = r.Raw()
		s.strictly(s.model, "model", "a string", func(v *jsonx.Reader) { f.Model = string(v.Word()) })
	case "stream":
		s.strictly(r.Raw(), "stream", "true or false", func(v *jsonx.Reader) {
			f.Stream = v.Bool() && s.op == wire.Generate
		})
	case "max_tokens":
		s.ceiling = r.Raw()
		s.strictly(s.ceiling, "max_tokens", "a whole number", func(v *jsonx.Reader) { f.Ceiling = v.Int() })
		f.ZeroCeiling = f.Ceiling == 0 && string(s.ceiling) != "null"
		if f.Ceiling < 0 {
			s.err = wire.Malformed("max_tokens", "it must not be negative")
		}
	case "thinking":
		s.thinking = r.Raw()
		f.Settings.Thinking = thinkingStyle(s.thinking)
	case "output_config":
		for name := range r.Object() {
			if string(name) == "effort" {
				f.Settings.Effort = wire.ReadEffort(r.Word())
			}
		}
	case "temperature", "top_p", "top_k":
		f.Settings.AddSampling(r.Raw())
	case "stop_sequences":
		for range r.Array() {
			f.Stops++
		}
	case "speed":
		f.Tier = wire.SafeToken(r.Word())
	case "inference_geo":
		f.Region = wire.SafeToken(bytes.ToLower(r.Word()))
	case "metadata":
		for name := range r.Object() {
			if string(name) == "user_id" && !r.Null() { // Claude Code puts its session here
				id := r.Word()
				f.Session(id)
				f.User = string(id)
			}
		}
	case "cache_control":
		s.marker()
	case "tools":
		for range r.Array() {
			s.tool()
		}
	case "system":
		s.content()
	case "messages":
		for range r.Array() {
			s.message()
		}
	case "mcp_servers":
		for range r.Array() {
			f.ToolLoop.Uncapped = true
		}
	case "container":
		id := r.Raw()
		if bytes.HasPrefix(id, []byte("{")) {
			f.BuiltInTools++ // its skills add to the prompt
			id = jsonx.Member(id, "id")
		}
		f.Container.ID = wire.SafeToken(jsonx.Read(id).Word())
	case "context_management":
		// A compaction is one more run of the model over the whole input, beside the ceiling.
		f.ToolLoop.Uncapped = f.ToolLoop.Uncapped || bytes.Contains(r.Raw(), []byte(`"compact_`))
	case "thread":
		f.HasHiddenInput = f.HasHiddenInput || !r.Null()
	case "fallbacks":
		if raw := r.Raw(); string(raw) != "null" && len(bytes.Trim(raw, "[] \t\r\n")) > 0 {
			f.OtherModels = "fallbacks"
		}
	}
}

// strictly reads a value that prices the call, and so must have its type.
func (s *scanner) strictly(raw []byte, name, want string, read func(*jsonx.Reader)) {
	v := jsonx.Read(raw)
	read(v)
	if _, wrong := v.Mismatch(); wrong {
		s.err = wire.Malformed(name, "it must be "+want)
	}
}

func (s *scanner) marker() {
	if readCache(&s.r) == llm.CacheLong {
		s.facts.LongCache = true
	}
}

func (s *scanner) tool() {
	s.facts.Tools = true
	var kind []byte
	var tool cappableTool
	tool.object = s.r.Rest()
	for name := range s.r.Object() {
		switch string(name) {
		case "type":
			kind = s.r.Word()
		case "max_uses":
			tool.maxUses = s.r.Raw()
		case "cache_control":
			s.marker()
		}
	}
	if runner := runnerOf(kind); runner != byCaller {
		s.facts.BuiltInTools++
		if runner == byProvider {
			s.serverTool(kind, tool)
		}
	}
}

func (s *scanner) serverTool(kind []byte, tool cappableTool) {
	f := &s.facts
	is := func(family string) bool { return bytes.HasPrefix(kind, []byte(family)) }
	if is("web_search_") || is("web_fetch_") {
		s.cappable = append(s.cappable, tool)
		f.ToolLoop.Caps = append(f.ToolLoop.Caps, max(jsonx.Read(tool.maxUses).Int(), 0))
	}
	// A search gives results of a usual size. What any other tool gives, max_uses does not bound.
	if !is("web_search_") {
		f.ToolLoop.Uncapped = true
	}
	switch {
	case is("advisor_"):
		f.OtherModels = "tools"
	case is("code_execution_"):
		f.Container.Hourly = catalog.AnthropicContainerHour
		f.Container.Least = catalog.AnthropicContainerLeast
	}
}

func (s *scanner) message() {
	var role, text []byte
	for name := range s.r.Object() {
		switch string(name) {
		case "role":
			role = s.r.Word()
		case "content":
			text = s.content()
		}
	}
	if string(role) == "user" {
		s.facts.Opening(text)
	}
}

// content walks a string or a list of blocks, and returns its first text as written.
func (s *scanner) content() (first []byte) {
	if s.r.Kind() == jx.String {
		return s.r.Raw()
	}
	for range s.r.Array() {
		if text := s.block(); first == nil {
			first = text
		}
	}
	return first
}

func (s *scanner) block() (text []byte) {
	r := &s.r
	var kind, state []byte
	var byReference bool
	for name := range r.Object() {
		switch string(name) {
		case "type":
			kind = r.Word()
		case "text":
			text = r.Raw()
		case "content":
			s.content()
		case "source":
			byReference = s.source()
		case "cache_control":
			s.marker()
		case "signature":
			state = r.Word()
		case "data":
			state = redactedState(r.Word())
		case "id", "tool_use_id":
			id := r.Word()
			_, packed := wire.BareID(id)
			s.packed = s.packed || packed
			if string(name) == "tool_use_id" {
				s.facts.CallIDs.Add(id)
			}
		}
	}
	switch {
	case isThought(kind):
		s.states = append(s.states, state)
	case byReference && string(kind) == "image":
		s.facts.AddMedia(wire.Image, 0)
	case byReference:
		s.facts.AddMedia(wire.Document, 0)
	}
	return text
}

// source counts inline media, and reports whether the media is elsewhere.
func (s *scanner) source() (byReference bool) {
	var kind, mediaType, data []byte
	for name := range s.r.Object() {
		switch string(name) {
		case "type":
			kind = s.r.Word()
		case "media_type":
			mediaType = s.r.Word()
		case "data":
			data = s.r.Raw()
		case "content":
			s.content()
		}
	}
	switch {
	case string(kind) != "base64":
	case bytes.HasPrefix(mediaType, []byte("image/")):
		s.facts.AddMedia(wire.Image, len(data))
	default:
		s.facts.AddMedia(wire.Document, len(data))
	}
	return string(kind) == "url" || string(kind) == "file"
}
