package chat

import (
	"bytes"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

func (p *parser) format() {
	var kind []byte
	var t llm.Tool // a named schema, just as a function is
	for name := range p.r.Object() {
		switch string(name) {
		case "type":
			kind = p.r.Word()
		case "json_schema":
			p.namedSchema(&t, "response_format.json_schema.", "schema")
		case "schema": // llama.cpp's
			t.Schema = p.schema("response_format.schema")
		default:
			p.drop("response_format.", name)
		}
	}
	switch string(kind) {
	case "text":
	case "json_object", "json_schema":
		p.req.Format = &llm.Format{Name: t.Name, Schema: t.Schema, Strict: t.Strict}
		if t.Description != "" {
			p.notes.Add(llm.Dropped, "response_format.json_schema.description")
		}
	default:
		p.refuse("response_format.type", "only text and JSON can be translated")
	}
}

func (p *parser) namedSchema(t *llm.Tool, parent, schemaName string) {
	for name := range p.r.Object() {
		switch string(name) {
		case "name":
			t.Name = p.r.String()
		case "description":
			t.Description = p.r.String()
		case "strict":
			t.Strict = p.r.Bool()
		case schemaName:
			t.Schema = p.schema(parent + schemaName)
		default:
			p.drop(parent, name)
		}
	}
}

func (p *parser) schema(param string) []byte {
	switch p.r.Kind() {
	case jx.Object:
		return bytes.Clone(p.r.Raw())
	case jx.Null:
	default:
		p.fail(wire.Malformed(param, "a schema must be an object"))
	}
	return nil
}

func (p *parser) tool() {
	var t llm.Tool
	kind := []byte("function")
	for name := range p.r.Object() {
		switch string(name) {
		case "type":
			kind = p.r.Word()
		case "function":
			p.namedSchema(&t, "tools.function.", "parameters")
		case "cache_control":
			t.Cache = p.cache()
		default:
			p.drop("tools.", name)
		}
	}
	switch {
	case string(kind) == "custom":
		p.refuse("tools.custom", noCustom)
	case string(kind) != "function": // the provider would run it
		p.hosted.Drop("tools."+wire.SafeToken(kind), p.notes)
	case t.Name == "":
		p.fail(wire.Malformed("tools.function.name", "a function must have a name"))
	default:
		p.req.Tools = append(p.req.Tools, t)
	}
}

func (p *parser) toolChoice() {
	choice := &p.req.ToolChoice
	if p.r.Kind() != jx.String {
		function := jsonx.Member(p.only("tool_choice.", p.r.Raw(), "type", "function"), "function")
		name := jsonx.Member(p.only("tool_choice.function.", function, "name"), "name")
		choice.Mode = llm.ToolsRequired
		choice.Name = jsonx.Read(name).String()
		if choice.Name == "" {
			p.refuse("tool_choice", "only a mode, or one function by name, can be translated")
		}
		return
	}
	switch string(p.r.Word()) {
	case "auto":
	case "none":
		choice.Mode = llm.ToolsNone
	case "required", "any": // Mistral's word
		choice.Mode = llm.ToolsRequired
	default:
		p.fail(wire.Malformed("tool_choice", "this is not a mode"))
	}
}
