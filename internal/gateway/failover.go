package gateway

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/retry"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A failover is one call's walk through its routes.
type failover struct {
	choice     route.Choice
	plan       retry.Plan // its routes are choice's, in the same order
	history    history
	workaround workaround
}

func newFailover(table *route.Table, routes []*route.Route, in *request) *failover {
	f := &failover{choice: table.Choose(routes, in.conversation(), in.receivedAt)}
	f.plan = retry.Plan{Backoff: retry.Default, Attempts: table.Attempts, Routes: make([]retry.Route, len(routes))}
	if in.key.Agent != "" {
		f.plan.Backoff, f.plan.Attempts = retry.ForAgents, table.AgentAttempts
	}
	for i, r := range f.choice.Routes {
		f.plan.Routes[i].Window = r.Model.ContextWindow
	}
	return f
}

// tryRoutes returns the attempt whose answer the caller is to get, or a failure if no route gives one.
func (c *call) tryRoutes(routes []*route.Route) (*attempt, *exchange.Result, *wire.Failure) {
	f := newFailover(c.table, routes, &c.in)
	for {
		a, place, failure := c.nextAttempt(f)
		if failure != nil {
			if len(c.opts.Said.Of(c.in.id)) > 0 {
				failure.CallID = c.in.id.String()
			}
			return nil, nil, failure
		}
		res := a.run(c.ctx)
		c.recordAttempt(a, res)
		if !c.applyRemedy(f, a, place, res) && f.accepts(a, place, res, c.out.committed) {
			f.workaround.learn(&c.in)
			return a, res, nil
		}
		res.Body.Release()
		c.out.retract()
		c.in.memory.drop(answerPart, gatheredPart)
	}
}

// nextAttempt returns an attempt whose worst case is held, and its route's place in the plan.
func (c *call) nextAttempt(f *failover) (*attempt, int, *wire.Failure) {
	for {
		place, wait, ok := f.plan.Next(time.Now())
		if !ok {
			return nil, 0, f.history.failure()
		}
		if !retry.Sleep(c.ctx, wait) {
			return nil, 0, &wire.Failure{Ending: exchange.Cause(c.ctx)}
		}
		r := f.routeAt(place, &c.in)
		owners := f.choice.Owners(r)
		a, refusal := prepare(&c.in, &c.out, r, owners, nil)
		if refusal != nil {
			c.in.memory.drop(attemptPart)
			f.history.skipped(r, refusal)
			f.plan.Skip(place)
			continue
		}
		a, refusal = c.fund(a, owners)
		if refusal != nil {
			f.history.failed(r, refusal)
			return nil, 0, f.history.failure()
		}
		if len(f.workaround.remedies) > 0 {
			a.target.Notes.Add(llm.Retried, "")
		}
		return a, place, nil
	}
}

// accepts reports whether the caller is to get this result as its answer, and otherwise plans what follows.
func (f *failover) accepts(a *attempt, place int, res *exchange.Result, committed bool) bool {
	// A failure that the model wrote its way to would be paid for again on another route.
	wroteItsWay := res.Answered && res.Ending.Reason != end.ContextWindow
	past := retry.Attempt{
		Ending:    res.Ending,
		Status:    res.Status,
		Delivered: committed || wroteItsWay,
		Final:     !res.Answered && res.Header.Get("X-Should-Retry") == "false",
	}
	now := time.Now()
	if res.Ending.Code == end.GatewayBusy {
		// The route is not to blame, and another's answer would be paid for and find no memory either.
		past.Delivered = true
	} else if !lacksEndpoint(a.target.Op, res) {
		a.route.Report(past, now)
	}

	tryLargerWindow := retry.Decide(past) == retry.Larger && f.plan.HasLarger(place)
	if a.answerer.canSay(&res.Outcome) && !tryLargerWindow {
		f.choice.Served(f.choice.Routes[place], now)
		return true
	}
	f.history.failed(a.route, failureOf(a, res))
	f.plan.Failed(place, past, now, rand.Float64())
	return false
}

// lacksEndpoint reports whether a route may have refused only because it does not serve the operation. That says
// nothing of its health, or one key's call to rerank could move everyone's conversations to another route.
func lacksEndpoint(op wire.Operation, res *exchange.Result) bool {
	if op == wire.Generate || res.Ending.Reason == end.UsageLimit {
		return false
	}
	return res.Ending.Code == end.ModelUnavailable || res.Ending.Code == end.WrongDialect ||
		res.Status == http.StatusForbidden || res.Status == http.StatusNotImplemented
}

func failureOf(a *attempt, res *exchange.Result) *wire.Failure {
	failure := res.Failure(a.route.Upstream)
	failure.RequestID = res.RequestID()
	if res.Fault != nil {
		failure.Diagnosis = res.Fault.Diagnosis
	}
	return failure
}

// A history is what each route has said, for a call that may fail everywhere.
type history struct {
	lastFailure *wire.Failure // of an attempt
	bestRefusal *wire.Failure // of a route that was skipped
	lines       []string
}

func (h *history) add(r *route.Route, e end.Ending) {
	line := r.String() + ": " + string(e.Reason)
	if e.Code != "" {
		line += " " + string(e.Code)
	}
	h.lines = append(h.lines, line)
}

func (h *history) failed(r *route.Route, f *wire.Failure) {
	h.add(r, f.Ending)
	h.lastFailure = f
}

// skipped keeps the refusal that is easiest to meet: the first, or one of its kind with a higher limit.
func (h *history) skipped(r *route.Route, f *wire.Failure) {
	h.add(r, f.Ending)
	best := h.bestRefusal
	if best == nil || f.Ending.Code == best.Ending.Code && f.Ending.Limit > best.Ending.Limit {
		h.bestRefusal = f
	}
}

// failure is the last attempt's, or a refusal if no attempt was made.
func (h *history) failure() *wire.Failure {
	f := cmp.Or(h.lastFailure, h.bestRefusal)
	if len(h.lines) > 1 {
		f.Detail = strings.TrimPrefix(f.Detail+"; routes: "+strings.Join(h.lines, ", "), "; ")
	}
	return f
}
