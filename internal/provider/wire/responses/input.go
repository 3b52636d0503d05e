package responses

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// An inputItem holds the members of any kind of item, since its type may come last.
type inputItem struct {
	kind, role, execution   []byte
	callID, name, namespace string
	encrypted               string
	args, quoted            []byte
	content, summary        []llm.Part
	tools                   []tool
	effort                  llm.Effort
	// unfit is why the content cannot be carried. It matters only if the item is kept.
	unfit *wire.Failure
}

func (p *parser) input() {
	if p.r.Kind() == jx.String {
		p.req.Messages = append(p.req.Messages, llm.Say(llm.User, p.r.String()))
		return
	}
	for range p.r.Array() {
		var it inputItem
		for name := range p.r.Object() {
			if !p.r.Null() {
				p.itemMember(&it, name)
			}
		}
		p.item(&it)
	}
}

func (p *parser) itemMember(it *inputItem, name []byte) {
	r := p.r
	switch string(name) {
	case "type":
		it.kind = r.Word()
	case "role":
		it.role = r.Word()
	case "execution":
		it.execution = r.Word()
	case "call_id":
		it.callID = r.String()
	case "name":
		it.name = r.String()
	case "namespace":
		it.namespace = r.String()
	case "encrypted_content":
		it.encrypted = r.String()
	case "arguments", "input":
		if r.Kind() == jx.String {
			it.args = bytes.Clone(r.Text())
		} else {
			it.args = bytes.Clone(r.Raw())
		}
	case "content", "output":
		if string(name) == "output" && r.Kind() == jx.String {
			var text string
			text, it.quoted = wire.ResultText(r)
			if it.quoted == nil {
				it.content = []llm.Part{llm.Text(text)}
			}
		} else {
			it.content = p.content(it)
		}
	case "summary":
		it.summary = p.content(it)
	case "tools":
		it.tools = p.readTools()
	case "reasoning":
		for name := range r.Object() {
			if string(name) == "effort" {
				it.effort = p.readEffort()
			}
		}
	case "id", "status", "phase": // these describe an earlier answer, and ask for nothing
	default:
		p.dropMember("input.", name)
	}
}

func (p *parser) item(it *inputItem) {
	switch kind := string(it.kind); kind {
	case "message", "":
		p.message(it)
	case "agent_message": // from one of Codex's agents to another; its text names both
		p.req.Messages = append(p.req.Messages, llm.Message{Role: llm.User, Parts: it.content})
	case "reasoning":
		p.thought(it)
	case "function_call":
		p.call(it, flatName(it.namespace, it.name), it.args)
	case "custom_tool_call":
		p.call(it, flatName(it.namespace, it.name), wrapInput(it.args))
	case "function_call_output", "custom_tool_call_output":
		p.result(it)
	case "additional_tools":
		p.offer(it.tools, "", "")
	case "tool_search_call", "tool_search_output":
		p.toolSearch(it)
	case "configuration_update":
		p.effort = cmp.Or(it.effort, p.effort)
	case "web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call",
		"mcp_call", "mcp_list_tools", "mcp_approval_request", "mcp_approval_response":
		p.drop("input." + kind)
		return
	case "item_reference":
		p.refuse("input.item_reference", referenceAdvice)
	default:
		p.refuse("input."+kind, "only a route that speaks Responses takes this item")
	}
	if it.unfit != nil {
		p.fail(it.unfit)
	}
}

func (p *parser) message(it *inputItem) {
	switch string(it.role) {
	case "system", "developer":
		p.req.Messages = append(p.req.Messages, llm.Message{Role: llm.System, Parts: it.content})
	case "user":
		p.req.Messages = append(p.req.Messages, llm.Message{Role: llm.User, Parts: it.content})
	case "assistant":
		p.extend(llm.Assistant, it.content...)
	case "":
		if it.kind == nil {
			p.refuse("input.item_reference", referenceAdvice)
		}
		fallthrough
	default:
		p.fail(wire.Malformed("input.role", "a message is from the user, the assistant, the developer or the system"))
	}
}

// extend gathers the items of one answer, or the results of its calls, in one message.
func (p *parser) extend(role llm.Role, parts ...llm.Part) {
	if len(parts) == 0 {
		return
	}
	if n := len(p.req.Messages); n > 0 {
		last := &p.req.Messages[n-1]
		if last.Role == role && (role == llm.Assistant || len(last.Parts) > 0 && last.Parts[0].Kind == llm.ResultPart) {
			last.Parts = append(last.Parts, parts...)
			return
		}
	}
	p.req.Messages = append(p.req.Messages, llm.Message{Role: role, Parts: parts})
}

func (p *parser) thought(it *inputItem) {
	parts := it.summary
	if len(parts) == 0 {
		parts = it.content
	}
	texts := make([]string, len(parts))
	for i := range parts {
		texts[i] = parts[i].Text
	}
	p.extend(llm.Assistant, llm.Part{
		Kind: llm.ReasoningPart, Text: strings.Join(texts, paragraph), State: &llm.State{Data: it.encrypted},
	})
}

func (p *parser) call(it *inputItem, name string, args []byte) {
	if len(args) == 0 {
		args = []byte("{}")
	}
	p.extend(llm.Assistant, llm.Part{Kind: llm.CallPart, Call: &llm.ToolCall{ID: it.callID, Name: name, Args: args}})
}

func (p *parser) result(it *inputItem) {
	p.extend(llm.User, llm.Part{
		Kind: llm.ResultPart, Result: &llm.ToolResult{CallID: it.callID, Parts: it.content, Quoted: it.quoted},
	})
}

// toolSearch takes a search for more tools, or the tools that it found.
func (p *parser) toolSearch(it *inputItem) {
	found := p.offer(it.tools, "", "")
	switch {
	case string(it.execution) != "client":
		p.drop("input." + string(it.kind))
	case string(it.kind) == "tool_search_call":
		p.call(it, searchTool, it.args)
	default:
		it.content = []llm.Part{llm.Text("Tools found: " + cmp.Or(strings.Join(found, ", "), "none"))}
		p.result(it)
	}
}

func (p *parser) content(it *inputItem) (parts []llm.Part) {
	switch p.r.Kind() {
	case jx.String:
		return []llm.Part{llm.Text(p.r.String())}
	case jx.Object:
		it.unfit = wire.Malformed("input.content", "a string or a list of parts was expected")
		return nil
	}
	for range p.r.Array() {
		part, unfit := p.part()
		parts = append(parts, part)
		it.unfit = cmp.Or(it.unfit, unfit)
	}
	return parts
}

func (p *parser) part() (part llm.Part, unfit *wire.Failure) {
	var kind []byte
	var source, filename string
	r := p.r
	for name := range r.Object() {
		if r.Null() {
			continue
		}
		switch string(name) {
		case "type":
			kind = r.Word()
		case "text", "refusal":
			part.Text = r.String()
		case "image_url", "file_url", "file_data":
			source = r.String()
		case "filename":
			filename = r.String()
		case "file_id":
			unfit = wire.Unsupported("input.content.file_id", storedByProvider)
		case "detail":
			p.dropUnless("input.content.detail", `"auto"`)
		case "prompt_cache_breakpoint":
			part.Cache = llm.CacheShort
			if isLong(wordIn(r, "ttl")) {
				part.Cache = llm.CacheLong
			}
		default:
			p.dropMember("input.content.", name)
		}
	}
	switch string(kind) {
	case "input_text", "output_text", "text", "refusal", "summary_text", "reasoning_text":
		part.Kind = llm.TextPart
		return part, unfit
	case "input_image":
		part.Media = wire.ParseMediaURL(source, "image/*")
	case "input_file":
		part.Media = file(source, filename)
	default:
		return part, wire.Unsupported(safeToken("input.content."+string(kind)),
			"only text, images and files are translated")
	}
	part.Kind = llm.MediaPart
	if unfit == nil && (source == "" || part.Media == nil) {
		unfit = wire.Malformed("input.content", "media must be given by URL or in base64")
	}
	return part, unfit
}

// file reads a URL, a data URL or bare base64.
func file(source, name string) *llm.Media {
	mediaType := "application/pdf"
	if slices.Contains([]string{".txt", ".md", ".csv", ".json"}, strings.ToLower(path.Ext(name))) {
		mediaType = "text/plain"
	}
	m := &llm.Media{Type: mediaType, Base64: source}
	if strings.Contains(source, ":") {
		m = wire.ParseMediaURL(source, mediaType)
	}
	if m != nil {
		m.Name = name
	}
	return m
}

// wrapInput turns a custom tool's input into the arguments of the function that stands for it.
func wrapInput(input []byte) []byte {
	return append(jsonx.AppendBytes([]byte(`{"input":`), input), '}')
}
