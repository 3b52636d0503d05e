package gateway

import (
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/bufpool"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/retry"
	"github.com/finis/finis/internal/provider/translate"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// maxPreamble is how much of a stream is held back for a failover. A Responses
// stream begins by repeating the request's tools, twice.
const maxPreamble = 1 << 20

// An attempt is a call on one route. It is the sink of its exchange.
type attempt struct {
	call     *call
	route    *route.Route
	target   wire.Target
	exchange exchange.Exchange
	bound    llm.Bound
	terms    wire.Terms
	started  time.Time

	// Set if the call is translated.
	body   *bufpool.Buffer
	back   *translate.Back
	writer *translate.Writer
	stop   string
	// counted is set if finis answers a count itself.
	counted bool
	// unusable is set if the answer came in a form that cannot be passed on.
	unusable bool

	tail      []sse.Frame
	committed bool // content has come, so there is no failing over
}

func (a *attempt) usageSoFar() llm.Usage {
	if u := a.exchange.Reading.Usage; u.Prompt() > 0 {
		return u
	}
	return llm.Usage{Input: a.exchange.InputTokens, Source: llm.Estimated}
}

func (a *attempt) release() {
	a.body.Release()
	a.body = nil
}

func (a *attempt) run() *exchange.Result {
	defer a.release()
	a.started = time.Now()
	if a.counted {
		return a.count()
	}
	if a.target.Stream {
		a.call.out.keepAlive()
	}
	res := a.exchange.Do(a.call.ctx)
	a.finish(res)
	return res
}

func (a *attempt) count() *exchange.Result {
	res := &exchange.Result{Body: bufpool.Get(0)}
	res.Ending, res.Answered = end.New(end.EndTurn, end.FromFinis), true
	res.Body.B = a.call.dialect.AppendCount(res.Body.B, a.exchange.InputTokens)
	return res
}

// finish adds to the result what only the caller's side knows.
func (a *attempt) finish(res *exchange.Result) {
	if a.unusable && res.Answered {
		res.Ending, res.Answered = wire.Broken(end.WrongDialect), false
	}
	if a.back != nil {
		if a.stop = a.back.Finish(&res.Outcome); len(res.Cut) > 0 {
			a.target.Notes.Add(llm.ToolCallWithheld, "")
		}
	}
}

// Unstreamed implements [exchange.Sink]. Such an answer cannot pass through, so
// it is written out as a translated one is.
func (a *attempt) Unstreamed() {
	if a.writer != nil {
		return
	}
	if a.unusable = a.call.parse() != nil; !a.unusable {
		a.back = translate.Unchanged(&a.target)
		a.listen()
	}
}

// Frame implements [exchange.Sink].
func (a *attempt) Frame(f sse.Frame, stage wire.Stage) {
	if a.unusable {
		return
	}
	c := a.call
	f.CRLF = f.CRLF || c.record.Dialect == llm.Gemini // like its keep-alives: Google's SDK cannot mix line ends
	if a.writer == nil && stage == wire.Tail {
		a.tail = append(a.tail, f.Clone())
	} else if a.writer == nil {
		out := c.out.buffer()
		for _, held := range a.tail { // one choice finished, and another goes on
			out.B = held.Append(out.B)
		}
		out.B, a.tail = f.Append(out.B), a.tail[:0]
	}
	if !a.committed && (a.exchange.Reading.HasContent() || c.out.size() > maxPreamble) {
		a.committed = true
		a.exchange.EndLoan()
		a.release()
		c.releaseRequest()
		c.out.announce(a.target.Notes)
	}
}

// Flush implements [exchange.Sink].
func (a *attempt) Flush() error {
	if !a.committed {
		return nil
	}
	return a.call.out.flush()
}

func (a *attempt) summary(res *exchange.Result) retry.Attempt {
	return retry.Attempt{
		Ending: res.Ending, Status: res.Status,
		// A failure that the model wrote its way to would be paid for again.
		Delivered: a.committed || res.Answered && res.Ending.Reason != end.ContextWindow,
		Final:     !res.Answered && res.Header.Get("X-Should-Retry") == "false",
	}
}

func (a *attempt) answered(res *exchange.Result) bool {
	if a.writer == nil {
		return res.Answered
	}
	return wire.Answered(a.call.dialect, &res.Outcome)
}

// deliver settles the call, and only then lets the caller have the answer's end.
func (a *attempt) deliver(res *exchange.Result) *wire.Failure {
	defer res.Body.Release()
	c := a.call
	c.releaseRequest()
	if failure := c.settle(res.Ending); failure != nil {
		return failure
	}
	closing := &wire.Closing{Ending: res.Ending, Usage: res.Usage, Stop: a.exchange.Reading.Stop, WantsUsage: c.facts.WantsUsage, Amend: res.Amend}
	switch {
	case a.writer != nil:
		if a.stop != "" {
			closing.Stop = a.stop
		}
		a.writer.Close(closing)
	case a.target.Stream:
		out := c.out.buffer()
		out.B = c.dialect.AppendTail(out.B, a.tail, closing)
	case res.Amend:
		out := c.out.buffer()
		out.B = c.dialect.AppendAmended(out.B, res.Body.B, closing)
	default:
		c.out.answer(res.Body.B, &c.record)
		return nil
	}
	if a.target.Stream {
		c.out.finish(&c.record)
	} else {
		c.out.answer(c.out.buffer().B, &c.record)
	}
	return nil
}
