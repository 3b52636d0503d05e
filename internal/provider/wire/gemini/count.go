package gemini

import (
	"bytes"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
)

// CountRequest implements [wire.Counter].
func (Dialect) CountRequest(body []byte, t *wire.Target) (count [][]byte, uncounted int64) {
	if jsonx.Member(body, "continuationToken") != nil || jsonx.Member(body, "continuation_token") != nil {
		return nil, 0 // a count does not take the answer so far, and would be too low without it
	}
	p, uncounted := wire.KeepFields(body, "contents", "tools", "toolConfig", "tool_config", "systemInstruction",
		"system_instruction", "cachedContent", "cached_content", "generationConfig", "generation_config")
	fields := bytes.TrimSpace(p.Append(nil))[1:] // all but the opening brace
	opening := jsonx.AppendString([]byte(`{"generateContentRequest":{"model":`), resource(t.Model.Name))
	return [][]byte{opening, []byte(","), fields, []byte("}")}, uncounted
}

// ReadCount implements [wire.Counter].
func (Dialect) ReadCount(answer []byte) int64 {
	return wire.CountIn(jsonx.Read(answer), "totalTokens", 0)
}
