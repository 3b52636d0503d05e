package responses

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/openai"
)

const ceilingParam = "max_output_tokens"

// An inbound is a scanned request. Its slices are raw values in the body.
type inbound struct {
	facts                              wire.Facts
	body, model, ceiling, maxToolCalls []byte
	// hasServerTools is set if the provider runs one of the tools.
	hasServerTools bool
	// signed is set if the input holds reasoning, and tainted if it holds
	// something of finis's that no provider may see.
	signed, tainted bool
}

func (in *inbound) Facts() *wire.Facts { return &in.facts }

// Scan implements [wire.Caller].
func (Dialect) Scan(e wire.Endpoint, body []byte) (wire.Inbound, error) {
	in := &inbound{body: body, facts: wire.Facts{Size: int64(len(body)), WantsUsage: true, CeilingParam: ceilingParam}}
	in.facts.MayBeStored = e.Op == wire.Generate
	r := jsonx.Read(body)
	var failure error
	for name := range wire.Members(r, priced, &failure) {
		failure = in.member(r, name)
		if failure != nil {
			break
		}
	}
	if err := cmp.Or(wire.Syntax(r), failure); err != nil {
		return nil, err
	}
	in.facts.Model, failure = openai.ModelName(in.model)
	if failure != nil {
		return nil, failure
	}
	if in.hasServerTools {
		in.facts.ToolLoop.Caps = []int64{max(jsonx.Read(in.maxToolCalls).Int(), 0)}
	}
	in.facts.Stream = in.facts.Stream && e.Op == wire.Generate
	return in, nil
}

var priced = []string{
	"model", "stream", ceilingParam, "background", "service_tier", "max_tool_calls", "previous_response_id",
}

func (in *inbound) member(r *jsonx.Reader, name []byte) (err error) {
	f := &in.facts
	switch string(name) {
	case "model":
		in.model = r.Raw()
	case ceilingParam:
		given := !r.Null()
		in.ceiling = r.Raw()
		f.Ceiling = jsonx.Read(in.ceiling).Int()
		if given && f.Ceiling < 1 {
			return wire.Malformed(ceilingParam, "this member must be a whole number above zero")
		}
	case "stream":
		f.Stream, err = flag(r, "stream")
	case "background":
		var on bool
		on, err = flag(r, "background")
		if on {
			return wire.Unsupported("background", "finis would never see how the call ends, or what it costs")
		}
	case "input":
		in.input(r)
	case "tools":
		in.tools(r)
	case "max_tool_calls":
		in.maxToolCalls = r.Raw()
	case "store":
		f.MayBeStored = f.MayBeStored && string(r.Raw()) != "false"
	case "previous_response_id":
		f.Previous.ID = r.String()
	case "conversation", "prompt":
		f.HasHiddenInput = f.HasHiddenInput || !r.Null()
	case "reasoning":
		f.Settings.Effort = wire.ReadEffort(wordIn(r, "effort"))
	case "temperature", "top_p":
		f.Settings.AddSampling(r.Raw())
	case "service_tier":
		f.Tier = wire.SafeToken(r.Word())
	case "user", "safety_identifier":
		f.NoteUser(name, r.Word())
	case "prompt_cache_key":
		f.Session(r.Word())
	case "prompt_cache_options":
		in.lifetime(r)
	}
	return err
}

func flag(r *jsonx.Reader, name string) (bool, error) {
	if kind := r.Kind(); kind != jx.Bool && kind != jx.Null {
		return false, wire.Malformed(name, "this member must be true or false")
	}
	return r.Bool(), nil
}

func (in *inbound) lifetime(r *jsonx.Reader) {
	for name := range r.Object() {
		if string(name) == "ttl" && isLong(r.Word()) {
			in.facts.LongCache = true
		}
	}
}

// isLong reports whether a cache's lifetime, such as 30m or 12h, is an hour or more.
func isLong(ttl []byte) bool { return bytes.HasSuffix(ttl, []byte("h")) }

// callerTools are the types of tool that the caller runs. The provider runs all others.
var callerTools = []string{
	"function", "custom", "namespace", "tool_search", "local_shell", "shell", "apply_patch", "computer",
	"computer_use_preview",
}

func (in *inbound) tools(r *jsonx.Reader) {
	f := &in.facts
	for range r.Array() {
		f.Tools = true
		for name := range r.Object() {
			switch string(name) {
			case "type":
				in.toolOfType(string(r.Word()))
			case "container", "environment":
				in.container(r, string(name) == "container")
			}
		}
	}
}

func (in *inbound) toolOfType(kind string) {
	if kind != "function" && kind != "custom" && kind != "namespace" {
		in.facts.BuiltInTools++
	}
	if slices.Contains(callerTools, kind) {
		return
	}
	in.hasServerTools = true
	if kind == "image_generation" {
		in.facts.OtherModels = "tools"
	}
	// A search gives results of a usual size. What any other tool gives, max_tool_calls does not bound.
	if !strings.HasPrefix(kind, "web_search") && kind != "file_search" {
		in.facts.ToolLoop.Uncapped = true
	}
}

// wordIn reads an object for one short string in it.
func wordIn(r *jsonx.Reader, member string) (word []byte) {
	for name := range r.Object() {
		if string(name) == member {
			word = r.Word()
		}
	}
	return word
}

func (in *inbound) input(r *jsonx.Reader) {
	if r.Kind() == jx.String {
		in.facts.Opening(r.Raw())
		return
	}
	for range r.Array() {
		in.item(r)
	}
}

func (in *inbound) item(r *jsonx.Reader) {
	var m marks
	var role, text []byte
	for name := range r.Object() {
		switch string(name) {
		case "role":
			role = r.Word()
		case "content", "output":
			text = in.content(r)
		case "tools":
			in.tools(r)
		default:
			m.read(r, name)
		}
	}
	switch {
	case string(role) == "user" && text != nil:
		in.facts.Opening(text)
	case string(m.kind) == "reasoning":
		in.signed = true
		in.tainted = in.tainted || m.suspect()
		if m.encrypted == nil && m.id != nil && !m.suspect() { // the provider looks it up
			in.facts.HasHiddenInput = true
		}
	case string(m.kind) == "item_reference", m.kind == nil && role == nil:
		in.facts.HasHiddenInput = true
	}
	if _, packed := wire.BareID(m.callID); packed {
		in.tainted = true
	}
}

// content counts the media in a message or a tool's output, and returns its first text, raw.
func (in *inbound) content(r *jsonx.Reader) (first []byte) {
	switch r.Kind() {
	case jx.String:
		return r.Raw()
	case jx.Object: // a screenshot
		return in.part(r)
	}
	for range r.Array() {
		if text := in.part(r); first == nil {
			first = text
		}
	}
	return first
}

func (in *inbound) part(r *jsonx.Reader) (text []byte) {
	f := &in.facts
	for name := range r.Object() {
		if r.Null() {
			continue
		}
		switch string(name) {
		case "text":
			text = r.Raw()
		case "image_url":
			url := r.Raw()
			f.AddMedia(wire.KindOfURL(url, wire.Image), len(url))
		case "file_data":
			f.AddMedia(wire.Document, len(r.Raw()))
		case "input_audio":
			f.AddMedia(wire.Recording, len(r.Raw()))
		case "file_id", "file_url":
			f.AddMedia(wire.Document, 0)
		case "prompt_cache_breakpoint":
			in.lifetime(r)
		}
	}
	return text
}
