// Package operation lists the endpoints that are no conversation, such as
// embeddings. Each has one form, OpenAI's, and passes through to a provider that serves it.
//
// To add one, write a [wire.Codec] for it in a file of its own, and list it here.
package operation

import (
	"net/http"
	"strings"

	"github.com/finis/finis/internal/provider/wire"
)

// The operations.
var (
	Embeddings = wire.Operation{Name: "embed", Method: http.MethodPost, Path: "/embeddings", Codec: embeddings{}}
)

var all = []wire.Operation{Embeddings}

// Match returns the endpoint that a request is for. It forgives a base URL that lacks /v1.
func Match(method, path string) (wire.Endpoint, bool) {
	path = strings.TrimPrefix(path, "/v1")
	for _, op := range all {
		if op.Method == method && op.Path == path {
			return wire.Endpoint{Op: op}, true
		}
	}
	return wire.Endpoint{}, false
}
