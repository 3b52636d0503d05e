package anthropic

import (
	"bytes"
	"slices"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A runner is who runs a tool.
type runner uint8

const (
	byCaller   runner = iota
	byBuiltIn         // the caller, to a schema that only Claude knows
	byProvider        // as is assumed of any type not seen before
)

func runnerOf(kind []byte) runner {
	if len(kind) == 0 || string(kind) == "custom" {
		return byCaller
	}
	for _, family := range [...]string{"bash_", "text_editor_", "computer_", "memory_", "browser_"} {
		if bytes.HasPrefix(kind, []byte(family)) {
			return byBuiltIn
		}
	}
	return byProvider
}

func (p *parser) appendTool(tools []llm.Tool) []llm.Tool {
	r := &p.r
	var tool llm.Tool
	var kind []byte
	for name := range r.Object() {
		switch string(name) {
		case "type":
			kind = r.Word()
		case "name":
			tool.Name = r.String()
		case "description":
			tool.Description = r.String()
		case "input_schema":
			tool.Schema = p.readJSON()
		case "strict":
			tool.Strict = r.Bool()
		case "cache_control":
			tool.Cache = readCache(r)
		case "defer_loading":
			if r.Bool() { // the tool is offered from the start
				p.notes.Add(llm.Dropped, "tools.defer_loading")
			}
		default:
			p.drop("tools.", name)
		}
	}
	switch runnerOf(kind) {
	case byProvider:
		p.hosted.Drop("tools."+wire.SafeToken(kind), &p.notes)
		return tools
	case byBuiltIn:
		p.refuse(wire.Unsupported("tools."+wire.SafeToken(kind), "only Claude knows this tool's schema"))
	}
	if tool.Name == "" {
		p.refuse(wire.Malformed("tools.name", "a tool needs a name"))
	}
	return append(tools, tool)
}

func (p *parser) readToolChoice() {
	choice := &p.req.ToolChoice
	var kind, tool string
	for name := range p.r.Object() {
		switch string(name) {
		case "type":
			kind = p.r.String()
		case "name":
			tool = p.r.String()
		case "disable_parallel_tool_use":
			p.req.SerialTools = p.r.Bool()
		default:
			p.drop("tool_choice.", name)
		}
	}
	switch {
	case kind == "auto":
	case kind == "none":
		choice.Mode = llm.ToolsNone
	case kind == "any":
		choice.Mode = llm.ToolsRequired
	case kind == "tool" && tool != "":
		choice.Mode = llm.ToolsRequired
		choice.Name = tool
	default:
		p.refuse(wire.Malformed("tool_choice", "it must be auto, none, any, or a tool with a name"))
	}
}

// readToolChange reads the tool of a tool_addition or tool_removal block, and returns its name.
func (p *parser) readToolChange() (tool string) {
	for name := range p.r.Object() {
		switch string(name) {
		case "name":
			tool = p.r.String()
		case "definition":
			for _, defined := range p.appendTool(nil) {
				p.added = append(p.added, defined)
				tool = defined.Name
			}
		}
	}
	return tool
}

func (p *parser) changeTool(name string, withdrawn bool) {
	if p.withdrawn == nil {
		p.withdrawn = map[string]bool{}
	}
	p.withdrawn[name] = withdrawn
}

// settleTools offers the tools as the history left them.
func (p *parser) settleTools() {
	req := &p.req
	if p.withdrawn != nil {
		all := slices.Concat(req.Tools, p.added)
		latest := make(map[string]int, len(all))
		for i, tool := range all {
			latest[tool.Name] = i
		}
		req.Tools = nil
		for i, tool := range all {
			if latest[tool.Name] == i && !p.withdrawn[tool.Name] {
				req.Tools = append(req.Tools, tool)
			}
		}
	}
	if f := p.hosted.Check(req); f != nil {
		p.refuse(f)
	}
	fits := func(t llm.Tool) bool { return req.ToolChoice.Name == "" || t.Name == req.ToolChoice.Name }
	if req.ToolChoice.Mode == llm.ToolsRequired && !slices.ContainsFunc(req.Tools, fits) {
		p.refuse(wire.Unsupported("tool_choice", "it demands a tool that this route cannot offer"))
	}
}
