package anthropic

import (
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
)

// CountRequest implements [wire.Counter].
func (Dialect) CountRequest(body []byte, _ *wire.Target) (count [][]byte, uncounted int64) {
	p, uncounted := wire.KeepFields(body, "model", "messages", "system", "tools", "tool_choice", "thinking",
		"output_config", "output_format", "mcp_servers", "context_management")
	return p.Pieces(), uncounted
}

// ReadCount implements [wire.Counter].
func (Dialect) ReadCount(answer []byte) int64 {
	return wire.CountIn(jsonx.Read(answer), "input_tokens", 0)
}
