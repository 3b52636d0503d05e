package gateway

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/operation"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/dialects"
	"github.com/finis/finis/llm"
)

// unversioned are the first segments of the paths that the gateway also serves without /v1.
var unversioned = []string{
	"chat", "completions", "responses", "messages", "embeddings", "images", "audio", "moderations", "rerank",
	"models", "files", "batches", "realtime",
}

// Serves reports whether a path is the gateway's.
func Serves(path string) bool {
	first, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return first == "v1" || first == "v1beta" || first == "openai" || path == "/v2/rerank" ||
		slices.Contains(unversioned, first)
}

// usualPath returns a path as the makers' own APIs have it, under /v1 or /v1beta.
// Deployment is the model that a path of Azure's names.
func usualPath(path string) (usual, deployment string) {
	if azure, ok := strings.CutPrefix(path, "/openai/"); ok {
		path = "/" + azure
		if named, ok := strings.CutPrefix(azure, "deployments/"); ok {
			deployment, path = splitDeployment(named)
		}
	}
	switch {
	case strings.HasPrefix(path, "/v1/v1"): // a base URL that ends in /v1, in an SDK that adds it
		return path[len("/v1"):], deployment
	case strings.HasPrefix(path, "/v1/"), strings.HasPrefix(path, "/v1beta/"):
		return path, deployment
	}
	return "/v1" + strings.TrimPrefix(path, "/v2"), deployment // Cohere's SDK reranks under /v2
}

// splitDeployment looks for the start of the operation, since a model's name may hold slashes.
func splitDeployment(named string) (deployment, path string) {
	for i := range len(named) {
		if named[i] != '/' {
			continue
		}
		if next, _, _ := strings.Cut(named[i+1:], "/"); slices.Contains(unversioned, next) {
			return named[:i], named[i:]
		}
	}
	return "", "/deployments/" + named
}

// A destination is what a request's method and path ask for.
type destination struct {
	path     string // the usual form
	dialect  wire.Dialect
	endpoint wire.Endpoint
	isCall   bool
	err      error // a fault in the path of a call
}

func findDestination(r *http.Request) destination {
	var to destination
	var deployment string
	to.path, deployment = usualPath(r.URL.Path)
	to.dialect, to.endpoint, to.err = dialects.Match(to.path, r.URL.RawQuery)
	to.isCall = to.dialect != nil && r.Method == http.MethodPost
	if !to.isCall {
		if e, ok := operation.Match(r.Method, to.path, r.URL.RawQuery); ok {
			to = destination{path: to.path, dialect: dialects.Named(operation.Dialect(e.Op)), endpoint: e, isCall: true}
		}
	}
	if to.dialect == nil {
		to.dialect = guessDialect(r)
	}
	to.endpoint.Model = cmp.Or(deployment, to.endpoint.Model)
	return to
}

// guessDialect picks the form of an answer on a path that the dialects share.
func guessDialect(r *http.Request) wire.Dialect {
	switch {
	case r.Header.Get("X-Goog-Api-Key") != "", strings.HasPrefix(r.URL.Path, "/v1beta"):
		return dialects.Named(llm.Gemini)
	case r.Header.Get("Anthropic-Version") != "", r.Header.Get("X-Api-Key") != "":
		return dialects.Named(llm.Anthropic)
	}
	return dialects.Named(llm.Chat)
}

// unserved names the APIs that finis knows and does not serve, by a segment of their paths, and says why.
var unserved = map[string]string{
	"files":    "the Files API: a file would be open to every key that shares the provider's account",
	"uploads":  "the Uploads API: a file would be open to every key that shares the provider's account",
	"batches":  "the Batch API: it would never see how the calls end, or what they cost",
	"realtime": "the Realtime API: a session has no cost that could be held beforehand",
}

// refuseUnserved returns the refusal for a path of such an API, or nil.
func refuseUnserved(path string) *wire.Failure {
	path = strings.Replace(path, "/messages/batches", "/batches", 1)
	segments := strings.SplitN(path, "/", 4) // "", the version, and the API
	why, ok := unserved[segments[min(2, len(segments)-1)]]
	if strings.HasSuffix(path, ":batchGenerateContent") {
		why, ok = unserved["batches"], true
	}
	if !ok {
		return nil
	}
	return wire.Refuse(end.UnknownPath, "", "finis does not serve "+why+". Call the provider directly for it")
}
