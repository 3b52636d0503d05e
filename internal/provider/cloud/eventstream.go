package cloud

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/aws/smithy-go/eventstream"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
)

// maxFrame is the size of the largest frame that the format allows: 24 MiB of payload, and its headers.
const maxFrame = 25 << 20

var errMalformed error = exchange.Interrupt{Ending: wire.Broken(end.MalformedResponse)}

// An eventWriter appends one of Bedrock's events to dst as server-sent events.
type eventWriter func(dst []byte, name string, payload []byte) ([]byte, error)

// reframe returns an answer in AWS's binary event stream as server-sent events.
// An answer in text, such as a proxy's page, is left for the reading to judge.
func reframe(resp *http.Response, write eventWriter) io.Reader {
	kind := resp.Header.Get("Content-Type")
	if strings.HasPrefix(kind, "text/") || strings.HasPrefix(kind, "application/json") {
		return resp.Body
	}
	return &reframer{
		source:  frameSource{Reader: bufio.NewReader(resp.Body)},
		decoder: eventstream.NewDecoder(),
		write:   write,
	}
}

type reframer struct {
	source  frameSource
	decoder *eventstream.Decoder
	write   eventWriter

	payload []byte // the decoder's buffer
	text    []byte // of the last frame
	sent    int    // how much of text has been read
}

// A frameSource keeps the error of a read, which tells a stream that broke off from one that is corrupt.
type frameSource struct {
	*bufio.Reader
	err error
}

func (s *frameSource) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	s.err = cmp.Or(s.err, err)
	return n, err
}

func (r *reframer) Read(p []byte) (int, error) {
	for r.sent == len(r.text) {
		message, err := r.nextFrame()
		if err != nil {
			return 0, err
		}
		text, err := r.translate(r.text[:0], message)
		if err != nil {
			return 0, err
		}
		r.text = text
		r.sent = 0
	}
	n := copy(p, r.text[r.sent:])
	r.sent += n
	return n, nil
}

// nextFrame returns a frame whose checksums hold, or io.EOF between two frames.
func (r *reframer) nextFrame() (eventstream.Message, error) {
	length, err := r.source.Peek(4)
	switch {
	case err != nil && len(length) == 0:
		return eventstream.Message{}, err
	case err != nil:
		return eventstream.Message{}, cutShort(err)
	case binary.BigEndian.Uint32(length) > maxFrame:
		return eventstream.Message{}, errMalformed
	}
	message, err := r.decoder.Decode(&r.source, r.payload)
	switch {
	case err == nil:
		r.payload = message.Payload
		return message, nil
	case r.source.err != nil:
		return eventstream.Message{}, cutShort(r.source.err)
	}
	return eventstream.Message{}, errMalformed
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (r *reframer) translate(dst []byte, message eventstream.Message) ([]byte, error) {
	header := func(name string) string {
		value, _ := message.Headers.Get(name).(eventstream.StringValue)
		return string(value)
	}
	switch header(":message-type") {
	case "event":
		return r.write(dst, header(":event-type"), message.Payload)
	case "exception":
		said := wire.ParseFault(message.Payload).Message
		return appendError(dst, header(":exception-type"), said), nil
	case "error":
		return appendError(dst, header(":error-code"), header(":error-message")), nil
	}
	return dst, errMalformed
}

// appendError spells an exception's name as Bedrock does outside a stream, with a capital.
func appendError(dst []byte, name, message string) []byte {
	name = wire.SafeToken([]byte(name))
	if name != "" {
		name = strings.ToUpper(name[:1]) + name[1:]
	}
	dst = jsonx.AppendObject(sse.Open(dst, "error"), func(w *jsonx.Writer) {
		w.PutObject("error", func() {
			w.Put("type", name)
			w.Put("message", message)
		})
	})
	return sse.Close(dst)
}

// passEvent is the [eventWriter] for Converse, whose payloads are the dialect's events.
func passEvent(dst []byte, name string, payload []byte) ([]byte, error) {
	if jsonx.Check(payload) != nil {
		return dst, errMalformed
	}
	dst = sse.Open(dst, wire.SafeToken([]byte(name)))
	for _, c := range payload {
		if c == '\n' || c == '\r' { // in valid JSON these are only white space, and they would end the line
			c = ' '
		}
		dst = append(dst, c)
	}
	return sse.Close(dst), nil
}
