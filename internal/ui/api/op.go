// Package api renders the operations of package control as HTTP, under
// /api/v1. One declaration of an [Op] gives its handler, its typed client and
// its part of the OpenAPI document.
//
// Who may call an operation is decided in package control. A [Stream] is an operation with many answers.
package api

import (
	"context"
	"io"
	"net/http"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/control"
)

// Prefix begins every path.
const Prefix = "/api/v1"

// endpoints has every route that op and stream were given. It is complete before main starts.
var endpoints []endpoint

type endpoint interface {
	describe() description
	// serve answers a request whose principal is known, unless it returns an error.
	serve(w http.ResponseWriter, r *http.Request, s *control.Service, p control.Principal) error
}

// A description is what the router and the OpenAPI document need to know.
type description struct {
	name, summary string
	access        control.Access
	// The path's {wildcards} are members of the input. Its other members are
	// the JSON body of a POST or PUT, and otherwise the query.
	method, path string
	in, out      reflect.Type
	mediaType    string
}

func (d description) describe() description { return d }

func (d description) hasBody() bool { return d.method == http.MethodPost || d.method == http.MethodPut }

// An Op is an operation with one answer. In is a struct.
type Op[In, Out any] struct {
	description
	operation *control.Op[In, Out]
}

// op serves an operation at a route such as "DELETE /keys/{name}".
func op[In, Out any](route string, operation *control.Op[In, Out]) Op[In, Out] {
	o := Op[In, Out]{describe(route, operation), operation}
	endpoints = append(endpoints, o)
	return o
}

func describe[In, Out any](route string, operation *control.Op[In, Out]) description {
	method, path, _ := strings.Cut(route, " ")
	return description{
		name:      operation.Name(),
		summary:   operation.Summary(),
		access:    operation.Access(),
		method:    method,
		path:      path,
		in:        reflect.TypeFor[In](),
		out:       reflect.TypeFor[Out](),
		mediaType: jsonType,
	}
}

func (o Op[In, Out]) serve(w http.ResponseWriter, r *http.Request, s *control.Service, p control.Principal) error {
	var in In
	if err := o.read(w, r, &in); err != nil {
		return err
	}
	out, err := o.operation.Do(r.Context(), s, p, in)
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, out)
	return nil
}

// Call runs the operation through c.
func (o Op[In, Out]) Call(ctx context.Context, c *Client, in In) (out Out, err error) {
	if c.local != nil {
		return o.operation.Do(ctx, c.local, c.caller, in)
	}
	resp, err := c.send(ctx, o.description, &in)
	if err != nil {
		return out, err
	}
	defer resp.Body.Close()
	err = c.receive(resp, &out)
	return out, err
}

// JSON is [Op.Call] for an answer that is only passed on, and so need not be decoded.
func (o Op[In, Out]) JSON(ctx context.Context, c *Client, in In) (jsontext.Value, error) {
	if c.local != nil {
		out, err := o.Call(ctx, c, in)
		if err != nil {
			return nil, err
		}
		return encode(out)
	}
	resp, err := c.send(ctx, o.description, &in)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}
