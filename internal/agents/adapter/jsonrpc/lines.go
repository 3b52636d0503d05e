// Package jsonrpc talks to a child process in JSON lines, and in JSON-RPC on top of them.
package jsonrpc

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxLine is the most bytes in one line, and in all that waits to be written.
const MaxLine = 256 << 20

// Errors of a connection.
var (
	ErrTooLong = fmt.Errorf("a message is over the limit of %d MiB", MaxLine>>20)
	ErrClosed  = errors.New("the connection to the agent is closed")
)

// JavaScript programs cut strings between the halves of a surrogate pair.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Unmarshal decodes what an agent wrote, forgiving broken UTF-8 and repeated names.
func Unmarshal(b []byte, v any) error { return json.Unmarshal(b, v, lenient) }

// Decode returns as much of what an agent wrote as has T's shape.
func Decode[T any](b []byte) (v T) {
	_ = Unmarshal(b, &v)
	return v
}

// ReadLines calls object for each line that is a JSON object, and other for
// each that is anything else but blank, until r ends. The bytes are valid only
// during the call. It returns nil at the end of r, and [ErrTooLong] past [MaxLine].
func ReadLines(r io.Reader, object, other func(line []byte)) error {
	in := bufio.NewReaderSize(r, 32<<10)
	var pieces [][]byte // of a long line, so that it is copied twice and no more
	for {
		line, err := in.ReadSlice('\n')
		if len(pieces)*in.Size()+len(line) > MaxLine {
			return ErrTooLong
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			pieces = append(pieces, bytes.Clone(line))
			continue
		}
		if pieces != nil {
			line, pieces = bytes.Join(append(pieces, line), nil), nil
		}
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		switch {
		case len(line) == 0:
		case line[0] == '{' && jsontext.Value(line).IsValid(lenient):
			object(line)
		default:
			other(line)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// A Writer writes JSON lines in order and never blocks, however stuck the
// reader is. It is safe for concurrent use.
type Writer struct {
	w io.Writer

	mu      sync.Mutex // guards the rest
	queue   []byte
	writing bool
	err     error
}

// NewWriter returns a Writer. Closing w releases a write that is stuck.
func NewWriter(w io.Writer) *Writer { return &Writer{w: w} }

// Send queues v as one line. A write that fails makes later calls fail.
func (w *Writer) Send(v any) error {
	line, err := json.Marshal(v, lenient)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return w.err
	}
	if len(w.queue)+len(line) > MaxLine {
		return ErrTooLong
	}
	w.queue = append(append(w.queue, line...), '\n')
	if !w.writing {
		w.writing = true
		go w.flush()
	}
	return nil
}

func (w *Writer) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.queue) > 0 && w.err == nil {
		batch := w.queue
		w.queue = nil
		w.mu.Unlock()
		_, err := w.w.Write(batch)
		w.mu.Lock()
		if err != nil {
			w.err = ErrClosed
		}
	}
	w.writing = false
}
