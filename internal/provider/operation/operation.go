// Package operation lists the endpoints that are no conversation, such as
// embeddings. Each has one form, OpenAI's, and passes through to a provider that serves it.
//
// To add one, list it here with a codec: a function that says what a request
// can cost, and the shape of a whole answer.
package operation

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// ModerationModel is OpenAI's default for [Moderations], and is good for nothing else.
const ModerationModel = "omni-moderation-latest"

// The operations.
var (
	Embeddings  = post("embed", "/embeddings", &codec{answer: shape{result: "data", inputOnly: true}})
	Moderations = post("moderate", "/moderations", &codec{
		defaultModel: ModerationModel, answer: shape{result: "results", inputOnly: true},
	})
	Rerank = post("rerank", "/rerank", &codec{
		measure: measureRerank, answer: shape{result: "results", otherResult: "data", inputOnly: true},
	})
	Completions = wire.Operation{
		Name: "complete", TakesCeiling: true, Method: http.MethodPost, Path: "/completions", Codec: completions{},
	}

	ImageGenerations = post("image", "/images/generations", images)
	ImageEdits       = post("image", "/images/edits", images)
	ImageVariations  = post("image", "/images/variations", images)

	Speech         = post("speech", "/audio/speech", speech)
	Transcriptions = post("transcribe", "/audio/transcriptions", transcription)
	Translations   = post("transcribe", "/audio/translations", transcription)

	Compact = wire.Operation{
		Name: "compact", Method: http.MethodPost, Path: "/responses/compact", Codec: compaction{},
	}
	Retrieve   = onStored("retrieve", http.MethodGet, "/responses/{id}", "id")
	InputItems = onStored("retrieve", http.MethodGet, "/responses/{id}/input_items", "data")
	Delete     = onStored("delete", http.MethodDelete, "/responses/{id}", "deleted")
)

var all = []wire.Operation{
	Embeddings, Moderations, Rerank, Completions, ImageGenerations, ImageEdits, ImageVariations,
	Speech, Transcriptions, Translations, Compact, Retrieve, InputItems, Delete,
}

func post(name, path string, c *codec) wire.Operation {
	return wire.Operation{Name: name, Method: http.MethodPost, Path: path, Codec: c}
}

// Dialect returns the dialect that an operation belongs to. A provider of
// either of OpenAI's dialects may serve those of Chat.
func Dialect(op wire.Operation) llm.Dialect {
	if strings.HasPrefix(op.Path, "/responses/") {
		return llm.Responses
	}
	return llm.Chat
}

// Match returns the endpoint that a request is for. Its path begins with /v1.
func Match(method, path, rawQuery string) (wire.Endpoint, bool) {
	path = strings.TrimPrefix(path, "/v1")
	for _, op := range all {
		if op.Method != method {
			continue
		}
		before, after, hasID := strings.Cut(op.Path, "{id}")
		if !hasID && path == op.Path {
			return wire.Endpoint{Op: op}, true
		}
		rest, begins := strings.CutPrefix(path, before)
		id, ends := strings.CutSuffix(rest, after)
		if hasID && begins && ends && wire.IsName(id, 128) {
			return wire.Endpoint{Op: op, Verb: id + passedQuery(rawQuery)}, true
		}
	}
	return wire.Endpoint{}, false
}

// passedQuery keeps the parameters that choose what of a stored response is returned.
func passedQuery(rawQuery string) string {
	query, _ := url.ParseQuery(rawQuery) // what cannot be read is left out
	maps.DeleteFunc(query, func(name string, _ []string) bool {
		return !slices.Contains([]string{"include", "include[]", "after", "before", "limit", "order"}, name)
	})
	if len(query) == 0 {
		return ""
	}
	return "?" + query.Encode()
}
