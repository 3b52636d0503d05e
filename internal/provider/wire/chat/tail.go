package chat

import (
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
)

// AppendTail implements [wire.Caller].
func (d Dialect) AppendTail(dst []byte, tail []sse.Frame, c *wire.Closing) []byte {
	last := sse.Frame{Data: []byte(terminator)}
	for _, f := range tail {
		last.CRLF = f.CRLF
		if isTerminator(f.Data) {
			break
		}
		if !c.WantsUsage && onlyUsage(f.Data) {
			continue
		}
		if c.Amend {
			f.Data = d.AppendAmended(nil, f.Data, c)
		}
		dst = f.Append(dst)
	}
	return last.Append(dst)
}

// onlyUsage finds the chunk whose empty choices break a caller that does not expect it.
func onlyUsage(chunk []byte) bool {
	var r jsonx.Reader
	r.Reset(chunk)
	usage, choices := false, false
	for name := range r.Object() {
		switch string(name) {
		case "usage":
			usage = !r.Null()
		case "choices":
			choices = !isBlank(r.Raw())
		}
	}
	return usage && !choices
}

// AppendAmended implements [wire.Caller]. It also takes a chunk, and leaves one
// that has no finish value as it is. The evidence is about the first choice only.
func (Dialect) AppendAmended(dst, body []byte, c *wire.Closing) []byte {
	p, r := jsonx.NewPatch(body), jsonx.Read(body)
	var stated []byte
	ends := false
	for name := range r.Object() {
		switch string(name) {
		case "finis":
			stated = r.Raw()
		case "choices":
			for i := range r.Array() {
				index, value := finishOfChoice(r, int64(i))
				if isBlank(value) {
					continue
				}
				ends = true
				if index == 0 {
					p.Replace(value, jsonx.AppendString(nil, finishValue(c.Ending)))
				}
			}
		}
	}
	if ends {
		p.Set(body, "finis", stated, wire.EndingJSON(c.Ending))
	}
	return p.Append(dst)
}

func finishOfChoice(r *jsonx.Reader, position int64) (index int64, raw []byte) {
	index = position
	for name := range r.Object() {
		switch string(name) {
		case "index":
			index = r.Int()
		case "finish_reason":
			raw = r.Raw()
		}
	}
	return index, raw
}
