package responses

import (
	"bytes"
	"slices"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// Other dialects have only functions, in one flat list. So a namespace becomes
// a prefix, and a custom tool a function whose one argument is its input.
const (
	defaultNamespace = "functions"
	// maxRepeated bounds what a namespace adds to each of its tools.
	maxRepeated  = 512
	searchTool   = "tool_search"
	customSchema = `{"type":"object","properties":{"input":{"type":"string",` +
		`"description":"The tool's whole input, as raw text."}},"required":["input"],"additionalProperties":false}`
)

func flatName(namespace, name string) string {
	if namespace == "" || namespace == defaultNamespace {
		return name
	}
	return namespace + "__" + name
}

// An origin is the caller's tool that a function stands for.
type origin struct {
	kind, namespace, name string
	place                 int // in the request's tools
	// secret is set if the caller takes some arguments for ciphertext, unless told otherwise.
	secret bool
}

// A tool is any kind of tool as the caller gave it.
type tool struct {
	llm.Tool
	kind, execution, namespace string
	syntax, grammar            string
	tools                      []tool
}

func (p *parser) readTools() (tools []tool) {
	for range p.r.Array() {
		var t tool
		for name := range p.r.Object() {
			p.toolMember(&t, name)
		}
		tools = append(tools, t)
	}
	return tools
}

func (p *parser) toolMember(t *tool, name []byte) {
	r := p.r
	switch string(name) {
	case "type":
		t.kind = r.String()
	case "name":
		t.Name = r.String()
	case "description":
		t.Description = r.String()
	case "parameters":
		t.Schema = p.schema("tools.parameters")
	case "strict":
		t.Strict = r.Bool()
	case "execution":
		t.execution = r.String()
	case "namespace":
		t.namespace = r.String()
	case "tools":
		t.tools = p.readTools()
	case "defer_loading":
		p.dropUnless("tools.defer_loading", "false")
	case "format":
		for name := range r.Object() {
			switch string(name) {
			case "syntax":
				t.syntax = r.String()
			case "definition":
				t.grammar = r.String()
			case "type":
			default:
				p.dropMember("tools.format.", name)
			}
		}
	default:
		p.dropMember("tools.", name)
	}
}

// offer adds tools to the request as functions, and returns their names. About
// is their namespace's description.
func (p *parser) offer(tools []tool, namespace, about string) (names []string) {
	for i := range tools {
		t := &tools[i]
		switch {
		case t.kind == "namespace" && (namespace != "" || t.Name == "" || len(t.Name) > maxRepeated):
			p.fail(wire.Malformed("tools.namespace", "a namespace has a name of 1 to 512 bytes, and holds no other"))
			continue
		case t.kind == "namespace":
			p.notes.Add(llm.Emulated, "tools.namespace")
			names = append(names, p.offer(t.tools, t.Name, t.Description)...)
			continue
		case t.kind == "function":
		case t.kind == "custom":
			p.notes.Add(llm.Emulated, "tools.custom")
			t.Schema = []byte(customSchema)
			if t.grammar != "" {
				t.Description += paragraph + "The input must match this " + t.syntax + " grammar:\n" + t.grammar
			}
		case t.kind == searchTool && t.execution == "client":
			p.notes.Add(llm.Emulated, "tools."+searchTool)
			t.Name = searchTool
		case t.kind != searchTool && slices.Contains(callerTools, t.kind):
			p.refuse("tools."+t.kind, "only a route that speaks Responses knows this tool")
			continue
		default:
			p.hosted.Drop(safeToken("tools."+t.kind), p.notes)
			continue
		}
		names = append(names, p.add(t, namespace, about))
		if len(about) > maxRepeated {
			about = "" // once is enough
		}
	}
	return names
}

// add takes a tool that is offered again for a newer form of itself.
func (p *parser) add(t *tool, namespace, about string) string {
	o := origin{kind: t.kind, namespace: namespace, name: t.Name, place: len(p.req.Tools)}
	o.secret = bytes.Contains(t.Schema, []byte(`"encrypted"`))
	f := t.Tool
	f.Name = flatName(namespace, t.Name)
	if about != "" {
		f.Description = about + paragraph + f.Description
	}
	switch earlier, taken := p.origins[f.Name]; {
	case t.Name == "":
		p.fail(wire.Malformed("tools.name", "a tool must have a name"))
	case !taken:
		p.req.Tools = append(p.req.Tools, f)
		p.origins[f.Name] = o
	case earlier.name != o.name:
		p.refuse("tools.name", "two tools have one name once their namespaces are joined to them")
	default:
		o.place = earlier.place
		p.req.Tools[o.place] = f
		p.origins[f.Name] = o
	}
	return f.Name
}

func (p *parser) toolChoice() {
	r := p.r
	if r.Kind() == jx.String {
		p.toolMode()
		return
	}
	var t tool
	for name := range r.Object() {
		if string(name) == "mode" {
			p.toolMode()
		} else {
			p.toolMember(&t, name)
		}
	}
	switch t.kind {
	case "function", "custom":
		p.req.ToolChoice = llm.ToolChoice{Mode: llm.ToolsRequired, Name: flatName(t.namespace, t.Name)}
	case "allowed_tools":
		p.allowed = []string{}
		for _, one := range t.tools {
			p.allowed = append(p.allowed, flatName(one.namespace, one.Name))
		}
	default:
		p.refuse("tool_choice", "only a route that speaks Responses has this tool")
	}
}

func (p *parser) toolMode() {
	switch mode := llm.ToolMode(p.r.String()); mode {
	case "auto":
	case llm.ToolsNone, llm.ToolsRequired:
		p.req.ToolChoice.Mode = mode
	default:
		p.fail(wire.Malformed("tool_choice", "the mode is auto, none or required"))
	}
}

// limitTools applies the tool choice, once every tool is known.
func (p *parser) limitTools() {
	req := p.req
	if p.allowed != nil {
		p.notes.Add(llm.Emulated, "tool_choice.allowed_tools")
		slices.Sort(p.allowed)
		req.Tools = slices.DeleteFunc(req.Tools, func(t llm.Tool) bool {
			_, found := slices.BinarySearch(p.allowed, t.Name)
			return !found
		})
	}
	if f := p.hosted.Check(req); f != nil {
		p.fail(f)
	}
	if len(req.Tools) == 0 && req.ToolChoice.Mode == llm.ToolsRequired {
		p.refuse("tool_choice", "a call is required, and the route can be offered no tool")
	}
}
