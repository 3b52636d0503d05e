package config

import (
	"encoding/json"
	"reflect"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// Schema returns the JSON Schema of a file in its clean form, for editors.
// The decoder forgives more.
func Schema() ([]byte, error) {
	duration := &jsonschema.Schema{Type: "string", Pattern: `^([0-9.]+ ?(ms|s|m|h) ?)+$`}
	types := map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[time.Duration](): duration,
		reflect.TypeFor[Days]():          {Type: "string", Pattern: `^[0-9]+ ?d(ays?)?$`},
		reflect.TypeFor[Timeout]():       duration,
		reflect.TypeFor[Address]():       {Types: []string{"string", "integer"}},
		reflect.TypeFor[Size]():          {Types: []string{"string", "integer"}},
		reflect.TypeFor[Positive]():      {Type: "integer", Minimum: new(1.0)},
		reflect.TypeFor[BaseURL]():       {Type: "string", Pattern: `^(https?://|\$\{)`},
		reflect.TypeFor[Params]():        {Type: "object"},
		reflect.TypeFor[URL]():           {Type: "string", Pattern: `^https?://`},
		reflect.TypeFor[money.USD]():     {Types: []string{"number", "string"}, Minimum: new(0.0)},
	}
	for _, t := range []reflect.Type{
		reflect.TypeFor[llm.Dialect](), reflect.TypeFor[llm.ReasoningStyle](), reflect.TypeFor[llm.Effort](),
		reflect.TypeFor[end.Reason](), reflect.TypeFor[end.Group](), reflect.TypeFor[Protocol](),
		reflect.TypeFor[Event](),
		reflect.TypeFor[Auth](),
	} {
		one := &jsonschema.Schema{Type: "string"}
		for _, word := range choices(t) {
			one.Enum = append(one.Enum, word)
		}
		types[t] = one
		types[reflect.SliceOf(t)] = &jsonschema.Schema{AnyOf: []*jsonschema.Schema{one, {Type: "array", Items: one}}}
	}
	s, err := jsonschema.For[File](&jsonschema.ForOptions{TypeSchemas: types})
	if err != nil {
		return nil, err
	}
	s.Schema, s.Title = "https://json-schema.org/draft/2020-12/schema", "finis.yaml"
	text, err := json.MarshalIndent(s, "", "  ")
	return append(text, '\n'), err
}
