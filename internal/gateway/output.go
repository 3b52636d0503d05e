package gateway

import (
	"context"
	"errors"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/bufpool"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// interruptWriteGrace is how long a caller gets to read why its call was interrupted.
const interruptWriteGrace = time.Second

// An output is everything that is written to one caller.
type output struct {
	// Fixed by init.
	ctx          context.Context
	control      http.ResponseController
	dialect      wire.Caller
	wantsAccount bool
	isCodex      bool

	// These belong to the call's goroutine.
	buf *bufpool.Buffer // borrowed only between two flushes, so that an idle stream has none
	// rawType is the media type of a buffered answer that is not JSON.
	rawType string
	// committed is set once a stream has content. Until then nothing but
	// keep-alives is sent, and the call can still move to another route.
	committed bool

	// mu guards the rest against the keep-alive's goroutine.
	mu         sync.Mutex
	w          http.ResponseWriter
	deadline   time.Time
	headerSent bool
	eventSent  bool
	err        error // of the first write that failed
	keepAlive  keepAlive
	carried    carried
}

func (o *output) init(ctx context.Context, w http.ResponseWriter, r *http.Request, d wire.Caller) {
	o.ctx = ctx
	o.w = w
	o.control = *http.NewResponseController(w)
	o.dialect = d
	o.isCodex = d.Name() == llm.Responses && isCodex(r.Header)
	o.wantsAccount = len(r.Header[wire.HeaderAccount]) > 0
}

// buffer returns what the next flush sends, to be appended to.
func (o *output) buffer() *bufpool.Buffer {
	if o.buf == nil {
		o.buf = bufpool.Get(64 << 10)
	}
	return o.buf
}

// buffered is how many bytes wait for a flush.
func (o *output) buffered() int {
	if o.buf == nil {
		return 0
	}
	return len(o.buf.B)
}

func (o *output) dropBuffer() {
	o.buf.Release()
	o.buf = nil
}

// retract forgets what a failed attempt wrote, unless it got as far as content.
func (o *output) retract() {
	if !o.committed {
		o.dropBuffer()
	}
}

// commit says that a stream has its first content.
func (o *output) commit(notes llm.Notes) {
	o.committed = true
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.headerSent {
		setNotes(o.w.Header(), notes)
	}
}

// flush sends the buffer on. An error is an [exchange.Interrupt].
func (o *output) flush() error {
	if o.buffered() == 0 {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.send(o.buf.B, true)
	o.eventSent = true
	o.keepAlive.skipNext = true
	o.dropBuffer()
	return o.err
}

// send writes part of a stream. It is called with mu held, or after the keep-alives have stopped.
func (o *output) send(b []byte, flush bool) {
	if o.err != nil {
		return
	}
	if !o.headerSent {
		o.carried.copyTo(o.w.Header())
		setStreamHeaders(o.w.Header(), o.wantsAccount)
		o.headerSent = true
	}
	err := o.write(b)
	if err == nil && flush {
		err = o.control.Flush()
	}
	if err != nil {
		o.err = o.interruption(err)
	}
}

// write gives the caller a deadline for each piece, so that one who reads nothing cannot keep a large answer in memory.
func (o *output) write(b []byte) error {
	for {
		piece := b[:min(len(b), minProgress)]
		b = b[len(piece):]
		o.extendDeadline()
		if _, err := o.w.Write(piece); err != nil || len(b) == 0 {
			return err
		}
	}
}

// interruption says why a write failed.
func (o *output) interruption(err error) error {
	switch {
	case exchange.Cause(o.ctx).Reason == end.Shutdown:
		return shuttingDown
	case errors.Is(err, os.ErrDeadlineExceeded):
		return exchange.Interrupt{Ending: ownFailure(end.Timeout, end.SlowCaller, "").Ending}
	}
	return exchange.Interrupt{Ending: exchange.HungUp}
}

// extendDeadline gives the caller time to read one piece.
func (o *output) extendDeadline() {
	due := time.Now().Add(stallTimeout)
	// Moving the deadline for each token was a twentieth of a slow stream's cost, so it is set a little late.
	if due.After(o.deadline) {
		o.deadline = due.Add(stallTimeout / 32)
		_ = o.control.SetWriteDeadline(o.deadline)
	}
	// An interrupt sets a deadline too. If the one above has just replaced it, the context still tells.
	if o.ctx.Err() != nil {
		_ = o.control.SetWriteDeadline(time.Now().Add(interruptWriteGrace))
	}
}

// unblock frees a call that waits on its caller. It takes no lock, since a blocked write holds it.
func (o *output) unblock() {
	_ = o.control.SetReadDeadline(time.Now())
	_ = o.control.SetWriteDeadline(time.Now().Add(interruptWriteGrace))
}

func (o *output) close() {
	o.stopKeepAlives()
	o.dropBuffer()
}

// writeAnswer writes a buffered answer.
func (o *output) writeAnswer(body []byte, r *ledger.Call) {
	o.carried.copyTo(o.w.Header())
	setNotes(o.w.Header(), r.Notes)
	setOutcome(o.w.Header(), r.Ending, r, o.wantsAccount)
	setBodyHeaders(o.w.Header(), len(body))
	if o.rawType != "" {
		setRawType(o.w.Header(), o.rawType)
	}
	_ = o.write(body) // a caller that has left needs no telling
}

// endStream writes the last bytes of a stream, and its trailers.
func (o *output) endStream(rest []byte, e end.Ending, r *ledger.Call) {
	o.stopKeepAlives()
	if !o.headerSent {
		setNotes(o.w.Header(), r.Notes)
	}
	if o.wantsAccount { // many proxies drop trailers
		o.send(accountOf(e, r).AppendEvent(nil), false)
	}
	o.send(rest, false) // net/http flushes it together with the trailers
	setOutcome(o.w.Header(), e, r, o.wantsAccount)
}

// writeError writes a failure: as the answer, or as the last event of a stream that has begun.
func (o *output) writeError(f *wire.Failure, r *ledger.Call, noRetry bool) {
	o.stopKeepAlives()
	o.retract()
	if o.headerSent || o.committed {
		_ = o.flush() // Google's JavaScript SDK knows an error only at the start of a read
		o.endStream(o.dialect.AppendErrorEvent(nil, f), f.Ending, r)
		return
	}
	if f.Ending.Source == end.FromProvider {
		o.carried.copyTo(o.w.Header())
	}
	setOutcome(o.w.Header(), f.Ending, r, o.wantsAccount)
	o.extendDeadline()
	writeFailure(o.w, o.dialect, f, noRetry)
}
