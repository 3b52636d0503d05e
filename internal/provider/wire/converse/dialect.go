// Package converse is Amazon Bedrock's Converse API. It is a dialect for
// providers only: finis writes its requests and reads its answers, and serves
// no caller in it.
//
// A stream reaches the decoder as server-sent events, named as Bedrock names
// its own. Package cloud does that reframing, and the signing.
package converse

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// Dialect implements [wire.Provider].
type Dialect struct{}

var _ wire.Provider = Dialect{}

// Name implements [wire.Provider].
func (Dialect) Name() llm.Dialect { return llm.Converse }

// URL implements [wire.Provider].
func (Dialect) URL(base string, t *wire.Target) (string, bool) {
	if t.Op != wire.Generate {
		return "", false
	}
	if t.Stream {
		return ModelURL(base, t.Model.Name, "converse-stream")
	}
	return ModelURL(base, t.Model.Name, "converse")
}

// ModelURL returns the address of an action on one of Bedrock's models. The id
// stays one segment of the path, also if it is an ARN.
func ModelURL(base, id, action string) (string, bool) {
	if id == "." || strings.Contains(id, "..") { // a proxy might follow it out of the path
		return "", false
	}
	segment := strings.ReplaceAll(url.PathEscape(id), ":", "%3A")
	return strings.TrimRight(base, "/") + "/model/" + segment + "/" + action, true
}

// Authorize implements [wire.Provider]. The key is a Bedrock API key.
func (Dialect) Authorize(h http.Header, key string) {
	if key != "" {
		h.Set("Authorization", "Bearer "+key)
	}
}

// Limits implements [wire.Provider].
func (Dialect) Limits() wire.Limits { return wire.Limits{ToolName: 64, CallID: 64} }

// A family is a line of models. Converse leaves it to each how reasoning is asked
// for, and refuses a cache point or a tool's status for those that have none.
type family uint8

const (
	otherFamily family = iota
	claude
	nova
	gptOSS
)

func familyOf(id string) family {
	switch {
	case strings.Contains(id, "anthropic."):
		return claude
	case strings.Contains(id, "amazon.nova"):
		return nova
	case strings.Contains(id, "openai.gpt-oss"):
		return gptOSS
	}
	return otherFamily
}
