package jsonx

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/go-faster/jx"
)

// A Patch changes a few values in a document and leaves every other byte as it
// was. Values are named by slices of the document, as [Reader.Raw] returns them.
// Changes must not overlap.
type Patch struct {
	doc   []byte
	edits []edit
}

type edit struct {
	from, to int
	with     []byte
}

// NewPatch starts a patch of doc, which must be valid JSON.
func NewPatch(doc []byte) Patch { return Patch{doc: doc} }

// offset works because a slice of doc ends its capacity where doc does.
func (p *Patch) offset(part []byte) int { return cap(p.doc) - cap(part) }

// Replace puts value in the place of old.
func (p *Patch) Replace(old, value []byte) {
	from := p.offset(old)
	p.edits = append(p.edits, edit{from, from + len(old), value})
}

// Rename gives another name to the member that has this value. Its old name must hold no quotation mark.
func (p *Patch) Rename(value []byte, name string) {
	to := bytes.LastIndexByte(p.doc[:p.offset(value)], '"') + 1
	from := bytes.LastIndexByte(p.doc[:to-1], '"')
	p.edits = append(p.edits, edit{from, to, AppendString(nil, name)})
}

// Set replaces old, the value of the object's member, or adds the member if old is nil.
func (p *Patch) Set(object []byte, name string, old, value []byte) {
	if old != nil {
		p.Replace(old, value)
		return
	}
	open := bytes.IndexByte(object, '{') + 1
	at := p.offset(object) + open
	member := make([]byte, 0, len(name)+len(value)+4)
	empty := bytes.TrimSpace(object[open:])[0] == '}'
	if empty && slices.ContainsFunc(p.edits, func(e edit) bool { return e.from == at }) {
		member = append(member, ',')
	}
	member = append(append(AppendString(member, name), ':'), value...)
	if !empty {
		member = append(member, ',')
	}
	p.edits = append(p.edits, edit{at, at, member})
}

// Remove takes out of an array or an object the values that drop picks, and
// returns how many are left. An array's elements have no name. Drop may patch
// inside a value that it keeps. Do not [Patch.Set] on an object that this empties.
func (p *Patch) Remove(container []byte, drop func(name, value []byte) bool) (kept int) {
	r := Read(container)
	last := p.offset(container) + bytes.IndexAny(container, "[{") + 1 // where the previous value ended
	seen := 0
	visit := func(name []byte) {
		value := r.Raw()
		to := p.offset(value) + len(value)
		if drop(name, value) {
			p.edits = append(p.edits, edit{from: last, to: to})
		} else {
			kept++
			if kept == 1 && seen > 0 {
				p.edits = append(p.edits, edit{from: last, to: last + bytes.IndexByte(p.doc[last:], ',') + 1})
			}
		}
		last = to
		seen++
	}
	if r.Kind() == jx.Object {
		for name := range r.Object() {
			visit(name)
		}
	} else {
		for range r.Array() {
			visit(nil)
		}
	}
	return kept
}

// Pieces returns the patched document without copying it.
func (p *Patch) Pieces() [][]byte {
	slices.SortStableFunc(p.edits, func(a, b edit) int { return cmp.Or(a.from-b.from, a.to-b.to) })
	pieces, at := make([][]byte, 0, 2*len(p.edits)+1), 0
	for _, e := range p.edits {
		pieces, at = append(pieces, p.doc[at:e.from], e.with), e.to
	}
	return append(pieces, p.doc[at:])
}

// Append appends the patched document to dst.
func (p *Patch) Append(dst []byte) []byte {
	for _, piece := range p.Pieces() {
		dst = append(dst, piece...)
	}
	return dst
}
