package exchange

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
)

// maxTailFrames is far more frames than any provider sends after its finish value.
const maxTailFrames = 256

// A pump moves a stream's frames from the provider, through the reading, to the sink.
type pump struct {
	frames   sse.Reader
	decoder  wire.Decoder
	reading  *wire.Reading
	sink     Sink
	watchdog *watchdog
	request  *loan // ended by the first frame

	stage        wire.Stage // of the last frame
	begun        bool
	tailFrames   int
	firstContent time.Time
	account      string
}

// readStream returns what stopped the stream, or nil at a clean end.
func (x *exchange) readStream(resp *http.Response, sink Sink) error {
	var events io.Reader = resp.Body
	if platform := x.upstream.Platform; platform != nil {
		events = platform.Events(resp)
	}
	p := &x.pump
	p.frames = sse.NewReader(events)
	p.frames.Room = func(total int) error { return x.resize(total, total/3*2) } // the old buffer is half the new
	defer p.frames.Close()
	p.decoder = x.newDecoder()
	p.reading = x.reading
	p.sink = sink
	p.watchdog = &x.watchdog
	p.request = &x.body

	x.watchdog.awaitFirstToken(x.started)
	err := p.run()
	x.result.Account = p.account
	if !p.firstContent.IsZero() {
		x.result.FirstToken = max(p.firstContent.Sub(x.started), 1)
	}
	// After an error event only a trailer is worth waiting for.
	if p.over() && (p.stage != wire.Fatal || len(resp.Trailer) > 0) {
		x.drain(resp.Body)
	}
	return err
}

// drain waits briefly for the body's end, without which there is no trailer, and
// the connection cannot be used again.
func (x *exchange) drain(body io.Reader) {
	x.watchdog.arm(drainTimeout, end.IdleTimeout)
	_, _ = io.CopyN(io.Discard, body, maxErrorBody) // the answer is whole already
}

func (p *pump) run() error {
	for {
		stageBefore := p.stage
		err := p.frames.Fill()
		p.passWholeFrames()
		switch {
		case p.over():
			return nil
		case errors.Is(err, io.EOF):
			p.passRest()
			return nil
		case errors.Is(err, sse.ErrTooLarge):
			return errTooLarge
		case err != nil:
			return err
		}
		if err := p.flush(stageBefore); err != nil {
			return asInterrupt(err)
		}
	}
}

func (p *pump) over() bool { return p.reading.Over() || p.tailFrames > maxTailFrames }

func (p *pump) passWholeFrames() {
	for !p.over() {
		f, ok := p.frames.Next()
		if !ok {
			return
		}
		p.pass(f)
	}
}

// passRest deals with what the stream's end left without a blank line.
func (p *pump) passRest() {
	if f, ok := p.frames.Rest(); ok && !cutShort(f) {
		p.pass(f)
	} else if !p.begun && p.frames.Prose() {
		p.reading.Foreign()
	}
}

// cutShort tells a frame that broke off from one that only lacks its blank line.
func cutShort(f sse.Frame) bool {
	if f.Bare {
		return errors.Is(jsonx.Check(f.Data), jsonx.ErrTruncated)
	}
	return jsonx.Check(f.Data) != nil && !bytes.Equal(f.Data, []byte("[DONE]"))
}

func (p *pump) pass(f sse.Frame) {
	if !p.begun {
		p.begun = true
		p.request.end()
		if f.Bare {
			p.sink.Unstreamed()
		}
	}
	if string(f.Event) == wire.AccountEvent {
		p.account = wire.AccountInEvent(f.Data)
		return
	}
	p.stage = p.reading.Frame(p.decoder, f)
	switch p.stage {
	case wire.Fatal:
		return
	case wire.Tail:
		p.tailFrames++
	case wire.Content:
		p.tailFrames = 0
	}
	if p.firstContent.IsZero() && p.stage != wire.Preamble {
		p.firstContent = time.Now()
	}
	p.sink.Frame(p.reading.Passable(f), p.stage)
}

// flush does not count a slow caller's time against the provider.
func (p *pump) flush(stageBefore wire.Stage) error {
	if p.stage == wire.Content {
		p.watchdog.pause()
	}
	if err := p.sink.Flush(); err != nil {
		return err
	}
	switch {
	case p.stage == wire.Content:
		p.watchdog.awaitContent()
	case p.stage == wire.Tail && stageBefore != wire.Tail:
		p.watchdog.awaitTail()
	}
	return nil
}
