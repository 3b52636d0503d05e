// Package gemini is Google's generateContent dialect, with its token counts and
// embeddings.
package gemini

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// Dialect implements [wire.Dialect].
type Dialect struct{}

var _ wire.Dialect = Dialect{}

// The verbs that end a path.
const (
	verbGenerate   = "generateContent"
	verbStream     = "streamGenerateContent"
	verbCount      = "countTokens"
	verbEmbed      = "embedContent"
	verbBatchEmbed = "batchEmbedContents"
)

var operations = map[string]wire.Operation{
	verbGenerate: wire.Generate, verbStream: wire.Generate, verbCount: wire.Count,
	verbEmbed: wire.Embed, verbBatchEmbed: wire.Embed,
}

// collection precedes a model's name wherever Google takes or gives one.
const collection = "models/"

func resource(model string) string { return collection + strings.TrimPrefix(model, collection) }

// Name implements [wire.Provider].
func (Dialect) Name() llm.Dialect { return llm.Gemini }

// Match implements [wire.Caller]. The model is all that lies between "models/"
// and the last colon of the decoded path.
func (Dialect) Match(path, rawQuery string) (wire.Endpoint, bool, error) {
	rest, ok := strings.CutPrefix(path, "/v1beta/"+collection)
	if !ok {
		rest, ok = strings.CutPrefix(path, "/v1/"+collection)
	}
	colon := strings.LastIndexByte(rest, ':')
	verb := rest[colon+1:]
	op, known := operations[verb]
	if !ok || !known || colon <= 0 {
		return wire.Endpoint{}, false, nil
	}
	e := wire.Endpoint{Op: op, Model: rest[:colon], Stream: verb == verbStream, Verb: verb}
	if e.Stream && !asksForSSE(rawQuery) {
		return e, true, wire.Unsupported("alt", "a stream is served only with alt=sse")
	}
	return e, true, nil
}

func asksForSSE(rawQuery string) bool {
	for pair := range strings.SplitSeq(rawQuery, "&") {
		if pair == "alt=sse" || pair == "$alt=sse" || pair == "%24alt=sse" {
			return true
		}
	}
	return false
}

// URL implements [wire.Provider]. The model's name stays one segment of the
// path. One that could climb out of it, at a proxy that decodes slashes, has no URL.
func (Dialect) URL(base string, t *wire.Target) (string, bool) {
	model := strings.TrimPrefix(t.Model.Name, collection)
	if strings.Contains(model, "..") && slices.Contains(strings.FieldsFunc(model, isSlash), "..") {
		return "", false
	}
	verb := verbGenerate
	switch {
	case t.Op == wire.Count:
		verb = verbCount
	case t.Op == wire.Embed && t.Verb == verbEmbed:
		verb = verbEmbed
	case t.Op == wire.Embed:
		verb = verbBatchEmbed
	case t.Stream:
		verb = verbStream + "?alt=sse"
	}
	root, version := wire.Root(base)
	segment := strings.ReplaceAll(url.PathEscape(model), ":", "%3A")
	return root + cmp.Or(version, "/v1beta") + "/" + collection + segment + ":" + verb, true
}

func isSlash(c rune) bool { return c == '/' || c == '\\' }

// Authorize implements [wire.Provider].
func (Dialect) Authorize(h http.Header, key string) {
	if key != "" {
		h.Set("X-Goog-Api-Key", key)
	}
}

// Forward implements [wire.Caller]. Gemini's features are all in the body.
func (Dialect) Forward(_, _ http.Header) {}

// Limits implements [wire.Provider].
func (Dialect) Limits() wire.Limits { return wire.Limits{ToolName: 128, CallID: 128} }

// Carrier implements [wire.Caller].
func (Dialect) Carrier() wire.Carrier { return wire.OnCall }

// AppendCount implements [wire.Caller].
func (Dialect) AppendCount(dst []byte, tokens int64) []byte {
	return jsonx.AppendObject(dst, func(w *jsonx.Writer) { w.PutInt("totalTokens", tokens) })
}

// AppendModels implements [wire.Caller].
func (Dialect) AppendModels(dst []byte, models []llm.Model) []byte {
	return jsonx.AppendObject(dst, func(w *jsonx.Writer) {
		w.PutArray("models", func() {
			for _, m := range models {
				w.Object(func() { putModel(w, m) })
			}
		})
	})
}

// AppendModel implements [wire.Caller].
func (Dialect) AppendModel(dst []byte, m llm.Model) []byte {
	return jsonx.AppendObject(dst, func(w *jsonx.Writer) { putModel(w, m) })
}

func putModel(w *jsonx.Writer, m llm.Model) {
	w.Put("name", resource(m.Name))
	w.Put("displayName", m.Name)
	putPositive(w, "inputTokenLimit", m.ContextWindow)
	putPositive(w, "outputTokenLimit", m.MaxOutputTokens)
	w.PutStrings("supportedGenerationMethods", []string{verbGenerate, verbCount})
}
