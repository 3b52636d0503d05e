package jsonx

// AppendObject is [Append] for an object with these members.
func AppendObject(dst []byte, members func(w *Writer)) []byte {
	return Append(dst, func(w *Writer) { w.Object(func() { members(w) }) })
}
