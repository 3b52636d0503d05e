package gateway

import (
	"bytes"
	"strings"

	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/translate"
	"github.com/finis/finis/llm"
)

// Some servers number their tool calls anew in each answer, so that `Bash:0` comes
// again and again. Claude Code then drops the later result, and repeats its step for
// ever. Translation gives such a call a new id. This does so for Anthropic's dialect
// when it passes through, where the id is all that changes.

// usedCallIDs holds the ids of the tool calls that the conversation has had.
type usedCallIDs map[string]bool

// findCallIDs returns nil for a request that needs no watching, as one to Claude does.
func findCallIDs(in *request, model *llm.Model) usedCallIDs {
	if in.dialect.Name() != llm.Anthropic || !in.facts.Tools || strings.Contains(model.Name, "claude") {
		return nil
	}
	var used usedCallIDs
	for body := in.json(); ; {
		var id []byte
		id, body = nextValue(body, `"tool_use_id"`)
		if id == nil {
			return used
		}
		if used == nil {
			used = usedCallIDs{}
		}
		used[string(id)] = true
	}
}

// nextValue finds the next member of that name whose value is a string, and returns
// the string as it is written. Inside a JSON string the name's quotes would be escaped.
func nextValue(text []byte, name string) (value, rest []byte) {
	for {
		_, after, found := bytes.Cut(text, []byte(name))
		if !found {
			return nil, nil
		}
		after, isName := bytes.CutPrefix(bytes.TrimLeft(after, " \t\r\n"), []byte(":"))
		after, isString := bytes.CutPrefix(bytes.TrimLeft(after, " \t\r\n"), []byte(`"`))
		if value, rest, closed := bytes.Cut(after, []byte(`"`)); isName && isString && closed {
			return value, rest
		}
		text = after
	}
}

// inFrame returns f with a new id for the call that it starts, if that one is used.
func (u usedCallIDs) inFrame(f sse.Frame) sse.Frame {
	if u != nil && bytes.Contains(f.Data, []byte(`"tool_use"`)) {
		f.Data = u.renew(f.Data, jsonx.Member(f.Data, "content_block"))
	}
	return f
}

// inBody is inFrame for a whole answer.
func (u usedCallIDs) inBody(body []byte) []byte {
	if u == nil {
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
	if !u[id] || string(jsonx.Member(block, "type")) != `"tool_use"` {
		return text
	}
	fresh := translate.FreshCallID(id, len(u), func(id string) bool { return u[id] })
	fields := jsonx.Split(block)
	fields.Set("id", []byte(`"`+fresh+`"`))
	return bytes.Replace(text, block, fields.JSON(), 1)
}
