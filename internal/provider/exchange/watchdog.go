package exchange

import (
	"bytes"
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
)

// Waits for what is left once the outcome is known.
const (
	tailTimeout      = 10 * time.Second // for usage, after the finish value
	errorBodyTimeout = 5 * time.Second
	drainTimeout     = 100 * time.Millisecond
)

// A watchdog cancels an exchange that waits too long, and says which wait it was.
type watchdog struct {
	cancel     context.CancelCauseFunc
	timer      *time.Timer
	code       atomic.Value // of end.Code; the timer's goroutine reads it
	armed      end.Code
	firstToken time.Duration
	idle       time.Duration
}

func (w *watchdog) start(ctx context.Context, t Timeouts, target *wire.Target, size int64) context.Context {
	if !target.Stream && target.Op == wire.Generate && t.Buffered == 0 {
		return ctx // nothing bounds it
	}
	ctx, w.cancel = context.WithCancelCause(ctx)
	// A long prompt takes longer to send and to read.
	scaled := func(d time.Duration) time.Duration { return d + time.Duration(float64(d)*float64(size)/(1<<20)) }
	w.firstToken = scaled(t.FirstToken)
	w.idle = t.Idle
	switch {
	case target.Stream && t.FirstByte <= t.FirstToken:
		w.arm(scaled(t.FirstByte), end.FirstByteTimeout)
	case target.Stream:
		w.arm(w.firstToken, end.FirstTokenTimeout)
	case t.Buffered > 0:
		w.arm(t.Buffered, end.BufferedTimeout)
	case target.Op != wire.Generate:
		w.arm(w.firstToken, end.BufferedTimeout)
	}
	return ctx
}

// awaitFirstToken is not renewed by keep-alives or a preamble.
func (w *watchdog) awaitFirstToken(started time.Time) {
	w.arm(w.firstToken-time.Since(started), end.FirstTokenTimeout)
}

func (w *watchdog) awaitContent() { w.arm(w.idle, end.IdleTimeout) }

// awaitTail is not renewed either: the answer is whole, and only its usage is missing.
func (w *watchdog) awaitTail() { w.arm(min(tailTimeout, w.idle), end.IdleTimeout) }

func (w *watchdog) arm(d time.Duration, code end.Code) {
	if code != w.armed {
		w.armed = code
		w.code.Store(code)
	}
	if w.timer != nil {
		w.timer.Reset(d)
		return
	}
	w.timer = time.AfterFunc(d, func() { w.cancel(timedOut(w.code.Load().(end.Code))) })
}

func timedOut(code end.Code) Interrupt {
	return Interrupt{Ending: end.Ending{Reason: end.Timeout, Source: end.FromFinis, Code: code}.Fill()}
}

func (w *watchdog) pause() {
	if w.timer != nil {
		w.timer.Stop()
	}
}

func (w *watchdog) stop() {
	w.pause()
	if w.cancel != nil {
		w.cancel(nil)
	}
}

// A steadyBody bounds the silences in a buffered answer once it has begun.
// Headers and padding do not begin it: they may come before the model has thought.
type steadyBody struct {
	body    io.ReadCloser
	idle    time.Duration
	timer   *time.Timer
	stalled atomic.Bool
}

func (b *steadyBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	switch {
	case err != nil && b.stalled.Load():
		return n, timedOut(end.IdleTimeout)
	case err != nil:
		return n, err
	case b.timer != nil:
		b.timer.Reset(b.idle)
	case len(bytes.TrimSpace(p[:n])) > 0:
		b.timer = time.AfterFunc(b.idle, func() {
			b.stalled.Store(true)
			b.body.Close()
		})
	}
	return n, err
}

func (b *steadyBody) stop() {
	if b.timer != nil {
		b.timer.Stop()
	}
}
