package chat

import (
	"bytes"
	"slices"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
)

// A fragment is a piece of a tool call, or all of one.
type fragment struct {
	index               int64
	position            int // in its chunk's list
	id, name, signature []byte
	args                []byte
	freeform            bool
	// unknown names a member of the function that was passed over.
	unknown []byte
}

// noIndex stands for a fragment's missing index.
const noIndex = -1

// mostCalls is past what a [wire.Reading] takes, and bounds the work on an answer that it will reject.
const mostCalls = 1 << 13

func (c *delta) toolCall(r *jsonx.Reader, position int) {
	f := fragment{index: noIndex, position: position}
	for name := range r.Object() {
		switch string(name) {
		case "index":
			if !r.Null() {
				f.index = r.Int()
			}
		case "id":
			f.id = r.Word()
		case "function":
			c.function(r, &f)
		case "custom":
			// Some servers send both kinds, and leave one blank.
			var custom fragment
			c.function(r, &custom)
			if len(custom.name)+len(custom.args) > 0 {
				f.name = custom.name
				f.args = custom.args
				f.freeform = true
			}
		case "extra_content":
			f.signature = readSignature(r)
		}
	}
	c.add(f)
}

func (c *delta) function(r *jsonx.Reader, f *fragment) {
	from := len(c.args)
	for name := range r.Object() {
		switch string(name) {
		case "name":
			if word := r.Word(); len(word) > 0 {
				f.name = word
			}
		case "arguments", "input":
			if r.Kind() == jx.Object { // not encoded as a string, as it should be
				c.args = append(c.args, r.Raw()...)
				r.Unique()
			} else {
				r.VaryText(&c.args)
			}
		default:
			f.unknown = name
		}
	}
	if len(c.args) > from {
		f.args = c.args[from:]
	}
}

func (c *delta) add(f fragment) {
	if len(f.id)+len(f.name)+len(f.args)+len(f.signature) > 0 && len(c.calls) < mostCalls {
		c.calls = append(c.calls, f)
	}
}

func (d *decoder) call(f *fragment) {
	if !d.buffered && slices.ContainsFunc(d.calls, f.repeats) {
		d.numbering.drop(f)
		return
	}
	at := d.continued(f)
	c := d.to.Call(int64(at))
	if at == len(d.calls) {
		c.Slot = f.index
		d.calls = append(d.calls, c)
	}
	if !d.buffered {
		d.numbering.place(f, at)
	}
	if c.ID == "" {
		c.ID = string(f.id)
	}
	if len(f.name) > 0 && c.Name != string(f.name) { // a name may come in pieces, or with every fragment
		c.Name += string(f.name)
	}
	if len(f.signature) > 0 {
		c.State = string(f.signature)
	}
	c.Freeform = c.Freeform || f.freeform
	switch {
	case !c.Freeform && isPlaceholder(c.Args) && bytes.HasPrefix(f.args, []byte("{")):
		c.Args = append(c.Args[:0], f.args...)
	case !c.Freeform && isPlaceholder(f.args) && isWholeObject(c.Args):
		d.numbering.drop(f)
	default:
		c.Args = append(c.Args, f.args...)
	}
}

// isPlaceholder recognises the empty object that some servers send before or after a call's real arguments.
func isPlaceholder(args []byte) bool { return string(args) == "{}" }

func isWholeObject(args []byte) bool {
	return bytes.HasSuffix(args, []byte("}")) && jsonx.Check(args) == nil
}

// repeats reports whether f is all of a call that has come already.
func (f *fragment) repeats(c *wire.Call) bool {
	sameCall := len(f.id) > 0 && c.ID == string(f.id) && c.Slot == f.index
	return sameCall && c.Name == string(f.name) && bytes.Equal(c.Args, f.args) && isWholeObject(f.args)
}

// continued returns the position of the call that f belongs to, which is past
// the last if f starts one. Servers leave out the index, give every call the
// same one, and do both with ids too.
func (d *decoder) continued(f *fragment) int {
	fresh := len(d.calls)
	if d.buffered {
		return fresh
	}
	latest := fresh
	for i := fresh - 1; i >= 0; i-- {
		c := d.calls[i]
		switch {
		case f.index != noIndex && f.index != c.Slot:
		case len(f.id) == 0 || c.ID == string(f.id):
			if f.follows(c) {
				return fresh
			}
			return i
		case latest == fresh:
			latest = i
		}
	}
	// The id is new. Without a name it starts nothing, as some servers give each fragment one.
	if latest < fresh && (len(f.name) == 0 && f.index != noIndex || d.calls[latest].Name == "") {
		return latest
	}
	return fresh
}

// follows reports whether f starts another call than c, though no index or id tells them apart.
func (f *fragment) follows(c *wire.Call) bool {
	if len(f.name) == 0 || c.Name == "" {
		return false
	}
	if c.Name != string(f.name) {
		return len(c.Args) > 0 || f.index == noIndex
	}
	if len(f.id) > 0 && (isPlaceholder(c.Args) || isPlaceholder(f.args)) {
		return false
	}
	return bytes.HasPrefix(f.args, []byte("{")) && isWholeObject(c.Args)
}
