// Package api renders the operations of package control as HTTP, under
// /api/v1. One declaration of an [Op] gives its handler, its typed client and
// its part of the OpenAPI document.
//
// To add a group of operations, declare them in a file of their own and add
// their list to endpoints. A [Stream] is an operation with many answers.
package api

import (
	"context"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/control"
)

// Prefix begins every path.
const Prefix = "/api/v1"

func endpoints() []endpoint {
	return slices.Concat(keyOps, callOps, agentOps, automationOps, scheduleOps, daemonOps)
}

type endpoint interface {
	describe() description
	// serve answers a request whose principal is known, unless it returns an error.
	serve(w http.ResponseWriter, r *http.Request, s *control.Service, p control.Principal) error
}

// A description is what the router and the OpenAPI document need to know.
type description struct {
	name, summary string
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
	run func(*control.Service, context.Context, control.Principal, In) (Out, error)
}

// op declares an operation at a route such as "DELETE /keys/{name}".
func op[In, Out any](
	name, route, summary string, run func(*control.Service, context.Context, control.Principal, In) (Out, error),
) Op[In, Out] {
	method, path, _ := strings.Cut(route, " ")
	return Op[In, Out]{description{name, summary, method, path, reflect.TypeFor[In](), reflect.TypeFor[Out](), jsonType}, run}
}

func (o Op[In, Out]) serve(w http.ResponseWriter, r *http.Request, s *control.Service, p control.Principal) error {
	var in In
	if err := o.read(w, r, &in); err != nil {
		return err
	}
	out, err := o.run(s, r.Context(), p, in)
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, out)
	return nil
}

// Call runs the operation through c.
func (o Op[In, Out]) Call(ctx context.Context, c *Client, in In) (out Out, err error) {
	if c.local != nil {
		return o.run(c.local, ctx, control.Owner(), in)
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
