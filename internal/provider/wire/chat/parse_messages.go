package chat

import (
	"cmp"
	"strings"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A draft gathers a message's members, which come in any order.
type draft struct {
	role, quoted             []byte
	content, thoughts, calls []llm.Part
	reasoning, callID        string
	named                    bool
	cache                    llm.Cache
}

func (p *parser) message() llm.Message {
	var d draft
	for name := range p.r.Object() {
		if !p.r.Null() {
			p.messageMember(&d, name)
		}
	}
	m := llm.Message{Role: llm.User, Parts: d.content}
	switch string(d.role) {
	case "user":
	case "system", "developer":
		m.Role = llm.System
	case "assistant":
		m.Role = llm.Assistant
		m.Parts = d.assistant()
	case "tool":
		if d.callID == "" {
			p.fail(wire.Malformed("messages.tool_call_id", "a tool's result must name its call"))
		}
		m.Parts = []llm.Part{d.result()}
		d.named = false // the call has the name
	case "function":
		p.refuse("messages.role", noLegacy)
	default:
		p.fail(wire.Malformed("messages.role", "this is not a role"))
	}
	if len(d.calls) > 0 && m.Role != llm.Assistant {
		p.fail(wire.Malformed("messages.tool_calls", "only the assistant calls tools"))
	}
	if d.named {
		p.notes.Add(llm.Dropped, "messages.name")
	}
	if d.cache != llm.NoCache && len(m.Parts) > 0 {
		m.Parts[len(m.Parts)-1].Cache = d.cache
	}
	return m
}

func (p *parser) messageMember(d *draft, name []byte) {
	r := &p.r
	switch string(name) {
	case "role":
		d.role = r.Word()
	case "content":
		if string(d.role) == "tool" && r.Kind() == jx.String {
			text, quoted := wire.ResultText(r)
			d.content = appendText(d.content, text)
			d.quoted = quoted
			return
		}
		if r.Kind() != jx.Array {
			d.content = appendText(d.content, r.String())
			return
		}
		for range r.Array() {
			d.content = p.part(d.content)
		}
	case "refusal":
		d.content = appendText(d.content, r.String())
	case "reasoning_content", "reasoning":
		d.reasoning = cmp.Or(d.reasoning, r.String())
	case "reasoning_details":
		for range r.Array() {
			var text []byte
			if detail := readDetail(r, &text); detail.signed() {
				d.thoughts = append(d.thoughts, thought(string(text), detail.state()))
			}
		}
	case "extra_content":
		if signature := readSignature(r); len(signature) > 0 {
			d.thoughts = append(d.thoughts, thought("", signature))
		}
	case "tool_calls":
		for range r.Array() {
			d.calls = append(d.calls, p.call())
		}
	case "tool_call_id":
		d.callID = r.String()
	case "name":
		d.named = len(r.Word()) > 0
	case "cache_control":
		d.cache = p.cache()
	case "function_call":
		if !isBlank(jsonx.Member(r.Raw(), "name")) {
			p.refuse("messages.function_call", noLegacy)
		}
	case "audio":
		if !isBlank(jsonx.Member(r.Raw(), "id")) {
			p.refuse("messages.audio", "stored audio stays with the provider that made it")
		}
	default:
		p.drop("messages.", name)
	}
}

func appendText(parts []llm.Part, text string) []llm.Part {
	if text == "" {
		return parts
	}
	return append(parts, llm.Text(text))
}

func thought(text string, state []byte) llm.Part {
	return llm.Part{Kind: llm.ReasoningPart, Text: text, State: newState(state)}
}

func newState(data []byte) *llm.State {
	if len(data) == 0 {
		return nil
	}
	return &llm.State{Data: string(data)}
}

func (d *draft) assistant() []llm.Part {
	switch {
	case d.reasoning == "":
	case len(d.thoughts) == 0:
		d.thoughts = []llm.Part{thought(d.reasoning, nil)}
	case d.thoughts[0].Text == "":
		d.thoughts[0].Text = d.reasoning
	}
	if len(d.thoughts) == 0 {
		return append(d.content, d.calls...)
	}
	return append(append(d.thoughts, d.content...), d.calls...)
}

// result moves a cache marker from the content to the result that holds it.
func (d *draft) result() llm.Part {
	part := llm.Part{
		Kind: llm.ResultPart, Result: &llm.ToolResult{CallID: d.callID, Parts: d.content, Quoted: d.quoted},
	}
	for i := range d.content {
		part.Cache = cmp.Or(d.content[i].Cache, part.Cache)
		d.content[i].Cache = llm.NoCache
	}
	return part
}

func (p *parser) call() llm.Part {
	r, call := &p.r, &llm.ToolCall{}
	part := llm.Part{Kind: llm.CallPart, Call: call}
	for name := range r.Object() {
		switch string(name) {
		case "id":
			call.ID = r.String()
		case "type":
			if string(r.Word()) == "custom" {
				p.refuse("messages.tool_calls.custom", noCustom)
			}
		case "function":
			var c delta
			var f fragment
			c.function(r, &f)
			call.Name = string(f.name)
			call.Args = f.args
			if f.unknown != nil {
				p.notes.Add(llm.Dropped, "messages.tool_calls.function."+wire.SafeToken(f.unknown))
			}
		case "extra_content":
			part.State = newState(readSignature(r))
		case "cache_control":
			part.Cache = p.cache()
		case "index": // left over from a stream
		default:
			p.drop("messages.tool_calls.", name)
		}
	}
	if call.Name == "" {
		p.fail(wire.Malformed("messages.tool_calls.function.name", "a tool call must name its function"))
	}
	if len(call.Args) == 0 {
		call.Args = []byte("{}")
	}
	return part
}

func (p *parser) part(parts []llm.Part) []llm.Part {
	r, part := &p.r, llm.Part{Kind: llm.TextPart}
	var kind []byte
	for name := range r.Object() {
		if r.Null() {
			continue
		}
		switch string(name) {
		case "type":
			kind = r.Word()
		case "text", "refusal":
			part.Text = r.String()
		case "thinking": // Mistral's, which is a list of parts again
			var thinking delta
			thinking.content(r, &thinking.text, false)
			part.Text = string(thinking.text)
		case "image_url":
			part.Media = p.image()
		case "file":
			part.Media = p.file()
		case "input_audio":
			part.Media = p.audio()
		case "cache_control", "prompt_cache_breakpoint":
			part.Cache = p.cache()
		default:
			p.drop("messages.content.", name)
		}
	}
	switch string(kind) {
	case "text", "refusal":
		part.Media = nil
		if part.Text == "" {
			return parts
		}
	case "thinking":
		part = thought(part.Text, nil)
	case "image_url", "file", "input_audio":
		part.Kind = llm.MediaPart
		part.Text = ""
		if part.Media == nil || part.Media.URL == "" && part.Media.Base64 == "" {
			p.fail(wire.Malformed("messages.content."+string(kind), "media must be a URL or base64"))
		}
	default:
		p.refuse("messages.content."+cmp.Or(wire.SafeToken(kind), "type"), "this kind of content cannot be translated")
	}
	return append(parts, part)
}

func (p *parser) image() *llm.Media {
	const anyImage = "image/*"
	if p.r.Kind() == jx.String {
		return wire.ParseMediaURL(p.r.String(), anyImage)
	}
	var url string
	for name := range p.r.Object() {
		switch string(name) {
		case "url":
			url = p.r.String()
		case "detail":
			if detail := p.r.Word(); len(detail) > 0 && string(detail) != "auto" {
				p.notes.Add(llm.Dropped, "messages.content.image_url.detail")
			}
		default:
			p.drop("messages.content.image_url.", name)
		}
	}
	return wire.ParseMediaURL(url, anyImage)
}

const pdf = "application/pdf"

func (p *parser) file() *llm.Media {
	var data, filename string
	for name := range p.r.Object() {
		switch string(name) {
		case "file_data":
			data = p.r.String()
		case "filename":
			filename = p.r.String()
		case "file_id":
			if len(p.r.Word()) > 0 {
				p.refuse("messages.content.file.file_id", "a stored file stays with its provider; send file_data")
			}
		default:
			p.drop("messages.content.file.", name)
		}
	}
	m := &llm.Media{Type: pdf, Base64: data}
	if strings.Contains(data[:min(len(data), len("https:"))], ":") {
		m = wire.ParseMediaURL(data, pdf)
	}
	if m != nil {
		m.Name = filename
	}
	return m
}

func (p *parser) audio() *llm.Media {
	m := &llm.Media{Type: "audio/wav"}
	for name := range p.r.Object() {
		switch string(name) {
		case "data":
			m.Base64 = p.r.String()
		case "format":
			m.Type = "audio/" + p.r.String()
		default:
			p.drop("messages.content.input_audio.", name)
		}
	}
	return m
}
