package jsonx

import (
	"bytes"
	"slices"

	"github.com/go-faster/jx"
)

// maxTemplate is above any event that carries one token, and bounds what an open stream keeps.
const maxTemplate = 1 << 10

// A Template is an event of a stream, with holes where the next ones will differ.
// Most events repeat the last but for a token and a counter, and comparing their
// bytes costs a fifth of walking them.
//
// A decoder reads an event through [Reader.Learn], makes holes with the reader's
// Vary methods, and calls [Template.Keep] if acting on its variables once more is
// all that a like event needs. The zero Template matches nothing.
type Template struct {
	doc         []byte
	holes       []hole
	whole, kept bool // whole: each variable has one hole, and nothing else went into it
}

type hole struct {
	from, to uint16
	kind     jx.Type // Invalid stands for space
	text     *[]byte
	number   *int64
}

// Learn is [Reader.Reset] for an event that t may keep. What is read from such
// an event stays valid until t learns another.
func (r *Reader) Learn(t *Template, doc []byte) {
	t.holes, t.kept = t.holes[:0], false
	t.whole = len(doc) <= maxTemplate
	if !t.whole {
		r.Reset(doc)
		return
	}
	t.doc = append(t.doc[:0], doc...)
	r.Reset(t.doc)
	r.learning = t
}

// Keep lets later events match the one just learnt, which must have been valid.
func (t *Template) Keep() { t.kept = t.whole }

// Unique says that the event being learnt cannot stand for another.
func (r *Reader) Unique() {
	if r.learning != nil {
		r.learning.whole = false
	}
}

// VaryText appends a string to *dst. Unless it is empty, it is a hole for any other that is not.
func (r *Reader) VaryText(dst *[]byte) {
	r.peek()
	from, had := r.pos, len(*dst)
	*dst = r.AppendText(*dst)
	switch {
	case len(*dst) == had:
	case had > 0:
		r.Unique()
	default:
		r.vary(from, hole{kind: jx.String, text: dst})
	}
}

// VaryInt reads a number into *dst, and makes it a hole for any count.
func (r *Reader) VaryInt(dst *int64) {
	if t := r.learning; t != nil && slices.ContainsFunc(t.holes, func(h hole) bool { return h.number == dst }) {
		r.Unique()
	}
	r.peek()
	from := r.pos
	*dst = r.Int()
	r.vary(from, hole{kind: jx.Number, number: dst})
}

// Vary skips a value. A string or a number is a hole for another.
func (r *Reader) Vary() {
	kind, from := r.Kind(), r.pos
	r.Raw()
	if kind == jx.String || kind == jx.Number {
		r.vary(from, hole{kind: kind})
	}
}

// VarySpace makes a hole for any padding after the value just read.
func (r *Reader) VarySpace() {
	from := r.pos
	r.peek()
	r.vary(from, hole{kind: jx.Invalid})
}

func (r *Reader) vary(from int, h hole) {
	if t := r.learning; t != nil {
		h.from, h.to = uint16(from), uint16(r.pos) //nolint:gosec // within maxTemplate
		t.holes = append(t.holes, h)
	}
}

// Match reports whether doc is the kept event with its holes filled anew, and so
// valid too. It sets the holes' variables, perhaps some of them even if it fails.
func (t *Template) Match(doc []byte) bool {
	if !t.kept {
		return false
	}
	var at uint16
	for i := range t.holes {
		h := &t.holes[i]
		rest, ok := bytes.CutPrefix(doc, t.doc[at:h.from])
		if ok {
			doc, ok = h.fill(rest)
		}
		at = h.to
		if !ok {
			return false
		}
	}
	return bytes.Equal(doc, t.doc[at:])
}

// fill takes the hole's value from the front of b.
func (h *hole) fill(b []byte) (rest []byte, ok bool) {
	switch h.kind {
	case jx.String:
		if len(b) == 0 || b[0] != '"' {
			return nil, false
		}
		end, plain, err := stringEnd(b, 1)
		switch {
		case err != nil, h.text != nil && end == len(`""`):
			return nil, false
		case h.text == nil:
		case plain:
			*h.text = append((*h.text)[:0], b[1:end-1]...)
		default:
			*h.text = appendUnescaped((*h.text)[:0], b[1:end-1])
		}
		return b[end:], true
	case jx.Number:
		const mostDigits = 18
		var n int64
		digits := 0
		for ; digits < min(len(b), mostDigits) && b[digits]-'0' <= 9; digits++ {
			n = 10*n + int64(b[digits]-'0')
		}
		if h.number != nil {
			*h.number = n
		}
		return b[digits:], digits == 1 || digits > 1 && b[0] != '0'
	}
	return bytes.TrimLeft(b, " "), true
}
