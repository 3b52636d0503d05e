package anthropic

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

const formatParam = "output_config.format"

// planFormat returns the schema for the API to enforce or, where it cannot and
// the caller does not insist, an instruction that asks for the same.
func planFormat(f *llm.Format, notes *llm.Notes) (schema []byte, instruction string, err error) {
	if f == nil {
		return nil, "", nil
	}
	instruction = "Answer with one JSON object and nothing else: no prose and no code fence."
	if len(f.Schema) > 0 {
		if schema, ok := narrow(f.Schema, formatParam, notes); ok {
			return schema, "", nil
		}
		if f.Strict {
			return nil, "", wire.Unsupported(formatParam,
				"this route enforces only a schema whose objects name all their members")
		}
		instruction = "Answer with JSON and nothing else: no prose and no code fence. It must match this schema: " +
			string(f.Schema)
	}
	notes.Add(llm.Emulated, formatParam)
	return nil, instruction, nil
}

// inputSchema returns a tool's schema with the type that the API demands of it.
func inputSchema(schema []byte) (_ []byte, ok bool) {
	if len(schema) == 0 {
		return []byte(`{"type":"object","properties":{}}`), true
	}
	r := jsonx.Read(schema)
	isObject, typed := r.Kind() == jx.Object, false
	for name := range r.Object() {
		typed = typed || string(name) == "type"
	}
	ok = isObject && r.End() == nil
	if !ok || typed {
		return schema, ok
	}
	p := jsonx.NewPatch(schema)
	p.Set(schema, "type", nil, []byte(`"object"`))
	return p.Append(nil), true
}

// narrow rewrites a schema into the subset that the API enforces: objects are
// closed, and other constraints move into descriptions, where the model still
// reads them. It fails if closing an object would rule out what it is meant to hold.
func narrow(schema []byte, param string, notes *llm.Notes) (narrowed []byte, ok bool) {
	n := narrower{r: jsonx.Read(schema)}
	narrowed = jsonx.Append(nil, func(w *jsonx.Writer) {
		n.w = w
		n.schema()
	})
	if _, mismatch := n.r.Mismatch(); n.open || mismatch || n.r.End() != nil {
		return nil, false
	}
	if n.loosened {
		notes.Add(llm.Emulated, param)
	}
	return narrowed, true
}

type narrower struct {
	r              *jsonx.Reader
	w              *jsonx.Writer
	open, loosened bool
}

// A node is what one schema has shown so far.
type node struct {
	description               string
	unenforced                []string
	object, listed, forbidden bool
}

var stringFormats = []string{
	`"date-time"`, `"time"`, `"date"`, `"duration"`, `"email"`, `"hostname"`, `"uri"`, `"ipv4"`, `"ipv6"`, `"uuid"`,
}

func (n *narrower) schema() {
	n.w.Object(func() {
		var at node
		for name := range n.r.Object() {
			n.keyword(string(name), &at)
		}
		if at.object || at.listed {
			n.open = n.open || !at.listed && !at.forbidden
			n.w.PutBool("additionalProperties", false)
		}
		if len(at.unenforced) > 0 {
			n.loosened = true
			at.description = strings.TrimSpace(at.description + "\n\n{" + strings.Join(at.unenforced, ", ") + "}")
		}
		n.w.PutSome("description", at.description)
	})
}

func (n *narrower) keyword(name string, at *node) {
	r, w := n.r, n.w
	switch name {
	case "properties", "$defs", "definitions":
		at.listed = at.listed || name == "properties"
		w.PutObject(name, func() {
			for member := range r.Object() {
				w.FieldStart(string(member))
				n.schema()
			}
		})
	case "anyOf", "oneOf", "allOf":
		w.PutArray(strings.Replace(name, "oneOf", "anyOf", 1), func() {
			for range r.Array() {
				n.schema()
			}
		})
	case "items":
		w.FieldStart(name)
		n.schema()
	case "description":
		at.description = r.String()
	case "additionalProperties":
		at.forbidden = string(r.Raw()) == "false"
		n.open = n.open || !at.forbidden
	case "$schema", "$id", "$comment":
	default:
		raw := r.Raw()
		at.object = at.object || name == "type" && bytes.Contains(raw, []byte(`"object"`))
		if enforced(name, raw) {
			w.PutRaw(name, raw)
		} else {
			at.unenforced = append(at.unenforced, name+": "+string(raw))
		}
	}
}

func enforced(keyword string, value []byte) bool {
	switch keyword {
	case "type", "$ref", "enum", "const", "required", "pattern", "title", "default":
		return true
	case "minItems":
		return string(value) == "0" || string(value) == "1"
	case "format":
		return slices.Contains(stringFormats, string(value))
	}
	return false
}
