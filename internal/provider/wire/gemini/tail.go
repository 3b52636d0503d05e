package gemini

import (
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
)

// AppendTail implements [wire.Caller]. Gemini has no terminator, and its SDKs
// fail on one that a proxy added.
func (d Dialect) AppendTail(dst []byte, tail []sse.Frame, c *wire.Closing) []byte {
	for _, f := range tail {
		if string(f.Data) == proxyDone {
			continue
		}
		if c.Amend {
			f.Data = d.AppendAmended(nil, f.Data, c)
		}
		dst = f.Append(dst)
	}
	return dst
}

// AppendAmended implements [wire.Caller].
func (Dialect) AppendAmended(dst, body []byte, c *wire.Closing) []byte {
	p, amended := jsonx.NewPatch(body), false
	candidates := jsonx.Read(jsonx.Member(body, "candidates"))
	for range candidates.Array() {
		old := jsonx.Member(candidates.Raw(), "finishReason")
		if value := string(jsonx.Read(old).Word()); value == finishStop || value == finishMaxTokens {
			p.Replace(old, jsonx.AppendString(nil, finishOf(c.Ending)))
			amended = true
		}
	}
	if amended {
		p.Set(body, "finis", jsonx.Member(body, "finis"), wire.EndingJSON(c.Ending))
	}
	return p.Append(dst)
}
