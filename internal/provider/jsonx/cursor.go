package jsonx

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-faster/jx"
)

var kinds = [256]jx.Type{
	'{': jx.Object, '[': jx.Array, '"': jx.String, 't': jx.Bool, 'f': jx.Bool, 'n': jx.Null, '-': jx.Number,
	'0': jx.Number, '1': jx.Number, '2': jx.Number, '3': jx.Number, '4': jx.Number,
	'5': jx.Number, '6': jx.Number, '7': jx.Number, '8': jx.Number, '9': jx.Number,
}

// peek returns the next byte that is not space, or zero at the end or after an error.
func (r *Reader) peek() byte {
	for ; r.pos < len(r.src); r.pos++ {
		if c := r.src[r.pos]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// fail keeps the first error, and leaves nothing more to read.
func (r *Reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.pos = len(r.src)
}

// unexpected fails at the byte that peek returned.
func (r *Reader) unexpected() {
	if r.pos == len(r.src) {
		r.fail(ErrTruncated)
	}
	r.fail(ErrSyntax)
}

// open enters the container at the cursor, and reports whether it holds anything.
func (r *Reader) open(closer byte) bool {
	r.pos++
	r.depth++
	if r.depth > MaxDepth {
		r.fail(ErrTooDeep)
	}
	if r.peek() == closer {
		r.pos++
		r.depth--
		return false
	}
	return r.err == nil
}

// next passes what follows an element, and reports whether another does.
func (r *Reader) next(closer byte) bool {
	switch r.peek() {
	case ',':
		r.pos++
		return true
	case closer:
		r.pos++
		r.depth--
	default:
		r.unexpected()
	}
	return false
}

// member passes a name and its colon.
func (r *Reader) member() (name []byte) {
	if r.peek() == '"' {
		name = r.word()
		if r.peek() == ':' {
			r.pos++
			return name
		}
	}
	r.unexpected()
	return nil
}

// quoted passes the string at the cursor, and returns what is between its quotes.
func (r *Reader) quoted() (text []byte, plain bool) {
	end, plain, err := stringEnd(r.src, r.pos+1)
	if err != nil {
		r.fail(err)
		return nil, false
	}
	text, r.pos = r.src[r.pos+1:end-1], end
	return text, plain
}

func (r *Reader) word() []byte {
	text, plain := r.quoted()
	if plain || bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	return appendUnescaped(nil, text)
}

// skip passes one value.
func (r *Reader) skip() {
	switch kinds[r.peek()] {
	case jx.String:
		r.quoted()
	case jx.Object:
		for more := r.open('}'); more; more = r.next('}') {
			r.member()
			r.skip()
		}
	case jx.Array:
		for more := r.open(']'); more; more = r.next(']') {
			r.skip()
		}
	case jx.Invalid:
		r.unexpected()
	default:
		r.scalars.ResetBytes(r.src[r.pos:])
		raw, err := r.scalars.Raw()
		r.pos += len(raw)
		r.check(err)
	}
}

func (r *Reader) check(err error) {
	switch {
	case err == nil:
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		r.fail(ErrTruncated)
	default:
		r.fail(ErrSyntax)
	}
}
