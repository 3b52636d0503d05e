package gateway

import (
	"hash/crc32"
	"time"

	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/operation"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A provider that rejects the form of a request, such as a field or the order of roles, gets it again in a form that
// means the same. A rejection is free and quick, so such a try does not count among the call's attempts.

// maxRemedies is for a server that names one fault at a time.
const maxRemedies = 5

// A workaround is the remedies that one call has applied to the route that it is trying.
type workaround struct {
	// route has the remedies applied. It is nil until there is one.
	route    *route.Route
	place    int
	remedies []wire.Remedy
}

func (r *request) asCase() route.Case {
	return route.Case{KeyID: r.key.ID, KeyName: r.key.Name, Settings: r.facts.Settings}
}

// routeAt returns the route at a place in the plan, as this call is to use it.
func (f *failover) routeAt(place int, in *request) *route.Route {
	if f.workaround.route != nil && f.workaround.place == place {
		return f.workaround.route
	}
	f.workaround = workaround{}
	caller := in.dialect.Name()
	if op := in.endpoint.Op; op != wire.Generate && operation.Dialect(op) != llm.Responses {
		caller = ""
	}
	c := in.asCase()
	return f.choice.Routes[place].For(caller, &c, in.receivedAt)
}

// applyRemedy reports whether a failed attempt has a remedy, which the next attempt then has.
func (c *call) applyRemedy(f *failover, a *attempt, place int, res *exchange.Result) bool {
	if res.Fault == nil || c.out.committed || len(f.workaround.remedies) == maxRemedies {
		return false
	}
	remedies := res.Fault.Diagnosis.Remedies(&a.target)
	if len(remedies) == 0 {
		return false
	}
	rejected, _, _ := c.dryRun(f, a.route)
	for _, remedy := range remedies {
		remedied := a.route.With(&remedy)
		// The error may be about something that the request lacks, and the same bytes would fail the same way.
		if sum, notes, ok := c.dryRun(f, remedied); ok && sum != rejected {
			remedy.KeepDropped(notes)
			f.history.failed(a.route, failureOf(a, res)) // the next try may be refused before it is sent
			f.workaround.route = remedied
			f.workaround.place = place
			f.workaround.remedies = append(f.workaround.remedies, remedy)
			return true
		}
	}
	return false
}

// dryRun returns a checksum of the request that a route would get, and the notes on it.
func (c *call) dryRun(f *failover, r *route.Route) (sum uint32, notes llm.Notes, ok bool) {
	defer c.in.memory.drop(attemptPart)
	a, refusal := prepare(&c.in, &c.out, r, f.choice.Owners(r), nil)
	if refusal != nil {
		return 0, nil, false
	}
	defer a.answerer.release()
	sent := a.answerer.relayed()
	if sent == nil {
		return 0, nil, false
	}
	return sent.checksum(), a.target.Notes, true
}

func (r *relay) checksum() uint32 {
	sum := crc32.ChecksumIEEE([]byte(r.upstream.Dialect))
	for _, piece := range r.request.Body {
		sum = crc32.Update(sum, crc32.IEEETable, piece)
	}
	return sum
}

// learn has the route remember the remedies that led to an answer. What the caller wrote is learnt for its key alone,
// so that no key can change what another's requests look like.
func (w *workaround) learn(in *request) {
	for _, remedy := range w.remedies {
		from := in.asCase()
		if translated := w.route.Upstream.Dialect != in.dialect.Name(); translated && remedy.AboutFinisOwnFields() {
			from = route.Case{}
		}
		w.route.Learn(remedy, from, time.Now())
	}
}
