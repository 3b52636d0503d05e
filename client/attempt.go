package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/finis/finis/internal/base/bufpool"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/translate"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// Do makes one attempt. It always asks for a stream, so that a dead provider is
// noticed and an answer that breaks off is kept.
func (e *Endpoint) Do(ctx context.Context, call *Call) (*Result, error) {
	a := attempt{upstream: e.upstream.For(call.Model), call: call, facts: measure(&call.Request)}
	a.target = &wire.Target{Provider: e.upstream.Name, Model: e.model(call.Model), Stream: true}
	body := bufpool.Get(int(a.facts.Size + a.facts.Size/4))
	defer body.Release()
	mapper, failure := a.write(body)
	if failure != nil {
		res := &Result{Ending: failure.Ending, Cost: new(money.USD)}
		return res, res.failure(errors.New(failure.Detail))
	}
	return a.send(ctx, body.B, mapper)
}

// An attempt is one call on its way to one provider.
type attempt struct {
	upstream *exchange.Upstream
	call     *Call
	facts    *wire.Facts
	target   *wire.Target
}

// write puts the request into body, and returns what maps the answer back to it.
func (a *attempt) write(body *bufpool.Buffer) (*translate.ResponseMapper, *wire.Failure) {
	switch {
	case a.call.Model == "":
		return nil, wire.Malformed("model", "the request names no model")
	case a.call.MaxTokens < 0:
		return nil, wire.Malformed("max_tokens", "it is negative")
	case !a.upstream.Serves(a.target):
		return nil, wire.Malformed("model", "the name cannot go in a URL")
	}
	if failure := a.facts.Preflight(a.target, a.upstream.Wire.Limits().NeedsCeiling); failure != nil {
		return nil, failure
	}
	written, mapper, err := translate.Request(body.B, &a.call.Request, a.upstream.Wire, a.target)
	body.B = written
	if err != nil {
		failure, _ := errors.AsType[*wire.Failure](err)
		return nil, cmp.Or(failure, wire.Malformed("", "the request cannot be written"))
	}
	return mapper, nil
}

func (a *attempt) send(ctx context.Context, body []byte, mapper *translate.ResponseMapper) (*Result, error) {
	answer := &collector{emit: a.call.Emit}
	answer.Origin = llm.State{Provider: a.target.Provider, Dialect: a.upstream.Dialect}
	reading := &wire.Reading{}
	mapper.Listen(reading, answer)
	demand := a.facts.Demand(a.target)
	req := &exchange.Request{Target: a.target, Body: [][]byte{body}, InputTokens: demand.Likely(a.facts)}

	started := time.Now()
	got := a.upstream.Do(ctx, req, reading, answer)
	mapper.Finish(&got.Outcome)
	gateway := readGatewayReport(got)
	gateway.correct(&got.Outcome)

	res := a.result(got, &gateway, time.Since(started))
	res.Message = llm.Message{Role: llm.Assistant, Parts: answer.All()}
	if a.call.accepts(res.Ending) {
		return a.call.conclude(res, nil)
	}
	err := res.failure(got.Err)
	err.final = got.Header.Get("X-Should-Retry") == "false"
	err.exhausted = gateway.gaveUp(&got.Outcome, reading.HasContent())
	return res, err
}

func (a *attempt) result(got *exchange.Result, gateway *gatewayReport, took time.Duration) *Result {
	ownCost := got.Charge(a.target, a.facts.Terms())
	res := &Result{Ending: got.Ending, Notes: a.target.NotesWith(slices.Concat(got.Notes, gateway.notes))}
	for _, c := range got.Cut {
		res.Partial = append(res.Partial, PartialCall{ID: c.ID, Name: c.Name, Raw: string(c.Args)})
	}
	res.Attempts = []Attempt{{
		Provider:  a.target.Provider,
		Model:     a.call.Model,
		Ending:    got.Ending,
		Status:    got.Status,
		RequestID: cmp.Or(gateway.callID, got.RequestID()),
		Usage:     got.Usage,
		Cost:      cmp.Or(gateway.cost, ownCost),
		Duration:  took,
		Labels:    a.call.Labels,
		Err:       got.Err,
	}}
	res.sum()
	return res
}
