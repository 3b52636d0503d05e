package gateway

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
)

// A call is one request from a caller, from its key to its last byte. It owns
// its parts, and none of them points back at it.
type call struct {
	// Fixed at construction.
	gateway *Gateway
	opts    *Options
	table   *route.Table
	ctx     context.Context
	cancel  context.CancelCauseFunc

	// These belong to the call's own goroutine.
	in      request
	out     output
	record  ledger.Call
	held    ledger.Hold
	storing sync.WaitGroup // for what it has left at the provider to be recorded
	running *attempt       // held, and not yet entered in the record
	// ifCut is the call's ending if its answer reaches a ceiling that was lowered for a budget, and otherwise zero.
	ifCut   end.Ending
	settled atomic.Bool // other calls read it

	firstAttempt [1]ledger.Attempt // saves most records an allocation
}

func newCall(g *Gateway, in *request, w http.ResponseWriter) *call {
	c := &call{gateway: g, opts: &g.opts, table: g.routes.Load(), in: *in}
	c.ctx, c.cancel = context.WithCancelCause(in.http.Context())
	c.in.memory = footprint{ctx: c.ctx, allowance: g.opts.Memory, lease: g.opts.Memory.NewLease(in.key.ID)}
	c.out.init(c.ctx, w, in.http, in.dialect)
	c.record = ledger.Call{
		ID:        in.id,
		Key:       in.key.Name,
		Agent:     in.key.Agent,
		Dialect:   in.dialect.Name(),
		Op:        in.endpoint.Op.Name,
		StartedAt: in.receivedAt,
		Attempts:  c.firstAttempt[:0],
	}
	c.held = g.opts.Ledger.NewHold(in.key, &c.record)
	if parent := in.http.Header["Traceparent"]; len(parent) == 1 {
		c.record.TraceParent = parent[0]
		c.record.TraceState = strings.Join(in.http.Header["Tracestate"], ",")
	}
	return c
}

// interrupt may be called from any goroutine, until the call has left the gateway.
func (c *call) interrupt(why exchange.Interrupt) {
	c.cancel(why)
	c.out.unblock()
}

// serve takes the call to its end. PathErr is any fault in its path.
func (c *call) serve(pathErr error) {
	defer c.cleanUp()
	if pathErr != nil {
		c.fail(asFailure(pathErr))
		return
	}
	routes, failure := c.admit()
	if failure != nil {
		c.fail(failure)
		return
	}
	a, res, failure := c.tryRoutes(routes)
	if failure != nil {
		c.fail(failure)
		return
	}
	c.deliver(a, res)
}

const headerTags = "Finis-Tags"

// admit reads the request and finds its routes.
func (c *call) admit() ([]*route.Route, *wire.Failure) {
	var err error
	c.record.Tags, err = ledger.ParseTags(c.in.http.Header[headerTags]...)
	if err != nil {
		return nil, wire.Malformed(headerTags, err.Error())
	}
	if failure := c.readBody(); failure != nil {
		// An agent's turn has to hear of a call that a limit refused unread.
		return nil, cmp.Or(c.askObservers(), failure)
	}
	if failure := c.in.scan(); failure != nil {
		return nil, failure
	}
	if failure := c.findStoredModel(); failure != nil {
		return nil, failure
	}
	c.in.describe(&c.record, c.table)
	if failure := c.askObservers(); failure != nil {
		return nil, failure
	}
	model := c.in.facts.Model
	switch {
	case model == "":
		return nil, wire.Malformed("model", "the request names no model")
	case !isModelName(c.table, model):
		return nil, unknownModel(c.table)
	case !c.in.key.Allows(model):
		return nil, ownFailure(end.Auth, end.ModelNotAllowed, c.in.key.Forbidder(model).Label()+" may not use it")
	}
	routes := c.table.Resolve(model, c.in.dialect.Name())
	if len(routes) == 0 {
		return nil, unknownModel(c.table)
	}
	return c.findPrevious(routes)
}

func (c *call) askObservers() *wire.Failure {
	for _, o := range c.opts.Observers {
		if e := o.Admit(&c.record); e != nil {
			return &wire.Failure{Ending: *e}
		}
	}
	return nil
}

// deliver settles the call, and only then lets the caller have the answer's end.
func (c *call) deliver(a *attempt, res *exchange.Result) {
	defer res.Body.Release()
	c.in.release()
	c.ifCut = a.ifCut
	if instead := c.settle(res.Ending); instead != nil {
		c.fail(instead)
		return
	}
	closing := wire.Closing{
		Ending:     c.record.Ending,
		Usage:      res.Usage,
		WantsUsage: c.in.facts.WantsUsage,
		Amend:      res.Amend || c.record.Ending.Reason != res.Ending.Reason,
	}
	rest := a.answerer.finish(res, &closing)
	if a.target.Stream {
		c.out.endStream(rest, c.record.Ending, &c.record)
	} else {
		c.out.writeAnswer(rest, &c.record)
	}
}

// fail settles the call, and gives the caller an error.
func (c *call) fail(f *wire.Failure) {
	if instead := c.settle(f.Ending); instead != nil {
		f = instead
	}
	// An agent's own retries would only repeat those that finis has made.
	noRetry := c.in.key.Agent != "" && len(c.record.Attempts) > 0
	c.out.writeError(f, &c.record, noRetry)
}

// cleanUp is deferred. After a panic it still charges what was read, and settles.
func (c *call) cleanUp() {
	defer c.cancel(nil)
	defer c.in.memory.drop(bodyPart, attemptPart, answerPart, gatheredPart)
	defer c.out.close()
	defer c.in.release()
	p := recover()
	if p == nil {
		return
	}
	// The value is left out: it could hold content.
	c.opts.Log.Error("panic in a call",
		"call", c.record.ID, "type", fmt.Sprintf("%T", p), "stack", string(debug.Stack()))
	failure := ownFailure(end.Error, end.InternalError, "")
	if a := c.running; a != nil {
		c.recordAttempt(a, &exchange.Result{Outcome: a.answerer.abandon(failure.Ending)})
	}
	c.fail(failure)
}
