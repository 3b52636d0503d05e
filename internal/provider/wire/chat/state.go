package chat

import (
	"strings"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// The dialect has no state of its own, but two servers add some. An
// [llm.State].Data is either the JSON of a signed [detail] without its text, or
// the signature from Google's extra_content.

// A detail is one element of OpenRouter's reasoning_details. It refers to its input.
type detail struct {
	kind, id, format []byte
	signature, data  []byte
	index            int64
}

const (
	textDetail      = "reasoning.text"
	encryptedDetail = "reasoning.encrypted"
)

// readDetail appends the detail's text to *text, unless that is nil.
func readDetail(r *jsonx.Reader, text *[]byte) (d detail) {
	for name := range r.Object() {
		switch string(name) {
		case "type":
			d.kind = r.Word()
		case "id":
			d.id = r.Word()
		case "format":
			d.format = r.Word()
		case "signature":
			d.signature = r.Word()
		case "data":
			d.data = r.Word()
		case "index":
			d.index = r.Int()
		case "text", "summary":
			if text != nil && r.Kind() == jx.String {
				r.VaryText(text)
			}
		}
	}
	return d
}

func (d *detail) signed() bool { return len(d.signature)+len(d.data) > 0 }

func (d *detail) sealed() bool { return len(d.data) > 0 && wire.Suspect(d.data) }

// state is the same for a detail in an answer and for a caller's replay of it.
func (d *detail) state() []byte {
	if d.sealed() {
		return d.data
	}
	return jsonx.Append(nil, func(w *jsonx.Writer) { w.Object(func() { d.put(w) }) })
}

func (d *detail) put(w *jsonx.Writer) {
	w.Put("type", string(d.kind))
	w.PutSome("id", string(d.id))
	w.PutSome("format", string(d.format))
	w.PutSome("signature", string(d.signature))
	w.PutSome("data", string(d.data))
	w.PutInt("index", d.index)
}

func isDetail(state string) bool { return strings.HasPrefix(state, "{") }

// writeDetail gives a provider its detail back, with the text that a signature covers.
func writeDetail(w *jsonx.Writer, state, text string) {
	d := readDetail(jsonx.Read([]byte(state)), nil)
	w.Object(func() {
		d.put(w)
		if string(d.kind) == textDetail {
			w.Put("text", text)
		}
	})
}

// writeSealed gives a caller another provider's state.
func writeSealed(w *jsonx.Writer, sealed string, index int64) {
	d := detail{kind: []byte(encryptedDetail), data: []byte(sealed), index: index}
	w.Object(func() { d.put(w) })
}

// readSignature reads an extra_content.
func readSignature(r *jsonx.Reader) (signature []byte) {
	for vendor := range r.Object() {
		if string(vendor) != "google" {
			continue
		}
		for name := range r.Object() {
			if string(name) == "thought_signature" {
				signature = r.Word()
			}
		}
	}
	return signature
}

func putSignature(w *jsonx.Writer, signature string) {
	if signature != "" {
		w.PutObject("extra_content", func() {
			w.PutObject("google", func() { w.Put("thought_signature", signature) })
		})
	}
}

func stateOf(p *llm.Part) string {
	if p.State == nil {
		return ""
	}
	return p.State.Data
}
