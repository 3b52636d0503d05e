package gemini

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
)

// fromOpenAPI is the rule that turns Google's subset of OpenAPI into JSON Schema.
func fromOpenAPI(s *rewriter) {
	var (
		kind     string
		nullable bool
		enum     []byte
		choices  int // where the list of anyOf ends in the output
	)
	for name := range s.r.Object() {
		switch keyword := string(camel(name)); {
		case s.r.Null() && keyword != "const", keyword == "propertyOrdering":
		case keyword == "type" && s.r.Kind() == jx.String:
			kind = strings.ToLower(s.r.String())
		case keyword == "nullable":
			nullable = string(s.r.Raw()) == "true"
		case keyword == "enum":
			enum = s.r.Raw()
		case keyword == "anyOf" && s.r.Kind() == jx.Array:
			s.keep(keyword)
			choices = len(s.w.Bytes()) - 1
		default:
			s.openAPIKeyword(keyword)
		}
	}
	if nullable && choices > 0 && s.w.Bytes()[choices-1] != '[' {
		s.w.SetBytes(slices.Insert(s.w.Bytes(), choices, []byte(`,{"type":"null"}`)...))
	}
	switch {
	case kind == "" || kind == "type_unspecified":
	case nullable && kind != "null":
		s.w.PutStrings("type", []string{kind, "null"})
	default:
		s.w.Put("type", kind)
	}
	if enum != nil {
		s.w.PutArray("enum", func() {
			values := jsonx.Read(enum)
			for range values.Array() {
				raw := values.Raw()
				if kind == "integer" || kind == "number" {
					raw = unquoteNumber(raw)
				}
				nullable = nullable && string(raw) != "null"
				s.w.Raw(raw)
			}
			if nullable {
				s.w.Null()
			}
		})
	}
}

func (s *rewriter) openAPIKeyword(keyword string) {
	switch keyword {
	case "minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties":
		s.w.PutRaw(keyword, unquoteNumber(s.r.Raw()))
	case "format":
		if format := s.r.String(); format != "enum" {
			s.w.PutSome(keyword, format)
		}
	case "example":
		s.w.PutArray("examples", func() { s.w.Raw(s.r.Raw()) })
	case "ref":
		s.w.Put("$ref", strings.Replace(s.r.String(), "#/defs/", "#/$defs/", 1))
	case "defs":
		s.keep("$defs")
	default:
		s.keep(keyword)
	}
}

// unquoteNumber undoes the quotes that protocol buffers put around a 64-bit number.
func unquoteNumber(raw []byte) []byte {
	bare := bytes.Trim(raw, `"`)
	if r := jsonx.Read(bare); r.Kind() == jx.Number && r.End() == nil {
		return bare
	}
	return raw
}
