package gemini

import (
	"bytes"
	"slices"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// schema returns a copy in JSON Schema. Gemini CLI puts OpenAPI's upper-case
// types into the members for JSON Schema too, and Google takes them.
func (p *parser) schema(param string, openAPI bool) []byte {
	if p.r.Kind() != jx.Object {
		p.fail(wire.Malformed(param, "a schema must be an object"))
		return nil
	}
	raw := p.r.Raw()
	if !openAPI && !hasUpperCaseType(raw) {
		return bytes.Clone(raw)
	}
	return jsonx.Append(make([]byte, 0, len(raw)), func(w *jsonx.Writer) {
		s := rewriter{rule: fromOpenAPI, param: param}
		p.fail(s.rewrite(w, raw))
	})
}

func hasUpperCaseType(schema []byte) bool {
	return slices.ContainsFunc([]string{`OBJECT"`, `STRING"`, `ARRAY"`, `INTEGER"`, `NUMBER"`, `BOOLEAN"`},
		func(kind string) bool { return bytes.Contains(schema, []byte(kind)) })
}

func (p *parser) tool() {
	for name := range fields(&p.r) {
		if string(name) != "functionDeclarations" {
			p.hosted.Drop("tools."+wire.SafeToken(name), &p.Notes)
			continue
		}
		for range repeated(&p.r) {
			p.Request.Tools = append(p.Request.Tools, p.function())
		}
	}
}

func (p *parser) function() (tool llm.Tool) {
	const within = "tools.functionDeclarations."
	for name := range fields(&p.r) {
		switch string(name) {
		case "name":
			tool.Name = p.r.String()
		case "description":
			tool.Description = p.r.String()
		case "parameters":
			tool.Schema = p.schema(within+"parameters", true)
		case "parametersJsonSchema":
			tool.Schema = p.schema(within+"parametersJsonSchema", false)
		default:
			p.drop(within, name)
		}
	}
	if tool.Name == "" {
		p.fail(wire.Malformed(within+"name", "a function needs a name"))
	}
	return tool
}

const withinCalling = "toolConfig.functionCallingConfig."

func (p *parser) toolConfig() {
	for name := range fields(&p.r) {
		if string(name) != "functionCallingConfig" {
			p.drop("toolConfig.", name)
			continue
		}
		for name := range fields(&p.r) {
			switch string(name) {
			case "mode":
				p.toolMode()
			case "allowedFunctionNames":
				for range repeated(&p.r) {
					p.allowed = append(p.allowed, p.r.String())
				}
			default:
				p.drop(withinCalling, name)
			}
		}
	}
}

func (p *parser) toolMode() {
	switch p.keyword() {
	case "auto", "mode_unspecified":
	case "any":
		p.Request.ToolChoice.Mode = llm.ToolsRequired
	case "none":
		p.Request.ToolChoice.Mode = llm.ToolsNone
	case "validated":
		p.Notes.Add(llm.Dropped, withinCalling+"mode")
	default:
		p.refuse(withinCalling+"mode", "this mode is not known")
	}
}

// restrictTools keeps the model to the allowed tools, by offering no others.
func (p *parser) restrictTools() {
	req := &p.Request
	switch {
	case len(p.allowed) == 0:
	case len(p.allowed) == 1 && req.ToolChoice.Mode == llm.ToolsRequired:
		req.ToolChoice.Name = p.allowed[0]
	default:
		slices.Sort(p.allowed)
		req.Tools = slices.DeleteFunc(req.Tools, func(t llm.Tool) bool {
			_, allowed := slices.BinarySearch(p.allowed, t.Name)
			return !allowed
		})
		p.Notes.Add(llm.Emulated, withinCalling+"allowedFunctionNames")
	}
}
