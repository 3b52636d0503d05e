package jsonx

import (
	"sync"

	"github.com/go-faster/jx"
)

// A Writer is a jx.Encoder with shorthands for an object's members.
type Writer struct{ jx.Encoder }

var writers = sync.Pool{New: func() any { return new(Writer) }}

// Append appends what write writes to dst.
func Append(dst []byte, write func(w *Writer)) []byte {
	w := writers.Get().(*Writer)
	w.Reset()
	w.SetBytes(dst)
	write(w)
	dst = w.Bytes()
	w.SetBytes(nil)
	writers.Put(w)
	return dst
}

// Str writes a string.
func (w *Writer) Str(s string) {
	w.RawStr("") // any comma that is due
	w.SetBytes(appendQuoted(w.Bytes(), s))
}

// Object writes an object as an element or as the whole value.
func (w *Writer) Object(members func()) {
	w.ObjStart()
	members()
	w.ObjEnd()
}

// PutObject writes a member that is an object.
func (w *Writer) PutObject(name string, members func()) {
	w.FieldStart(name)
	w.Object(members)
}

// PutArray writes a member that is an array.
func (w *Writer) PutArray(name string, elements func()) {
	w.FieldStart(name)
	w.ArrStart()
	elements()
	w.ArrEnd()
}

// Put writes a member that is a string.
func (w *Writer) Put(name, value string) {
	w.FieldStart(name)
	w.Str(value)
}

// PutSome writes a member that is a string, unless it is empty.
func (w *Writer) PutSome(name, value string) {
	if value != "" {
		w.Put(name, value)
	}
}

// PutOrNull writes a member that is a string, or null if it is empty.
func (w *Writer) PutOrNull(name, value string) {
	if value == "" {
		w.PutRaw(name, []byte("null"))
	} else {
		w.Put(name, value)
	}
}

// PutStrings writes a member that is an array of strings, unless it is empty.
func (w *Writer) PutStrings(name string, values []string) {
	if len(values) > 0 {
		w.PutArray(name, func() {
			for _, v := range values {
				w.Str(v)
			}
		})
	}
}

// PutInt writes a member that is a whole number.
func (w *Writer) PutInt(name string, value int64) {
	w.FieldStart(name)
	w.Int64(value)
}

// PutFloat writes a member that is a number, unless it is nil.
func (w *Writer) PutFloat(name string, value *float64) {
	if value != nil {
		w.FieldStart(name)
		w.Float64(*value)
	}
}

// PutBool writes a member that is a boolean.
func (w *Writer) PutBool(name string, value bool) {
	w.FieldStart(name)
	w.Bool(value)
}

// PutRaw writes a member whose value is JSON already.
func (w *Writer) PutRaw(name string, value []byte) {
	w.FieldStart(name)
	w.Raw(value)
}

// AppendString appends s as a JSON string.
func AppendString(dst []byte, s string) []byte { return appendQuoted(dst, s) }

// AppendBytes appends b as a JSON string.
func AppendBytes(dst, b []byte) []byte { return appendQuoted(dst, b) }
