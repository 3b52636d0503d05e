package responses

import (
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
)

// AppendTail implements [wire.Caller]. The event with the finish value is the
// terminator, so a stream that had only Chat's [DONE] gets one that says so.
func (Dialect) AppendTail(dst []byte, tail []sse.Frame, c *wire.Closing) []byte {
	if len(tail) == 0 || isDone(tail[0].Data) {
		return appendLast(dst, "response.incomplete", func(w *jsonx.Writer) {
			w.PutObject("response", func() {
				putStub(w, incomplete)
				putUsage(w, c.Usage)
			})
			wire.PutEnding(w, c.Ending)
		})
	}
	last := tail[0]
	if c.Amend {
		f, p := finishOf(c.Ending), jsonx.NewPatch(last.Data)
		set(&p, last.Data, "type", jsonx.AppendString(nil, f.event()))
		set(&p, last.Data, "finis", wire.EndingJSON(c.Ending))
		if response := jsonx.Member(last.Data, "response"); len(response) > 0 && response[0] == '{' {
			amend(&p, response, f)
		}
		last.Event = []byte(f.event())
		last.Data = p.Append(nil)
	}
	return last.Append(dst)
}

// AppendAmended implements [wire.Caller].
func (Dialect) AppendAmended(dst, body []byte, c *wire.Closing) []byte {
	p := jsonx.NewPatch(body)
	amend(&p, body, finishOf(c.Ending))
	set(&p, body, "finis", wire.EndingJSON(c.Ending))
	return p.Append(dst)
}

func amend(p *jsonx.Patch, response []byte, f finish) {
	set(p, response, "status", jsonx.AppendString(nil, f.status))
	set(p, response, "incomplete_details", jsonx.Append(nil, f.writeDetails))
}

func set(p *jsonx.Patch, object []byte, name string, value []byte) {
	p.Set(object, name, jsonx.Member(object, name), value)
}
