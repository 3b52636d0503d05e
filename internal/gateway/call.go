package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/bufpool"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// A call is one request from a caller, from its key to its last byte.
type call struct {
	// Fixed at construction.
	g       *Gateway
	ctx     context.Context
	cancel  context.CancelCauseFunc
	req     *http.Request
	dialect wire.Dialect
	key     *keys.Key
	out     output

	// The call's own goroutine's.
	record   ledger.Call
	endpoint wire.Endpoint
	facts    wire.Facts
	body     *bufpool.Buffer // nil, like inbound and parsed, once failover is over
	inbound  wire.Inbound
	parsed   *wire.Parsed
	pending  *attempt // whose hold is open
	settled  bool
	first    [1]ledger.Attempt
}

func (g *Gateway) newCall(w http.ResponseWriter, r *http.Request, d wire.Dialect, key *keys.Key, id ledger.ID) *call {
	c := &call{g: g, req: r, dialect: d, key: key}
	c.ctx, c.cancel = context.WithCancelCause(r.Context())
	c.out.init(c.ctx, w, r, d)
	c.record = ledger.Call{ID: id, KeyID: key.ID, Key: key.Name, Agent: key.Agent, Dialect: d.Name(), StartedAt: time.Now(), Attempts: c.first[:0]}
	if parent := r.Header["Traceparent"]; len(parent) == 1 {
		c.record.TraceParent, c.record.TraceState = parent[0], strings.Join(r.Header["Tracestate"], ",")
	}
	return c
}

// interrupt may be called from any goroutine, until the call has left the gateway.
func (c *call) interrupt(why exchange.Interrupt) {
	c.cancel(why)
	c.out.hurry()
}

func (c *call) serve(refusal error) {
	c.g.enter(c)
	defer c.cleanUp()
	if refusal != nil {
		c.fail(asFailure(refusal))
		return
	}
	table := c.g.routes.Load()
	routes, failure := c.admit(table)
	if failure == nil {
		failure = c.dispatch(table, routes)
	}
	if failure != nil {
		c.fail(failure)
	}
}

func (c *call) cleanUp() {
	defer c.g.leave(c)
	defer c.cancel(nil)
	defer c.out.close()
	defer c.releaseRequest()
	if p := recover(); p != nil {
		// The value is left out: it could hold content.
		c.g.opts.Log.Error("panic in a call", "call", c.record.ID, "type", fmt.Sprintf("%T", p), "stack", string(debug.Stack()))
		failure := own(end.Error, end.InternalError, "")
		if a := c.pending; a != nil {
			c.book(a, &exchange.Result{Outcome: a.exchange.Abandon(failure.Ending)})
		}
		c.fail(failure)
	}
}

func (c *call) releaseRequest() {
	c.body.Release()
	c.body, c.inbound, c.parsed = nil, nil, nil
}

// admit reads the request and finds its routes.
func (c *call) admit(table *route.Table) ([]*route.Route, *wire.Failure) {
	if failure := c.scan(); failure != nil {
		return nil, failure
	}
	for _, o := range c.g.opts.Observers {
		if e := o.Admit(&c.record); e != nil {
			return nil, &wire.Failure{Ending: *e}
		}
	}
	switch {
	case c.facts.Model == "":
		return nil, wire.Malformed("model", "the request names no model")
	case c.record.Model == "":
		return nil, unknownModel()
	case !c.key.Allows(c.record.Model):
		return nil, own(end.Auth, end.ModelNotAllowed, "")
	}
	routes := table.Resolve(c.record.Model, c.dialect.Name())
	if len(routes) == 0 {
		return nil, unknownModel()
	}
	return routes, nil
}

func (c *call) scan() *wire.Failure {
	body, failure := c.readBody()
	if failure != nil {
		return failure
	}
	inbound, err := c.dialect.Scan(c.endpoint, body)
	if err != nil {
		return asFailure(err)
	}
	c.inbound, c.facts = inbound, *inbound.Facts()
	c.facts.Size = int64(len(body))
	c.facts.Stream = c.facts.Stream && c.endpoint.Op == wire.Generate
	for _, name := range [...]string{"X-Claude-Code-Session-Id", "Session-Id", "X-Session-Id"} {
		if id := c.req.Header[name]; len(id) > 0 {
			c.facts.Session([]byte(id[0]))
		}
	}
	if isModelName(c.facts.Model) {
		c.record.Model = c.facts.Model
	}
	c.record.Stream, c.record.Side = c.facts.Stream, c.key.Agent != "" && c.isSide()
	return nil
}

// isSide tells an agent's titles, compactions and counts from its main loop.
func (c *call) isSide() bool {
	if codex := c.req.Header.Get("X-Codex-Turn-Metadata"); strings.Contains(codex, `"request_kind"`) {
		return !strings.Contains(codex, `"request_kind":"turn"`)
	}
	return c.endpoint.Op != wire.Generate || !c.facts.Tools
}

// isModelName keeps a prompt in the wrong member out of the ledger.
func isModelName(s string) bool {
	return len(s) <= 200 && !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}

func unknownModel() *wire.Failure {
	return wire.Refuse(end.UnknownModel, "model", "GET /v1/models lists the names; PROVIDER/MODEL reaches any model of a configured provider")
}

// fail ends the call with an error.
func (c *call) fail(f *wire.Failure) {
	if instead := c.settle(f.Ending); instead != nil {
		f = instead
	}
	// An agent's own retries would only repeat those that finis has made.
	final := c.key.Agent != "" && len(c.record.Attempts) > 0
	c.out.fail(f, &c.record, final)
}

// settle commits the record and tells the observers, once. A failure is what
// the caller must get in place of e, and the record then says the same.
func (c *call) settle(e end.Ending) (failure *wire.Failure) {
	if c.settled {
		return nil
	}
	c.settled = true
	r := &c.record
	if e.Reason == end.User && e.Source == end.FromCaller {
		e.By = c.key.Name
	}
	r.Ending, r.DurationMS = e, time.Since(r.StartedAt).Milliseconds()
	r.Usage, r.Cost = total(r.Attempts)
	if err := c.g.opts.Ledger.Settle(r); errors.Is(err, ledger.ErrTakenOver) {
		failure = &wire.Failure{Ending: shuttingDown.Ending}
		r.Ending = failure.Ending
	} else if err != nil {
		c.g.opts.Log.Error("cannot settle a call yet", "call", r.ID, "error", err)
		if e.Group != end.Failed && e.Group != end.Stopped { // only an answer is withheld
			failure = own(end.Error, end.InternalAccounting, "")
			e = failure.Ending
		}
		c.g.opts.Ledger.Retell(r, e)
	}
	e = r.Ending
	for _, o := range c.g.opts.Observers {
		o.Ended(r)
	}
	if !e.Finished() {
		c.g.opts.Log.Warn("call did not finish", "call", r.ID, "reason", e.Reason, "next", e.Next, "source", e.Source, "code", e.Code,
			"native", e.Native, "key", r.Key, "model", r.Model, "attempts", len(r.Attempts), "duration_ms", r.DurationMS)
	}
	return failure
}

// total has no cost if the last attempt has no price and no earlier one cost anything.
func total(attempts []ledger.Attempt) (u llm.Usage, cost *money.USD) {
	if len(attempts) == 1 {
		return attempts[0].Usage, attempts[0].Cost
	}
	sum, priced := money.USD(0), true
	for _, a := range attempts {
		if u, priced = u.Add(a.Usage), a.Cost != nil; priced {
			sum = sum.Add(*a.Cost)
		}
	}
	if !priced && sum == 0 {
		return u, nil
	}
	return u, &sum
}
