package anthropic

import (
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
)

// AppendTail implements [wire.Caller].
func (Dialect) AppendTail(dst []byte, tail []sse.Frame, c *wire.Closing) []byte {
	for _, f := range tail {
		if isStop(f) {
			return f.Append(dst)
		}
		if c.Amend {
			holder := jsonx.Member(f.Data, "delta")
			if holder == nil {
				holder = jsonx.Member(f.Data, "message")
			}
			f.Data = amend(nil, f.Data, holder, c)
		}
		dst = f.Append(dst)
	}
	return append(dst, messageStop...)
}

func isStop(f sse.Frame) bool {
	if len(f.Event) > 0 {
		return string(f.Event) == "message_stop"
	}
	return string(jsonx.Member(f.Data, "type")) == `"message_stop"`
}

// AppendAmended implements [wire.Caller].
func (Dialect) AppendAmended(dst, body []byte, c *wire.Closing) []byte {
	return amend(dst, body, body, c)
}

// amend appends doc with the true ending, if its object holder has a finish value.
func amend(dst, doc, holder []byte, c *wire.Closing) []byte {
	old := jsonx.Member(holder, "stop_reason")
	if old == nil || string(old) == "null" {
		return append(dst, doc...)
	}
	p := jsonx.NewPatch(doc)
	p.Replace(old, jsonx.AppendString(nil, stopReason(c.Ending)))
	p.Set(doc, "finis", jsonx.Member(doc, "finis"), wire.EndingJSON(c.Ending))
	return p.Append(dst)
}
