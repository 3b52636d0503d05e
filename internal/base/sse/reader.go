package sse

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/finis/finis/internal/base/bufpool"
)

// MaxFrame is the size of the largest event.
const MaxFrame = 64 << 20

// ErrTooLarge reports an event above [MaxFrame].
var ErrTooLarge = errors.New("event larger than 64 MiB")

// A stream that trickles waits on a small buffer, and one that bursts is read
// through a large one.
const (
	smallBuffer = 1 << 10
	largeBuffer = 64 << 10
)

// A Reader splits a stream into frames.
type Reader struct {
	// Room, if set, is asked before the buffer grows past its usual size for a large event, and told when it shrinks.
	Room bufpool.Room

	src    io.Reader
	buf    *bufpool.Buffer
	burst  bool // the last read suggests that more is waiting
	begun  bool // a first line has been seen, so a BOM is no longer expected
	skipLF bool // the last line ended in CR
	prose  bool // a line was neither a field nor a comment

	// Offsets into buf.
	start  int // of the frame being read
	pos    int // of its next line
	cr, lf int // no such byte lies between pos and these

	event, data span
	lines       int    // of data so far
	joined      []byte // the data, once it has several lines
	kind        kind
}

// A span is relative to the start of its frame, which moves with the buffer.
type span struct{ from, to int }

type kind uint8

const (
	plain kind = iota
	errorField
	bare
)

var errorName = []byte("error")

// NewReader returns a reader that must be closed.
func NewReader(src io.Reader) Reader {
	return Reader{src: src, buf: bufpool.Get(largeBuffer), burst: true}
}

// Close gives up the reader's buffer. It leaves the source open.
func (r *Reader) Close() {
	r.buf.Release()
	r.buf = nil
}

// Fill reads the source once, and invalidates earlier frames. Drain [Reader.Next]
// after every Fill, also one that fails.
func (r *Reader) Fill() error {
	if len(r.buf.B)-r.start > MaxFrame {
		return ErrTooLarge
	}
	if err := r.makeRoom(); err != nil {
		return err
	}
	b := r.buf.B
	// A read stops just past the limit, so that a larger event is never seen whole.
	n, err := r.src.Read(b[len(b):min(cap(b), r.start+MaxFrame+1)])
	r.buf.B = b[:len(b)+n]
	r.burst = n >= smallBuffer || len(b)+n == cap(b)
	return err
}

func (r *Reader) makeRoom() error {
	kept := r.buf.B[r.start:]
	want := smallBuffer
	if r.burst || len(kept) > smallBuffer/2 {
		want = largeBuffer
	}
	switch have := cap(r.buf.B); {
	case len(kept) >= have || have < want || (len(kept) <= want/2 && have >= 2*want):
		size := max(want, 2*len(kept))
		if size >= MaxFrame {
			size = MaxFrame + 1
		}
		if r.Room != nil && max(have, size) > largeBuffer {
			if err := r.Room(len(kept) + bufpool.Capacity(size)); err != nil {
				return err
			}
		}
		next := bufpool.Get(size)
		next.B = append(next.B, kept...)
		r.buf.Release()
		r.buf = next
	case r.start > 0:
		r.buf.B = append(r.buf.B[:0], kept...)
	}
	r.pos -= r.start
	r.cr -= r.start
	r.lf -= r.start
	r.start = 0
	return nil
}

// Next returns the next whole frame that has been read. Comments and events
// without data yield none. The frame is valid until the next call of any method.
func (r *Reader) Next() (Frame, bool) {
	b := r.buf.B
	for r.pos < len(b) {
		if r.skipLF {
			r.skipLF = false
			if b[r.pos] == '\n' {
				r.pos++
				continue
			}
		}
		r.cr, r.lf = seek(b, max(r.cr, r.pos), '\r'), seek(b, max(r.lf, r.pos), '\n')
		from, to := r.pos, min(r.cr, r.lf)
		if to == len(b) {
			break
		}
		r.pos, r.skipLF = to+1, b[to] == '\r'
		if from < to {
			r.line(from, to)
		} else if f, ok := r.dispatch(); ok {
			return f, true
		}
	}
	return Frame{}, false
}

// Rest returns the frame that the source's end left without its blank line.
// It may have been cut short.
func (r *Reader) Rest() (Frame, bool) {
	if from := r.pos; from < len(r.buf.B) {
		r.pos = len(r.buf.B)
		r.line(from, r.pos)
	}
	return r.dispatch()
}

func seek(b []byte, from int, c byte) int {
	if from == len(b) || b[from] == c {
		return from
	}
	if i := bytes.IndexByte(b[from:], c); i >= 0 {
		return from + i
	}
	return len(b)
}

func (r *Reader) line(from, to int) {
	line := r.buf.B[from:to]
	if !r.begun {
		r.begun, line = true, bytes.TrimPrefix(line, []byte("\ufeff"))
	}
	value := func(field string) span {
		v := bytes.TrimPrefix(line[len(field):], []byte{' '})
		return span{to - len(v) - r.start, to - r.start}
	}
	switch {
	case r.kind == bare:
		r.addData(value(""))
	case bytes.HasPrefix(line, []byte("data:")):
		r.addData(value("data:"))
	case bytes.HasPrefix(line, []byte("event:")):
		r.event = value("event:")
	case bytes.HasPrefix(line, []byte("error:")):
		r.kind = errorField
		r.addData(value("error:"))
	case r.lines == 0 && opensDocument(line):
		r.kind = bare
		r.addData(value(""))
	case r.lines == 0 && r.event == span{}:
		r.prose = r.prose || !isField(line)
		r.start = r.pos // a run of comments must not pile up
	}
}

// Prose reports whether the source had text that belongs in no event stream.
func (r *Reader) Prose() bool { return r.prose }

// isField also takes a comment, a blank line, and a name that was cut short.
func isField(line []byte) bool {
	name, _, _ := bytes.Cut(bytes.TrimSpace(line), []byte(":"))
	return slices.ContainsFunc(
		[]string{"data", "event", "id", "retry"},
		func(field string) bool { return strings.HasPrefix(field, string(name)) },
	)
}

// opensDocument allows for the spaces with which some servers keep a buffered answer alive.
func opensDocument(line []byte) bool {
	line = bytes.TrimLeft(line, " \t")
	return len(line) > 0 && (line[0] == '{' || line[0] == '[' || line[0] == '<')
}

func (r *Reader) addData(s span) {
	r.lines++
	if r.lines == 1 {
		r.data = s
		return
	}
	if r.lines == 2 {
		r.joined = append(r.joined, r.bytes(r.data)...)
	}
	r.joined = append(append(r.joined, '\n'), r.bytes(s)...)
}

func (r *Reader) bytes(s span) []byte { return r.buf.B[r.start+s.from : r.start+s.to] }

func (r *Reader) dispatch() (Frame, bool) {
	f := Frame{Event: r.bytes(r.event), Data: r.bytes(r.data), Bare: r.kind == bare, CRLF: r.skipLF}
	if r.lines > 1 {
		f.Data = r.joined
	}
	if r.kind == errorField {
		f.Event = errorName
	}
	r.start = r.pos
	r.event = span{}
	r.data = span{}
	r.lines = 0
	r.joined = nil
	r.kind = plain
	return f, len(f.Data) > 0
}

// Frames yields each frame of src, and at most one error, which is not io.EOF.
// A frame is valid until the next is asked for.
func Frames(src io.Reader) iter.Seq2[Frame, error] {
	return func(yield func(Frame, error) bool) {
		r := NewReader(src)
		defer r.Close()
		for {
			err := r.Fill()
			for f, ok := r.Next(); ok; f, ok = r.Next() {
				if !yield(f, nil) {
					return
				}
			}
			if errors.Is(err, io.EOF) {
				if f, ok := r.Rest(); ok {
					yield(f, nil)
				}
				return
			}
			if err != nil {
				yield(Frame{}, err)
				return
			}
		}
	}
}
