package cloud

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
)

// vertexGemini is where Vertex serves Google's own models. It differs from the
// Gemini API in tiers, in calls' ids, in counting and in embeddings.
type vertexGemini struct {
	exchange.Unchanged
	place           vertexPlace
	allowStoredData bool
}

func (v vertexGemini) URL(base, usual string, t *wire.Target) (string, bool) {
	at := strings.LastIndex(usual, "/models/")
	if at < 0 {
		return "", false
	}
	modelAndVerb := usual[at:]
	if t.Op == wire.Embed {
		model, _, _ := strings.Cut(modelAndVerb, ":")
		modelAndVerb = model + ":predict"
	}
	return v.place.under(base, "/v1beta1") + "/publishers/google" + modelAndVerb, true
}

// field returns a member of a Gemini request, which may be spelt in either of two ways.
func field(object []byte, name string) []byte {
	r := jsonx.Read(object)
	for have := range r.Object() {
		if isField(have, name) {
			return r.Raw()
		}
	}
	return nil
}

func isField(have []byte, name string) bool {
	return strings.EqualFold(strings.ReplaceAll(string(have), "_", ""), name)
}

// elements yields an array's elements. Gemini takes a lone value for an array of one.
func elements(value []byte) (all [][]byte) {
	r := jsonx.Read(value)
	if r.Kind() == jx.Object {
		return [][]byte{value}
	}
	for range r.Array() {
		all = append(all, r.Raw())
	}
	return all
}

func (v vertexGemini) Wrap(t *wire.Target, m *exchange.Message) *wire.Failure {
	body := whole(m.Body)
	if t.Op == wire.Embed {
		return wrapEmbedding(body, m)
	}
	if !v.allowStoredData {
		if refusal := refuseStoredData(body); refusal != nil {
			return refusal
		}
	}
	if t.Op == wire.Count { // Vertex takes the members of the request to count at the top
		if inner := field(body, "generateContentRequest"); jsonx.Read(inner).Kind() == jx.Object {
			body = inner
		}
	}
	patch := jsonx.NewPatch(body)
	patch.Remove(body, func(name, value []byte) bool {
		switch {
		case isField(name, "contents"):
			fitContents(&patch, value, t)
		case isField(name, "serviceTier"):
			askForTier(m.Header, jsonx.Read(value).String())
			return true
		}
		countsNothing := isField(name, "toolConfig") || isField(name, "safetySettings")
		return isField(name, "model") || t.Op == wire.Count && countsNothing
	})
	m.Body = patch.Pieces()
	return nil
}

func askForTier(h http.Header, tier string) {
	tier = strings.TrimPrefix(strings.ToLower(tier), "service_tier_")
	if tier == "flex" || tier == "priority" {
		h.Set("X-Vertex-Ai-Llm-Request-Type", "shared")
		h.Set("X-Vertex-Ai-Llm-Shared-Request-Type", tier)
	}
}

// fitContents gives each turn the role that only the Gemini API does without,
// and takes the ids off tools' calls and results, which Vertex refuses before Gemini 3.
func fitContents(patch *jsonx.Patch, contents []byte, t *wire.Target) {
	model := strings.TrimPrefix(t.Model.Name, "models/")
	takesIDs := strings.HasPrefix(model, "gemini-") && model >= "gemini-3"
	for _, content := range elements(contents) {
		if jsonx.Read(content).Kind() != jx.Object {
			continue
		}
		if field(content, "role") == nil {
			patch.Set(content, "role", nil, []byte(`"user"`))
		}
		if takesIDs || !bytes.Contains(content, []byte(`"id"`)) {
			continue
		}
		for _, part := range elements(field(content, "parts")) {
			dropID(patch, field(part, "functionCall"))
			dropID(patch, field(part, "functionResponse"))
		}
	}
}

func dropID(patch *jsonx.Patch, object []byte) {
	if jsonx.Member(object, "id") != nil {
		patch.Remove(object, func(name, _ []byte) bool { return string(name) == "id" })
	}
}

// wrapEmbedding writes one request for an embedding, or a batch of them, as a prediction.
func wrapEmbedding(body []byte, m *exchange.Message) (refusal *wire.Failure) {
	requests := [][]byte{body}
	if batch := field(body, "requests"); batch != nil {
		requests = elements(batch)
	}
	var size []byte
	prediction := jsonx.AppendObject(nil, func(w *jsonx.Writer) {
		w.PutArray("instances", func() {
			for i, request := range requests {
				asked := field(request, "outputDimensionality")
				if i > 0 && !bytes.Equal(asked, size) {
					refusal = wire.Unsupported("outputDimensionality", "on Vertex, one batch has one size")
				}
				size = asked
				text, ok := textOf(field(request, "content"))
				if !ok {
					refusal = wire.Unsupported("content", "this route embeds only text")
				}
				w.Object(func() {
					w.Put("content", text)
					w.PutSome("task_type", jsonx.Read(field(request, "taskType")).String())
					w.PutSome("title", jsonx.Read(field(request, "title")).String())
				})
			}
		})
		if size != nil {
			w.PutObject("parameters", func() { w.PutRaw("outputDimensionality", size) })
		}
	})
	m.Body = [][]byte{prediction}
	return refusal
}

func textOf(content []byte) (text string, ok bool) {
	var texts []string
	for _, part := range elements(field(content, "parts")) {
		texts = append(texts, jsonx.Read(field(part, "text")).String())
	}
	return strings.Join(texts, "\n"), !slices.Contains(texts, "")
}

// Answer writes a prediction as the embedding, or the batch of them, that was asked for.
func (vertexGemini) Answer(t *wire.Target, body []byte) []byte {
	if t.Op != wire.Embed {
		return body
	}
	predictions := elements(field(body, "predictions"))
	if len(predictions) == 0 || jsonx.Check(body) != nil {
		return body
	}
	var tokens int64
	var vectors [][]byte
	for _, prediction := range predictions {
		embedding := field(prediction, "embeddings")
		values := field(embedding, "values")
		if values == nil {
			return body
		}
		vectors = append(vectors, values)
		tokens += wire.ReadCount(jsonx.Read(field(field(embedding, "statistics"), "tokenCount")))
	}
	return jsonx.AppendObject(nil, func(w *jsonx.Writer) {
		if t.Verb == "embedContent" {
			w.PutObject("embedding", func() { w.PutRaw("values", vectors[0]) })
		} else {
			w.PutArray("embeddings", func() {
				for _, values := range vectors {
					w.Object(func() { w.PutRaw("values", values) })
				}
			})
		}
		if tokens > 0 {
			w.PutObject("usageMetadata", func() { w.PutInt("promptTokenCount", tokens) })
		}
	})
}
