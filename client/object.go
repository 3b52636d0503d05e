package client

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// Object asks for a T, which must be a struct or a map, through the provider's
// own support for JSON Schema. The schema comes from T's json and jsonschema tags.
//
// An answer that does not fit is tried again like any that a check rejects, and
// fails in the end with an [*OutputError] inside the [*Error]. On failure the T is zero.
func Object[T any](ctx context.Context, c *Client, req *llm.Request, opts ...Option) (T, *Result, error) {
	var zero, value T
	s, err := schemaOf[T]()
	if err != nil {
		res := &Result{Ending: wire.Unsupported("format", "").Ending, Cost: new(money.USD)}
		return zero, res, res.failure(err)
	}
	typed := *req
	typed.Format = &llm.Format{Name: "answer", Schema: s.text, Strict: s.strict}
	parse := Check(func(res *Result) (err error) {
		value, err = decode[T](s, []byte(res.Text()))
		return Again(err)
	})
	res, err := c.Complete(ctx, &typed, slices.Concat([]Option{parse}, opts)...)
	if err != nil {
		return zero, res, err
	}
	return value, res, nil
}

// An OutputError says that JSON which a model wrote does not fit its type.
type OutputError struct {
	// Err says how. It may quote the model, so it is not part of the error's text.
	Err error
}

func (e *OutputError) Error() string { return "the model's JSON does not fit the schema" }

// Unwrap returns Err.
func (e *OutputError) Unwrap() error { return e.Err }

type schema struct {
	text     json.RawMessage
	resolved *jsonschema.Resolved
	strict   bool
}

var schemas sync.Map // of *schema, by type

func schemaOf[T any]() (*schema, error) {
	t := reflect.TypeFor[T]()
	if s, ok := schemas.Load(t); ok {
		return s.(*schema), nil
	}
	root, err := jsonschema.For[T](nil)
	if err != nil {
		return nil, err
	}
	if root.Type != "object" {
		return nil, fmt.Errorf("providers take only an object: put %s in a struct", t)
	}
	s := &schema{strict: isClosed(root)}
	s.text, err = json.Marshal(root)
	if err != nil {
		return nil, err
	}
	s.resolved, err = root.Resolve(nil)
	if err != nil {
		return nil, err
	}
	schemas.Store(t, s)
	return s, nil
}

// isClosed reports whether every member is typed and required, and no other is
// allowed, as strict modes demand.
func isClosed(s *jsonschema.Schema) bool {
	if s.Type == "object" || slices.Contains(s.Types, "object") {
		for _, member := range s.Properties {
			if !isClosed(member) {
				return false
			}
		}
		return len(s.Required) == len(s.Properties) && s.AdditionalProperties != nil &&
			s.AdditionalProperties.Not != nil
	}
	return (s.Type != "" || len(s.Types) > 0) && (s.Items == nil || isClosed(s.Items))
}

func decode[T any](s *schema, text []byte) (value T, err error) {
	var tree any
	err = json.Unmarshal(text, &tree)
	if err == nil {
		err = s.resolved.Validate(tree)
	}
	if err == nil {
		err = json.Unmarshal(text, &value)
	}
	if err != nil {
		return value, &OutputError{err}
	}
	return value, nil
}
