package exchange

import (
	"bytes"
	"errors"
	"io"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
)

// maxTail is far more frames than any provider sends after its finish value.
const maxTail = 256

// A pump reads a stream.
type pump struct {
	*Exchange
	frames  sse.Reader
	decoder wire.Decoder
	stage   wire.Stage
	tail    int
	begun   bool
}

func (x *Exchange) newPump(body io.Reader) *pump {
	x.pump = pump{Exchange: x, frames: sse.NewReader(body), decoder: x.Upstream.Wire.NewDecoder(x.Target.Op, &x.Reading)}
	return &x.pump
}

// run returns what stopped the stream, or nil at a clean end.
func (p *pump) run(body io.Reader, hasTrailer bool) error {
	defer p.frames.Close()
	p.watch.awaitFirstToken(p.started)
	for {
		before := p.stage
		err := p.frames.Fill()
		p.take()
		switch {
		case p.over():
			if err == nil && (p.stage != wire.Fatal || hasTrailer) {
				p.drain(body)
			}
			return nil
		case errors.Is(err, io.EOF):
			p.takeRest()
			return nil
		case errors.Is(err, sse.ErrTooLarge):
			return errTooLarge
		case err != nil:
			return err
		}
		if err := p.flush(before); err != nil {
			return asInterrupt(err)
		}
	}
}

func (p *pump) take() {
	for f, ok := p.frames.Next(); ok && !p.over(); f, ok = p.frames.Next() {
		p.frame(f)
	}
}

func (p *pump) takeRest() {
	if f, ok := p.frames.Rest(); ok && !cutShort(f) {
		p.frame(f)
	} else if !p.begun && p.frames.Prose() {
		p.Reading.Foreign()
	}
}

func (p *pump) over() bool { return p.Reading.Over() || p.tail > maxTail }

func (p *pump) frame(f sse.Frame) {
	if f.Bare && !p.begun {
		p.Sink.Unstreamed()
	}
	p.begun = true
	switch p.stage = p.Reading.Frame(p.decoder, f); p.stage {
	case wire.Fatal:
		return
	case wire.Tail:
		p.tail++
	case wire.Content:
		p.tail = 0
	}
	if p.result.FirstToken == 0 && p.stage != wire.Preamble {
		p.result.FirstToken = max(time.Since(p.started), 1)
	}
	p.Sink.Frame(f, p.stage)
}

// flush does not count a slow caller's time against the provider.
func (p *pump) flush(before wire.Stage) error {
	if p.stage == wire.Content {
		p.watch.pause()
	}
	if err := p.Sink.Flush(); err != nil {
		return err
	}
	switch {
	case p.stage == wire.Content:
		p.watch.arm(p.Upstream.Timeouts.Idle, end.IdleTimeout)
	case p.stage == wire.Tail && before != wire.Tail:
		p.watch.arm(min(tailWait, p.Upstream.Timeouts.Idle), end.IdleTimeout)
	}
	return nil
}

// drain waits briefly for the body's end, without which there is no trailer, and
// the connection cannot be used again.
func (x *Exchange) drain(body io.Reader) {
	x.watch.arm(drainWait, end.IdleTimeout)
	_, _ = io.CopyN(io.Discard, body, maxError) // the answer is whole already
}

// cutShort tells a frame that broke off from one that only lacks its blank line.
func cutShort(f sse.Frame) bool {
	if f.Bare {
		return errors.Is(jsonx.Check(f.Data), jsonx.ErrTruncated)
	}
	return jsonx.Check(f.Data) != nil && !bytes.Equal(f.Data, []byte("[DONE]"))
}
