package jsonx

import (
	"bytes"
	"slices"

	"github.com/go-faster/jx"
)

// Fields is an object that has been split so that its fields can be edited freely. Values are raw, and refer to the
// input. It costs more than a [Patch], and suits changes that depend on each other.
type Fields []Field

// A Field is one of them.
type Field struct {
	Name  string
	Value []byte
}

// Split returns an object's fields in order, or none if the value is not an object.
func Split(object []byte) (fields Fields) {
	r := Read(object)
	for name := range r.Object() {
		fields = append(fields, Field{string(name), r.Raw()})
	}
	return fields
}

func (f Fields) index(name string) int {
	return slices.IndexFunc(f, func(field Field) bool { return field.Name == name })
}

// Get returns a field's value, or nil if it is absent or null.
func (f Fields) Get(name string) []byte {
	if i := f.index(name); i >= 0 && string(f[i].Value) != "null" {
		return f[i].Value
	}
	return nil
}

// Text returns a field's value if it is a string.
func (f Fields) Text(name string) string { return Read(f.Get(name)).String() }

// Set replaces a field's value, or adds the field at the end.
func (f *Fields) Set(name string, value []byte) {
	if i := f.index(name); i >= 0 {
		(*f)[i].Value = value
	} else {
		*f = append(*f, Field{name, value})
	}
}

// SetText is [Fields.Set] for a string.
func (f *Fields) SetText(name, text string) { f.Set(name, AppendString(nil, text)) }

// SetObject is [Fields.Set] for an object. One that has no fields left is deleted.
func (f *Fields) SetObject(name string, object Fields) {
	if len(object) == 0 {
		f.Delete(name)
	} else {
		f.Set(name, object.JSON())
	}
}

// Rename gives a field another name, in the place of any field that had it.
func (f *Fields) Rename(from, to string) {
	f.Delete(to)
	if i := f.index(from); i >= 0 {
		(*f)[i].Name = to
	}
}

// Delete removes a field, and reports whether it was there.
func (f *Fields) Delete(name string) bool {
	before := len(*f)
	*f = slices.DeleteFunc(*f, func(field Field) bool { return field.Name == name })
	return len(*f) < before
}

// JSON returns the object.
func (f Fields) JSON() []byte {
	size := len("{}")
	for _, field := range f {
		size += len(field.Name) + len(field.Value) + len(`"":,`)
	}
	out := append(make([]byte, 0, size), '{')
	for i, field := range f {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(AppendString(out, field.Name), ':')
		out = append(out, field.Value...)
	}
	return append(out, '}')
}

// Elements returns an array's raw elements, or none if the value is not an array.
func Elements(array []byte) (elements [][]byte) {
	r := Read(array)
	for range r.Array() {
		elements = append(elements, r.Raw())
	}
	return elements
}

// JoinArray is the reverse of [Elements].
func JoinArray(elements [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(elements, []byte(",")), []byte("]"))
}

// Objects splits each element of an array. It fails unless the value is an array of objects.
func Objects(array []byte) (objects []Fields, ok bool) {
	for _, element := range Elements(array) {
		if KindOf(element) != jx.Object {
			return nil, false
		}
		objects = append(objects, Split(element))
	}
	return objects, KindOf(array) == jx.Array
}

// JoinObjects is the reverse of [Objects].
func JoinObjects(objects []Fields) []byte {
	elements := make([][]byte, len(objects))
	for i, object := range objects {
		elements[i] = object.JSON()
	}
	return JoinArray(elements)
}

// KindOf returns the type of a raw value.
func KindOf(value []byte) jx.Type { return Read(value).Kind() }
