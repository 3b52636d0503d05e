// Package exchange makes one HTTP request to a provider and reads its answer to
// the end. The gateway and the Go client both call providers through it.
//
// Data flows one way. A [Request] goes in, and is wrapped for the provider's
// [Platform], signed with its [Credential] and sent. The answer goes through a
// [wire.Reading] to a [Sink], and a [Result] comes out.
package exchange

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/bufpool"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/wire"
)

// Limits on what a provider sends.
const (
	maxAnswer    = 256 << 20
	maxErrorBody = 64 << 10
)

// A Request is what one attempt sends.
type Request struct {
	Target *wire.Target
	// Body is lent. Its bytes are the caller's again once the sink gets its
	// first frame, or [Upstream.Do] returns.
	Body [][]byte
	// Forwarded holds the caller's headers that go with the body, or is nil.
	// The provider's own headers are added to it.
	Forwarded http.Header
	// InputTokens is the estimate to charge if the provider gives no count.
	InputTokens int64
	// Memory, if set, is asked for the memory that the answer takes.
	Memory Memory
	// HeaderSink, if set, gets the answer's header before anything is read.
	HeaderSink HeaderSink
}

// A HeaderSink may keep the header, and must not change it.
type HeaderSink interface{ Header(http.Header) }

// A Memory bounds what answers take. Its error ends the exchange, as its [Interrupt] says.
type Memory interface {
	// Resize is called before the answer's buffers come to take so many bytes,
	// of which at most unread are then decoded at once.
	Resize(buffers, unread int) error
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
	// Account is what a finis gateway put in its stream's [wire.AccountEvent], if it was asked to.
	Account string
	// Body is a buffered answer, to be released.
	Body *bufpool.Buffer
	// FirstToken is how long the first content of a stream took.
	FirstToken time.Duration
	// Said is the message of the provider's error, without secrets. It may quote the prompt.
	Said string
	// Relayed is Said, if the provider is set to relay it to the caller.
	Relayed string
	// Err is the transport's error, the credential's or the context's cause. It may name an address.
	Err error

	// refusal is set if the provider's platform could not serve the request, so that nothing was sent.
	refusal *wire.Failure
}

var requestIDHeaders = [...]string{
	"Request-Id", "X-Request-Id", "Apim-Request-Id", "X-Amzn-Requestid", "X-Goog-Request-Id",
	"Mistral-Correlation-Id", "Cf-Ray",
}

// RequestID returns the id by which the provider's support knows the request, if it gave one.
func (r *Result) RequestID() string {
	for _, name := range requestIDHeaders {
		if values := r.Header[name]; len(values) > 0 {
			return wire.SafeToken([]byte(values[0]))
		}
	}
	return ""
}

// Failure returns the result as an error for the caller.
func (r *Result) Failure(u *Upstream) *wire.Failure {
	if r.refusal != nil {
		return r.refusal
	}
	f := &wire.Failure{Ending: r.Ending, Relayed: r.Relayed, Dialect: u.Dialect}
	if r.Status >= http.StatusMultipleChoices {
		f.Status = r.Status
	}
	return f
}

// An exchange is the state of one call of [Upstream.Do]. It lives on the heap
// with its result and its pump, so that an open stream's stack stays at 8 KB.
type exchange struct {
	upstream    *Upstream
	target      *wire.Target
	inputTokens int64
	memory      Memory // or nil
	reading     *wire.Reading
	started     time.Time

	body     loan
	secret   *Secret                   // what the request was signed with, if the provider has a Credential
	conn     atomic.Pointer[connInUse] // nil until the request has a connection
	watchdog watchdog
	pump     pump
	result   Result
}

// Do sends the request and reads the answer into reading, whose listener gets
// the content. The sink is needed only for a stream. Every outcome is a Result.
func (u *Upstream) Do(ctx context.Context, req *Request, reading *wire.Reading, sink Sink) *Result {
	x := &exchange{upstream: u, target: req.Target, inputTokens: req.InputTokens, reading: reading, started: time.Now()}
	x.memory = req.Memory
	header, refusal := x.prepare(req)
	if refusal != nil {
		x.result.Ending = refusal.Ending
		x.result.Err = errors.New(cmp.Or(refusal.Detail, "nothing was sent"))
		x.result.refusal = refusal
		return &x.result
	}
	x.result.Notes = reading.Notes // for a result that has no answer to judge
	defer x.body.end()
	ctx = x.watchdog.start(ctx, u.Timeouts, x.target, x.body.size)
	defer x.watchdog.stop()

	resp, err := x.send(ctx, header)
	if err != nil {
		x.judgeUnanswered(ctx, err)
		return &x.result
	}
	defer resp.Body.Close()
	if req.HeaderSink != nil {
		req.HeaderSink.Header(resp.Header)
	}
	x.read(ctx, resp, sink)
	x.redact()
	return &x.result
}

func (x *exchange) read(ctx context.Context, resp *http.Response, sink Sink) {
	if x.upstream.Platform != nil {
		_ = x.resize(0, 0) // giving memory back cannot fail
	}
	x.result.Status = resp.StatusCode
	x.result.Header = resp.Header
	switch {
	case resp.StatusCode/100 != 2:
		x.readError(resp)
	case x.target.Stream:
		x.judge(ctx, x.readStream(resp, sink))
	default:
		x.judge(ctx, x.readBuffered(resp))
	}
	x.result.Trailer = resp.Trailer
}

func (x *exchange) readError(resp *http.Response) {
	timer := time.AfterFunc(errorBodyTimeout, func() { resp.Body.Close() })
	defer timer.Stop()
	body, _ := bufpool.ReadAll(resp.Body, -1, maxErrorBody, nil) // the status stands without it
	defer body.Release()
	fault := wire.ParseFault(body.B)
	x.result.Fault = &fault
	x.result.Ending = fault.Ending(resp.StatusCode, resp.Header, time.Now())
}

func (x *exchange) readBuffered(resp *http.Response) error {
	source := &steadyBody{body: resp.Body, idle: x.upstream.Timeouts.Idle}
	defer source.stop()
	body, err := bufpool.ReadAll(source, resp.ContentLength, maxAnswer, func(total int) error {
		return x.resize(total, 0)
	})
	x.result.Body = body
	if errors.Is(err, bufpool.ErrTooLarge) {
		return errTooLarge
	}
	if err != nil {
		return err
	}
	if err := x.resize(cap(body.B), len(body.B)); err != nil {
		return err
	}
	if platform := x.upstream.Platform; platform != nil {
		body.B = platform.Answer(x.target, body.B)
	}
	decoder := x.newDecoder()
	if !x.reading.Raw(decoder, resp.Header.Get("Content-Type"), body.B) {
		x.reading.Body(decoder, body.B)
	}
	return nil
}

func (x *exchange) resize(buffers, unread int) error {
	if x.memory == nil {
		return nil
	}
	return x.memory.Resize(buffers, unread)
}

func (x *exchange) newDecoder() wire.Decoder {
	return x.target.Op.NewDecoder(x.upstream.Wire, x.reading)
}

// judge takes the error that stopped the reading, or nil at a clean end.
func (x *exchange) judge(ctx context.Context, err error) {
	c := x.circumstances()
	if err != nil {
		c.Break, x.result.Err = interruption(ctx, err)
	}
	if x.mayHaveFilledWindow() {
		c.Window = x.askWindow(ctx)
	}
	x.result.Outcome = x.reading.Judge(c)
}

// billableAfter is how long a provider must have had a request before a broken
// connection is taken for lost work, and not for one that was closing anyway.
const billableAfter = 2 * time.Second

// judgeUnanswered sets the result of a request that got no headers.
func (x *exchange) judgeUnanswered(ctx context.Context, err error) {
	res := &x.result
	res.Ending, res.Err = interruption(ctx, err)
	canceled := ctx.Err() != nil
	conn := x.conn.Load()
	mayHaveArrived := conn != nil && (canceled || !conn.wasDead(err))
	switch {
	case mayHaveArrived && (canceled || time.Since(conn.since) >= billableAfter):
		c := x.circumstances()
		c.Break = res.Ending
		res.Outcome = x.reading.Judge(c) // which estimates what the provider may bill
	case !canceled:
		res.Ending = notSent(err)
	}
	if missing, ok := errors.AsType[*CredentialError](err); ok {
		res.Said = x.secrets().scrub(missing.Error())
	}
}

func (x *exchange) circumstances() wire.Circumstances {
	return wire.Circumstances{
		Target: x.target, InputTokens: x.inputTokens, Header: x.result.Header, Started: x.started, Now: time.Now(),
	}
}

// Abandon judges what was read of an exchange that a panic ended.
func Abandon(req *Request, reading *wire.Reading, why end.Ending) wire.Outcome {
	reading.Listener = nil
	c := wire.Circumstances{Target: req.Target, InputTokens: req.InputTokens, Break: why, Now: time.Now()}
	o := reading.Judge(c)
	o.Ending = why
	o.Answered = false
	return o
}
