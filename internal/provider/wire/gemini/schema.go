package gemini

import (
	"bytes"
	"math"
	"strconv"

	"github.com/go-faster/jx"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

const (
	maxSchemaDepth = 128
	formatSchema   = "format.schema"
)

// A rewriter copies a schema, and has rule write the members of each schema in it.
type rewriter struct {
	r     jsonx.Reader
	w     *jsonx.Writer
	rule  func(*rewriter)
	param string
	notes *llm.Notes
	depth int
	err   error
}

func (s *rewriter) rewrite(w *jsonx.Writer, schema []byte) error {
	s.w = w
	s.r.Reset(schema)
	s.schema()
	if s.err == nil && s.r.End() != nil {
		return wire.Malformed(s.param, "the schema is not valid JSON")
	}
	return s.err
}

// schema copies a schema, or a list of them.
func (s *rewriter) schema() {
	s.depth++
	switch kind := s.r.Kind(); {
	case s.depth > maxSchemaDepth:
		s.err = wire.Refuse(end.RequestTooDeep, s.param, "a schema may nest at most 128 deep")
	case kind == jx.Object:
		s.w.Object(func() { s.rule(s) })
	case kind == jx.Array:
		s.w.ArrStart()
		for range s.r.Array() {
			s.schema()
		}
		s.w.ArrEnd()
	default:
		s.w.Raw(s.r.Raw())
	}
	s.depth--
}

// keep copies a keyword's value, and knows which keywords hold further schemas.
// A property's name is never taken for a keyword.
func (s *rewriter) keep(keyword string) {
	s.w.FieldStart(keyword)
	switch keyword {
	case "properties", "$defs", "definitions":
		s.w.Object(func() {
			for name := range s.r.Object() {
				s.w.FieldStart(string(name))
				s.schema()
			}
		})
	case "items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf":
		s.schema()
	default:
		s.w.Raw(s.r.Raw())
	}
}

// toGemini is the rule that fits JSON Schema to what Gemini takes of it.
func toGemini(s *rewriter) {
	var (
		low, high      bound
		constant, enum []byte
		integer        bool
	)
	for name := range s.r.Object() {
		switch keyword := string(name); keyword {
		case "$schema", "$comment":
		case "type":
			raw := s.r.Raw()
			integer = bytes.Contains(raw, []byte("integer")) && !bytes.Contains(raw, []byte("number"))
			s.w.PutRaw(keyword, raw)
		case "const":
			constant = s.r.Raw()
		case "enum":
			enum = s.r.Raw()
		case "minimum", "exclusiveMinimum":
			low.read(&s.r, keyword != "minimum")
		case "maximum", "exclusiveMaximum":
			high.read(&s.r, keyword != "maximum")
		case "properties", "required", "description", "title", "items", "prefixItems", "additionalProperties",
			"anyOf", "oneOf", "$id", "$anchor", "$ref", "$defs", "definitions", "format", "default", "nullable",
			"minItems", "maxItems", "propertyOrdering":
			s.keep(keyword)
		case "allOf", "pattern", "minLength", "maxLength", "minProperties", "maxProperties":
			s.unenforced(keyword)
		default:
			s.notes.Add(llm.Dropped, s.param+"."+wire.SafeToken(name))
		}
	}
	if constant != nil {
		s.w.PutArray("enum", func() { s.w.Raw(constant) })
	} else if enum != nil {
		s.w.PutRaw("enum", enum)
	}
	low.put(s, "minimum", "exclusiveMinimum", 1, integer)
	high.put(s, "maximum", "exclusiveMaximum", -1, integer)
}

// unenforced handles a keyword that Gemini takes and does not enforce. That
// guides a tool's call, but the schema of an answer is a promise.
func (s *rewriter) unenforced(keyword string) {
	switch {
	case s.param != formatSchema:
		s.keep(keyword)
	case keyword == "allOf":
		s.err = wire.Unsupported(s.param+".allOf", "Gemini cannot hold an answer to it")
	default:
		s.notes.Add(llm.Dropped, s.param+"."+keyword)
	}
}

// A bound is one end of a range, as the schema wrote it.
type bound struct{ closed, open []byte }

func (b *bound) read(r *jsonx.Reader, exclusive bool) {
	if exclusive {
		b.open = r.Raw()
	} else {
		b.closed = r.Raw()
	}
}

// put writes the bound as an inclusive one, which is exact for integers. Inward
// is the sign of a step into the range.
func (b *bound) put(s *rewriter, keyword, exclusive string, inward float64, integer bool) {
	if string(b.open) == "true" { // draft 4
		b.open = b.closed
	}
	if n, err := strconv.ParseFloat(string(b.open), 64); err == nil {
		if integer {
			n = inward * (math.Floor(inward*n) + 1)
		} else {
			s.notes.Add(llm.Dropped, s.param+"."+exclusive)
		}
		if closed, err := strconv.ParseFloat(string(b.closed), 64); err != nil || inward*n > inward*closed {
			b.closed = strconv.AppendFloat(nil, n+0, 'f', -1, 64) // adding zero clears the sign of a negative zero
		}
	}
	if b.closed != nil {
		s.w.PutRaw(keyword, b.closed)
	}
}
