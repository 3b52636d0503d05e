package gateway

import (
	"math/rand/v2"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/retry"
	"github.com/finis/finis/internal/provider/wire"
)

// A search is a call's way through its routes.
type search struct {
	choice route.Choice
	plan   retry.Plan
	trail
}

// dispatch tries routes until one answers, and returns a failure if none does.
func (c *call) dispatch(table *route.Table, routes []*route.Route) *wire.Failure {
	s := c.newSearch(table, routes)
	for {
		a, i, failure := c.next(s)
		if failure != nil {
			return failure
		}
		res := a.run()
		if c.book(a, res); s.accepts(a, i, res) {
			return a.deliver(res)
		}
		res.Body.Release()
		c.out.retract()
	}
}

func (c *call) newSearch(table *route.Table, routes []*route.Route) *search {
	s := &search{choice: table.Choose(routes, c.conversation(), c.record.StartedAt)}
	s.plan = retry.Plan{Backoff: retry.Default, Attempts: table.Attempts, Routes: make([]retry.Route, len(s.choice.Routes))}
	for i, r := range s.choice.Routes {
		s.plan.Routes[i].Window = r.Model.ContextWindow
	}
	return s
}

// next returns an attempt whose worst case is held, and its route's place in the plan.
func (c *call) next(s *search) (*attempt, int, *wire.Failure) {
	for {
		i, wait, ok := s.plan.Next(time.Now())
		if !ok {
			return nil, 0, s.failure()
		}
		if !retry.Sleep(c.ctx, wait) {
			return nil, 0, &wire.Failure{Ending: exchange.Cause(c.ctx)}
		}
		r := s.choice.Routes[i]
		a, refusal := c.prepare(r, &s.choice)
		if refusal != nil {
			s.skipped(r, refusal)
			s.plan.Skip(i)
			continue
		}
		if refusal := c.hold(a); refusal != nil {
			a.release()
			s.failed(r, refusal)
			return nil, 0, s.failure()
		}
		return a, i, nil
	}
}

// accepts reports whether the caller is to get this answer, and otherwise plans what follows.
func (s *search) accepts(a *attempt, i int, res *exchange.Result) bool {
	r, now, past := a.route, time.Now(), a.summary(res)
	r.Report(past, now)
	if a.answered(res) && (retry.Decide(past) != retry.Larger || !s.plan.HasLarger(i)) {
		s.choice.Served(r, now)
		return true
	}
	s.failed(r, res.Failure(r.Upstream))
	s.plan.Failed(i, past, now, rand.Float64())
	return false
}

func (c *call) conversation() route.Conversation {
	conversation := route.Conversation{Size: c.facts.Size}
	if id := c.facts.Conversation(); id != 0 {
		conversation.ID = uint64(c.key.ID)<<32 | uint64(id)
	}
	return conversation
}

// A trail is what each route has said, for a call that may fail everywhere.
type trail struct {
	last, refusal *wire.Failure
	lines         []string
}

func (t *trail) add(r *route.Route, e end.Ending) {
	line := r.String() + ": " + string(e.Reason)
	if e.Code != "" {
		line += " " + string(e.Code)
	}
	t.lines = append(t.lines, line)
}

func (t *trail) failed(r *route.Route, f *wire.Failure) {
	t.add(r, f.Ending)
	t.last = f
}

// skipped keeps the refusal that is easiest to meet.
func (t *trail) skipped(r *route.Route, f *wire.Failure) {
	t.add(r, f.Ending)
	if t.refusal == nil || f.Ending.Code == t.refusal.Ending.Code && f.Ending.Limit > t.refusal.Ending.Limit {
		t.refusal = f
	}
}

// failure is the last attempt's, or preflight's if there was none.
func (t *trail) failure() *wire.Failure {
	f := t.last
	if f == nil {
		f = t.refusal
	}
	if len(t.lines) > 1 {
		f.Detail = strings.TrimPrefix(f.Detail+"; routes: "+strings.Join(t.lines, ", "), "; ")
	}
	return f
}
