package gateway

import (
	"bytes"

	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/translate"
	"github.com/finis/finis/internal/provider/wire"
)

// Some servers number their tool calls anew in each answer, so that `Bash:0` comes
// again and again. Claude Code then drops the later result, and repeats its step for
// ever. Translation gives such a call a new id. This does so for Anthropic's dialect
// when it passes through, where the id is all that changes.

// usedCallIDs holds the ids of the tool calls that the conversation has had.
type usedCallIDs struct{ wire.CallIDs }

// inFrame returns f with a new id for the call that it starts, if that one is used.
func (u usedCallIDs) inFrame(f sse.Frame) sse.Frame {
	if u.CallIDs != nil && bytes.Contains(f.Data, []byte(`"tool_use"`)) {
		f.Data = u.renew(f.Data, jsonx.Member(f.Data, "content_block"))
	}
	return f
}

// inBody is inFrame for a whole answer.
func (u usedCallIDs) inBody(body []byte) []byte {
	if u.CallIDs == nil {
		return body
	}
	for _, block := range jsonx.Elements(jsonx.Member(body, "content")) {
		body = u.renew(body, block)
	}
	return body
}

// renew returns text, or a copy in which block has a new id.
func (u usedCallIDs) renew(text, block []byte) []byte {
	quoted := jsonx.Member(block, "id")
	id := string(bytes.Trim(quoted, `"`))
	if !u.Has(id) || string(jsonx.Member(block, "type")) != `"tool_use"` {
		return text
	}
	fresh := translate.FreshCallID(id, len(u.CallIDs), u.Has)
	fields := jsonx.Split(block)
	fields.Set("id", []byte(`"`+fresh+`"`))
	return bytes.Replace(text, block, fields.JSON(), 1)
}
