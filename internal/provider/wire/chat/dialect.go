// Package chat is OpenAI's Chat Completions dialect, as OpenAI and the many
// servers compatible with it speak it.
package chat

import (
	"strings"

	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/openai"
	"github.com/finis/finis/llm"
)

// Dialect implements [wire.Dialect].
type Dialect struct{ openai.Common }

var _ wire.Dialect = Dialect{}

const completionsPath = "/chat/completions"

// Name implements [wire.Dialect].
func (Dialect) Name() llm.Dialect { return llm.Chat }

// URL implements [wire.Provider].
func (Dialect) URL(base string, t *wire.Target) (string, bool) {
	if t.Op.Codec != nil {
		return openai.URL(base, t.Path()), true
	}
	return openai.URL(base, completionsPath), t.Op == wire.Generate
}

// Limits implements [wire.Provider].
func (Dialect) Limits() wire.Limits { return wire.Limits{ToolName: 64, CallID: 40} }

// Match implements [wire.Caller]. It forgives a base URL that lacks /v1.
func (Dialect) Match(path, _ string) (wire.Endpoint, bool, error) {
	return wire.Endpoint{Op: wire.Generate}, strings.TrimPrefix(path, "/v1") == completionsPath, nil
}

// Carrier implements [wire.Caller]. Most callers replay only standard members.
func (Dialect) Carrier() wire.Carrier { return wire.InCallID }

// AppendErrorEvent implements [wire.Caller].
func (d Dialect) AppendErrorEvent(dst []byte, f *wire.Failure) []byte {
	return sse.Close(d.AppendError(sse.Open(dst, ""), f))
}
