// Package jsonx reads, patches and writes JSON on the hot path, in one pass and
// without reflection. It finds where values begin and end, which patching needs
// and no library tells; jx reads numbers and writes structure.
package jsonx

import (
	"errors"
	"iter"
	"math"
	"strconv"

	"github.com/go-faster/jx"
)

// MaxDepth is how deeply a value may nest.
const MaxDepth = 10_000

// Errors from a [Reader]. They quote nothing from the input.
var (
	ErrSyntax    = errors.New("invalid JSON")
	ErrTruncated = errors.New("JSON ends too early")
	ErrTooDeep   = errors.New("JSON nested more than 10000 deep")
)

// A Reader walks one JSON value, and validates all of it on the way.
//
// Every read takes null for the zero value. A value of another type than was
// asked for is skipped, reads as zero and is remembered by [Reader.Mismatch].
// After a syntax error every read gives zero, and [Reader.End] reports it.
// Slices refer to the input unless stated.
type Reader struct {
	src      []byte
	pos      int
	scalars  jx.Decoder
	err      error
	unread   bool // the loop's current value has not been consumed
	depth    int
	name     []byte // of the member being read
	mismatch []byte
	scratch  []byte
	learning *Template
}

// Read returns a reader of src.
func Read(src []byte) *Reader {
	r := new(Reader)
	r.Reset(src)
	return r
}

// Reset starts on a new value. The zero Reader is ready for it.
func (r *Reader) Reset(src []byte) {
	r.src = src
	r.pos = 0
	r.learning = nil
	r.err = nil
	r.unread = true
	r.depth = 0
	r.name = nil
	r.mismatch = nil
}

// End finishes the value, and returns the first syntax error in the input.
func (r *Reader) End() error {
	r.skipUnread()
	r.peek()
	if r.pos < len(r.src) {
		r.fail(ErrSyntax)
	}
	return r.err
}

// Mismatch returns the name of the first member that had an unexpected type.
func (r *Reader) Mismatch() (name string, found bool) { return string(r.mismatch), r.mismatch != nil }

// Kind returns the type of the next value without consuming it.
func (r *Reader) Kind() jx.Type { return kinds[r.peek()] }

// Null reports whether the next value is null.
func (r *Reader) Null() bool { return r.Kind() == jx.Null }

// take reports whether the next value has the type, and otherwise consumes it.
func (r *Reader) take(want jx.Type) bool {
	r.unread = false
	got := r.Kind()
	if got == want {
		return true
	}
	if got != jx.Null {
		r.flagMismatch()
	}
	r.skip()
	return false
}

func (r *Reader) flagMismatch() {
	if r.mismatch == nil {
		r.mismatch = append([]byte{}, r.name...)
	}
}

func (r *Reader) skipUnread() {
	if r.unread {
		r.unread = false
		r.skip()
	}
}

// Object yields the name of each member, with the reader at its value. Values
// that the loop leaves unread are skipped, and so is the rest after a break.
func (r *Reader) Object() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) { r.object(yield) }
}

func (r *Reader) object(yield func([]byte) bool) {
	if !r.take(jx.Object) {
		return
	}
	wanted, outer := true, r.name
	for more := r.open('}'); more; more = r.next('}') {
		r.name = r.member()
		r.unread = true
		wanted = wanted && r.err == nil && yield(r.name)
		r.skipUnread()
	}
	r.name = outer
}

// Array yields the index of each element, as [Reader.Object] does names.
func (r *Reader) Array() iter.Seq[int] {
	return func(yield func(int) bool) { r.array(yield) }
}

func (r *Reader) array(yield func(int) bool) {
	if !r.take(jx.Array) {
		return
	}
	wanted := true
	for i, more := 0, r.open(']'); more; i, more = i+1, r.next(']') {
		r.unread = true
		wanted = wanted && yield(i)
		r.skipUnread()
	}
}

// Rest returns the input from the next value on, and consumes nothing. [Patch.Set] takes it for an object.
func (r *Reader) Rest() []byte {
	r.peek()
	return r.src[r.pos:]
}

// Raw returns the next value as it was written, or nil after an error.
func (r *Reader) Raw() []byte {
	r.unread = false
	r.peek()
	from := r.pos
	r.skip()
	if r.err != nil {
		return nil
	}
	return r.src[from:r.pos]
}

// Word returns a string that is expected to be short and plain, such as a type
// or an id. It stays valid as long as the input, and allocates only for escapes.
func (r *Reader) Word() []byte {
	if !r.take(jx.String) {
		return nil
	}
	return r.word()
}

// Text returns a string, unescaped into a buffer of the reader's. It is valid
// until the next Text or String.
func (r *Reader) Text() []byte {
	r.scratch = r.AppendText(r.scratch[:0])
	return r.scratch
}

// AppendText appends a string, unescaped, to dst.
func (r *Reader) AppendText(dst []byte) []byte {
	if !r.take(jx.String) {
		return dst
	}
	text, _ := r.quoted()
	return appendUnescaped(dst, text)
}

// String returns a copy of a string.
func (r *Reader) String() string { return string(r.Text()) }

// Bool returns a boolean.
func (r *Reader) Bool() bool {
	if !r.take(jx.Bool) {
		return false
	}
	return string(r.Raw()) == "true"
}

// Float returns a number.
func (r *Reader) Float() float64 {
	if !r.take(jx.Number) {
		return 0
	}
	f, err := strconv.ParseFloat(string(r.Raw()), 64)
	if err != nil {
		r.flagMismatch()
		return 0
	}
	return f
}

// Int returns a whole number in any spelling, such as 100.0 or 1e2. One beyond
// the range of int64 saturates.
func (r *Reader) Int() int64 {
	if !r.take(jx.Number) {
		return 0
	}
	raw := r.Raw()
	if n, err := strconv.ParseInt(string(raw), 10, 64); err == nil {
		return n
	}
	switch f, _ := strconv.ParseFloat(string(raw), 64); {
	case f >= math.MaxInt64:
		return math.MaxInt64
	case f <= math.MinInt64:
		return math.MinInt64
	case f == math.Trunc(f):
		return int64(f)
	}
	r.flagMismatch()
	return 0
}

// Check returns the first syntax error in src, if any.
func Check(src []byte) error {
	var r Reader
	r.Reset(src)
	return r.End()
}

// Member returns the raw value of an object's member, or nil. It walks the
// whole object, so it is for the cold path.
func Member(object []byte, name string) (value []byte) {
	r := Read(object)
	for have := range r.Object() {
		if string(have) == name {
			value = r.Raw()
		}
	}
	return value
}
