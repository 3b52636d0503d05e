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

// A mending is what one call has changed for the route that it is trying.
type mending struct {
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
	if f.mending.route != nil && f.mending.place == place {
		return f.mending.route
	}
	f.mending = mending{}
	caller := in.dialect.Name()
	if op := in.endpoint.Op; op != wire.Generate && operation.Dialect(op) != llm.Responses {
		caller = ""
	}
	c := in.asCase()
	return f.choice.Routes[place].For(caller, &c, in.receivedAt)
}

// mend reports whether a failed attempt has a remedy, which the next attempt then has.
func (c *call) mend(f *failover, a *attempt, place int, res *exchange.Result) bool {
	if res.Fault == nil || c.out.committed || len(f.mending.remedies) == maxRemedies {
		return false
	}
	remedies := res.Fault.Diagnosis.Remedies(&a.target)
	if len(remedies) == 0 {
		return false
	}
	rejected, _, _ := c.rehearse(f, a.route)
	for _, remedy := range remedies {
		mended := a.route.With(&remedy)
		// The error may be about something that the request lacks, and the same bytes would fail the same way.
		if sum, notes, ok := c.rehearse(f, mended); ok && sum != rejected {
			remedy.KeepDropped(notes)
			f.history.failed(a.route, failureOf(a, res)) // the next try may be refused before it is sent
			f.mending.route = mended
			f.mending.place = place
			f.mending.remedies = append(f.mending.remedies, remedy)
			return true
		}
	}
	return false
}

// rehearse returns a checksum of the request that a route would get, and the notes on it.
func (c *call) rehearse(f *failover, r *route.Route) (sum uint32, notes llm.Notes, ok bool) {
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
func (m *mending) learn(in *request) {
	for _, remedy := range m.remedies {
		from := in.asCase()
		if translated := m.route.Upstream.Dialect != in.dialect.Name(); translated && remedy.AboutFinisOwnFields() {
			from = route.Case{}
		}
		m.route.Learn(remedy, from, time.Now())
	}
}
