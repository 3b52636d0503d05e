// Package responses speaks OpenAI's Responses API, to providers and to callers.
//
// A stream has no terminator apart from its last event, which carries the
// finish value, the usage and the whole answer once more.
package responses

import (
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/openai"
	"github.com/finis/finis/llm"
)

// Dialect implements [wire.Dialect].
type Dialect struct{ openai.Common }

var _ wire.Dialect = Dialect{}

var paths = map[wire.Operation]string{
	wire.Generate: "/responses",
	wire.Count:    "/responses/input_tokens",
}

// Name implements [wire.Provider].
func (Dialect) Name() llm.Dialect { return llm.Responses }

// URL implements [wire.Provider].
func (Dialect) URL(base string, t *wire.Target) (string, bool) {
	if t.Op.Codec != nil {
		return openai.URL(base, t.Path()), true
	}
	path, ok := paths[t.Op]
	return openai.URL(base, path), ok
}

// Limits implements [wire.Provider].
func (Dialect) Limits() wire.Limits {
	return wire.Limits{NoStops: true, ToolName: 64, CallID: 64, Preamble: true}
}

// Match implements [wire.Caller].
func (Dialect) Match(path, _ string) (wire.Endpoint, bool, error) {
	switch path {
	case "/v1/responses", "/responses":
		return wire.Endpoint{}, true, nil
	case "/v1/responses/input_tokens", "/responses/input_tokens":
		return wire.Endpoint{Op: wire.Count}, true, nil
	}
	return wire.Endpoint{}, false, nil
}

// Carrier implements [wire.Caller].
func (Dialect) Carrier() wire.Carrier { return wire.InReasoning }

// AppendKeepAlive implements [wire.Caller]. Codex's idle timer ignores comments,
// so this is an event, except where the SDKs expect response.created.
func (d Dialect) AppendKeepAlive(dst []byte, begun bool) []byte {
	if !begun {
		return d.Common.AppendKeepAlive(dst, begun)
	}
	return append(dst, "event: keepalive\ndata: {\"type\":\"keepalive\"}\n\n"...)
}
