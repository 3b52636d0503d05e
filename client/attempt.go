package client

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/bufpool"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/translate"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// Do makes one attempt. It always asks for a stream, so that a dead provider is
// noticed and an answer that breaks off is kept.
func (e *Endpoint) Do(ctx context.Context, call *Call) (*Result, error) {
	target := &wire.Target{Provider: e.upstream.Name, Model: e.model(call.Model), Stream: true}
	facts := measure(&call.Request)
	body := bufpool.Get(int(facts.Size + facts.Size/4))
	defer body.Release()
	back, failure := e.write(body, call, target, facts)
	if failure != nil {
		res := &Result{Ending: failure.Ending, Cost: new(money.USD)}
		return res, res.failure(errors.New(failure.Detail))
	}

	answer := &collector{emit: call.Emit, Parts: wire.Parts{Origin: llm.State{Provider: target.Provider, Dialect: e.upstream.Dialect}}}
	x := &exchange.Exchange{Upstream: e.upstream, Target: target, Body: [][]byte{body.B}, InputTokens: facts.InputTokens(), Sink: answer}
	back.To, x.Reading.Listener = answer, back
	started := time.Now()
	got := x.Do(ctx)
	back.Finish(&got.Outcome)
	takeAccount(got)
	cost := got.Charge(target, facts.Terms())

	res := &Result{Ending: got.Ending, Message: llm.Message{Role: llm.Assistant, Parts: answer.All()}, Notes: target.Notes}
	for _, c := range got.Cut {
		res.Partial = append(res.Partial, PartialCall{ID: c.ID, Name: c.Name, Raw: string(c.Args)})
	}
	a := Attempt{
		Provider: target.Provider, Model: call.Model, Ending: got.Ending, Status: got.Status, RequestID: requestID(got.Header),
		Usage: got.Usage, Cost: cost, Duration: time.Since(started), Labels: call.Labels, Err: got.Err,
	}
	viaGateway := hearGateway(got, &a, &res.Notes)
	res.Attempts = []Attempt{a}
	res.sum()
	if call.accepts(res.Ending) {
		return call.conclude(res, nil)
	}
	err := res.failure(got.Err)
	err.final = got.Header.Get("X-Should-Retry") == "false"
	// A gateway retries what its providers do, but only until content has gone out.
	keyLimit := got.Ending.Code == end.RequestsPerMinute || got.Ending.Code == end.TooManyCalls
	err.tried = viaGateway && got.Fault != nil && !x.Reading.HasContent() && !keyLimit
	return res, err
}

func (e *Endpoint) write(body *bufpool.Buffer, call *Call, t *wire.Target, facts *wire.Facts) (back *translate.Back, failure *wire.Failure) {
	switch {
	case call.Model == "":
		return nil, wire.Malformed("model", "the request names no model")
	case call.MaxTokens < 0:
		return nil, wire.Malformed("max_tokens", "it is negative")
	case !e.upstream.Serves(t):
		return nil, wire.Malformed("model", "the name cannot go in a URL")
	}
	if failure = facts.Preflight(t, e.upstream.Wire.Limits().NeedsCeiling); failure != nil {
		return nil, failure
	}
	var err error
	if body.B, back, err = translate.Request(body.B, &call.Request, e.upstream.Wire, t); err != nil {
		failure, _ = errors.AsType[*wire.Failure](err)
		return nil, cmp.Or(failure, wire.Malformed("", "the request cannot be written"))
	}
	return back, nil
}

// measure gathers of a request what the gateway scans from a body.
func measure(req *llm.Request) *wire.Facts {
	f := &wire.Facts{Ceiling: req.MaxTokens, CeilingParam: "max_tokens", Stops: int64(len(req.Stop)), StopParam: "stop"}
	for _, t := range req.Tools {
		f.Size += int64(len(t.Name) + len(t.Description) + len(t.Schema))
	}
	for _, m := range req.Messages {
		measureParts(f, m.Parts)
	}
	return f
}

func measureParts(f *wire.Facts, parts []llm.Part) {
	const framing = 16
	for _, p := range parts {
		f.Size += int64(framing + len(p.Text))
		switch {
		case p.Media != nil:
			f.Size += int64(len(p.Media.Base64))
			f.AddMedia(wire.KindOf(p.Media.Type), len(p.Media.Base64))
		case p.Call != nil:
			f.Size += int64(len(p.Call.Name) + len(p.Call.Args))
		case p.Result != nil:
			f.Size += int64(len(p.Result.Quoted))
			measureParts(f, p.Result.Parts)
		}
	}
}

func requestID(h http.Header) string {
	return wire.Word([]byte(cmp.Or(h.Get(wire.HeaderCallID), h.Get("Request-Id"), h.Get("X-Request-Id"))))
}

// takeAccount prefers a finis gateway's ending and usage to those read from its
// answer, unless that would make a success of what did not arrive as one.
func takeAccount(got *exchange.Result) {
	account, ok := wire.ReadAccount(cmp.Or(got.Trailer.Get(wire.HeaderAccount), got.Header.Get(wire.HeaderAccount)))
	if !ok {
		return
	}
	if got.Usage = account.Usage; got.Ending.Finished() || !account.Ending.Finished() {
		got.Ending = account.Ending
	}
}

// hearGateway takes a finis gateway's word on the cost and the notes, if one answered.
func hearGateway(got *exchange.Result, a *Attempt, notes *llm.Notes) bool {
	if got.Header.Get(wire.HeaderCallID) == "" {
		return false
	}
	if cost, err := money.Parse(cmp.Or(got.Trailer.Get(wire.HeaderCost), got.Header.Get(wire.HeaderCost))); err == nil {
		a.Cost = &cost
	}
	for note := range strings.SplitSeq(got.Header.Get(wire.HeaderNotes), ", ") {
		if code, param, _ := strings.Cut(note, "="); code != "" {
			notes.Add(llm.NoteCode(wire.Word([]byte(code))), wire.Word([]byte(param)))
		}
	}
	return true
}

func hostOf(base string) string {
	if u, err := url.Parse(base); err == nil {
		return u.Host
	}
	return ""
}

// A collector keeps an answer's content and shows it as it comes.
type collector struct {
	wire.Parts
	emit func(Event) bool
	left bool // the caller has stopped listening
}

var errLeft = errors.New("the caller stopped reading")

func (c *collector) show(e Event) { c.left = c.left || !c.emit(e) }

func (c *collector) Text(delta []byte) {
	if c.Parts.Text(delta); c.emit != nil {
		c.show(Event{Kind: Text, Text: string(delta)})
	}
}

func (c *collector) Reasoning(delta []byte) {
	if c.Parts.Reasoning(delta); c.emit != nil {
		c.show(Event{Kind: Reasoning, Text: string(delta)})
	}
}

func (c *collector) Call(call *wire.Call) {
	if c.Parts.Call(call); c.emit != nil {
		c.show(Event{Kind: ToolCall, Call: &llm.ToolCall{ID: call.ID, Name: call.Name, Args: call.Args}})
	}
}

func (c *collector) Unstreamed() {}

func (c *collector) Frame(sse.Frame, wire.Stage) {}

func (c *collector) Flush() error {
	if c.left {
		return errLeft
	}
	return nil
}
