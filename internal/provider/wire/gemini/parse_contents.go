package gemini

import (
	"bytes"
	"strings"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

const withinParts = "contents.parts."

func (p *parser) message() {
	role, parts := p.content()
	if role != llm.Assistant {
		p.pairs.endTurn()
	}

	switch messages, last := p.Request.Messages, len(p.Request.Messages)-1; {
	case len(parts) == 0:
	case role == llm.Assistant && last >= 0 && messages[last].Role == role:
		// The SDKs keep each event of a streamed answer as a content of its own.
		messages[last].Parts = append(messages[last].Parts, parts...)
	default:
		p.Request.Messages = append(p.Request.Messages, llm.Message{Role: role, Parts: parts})
	}
}

// joinStreamed puts the model's text, which came in pieces, back together.
func joinStreamed(messages []llm.Message) {
	for i := range messages {
		if messages[i].Role != llm.Assistant {
			continue
		}
		rest := messages[i].Parts
		joined := rest[:0]
		for len(rest) > 0 {
			part, n := rest[0], 1
			for part.Kind == llm.TextPart && n < len(rest) && rest[n].Kind == llm.TextPart {
				n++
			}
			if n > 1 {
				part.Text = llm.Message{Parts: rest[:n]}.Text()
			}
			joined = append(joined, part)
			rest = rest[n:]
		}
		messages[i].Parts = joined
	}
}

func (p *parser) content() (role llm.Role, parts []llm.Part) {
	role = llm.User
	if p.r.Kind() == jx.String {
		return role, []llm.Part{llm.Text(p.r.String())}
	}
	for name := range fields(&p.r) {
		switch string(name) {
		case "role":
			switch p.keyword() {
			case "model", "assistant":
				role = llm.Assistant
			case "system":
				role = llm.System
			case "", "user", "function", "tool":
			default:
				p.fail(wire.Malformed("contents.role", "a role is user or model"))
			}
		case "parts":
			for range repeated(&p.r) {
				parts = p.appendPart(parts)
			}
		default:
			p.drop("contents.", name)
		}
	}
	return role, parts
}

func (p *parser) appendPart(parts []llm.Part) []llm.Part {
	var (
		part            llm.Part
		text, signature string
		thought         bool
	)
	for name := range fields(&p.r) {
		switch string(name) {
		case "text":
			text = p.r.String()
		case "thought":
			thought = p.r.Bool()
		case "thoughtSignature":
			signature = p.r.String()
			if signature == skipValidator {
				signature = ""
			}
		case "inlineData", "fileData":
			part = p.media()
		case "functionCall":
			part = p.call()
		case "functionResponse":
			part = p.result()
		default:
			p.drop(withinParts, name)
		}
	}
	if part.Kind == llm.CallPart && signature != "" {
		part.State = &llm.State{Data: signature}
		signature = ""
	}
	reasoning := llm.Part{Kind: llm.ReasoningPart}
	if thought {
		reasoning.Text = text
		text = ""
	}
	if reasoning.Text != "" || signature != "" {
		reasoning.State = &llm.State{Data: signature}
		parts = append(parts, reasoning)
	}
	if text != "" {
		parts = append(parts, llm.Text(text))
	}
	if part.Kind != "" {
		parts = append(parts, part)
	}
	return parts
}

var toStandardAlphabet = strings.NewReplacer("-", "+", "_", "/")

func (p *parser) media() llm.Part {
	m := new(llm.Media)
	for name := range fields(&p.r) {
		switch string(name) {
		case "mimeType":
			m.Type = p.keyword()
		case "data":
			// Google takes either alphabet and no padding, and its Python SDK sends the one for URLs.
			m.Base64 = toStandardAlphabet.Replace(p.r.String())
			if !strings.ContainsRune(m.Base64, '\n') {
				m.Base64 += "==="[:-len(m.Base64)&3]
			}
		case "fileUri":
			m.URL = p.r.String()
		case "displayName":
			m.Name = p.r.String()
		default:
			p.drop(withinParts, name)
		}
	}
	public := strings.HasPrefix(m.URL, "http") && !strings.Contains(m.URL, "//generativelanguage.googleapis.com/")
	switch {
	case strings.HasPrefix(m.Type, "video/"):
		p.refuse(withinParts+"mimeType", "video is not translated")
	case m.URL != "" && !public:
		p.refuse(withinParts+"fileData", "only Google can read this file")
	case m.Type == "":
		p.refuse(withinParts+"mimeType", "media needs a type to be translated")
	}
	return llm.Part{Kind: llm.MediaPart, Media: m}
}

func (p *parser) call() llm.Part {
	call := new(llm.ToolCall)
	for name := range fields(&p.r) {
		switch string(name) {
		case "id":
			call.ID = p.r.String()
		case "name":
			call.Name = p.r.String()
		case "args":
			call.Args = bytes.Clone(p.r.Raw())
		default:
			p.drop(withinParts+"functionCall.", name)
		}
	}
	if call.Args == nil {
		call.Args = []byte("{}")
	}
	call.ID = p.pairs.call(call.ID, call.Name)
	return llm.Part{Kind: llm.CallPart, Call: call}
}

func (p *parser) result() llm.Part {
	var (
		id, tool, text string
		result         = &llm.ToolResult{Parts: make([]llm.Part, 1)}
	)
	for name := range fields(&p.r) {
		switch string(name) {
		case "id":
			id = p.r.String()
		case "name":
			tool = p.r.String()
		case "response":
			text, result.Quoted, result.IsError = p.response()
		case "parts":
			for range repeated(&p.r) {
				for name := range fields(&p.r) {
					if string(name) == "inlineData" || string(name) == "fileData" {
						result.Parts = append(result.Parts, p.media())
					} else {
						p.drop(withinParts+"functionResponse.parts.", name)
					}
				}
			}
		default:
			p.drop(withinParts+"functionResponse.", name)
		}
	}
	switch {
	case result.Quoted == nil:
		result.Parts[0] = llm.Text(text)
	case len(result.Parts) == 1:
		result.Parts = nil
	default: // media comes with it
		result.Parts[0] = wire.Unquoted(result).Parts[0]
		result.Quoted = nil
	}
	result.CallID = p.pairs.answer(id, tool)
	if result.CallID == "" {
		p.fail(wire.Malformed(withinParts+"functionResponse", "it answers no call of the turn before"))
	}
	return llm.Part{Kind: llm.ResultPart, Result: result}
}

// response unwraps the usual lone "output" or "error" string. Anything else
// stays JSON, which is put together again so that large text is read only once.
func (p *parser) response() (text string, quoted []byte, failed bool) {
	r := &p.r
	var plain string  // the name of a first member that may prove to be alone
	var others []byte // the rest, each after a comma
	for name := range r.Object() {
		isError, kind := string(name) == "error", r.Kind()
		if kind == jx.String && plain == "" && others == nil && (isError || string(name) == "output") {
			plain = string(name)
			text, quoted = wire.ResultText(r)
			failed = isError && (text != "" || quoted != nil)
			continue
		}
		raw := r.Raw()
		failed = failed || isError && kind != jx.Null && string(raw) != "false" && string(raw) != `""`
		others = append(append(jsonx.AppendBytes(append(others, ','), name), ':'), raw...)
	}
	switch {
	case plain == "":
		return "{" + strings.TrimPrefix(string(others), ",") + "}", nil, failed
	case others != nil:
		if quoted == nil {
			quoted = jsonx.AppendString(nil, text)
		}
		return `{"` + plain + `":` + string(quoted) + string(others) + "}", nil, failed
	}
	return text, quoted, failed
}
