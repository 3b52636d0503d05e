// Package anthropic is the dialect of Anthropic's Messages API and its token counter.
package anthropic

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// Dialect implements [wire.Dialect].
type Dialect struct{}

var _ wire.Dialect = Dialect{}

const (
	messagesPath = "/messages"
	countPath    = "/messages/count_tokens"

	versionHeader = "Anthropic-Version"
	betaHeader    = "Anthropic-Beta"
	// apiVersion is for the requests that finis writes. The next, 2026-10-21, rejects temperature on every model.
	apiVersion = "2023-06-01"
)

// Name implements [wire.Dialect].
func (Dialect) Name() llm.Dialect { return llm.Anthropic }

// URL implements [wire.Provider].
func (Dialect) URL(base string, t *wire.Target) (string, bool) {
	root, version := wire.Root(base)
	version = cmp.Or(version, "/v1")
	switch t.Op {
	case wire.Generate:
		return root + version + messagesPath, true
	case wire.Count:
		return root + version + countPath, true
	}
	return "", false
}

// Authorize implements [wire.Provider].
func (Dialect) Authorize(h http.Header, key string) {
	if key != "" {
		h.Set("X-Api-Key", key)
	}
	if h.Get(versionHeader) == "" {
		h.Set(versionHeader, apiVersion)
	}
}

// Limits implements [wire.Provider].
func (Dialect) Limits() wire.Limits {
	return wire.Limits{NeedsCeiling: true, ToolName: 64, CallID: 64, Preamble: true}
}

// Match implements [wire.Caller].
func (Dialect) Match(path, _ string) (wire.Endpoint, bool, error) {
	switch path {
	case "/v1" + messagesPath:
		return wire.Endpoint{Op: wire.Generate}, true, nil
	case "/v1" + countPath:
		return wire.Endpoint{Op: wire.Count}, true, nil
	}
	return wire.Endpoint{}, false, nil
}

// Forward implements [wire.Caller]. A workspace or a profile belongs to the caller's
// account, not the route's, so the headers that name one stay behind.
func (Dialect) Forward(dst, src http.Header) {
	for name, values := range src {
		isOwn := strings.HasPrefix(name, "Anthropic-") && !strings.HasSuffix(name, "-Id")
		if isOwn || name == "X-App" || strings.HasPrefix(name, "X-Claude-Code-") {
			dst[name] = append(dst[name], values...)
		}
	}
}

// Carrier implements [wire.Caller].
func (Dialect) Carrier() wire.Carrier { return wire.InReasoning }

// AppendCount implements [wire.Caller].
func (Dialect) AppendCount(dst []byte, tokens int64) []byte {
	return jsonx.AppendObject(dst, func(w *jsonx.Writer) { w.PutInt("input_tokens", tokens) })
}

// AppendModels implements [wire.Caller].
func (Dialect) AppendModels(dst []byte, models []llm.Model) []byte {
	var first, last string
	if len(models) > 0 {
		first, last = models[0].Name, models[len(models)-1].Name
	}
	return jsonx.AppendObject(dst, func(w *jsonx.Writer) {
		w.PutArray("data", func() {
			for _, m := range models {
				w.Object(func() { putModel(w, m) })
			}
		})
		w.PutBool("has_more", false)
		w.PutOrNull("first_id", first)
		w.PutOrNull("last_id", last)
	})
}

// AppendModel implements [wire.Caller].
func (Dialect) AppendModel(dst []byte, m llm.Model) []byte {
	return jsonx.AppendObject(dst, func(w *jsonx.Writer) { putModel(w, m) })
}

func putModel(w *jsonx.Writer, m llm.Model) {
	w.Put("type", "model")
	w.Put("id", m.Name)
	w.Put("display_name", m.Name)
	w.Put("created_at", "1970-01-01T00:00:00Z") // the API's way to say that it is unknown
	if m.ContextWindow > 0 {
		w.PutInt("max_input_tokens", m.ContextWindow)
	}
	if m.MaxOutputTokens > 0 {
		w.PutInt("max_tokens", m.MaxOutputTokens)
	}
}
