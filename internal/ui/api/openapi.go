package api

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/finis/finis/internal/control"
)

// The parts of OpenAPI 3.1 that the document uses.
type (
	document struct {
		OpenAPI    string                          `json:"openapi"`
		Info       map[string]string               `json:"info"`
		Security   []map[string][]string           `json:"security"`
		Paths      map[string]map[string]operation `json:"paths"`
		Components components                      `json:"components"`
	}
	components struct {
		SecuritySchemes map[string]map[string]string  `json:"securitySchemes"`
		Schemas         map[string]*jsonschema.Schema `json:"schemas"`
	}
	operation struct {
		ID         string             `json:"operationId"`
		Summary    string             `json:"summary"`
		Roles      control.Access     `json:"x-roles"`
		Parameters []parameter        `json:"parameters,omitempty"`
		Body       *content           `json:"requestBody,omitempty"`
		Responses  map[string]content `json:"responses"`
	}
	parameter struct {
		Name        string             `json:"name"`
		In          string             `json:"in"`
		Required    bool               `json:"required,omitempty"`
		Description string             `json:"description,omitempty"`
		Schema      *jsonschema.Schema `json:"schema"`
	}
	content struct {
		Description string           `json:"description,omitempty"`
		Content     map[string]media `json:"content"`
	}
	media struct {
		Schema *jsonschema.Schema `json:"schema"`
	}
)

// OpenAPI returns the document that describes every operation.
func OpenAPI() ([]byte, error) {
	s := schemas{named: map[string]*jsonschema.Schema{}, types: map[reflect.Type]*jsonschema.Schema{}}
	doc := document{
		OpenAPI:  "3.1.0",
		Info:     map[string]string{"title": "finis", "version": "1"},
		Security: []map[string][]string{{"token": {}}},
		Paths:    map[string]map[string]operation{},
		Components: components{
			SecuritySchemes: map[string]map[string]string{"token": {"type": "http", "scheme": "bearer"}},
			Schemas:         s.named,
		},
	}
	for _, e := range endpoints {
		d := e.describe()
		if doc.Paths[Prefix+d.path] == nil {
			doc.Paths[Prefix+d.path] = map[string]operation{}
		}
		doc.Paths[Prefix+d.path][strings.ToLower(d.method)] = s.operation(d)
	}
	if s.err != nil {
		return nil, s.err
	}
	text, err := json.MarshalIndent(doc, "", "  ")
	return append(text, '\n'), err
}

func (s *schemas) operation(d description) operation {
	done := "Done."
	if d.mediaType == streamType {
		done = streamDoc
	}
	o := operation{ID: d.name, Summary: d.summary, Roles: d.access, Responses: map[string]content{
		"200":     {done, map[string]media{d.mediaType: {s.of(d.out)}}},
		"default": {"Refused, or failed.", map[string]media{jsonType: {s.of(reflect.TypeFor[failure]())}}},
	}}
	for _, p := range d.params() {
		in := "query"
		if p.inPath {
			in = "path"
		}
		o.Parameters = append(
			o.Parameters,
			parameter{p.name, in, p.inPath, p.field.Tag.Get("jsonschema"), s.of(p.field.Type)},
		)
	}
	if d.hasBody() && d.in.NumField() > len(o.Parameters) {
		body := s.of(d.in)
		if len(o.Parameters) > 0 { // what is in the path is not in the body
			body = s.object(d.in, o.Parameters...)
		}
		o.Body = &content{Content: map[string]media{jsonType: {body}}}
	}
	return o
}

// schemas gives each named struct one schema, to which its uses refer.
type schemas struct {
	named map[string]*jsonschema.Schema
	types map[reflect.Type]*jsonschema.Schema
	err   error
}

func (s *schemas) of(t reflect.Type) *jsonschema.Schema {
	if known, ok := s.types[t]; ok {
		return known
	}
	switch {
	case t.Kind() == reflect.Pointer:
		s.types[t] = &jsonschema.Schema{AnyOf: []*jsonschema.Schema{s.of(t.Elem()), {Type: "null"}}}
	case t == reflect.TypeFor[[]byte]():
		s.types[t] = &jsonschema.Schema{Type: "string", ContentEncoding: "base64"}
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		s.types[t] = &jsonschema.Schema{Type: "string"}
	case t.Kind() == reflect.Slice:
		s.types[t] = &jsonschema.Schema{Type: "array", Items: s.of(t.Elem())}
	case t.Kind() == reflect.Map:
		s.types[t] = &jsonschema.Schema{Type: "object", AdditionalProperties: s.of(t.Elem())}
	case t.Kind() == reflect.Struct && t.Name() != "":
		s.types[t] = &jsonschema.Schema{Ref: "#/components/schemas/" + t.String()}
		s.named[t.String()] = s.object(t)
	case t.Kind() == reflect.Struct:
		s.types[t] = s.object(t)
	default:
		simple, err := jsonschema.ForType(t, nil)
		s.types[t] = simple
		if err != nil {
			s.err = fmt.Errorf("describe %s: %w", t, err)
		}
	}
	return s.types[t]
}

// object leaves a struct open to more members, since later versions add some.
func (s *schemas) object(t reflect.Type, without ...parameter) *jsonschema.Schema {
	o := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" || name == "-" || slices.ContainsFunc(without, func(p parameter) bool { return p.Name == name }) {
			continue
		}
		member := s.of(f.Type).CloneSchemas()
		if member != nil {
			member.Description = f.Tag.Get("jsonschema")
		}
		o.Properties[name], o.PropertyOrder = member, append(o.PropertyOrder, name)
		if !strings.Contains(options, "omit") {
			o.Required = append(o.Required, name)
		}
	}
	return o
}
