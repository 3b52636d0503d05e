// Package exchange makes one HTTP request to a provider and reads its answer to
// the end. The gateway and the Go client both call providers through it.
package exchange

import (
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/bufpool"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/wire"
)

// Limits on what a provider sends.
const (
	maxAnswer = 256 << 20
	maxError  = 64 << 10
)

// An Exchange is one attempt. Set the exported fields, then call [Exchange.Do] once.
type Exchange struct {
	Upstream *Upstream
	Target   *wire.Target
	// Body is consumed. Its bytes are free again after Do or [Exchange.EndLoan].
	Body [][]byte
	// Forwarded holds the caller's headers that go with the body, or is nil.
	Forwarded http.Header
	// InputTokens is the estimate to charge if the provider gives no count.
	InputTokens int64
	// Reading gathers the answer. Set its Listener to get the content.
	Reading wire.Reading
	// Sink gets a stream's frames.
	Sink Sink

	// These are not on the stack, so that an open stream's stays at 8 KB.
	result Result
	pump   pump

	started   time.Time
	loan      *loan
	watch     watchdog
	connected atomic.Bool
	window    int64 // as the server gives it, if it was asked
}

// A Sink takes a stream, after the reading has.
type Sink interface {
	// Unstreamed is called if the answer is one plain body instead. The reading
	// then takes that as a buffered answer, and it is the only frame.
	Unstreamed()
	// Frame gets each frame but a fatal one. The frame is valid during the call only.
	Frame(f sse.Frame, stage wire.Stage)
	// Flush is called once for each read that more reads will follow. An error
	// ends the exchange: as its [Interrupt] says, or else as a hang-up.
	Flush() error
}

// A Result is how an exchange went.
type Result struct {
	wire.Outcome
	// Status and Header are the provider's, and are zero if it sent none.
	Status int
	Header http.Header
	// Trailer is set if the body was read to its end.
	Trailer http.Header
	// Body is a buffered answer, to be released.
	Body *bufpool.Buffer
	// FirstToken is how long the first content of a stream took.
	FirstToken time.Duration
	// Relayed is the provider's message, if the provider is set to relay it.
	Relayed string
	// Err is the transport's error or the context's cause. It may name an address.
	Err error
}

// Do sends the request and reads the answer. Every outcome is a Result.
func (x *Exchange) Do(ctx context.Context) *Result {
	x.started = time.Now()
	u, res := x.Upstream, &x.result
	var size int64
	for _, piece := range x.Body {
		size += int64(len(piece))
	}
	ctx = x.watch.start(ctx, u.Timeouts, x.Target, size)
	defer x.watch.stop()
	defer x.EndLoan()
	resp, err := x.send(ctx, size)
	if err != nil {
		x.unanswered(ctx, err, res)
		return res
	}
	defer resp.Body.Close()

	res.Status, res.Header = resp.StatusCode, resp.Header
	switch {
	case resp.StatusCode/100 != 2:
		x.refused(resp, res)
	case x.Target.Stream:
		x.judge(ctx, x.newPump(resp.Body).run(resp.Body, len(resp.Trailer) > 0), res)
	default:
		x.judge(ctx, x.readWhole(resp, res), res)
	}
	res.Trailer = resp.Trailer
	u.redact(res)
	return res
}

func (x *Exchange) send(ctx context.Context, size int64) (*http.Response, error) {
	u, body := x.Upstream, x.Body
	to, header := u.url(x.Target), u.header
	if len(x.Forwarded) > 0 {
		header = u.complete(x.Forwarded)
	}
	x.Body, x.Forwarded = nil, nil
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if u.plain != nil {
		conn, err := u.plain.get(ctx)
		if err != nil {
			return nil, err
		}
		x.connected.Store(true)
		return u.plain.post(ctx, conn, to, header, body, size)
	}
	req := http.Request{Method: http.MethodPost, URL: to, Header: header, ContentLength: size}
	x.loan = attach(&req, body)
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { x.connected.Store(true) }}
	return u.Transport.RoundTrip(req.WithContext(httptrace.WithClientTrace(ctx, trace)))
}

// EndLoan lets a sink have the body's bytes back while the answer goes on.
func (x *Exchange) EndLoan() { x.loan.Close() }

func (x *Exchange) refused(resp *http.Response, res *Result) {
	defer time.AfterFunc(errorBodyWait, func() { resp.Body.Close() }).Stop()
	body, _ := bufpool.ReadAll(io.LimitReader(resp.Body, maxError), -1) // the status stands without it
	defer body.Release()
	fault := wire.ParseFault(body.B)
	res.Fault, res.Ending = &fault, fault.Ending(resp.StatusCode, resp.Header, time.Now())
}

func (x *Exchange) readWhole(resp *http.Response, res *Result) (err error) {
	body := &steadyBody{body: resp.Body, idle: x.Upstream.Timeouts.Idle}
	defer body.stop()
	res.Body, err = bufpool.ReadAll(io.LimitReader(body, maxAnswer+1), resp.ContentLength)
	switch {
	case err != nil:
		return err
	case len(res.Body.B) > maxAnswer:
		return errTooLarge
	}
	x.Reading.Body(x.Upstream.Wire.NewDecoder(x.Target.Op, &x.Reading), res.Body.B)
	return nil
}

// judge takes the error that stopped the reading, or nil at a clean end.
func (x *Exchange) judge(ctx context.Context, err error, res *Result) {
	var broke end.Ending
	if err != nil {
		broke, res.Err = interruption(ctx, err)
	}
	if x.mayHaveFilled(res.Header) {
		x.window = x.askWindow(ctx)
	}
	res.Outcome = x.outcome(broke, res.Header)
}

func (x *Exchange) outcome(broke end.Ending, h http.Header) wire.Outcome {
	return x.Reading.Judge(wire.Circumstances{
		Target: x.Target, InputTokens: x.InputTokens, Break: broke, Header: h, Started: x.started, Now: time.Now(), Window: x.window,
	})
}

// Abandon judges what was read of an exchange that a panic ended.
func (x *Exchange) Abandon(why end.Ending) wire.Outcome {
	x.Reading.Listener = nil
	o := x.outcome(why, nil)
	o.Ending, o.Answered = why, false
	return o
}
