// Package openai holds what OpenAI's two dialects have in common: the URL rule,
// headers, errors, usage and the model list.
package openai

import (
	"net/http"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// Common has the methods of [wire.Dialect] that both dialects share. Embed it.
type Common struct{}

// URL joins a path such as "/responses" to a base. A base with no path gets
// /v1; any other keeps its path, as with the SDK, and its query.
func URL(base, path string) string {
	base, query, hasQuery := strings.Cut(base, "?")
	root, version := wire.Root(base)
	const unversioned = "api.perplexity.ai"
	if _, host, _ := strings.Cut(root, "://"); version == "" && !strings.Contains(host, "/") && host != unversioned {
		version = "/v1"
	}
	if hasQuery {
		path += "?" + query
	}
	return root + version + path
}

// Authorize implements [wire.Provider].
func (Common) Authorize(h http.Header, key string) {
	if key != "" {
		h.Set("Authorization", "Bearer "+key)
	}
}

// Forward implements [wire.Caller]. The organization and the project belong to
// the caller's account, not the route's, so they stay behind.
func (Common) Forward(dst, src http.Header) {
	for name, values := range src {
		if slices.Contains(forwarded, name) || strings.HasPrefix(name, "X-Codex-") {
			dst[name] = values
		}
	}
}

var forwarded = []string{
	"Openai-Beta", "X-Anthropic-Beta", // the second is OpenRouter's
	// Providers keep a conversation near its cache by these.
	"Session-Id", "Session_id", "Thread-Id", "X-Session-Id", "X-Session-Affinity", "X-Client-Request-Id",
	// The last of Codex's says how to read its body.
	"Originator", "X-Openai-Subagent", "X-Openai-Internal-Codex-Responses-Lite",
}

// AppendCount implements [wire.Caller]. Only Responses has a path that asks for it.
func (Common) AppendCount(dst []byte, tokens int64) []byte {
	return jsonx.AppendObject(dst, func(w *jsonx.Writer) {
		w.Put("object", "response.input_tokens")
		w.PutInt("input_tokens", tokens)
	})
}

// AppendKeepAlive implements [wire.Caller].
func (Common) AppendKeepAlive(dst []byte, _ bool) []byte { return append(dst, ": keep-alive\n\n"...) }

// AppendModels implements [wire.Caller].
func (Common) AppendModels(dst []byte, models []llm.Model) []byte {
	return jsonx.AppendObject(dst, func(w *jsonx.Writer) {
		w.Put("object", "list")
		w.PutArray("data", func() {
			for i := range models {
				writeModel(w, &models[i])
			}
		})
	})
}

// AppendModel implements [wire.Caller].
func (Common) AppendModel(dst []byte, m llm.Model) []byte {
	return jsonx.Append(dst, func(w *jsonx.Writer) { writeModel(w, &m) })
}

func writeModel(w *jsonx.Writer, m *llm.Model) {
	w.Object(func() {
		w.Put("id", m.Name)
		w.Put("object", "model")
		w.PutInt("created", 0)
		w.Put("owned_by", "finis")
		if m.ContextWindow > 0 {
			w.PutInt("context_window", m.ContextWindow)
		}
		if m.MaxOutputTokens > 0 {
			w.PutInt("max_output_tokens", m.MaxOutputTokens)
		}
	})
}

// ModelName reads the raw value of a request's model member, which may be nil.
func ModelName(raw []byte) (string, error) {
	var r jsonx.Reader
	r.Reset(raw)
	if kind := r.Kind(); raw != nil && kind != jx.String && kind != jx.Null {
		return "", wire.Malformed("model", "this member must be a string")
	}
	if name := r.Word(); len(name) > 0 {
		return string(name), nil
	}
	return "", wire.Malformed("model", "the request must name a model")
}
