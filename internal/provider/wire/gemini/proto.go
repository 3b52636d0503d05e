package gemini

import (
	"bytes"
	"iter"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
)

// Google reads JSON as protocol buffers, which have more than one spelling.

// camel returns a member's name in camelCase, whether it came so or in snake_case.
func camel(name []byte) []byte {
	if bytes.IndexByte(name, '_') < 0 {
		return name
	}
	out := make([]byte, 0, len(name))
	for i, c := range name {
		switch {
		case c == '_':
		case i > 0 && name[i-1] == '_' && 'a' <= c && c <= 'z':
			out = append(out, c-'a'+'A')
		default:
			out = append(out, c)
		}
	}
	return out
}

// fields ranges over the members of an object that are not null, by their camelCase names.
func fields(r *jsonx.Reader) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for name := range r.Object() {
			if !r.Null() && !yield(camel(name)) {
				return
			}
		}
	}
}

// repeated ranges over an array, or over the lone value that may stand for one.
func repeated(r *jsonx.Reader) iter.Seq[int] {
	return func(yield func(int) bool) { eachValue(r, yield) }
}

func eachValue(r *jsonx.Reader, yield func(int) bool) {
	if kind := r.Kind(); kind == jx.Object || kind == jx.String {
		yield(0)
		return
	}
	for i := range r.Array() {
		if !yield(i) {
			return
		}
	}
}

// putPositive leaves out a zero, as Google does.
func putPositive(w *jsonx.Writer, name string, n int64) {
	if n > 0 {
		w.PutInt(name, n)
	}
}
