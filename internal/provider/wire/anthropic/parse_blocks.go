package anthropic

import (
	"cmp"
	"strings"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A block is a content block as it was read, or a block's source. Its type may
// come last, so its members mean nothing until all are in.
type block struct {
	kind []byte
	// text is the text, the thinking, or content that is a string.
	text      string
	data      string // a signature, or inline data
	id, name  string
	input     []byte
	quoted    []byte // a result's text, in place of text
	isError   bool
	cache     llm.Cache
	mediaType string
	url       string
	title     string
	context   string
	source    *block
	content   []block
	unknown   [][]byte
}

// readContent reads a string or a list of blocks.
func (p *parser) readContent() (parts []llm.Part) {
	if p.r.Kind() == jx.String {
		return appendText(nil, p.r.String())
	}
	for range p.r.Array() {
		b := p.readBlock(0)
		parts = p.appendBlock(parts, &b)
	}
	return parts
}

// deepestBlock is well beyond an image in a document in a tool's result.
const deepestBlock = 16

func (p *parser) readBlock(depth int) (b block) {
	if depth > deepestBlock {
		p.refuse(wire.Malformed("messages.content", "blocks may nest at most 16 deep"))
		return b
	}
	r := &p.r
	for name := range r.Object() {
		if r.Null() {
			continue
		}
		switch string(name) {
		case "type":
			b.kind = r.Word()
		case "text", "thinking":
			b.text = r.String()
		case "signature", "data":
			b.data = r.String()
		case "id", "tool_use_id":
			b.id = r.String()
		case "name", "tool_name":
			b.name = r.String()
		case "tool":
			b.name = p.readToolChange()
		case "input":
			b.input = p.readJSON()
		case "is_error":
			b.isError = r.Bool()
		case "cache_control":
			b.cache = readCache(r)
		case "media_type":
			b.mediaType = r.String()
		case "url":
			b.url = r.String()
		case "title":
			b.title = r.String()
		case "context":
			b.context = r.String()
		case "source":
			if r.Kind() == jx.String {
				b.url = r.String()
			} else {
				b.source = new(p.readBlock(depth + 1))
				b.unknown = append(b.unknown, b.source.unknown...)
			}
		case "content":
			if string(b.kind) == "tool_result" && p.r.Kind() == jx.String {
				b.text, b.quoted = wire.ResultText(&p.r)
			} else {
				p.readInner(&b, depth+1)
			}
		case "caller": // who made a call, as the answer had it
		default:
			b.unknown = append(b.unknown, name)
		}
	}
	return b
}

func (p *parser) readInner(b *block, depth int) {
	switch p.r.Kind() {
	case jx.String:
		b.text = p.r.String()
	case jx.Object:
		b.content = []block{p.readBlock(depth)}
	default:
		for range p.r.Array() {
			b.content = append(b.content, p.readBlock(depth))
		}
	}
}

func appendText(parts []llm.Part, text string) []llm.Part {
	if text == "" {
		return parts
	}
	return append(parts, llm.Text(text))
}

// appendBlock appends the parts that b stands for.
func (p *parser) appendBlock(parts []llm.Part, b *block) []llm.Part {
	switch string(b.kind) {
	case "text":
		parts = appendText(parts, b.text)
	case "thinking":
		parts = append(parts, thought(b.text, b.data))
	case "redacted_thinking":
		parts = append(parts, thought("", string(redactedState([]byte(b.data)))))
	case "tool_use":
		call := &llm.ToolCall{ID: b.id, Name: b.name, Args: b.input}
		if call.Args == nil {
			call.Args = []byte("{}")
		}
		parts = append(parts, llm.Part{Kind: llm.CallPart, Call: call})
	case "tool_result":
		result := &llm.ToolResult{CallID: b.id, Parts: p.appendInner(nil, b), IsError: b.isError, Quoted: b.quoted}
		parts = append(parts, llm.Part{Kind: llm.ResultPart, Result: result})
	case "image":
		parts = p.appendSource(parts, b, "image/*")
	case "document":
		parts = p.appendSource(appendText(parts, b.context), b, pdf)
	case "search_result":
		parts = p.appendInner(appendText(parts, strings.TrimSpace(b.title+"\n"+b.url)), b)
		p.noteBlock(llm.Emulated, b)
	case "tool_reference":
		parts = appendText(parts, "The tool "+b.name+" is available.")
		p.noteBlock(llm.Emulated, b)
	case "tool_addition", "tool_removal":
		p.changeTool(b.name, string(b.kind) == "tool_removal")
		p.noteBlock(llm.Emulated, b)
	default:
		p.untranslatable(b)
		return parts
	}
	for _, name := range b.unknown {
		p.notes.Add(llm.Dropped, "messages.content."+wire.SafeToken(name))
	}
	if b.cache != llm.NoCache && len(parts) > 0 {
		parts[len(parts)-1].Cache = b.cache
	}
	return parts
}

func thought(text, state string) llm.Part {
	return llm.Part{Kind: llm.ReasoningPart, Text: text, State: &llm.State{Dialect: llm.Anthropic, Data: state}}
}

func (p *parser) noteBlock(code llm.NoteCode, b *block) {
	p.notes.Add(code, "messages.content."+wire.SafeToken(b.kind))
}

// untranslatable drops the record of what the provider itself did, and refuses the rest.
func (p *parser) untranslatable(b *block) {
	switch kind := wire.SafeToken(b.kind); {
	case kind == "":
		p.refuse(wire.Malformed("messages.content.type", "a content block needs a type"))
	case strings.HasSuffix(kind, "_tool_use"), strings.HasSuffix(kind, "_tool_result"), kind == "mcp_tool_listing",
		kind == "fallback":
		p.noteBlock(llm.Dropped, b)
	default:
		p.refuse(wire.Unsupported("messages.content."+kind, "only an Anthropic route can read this block"))
	}
}

// appendInner appends the content of b, which may be only text and media.
func (p *parser) appendInner(parts []llm.Part, b *block) []llm.Part {
	parts = appendText(parts, b.text)
	for i := range b.content {
		if kind := b.content[i].kind; isThought(kind) || string(kind) == "tool_use" || string(kind) == "tool_result" {
			p.refuse(wire.Malformed("messages.content.content", "only text and media can be inside a block"))
		}
		parts = p.appendBlock(parts, &b.content[i])
	}
	return parts
}

// appendSource appends an image or a document, of the usual type unless its source says.
func (p *parser) appendSource(parts []llm.Part, b *block, usual string) []llm.Part {
	s := b.source
	if s == nil {
		p.refuse(wire.Malformed("messages.content.source", "an image or a document needs a source"))
		return parts
	}
	switch string(s.kind) {
	case "base64", "url":
		media := &llm.Media{Type: cmp.Or(s.mediaType, usual), Base64: s.data, URL: s.url, Name: b.title}
		return append(parts, llm.Part{Kind: llm.MediaPart, Media: media})
	case "text":
		return appendText(appendText(parts, b.title), s.data)
	case "content":
		return p.appendInner(appendText(parts, b.title), s)
	}
	p.refuse(wire.Unsupported("messages.content.source", "only Anthropic can read a file that was uploaded to it"))
	return parts
}
