package gateway

import (
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/bufpool"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// The first keep-alive comes late, since it fixes the status at 200. Tests shorten these.
var (
	firstKeepAlive = 30 * time.Second
	nextKeepAlive  = 15 * time.Second
)

// lastWords is how long a caller gets to read why its call was interrupted.
const lastWords = time.Second

var (
	streamType = []string{"text/event-stream"}
	noCache    = []string{"no-cache"}
	unbuffered = []string{"no"}
	trailers   = []string{wire.HeaderReason, wire.HeaderCost}
)

// An output is everything that is written to one caller.
type output struct {
	ctx     context.Context
	control http.ResponseController
	dialect wire.Caller
	account bool // the caller asked for one

	// buf is the call's goroutine's. It is lent only between two flushes.
	buf *bufpool.Buffer

	// mu guards the rest against the keep-alive's goroutine.
	mu        sync.Mutex
	w         http.ResponseWriter
	timer     *time.Timer
	deadline  time.Time
	streaming bool // the header has been written
	begun     bool // and so has an event
	busy      bool // since the timer last fired
	committed bool
	closed    bool
	err       error
}

func (o *output) init(ctx context.Context, w http.ResponseWriter, r *http.Request, d wire.Caller) {
	o.ctx, o.w, o.control, o.dialect = ctx, w, *http.NewResponseController(w), d
	o.account = len(r.Header[wire.HeaderAccount]) > 0
}

func (o *output) buffer() *bufpool.Buffer {
	if o.buf == nil {
		o.buf = bufpool.Get(64 << 10)
	}
	return o.buf
}

func (o *output) size() int {
	if o.buf == nil {
		return 0
	}
	return len(o.buf.B)
}

// retract forgets what a failed attempt wrote, unless it got as far as content.
func (o *output) retract() {
	if !o.committed {
		o.buf.Release()
		o.buf = nil
	}
}

// announce says that a stream has its first content.
func (o *output) announce(notes llm.Notes) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.committed = true; !o.streaming {
		setNotes(o.w.Header(), notes)
	}
}

// flush sends the buffer on. An error is an [exchange.Interrupt].
func (o *output) flush() error {
	if o.size() == 0 {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.send(o.buf.B, true)
	o.begun, o.busy = true, true
	o.buf.Release()
	o.buf = nil
	return o.err
}

// send is called with mu held.
func (o *output) send(b []byte, flush bool) {
	if o.err != nil {
		return
	}
	if !o.streaming {
		h := o.w.Header()
		h["Content-Type"], h["Cache-Control"], h["X-Accel-Buffering"], h["Trailer"] = streamType, noCache, unbuffered, trailers
		if o.streaming = true; o.account {
			h["Trailer"] = append(slices.Clip(trailers), wire.HeaderAccount)
		}
	}
	o.setDeadline(len(b))
	_, err := o.w.Write(b)
	if err == nil && flush {
		err = o.control.Flush()
	}
	if err != nil {
		o.err = o.interruption(err)
	}
}

// interruption says why a write failed.
func (o *output) interruption(err error) error {
	switch {
	case exchange.Cause(o.ctx).Reason == end.Shutdown:
		return shuttingDown
	case errors.Is(err, os.ErrDeadlineExceeded):
		return exchange.Interrupt{Ending: own(end.Timeout, end.SlowCaller, "").Ending}
	}
	return exchange.Interrupt{Ending: exchange.HungUp}
}

func (o *output) setDeadline(size int) {
	due := time.Now().Add(patience * time.Duration(1+size/stride))
	// Moving the deadline for each token was a twentieth of a slow stream's cost.
	if due.After(o.deadline) {
		o.deadline = due.Add(patience / 32)
		_ = o.control.SetWriteDeadline(o.deadline)
	}
	if o.ctx.Err() != nil { // checked second, or it could undo hurry
		_ = o.control.SetWriteDeadline(time.Now().Add(lastWords))
	}
}

// hurry unblocks a call that waits on its caller. It takes no lock, since a
// blocked write holds it.
func (o *output) hurry() {
	_ = o.control.SetReadDeadline(time.Now())
	_ = o.control.SetWriteDeadline(time.Now().Add(lastWords))
}

// keepAlive keeps a silent stream open from now on.
func (o *output) keepAlive() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.timer == nil {
		o.timer = time.AfterFunc(firstKeepAlive, o.tick)
	}
}

func (o *output) tick() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return
	}
	if !o.busy {
		o.send(o.dialect.AppendKeepAlive(nil, o.begun), true)
	}
	// HTTP/2 ends a stream at its write deadline even if nothing is being written.
	o.setDeadline(0)
	o.busy = false
	o.timer.Reset(nextKeepAlive)
}

// quiet stops the keep-alives, after which mu is not needed.
func (o *output) quiet() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed = true; o.timer != nil {
		o.timer.Stop()
	}
}

func (o *output) close() {
	o.quiet()
	o.buf.Release()
	o.buf = nil
}

// answer writes a buffered answer.
func (o *output) answer(body []byte, r *ledger.Call) {
	setNotes(o.w.Header(), r.Notes)
	o.setOutcome(r.Ending, r)
	o.setDeadline(len(body))
	writeJSON(o.w, http.StatusOK, body)
}

// finish ends a stream with what is in the buffer.
func (o *output) finish(r *ledger.Call) { o.finishAs(r.Ending, r) }

func (o *output) finishAs(e end.Ending, r *ledger.Call) {
	o.quiet()
	if !o.streaming {
		setNotes(o.w.Header(), r.Notes)
	}
	o.send(o.buffer().B, false) // net/http flushes it together with the trailers
	o.setOutcome(e, r)
}

// fail writes an error: as the answer, or as the last event of a stream that has begun.
func (o *output) fail(f *wire.Failure, r *ledger.Call, final bool) {
	o.quiet()
	o.retract()
	if o.streaming || o.committed {
		_ = o.flush() // Google's JavaScript SDK knows an error only at the start of a read
		out := o.buffer()
		out.B = o.dialect.AppendErrorEvent(out.B, f)
		o.finishAs(f.Ending, r)
		return
	}
	o.setOutcome(f.Ending, r)
	o.setDeadline(0)
	writeFailure(o.w, o.dialect, f, final)
}

func (o *output) setOutcome(e end.Ending, r *ledger.Call) {
	h := o.w.Header()
	if o.account {
		h.Set(wire.HeaderAccount, wire.Account{Ending: e, Usage: r.Usage}.String())
	}
	h[wire.HeaderReason] = []string{string(e.Reason)}
	if r.Cost != nil {
		h[wire.HeaderCost] = []string{r.Cost.String()}
	}
}

func setNotes(h http.Header, notes llm.Notes) {
	if len(notes) == 0 {
		return
	}
	words := make([]string, len(notes))
	for i, n := range notes {
		words[i] = strings.TrimSuffix(string(n.Code)+"="+n.Param, "=")
	}
	h[wire.HeaderNotes] = []string{strings.Join(words, ", ")}
}
