package responses

import (
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
)

// CountRequest implements [wire.Counter].
func (Dialect) CountRequest(body []byte, _ *wire.Target) (count [][]byte, uncounted int64) {
	if prompt := jsonx.Member(body, "prompt"); prompt != nil && string(prompt) != "null" {
		return nil, 0 // a count does not take a stored prompt, and would be too low without it
	}
	p, uncounted := wire.KeepFields(body, "model", "input", "instructions", "tools", "tool_choice", "text",
		"reasoning", "parallel_tool_calls", "previous_response_id", "conversation", "truncation")
	return p.Pieces(), uncounted
}

// ReadCount implements [wire.Counter].
func (Dialect) ReadCount(answer []byte) int64 {
	return wire.CountIn(jsonx.Read(answer), "input_tokens", 0)
}
