// Package gateway serves model calls in four dialects.
//
// A call flows one way, and each step has a file:
//
//	path.go      which dialect and operation is it?
//	auth.go      whose key is it?
//	body.go      read the body, within the memory that footprint.go leases
//	request.go   scan it
//	failover.go  walk the model's routes; for each of them:
//	prepare.go       choose a way of answering: passthrough.go, translation.go, count.go or embedding.go
//	hold.go          reserve the worst case, or as much as a budget allows
//	attempt.go       get the answer, and price it
//	remedy.go        after a rejection of the request's form, try another
//	settle.go    decide the final ending, and commit the record
//	output.go    give the caller the last byte
//
// Every way out of a call passes through [call.settle] exactly once.
package gateway

import (
	"cmp"
	"log/slog"
	"math"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/gateway/memory"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/gateway/stored"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
)

// Options are what a gateway needs. Only Memory, Log and Observers may be zero.
type Options struct {
	Keys    *keys.Store
	Ledger  *ledger.Ledger
	Records *usage.Reader
	Stored  *stored.Store
	Routes  *route.Table
	MaxBody int64
	// Memory covers all bodies and answers. Without one, nothing bounds them together.
	Memory    *memory.Allowance
	Log       *slog.Logger
	Observers []Observer
	// Said, if set, keeps providers' error messages for the owner.
	Said *SaidLog
}

// An Observer sees every call. Its methods run on the call's goroutine, so they must be quick.
type Observer interface {
	// Admit is called before dispatch, and may set c.Turn. An ending refuses the call.
	Admit(c *ledger.Call) *end.Ending
	// Ended gets the settled record before the caller gets the last byte. It
	// comes once for every call, admitted or not, and must not change c.
	Ended(c *ledger.Call)
}

// A Gateway is the handler of every path that [Serves] accepts.
type Gateway struct {
	opts   Options
	routes atomic.Pointer[route.Table]

	// What calls share near a budget's limit.
	crowds     crowds
	outlines   outlines
	surcharges surcharges
	containers sync.Mutex // held while a container's time is looked up and paid for

	mu      sync.Mutex // guards live and stopped
	live    map[*call]struct{}
	stopped bool
	idle    sync.Cond // signalled when live empties
}

// New returns a gateway.
func New(opts Options) *Gateway {
	opts.Memory = cmp.Or(opts.Memory, memory.New(math.MaxInt64))
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	g := &Gateway{opts: opts, live: map[*call]struct{}{}}
	g.crowds.byAccount = map[int64]*crowd{}
	g.outlines = newOutlines()
	g.idle.L = &g.mu
	g.routes.Store(opts.Routes)
	return g
}

// SetRoutes swaps the routes. Calls in flight keep those they began with.
func (g *Gateway) SetRoutes(t *route.Table) {
	t.Inherit(g.routes.Load())
	g.routes.Store(t)
}

var shuttingDown = exchange.Interrupt{Ending: end.New(end.Shutdown, end.FromFinis)}

// Stop ends the calls in flight, and any that still come, as shutdown. It
// returns once they have settled.
func (g *Gateway) Stop() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stopped = true
	for c := range g.live {
		c.interrupt(shuttingDown)
	}
	for len(g.live) > 0 {
		g.idle.Wait()
	}
}

func (g *Gateway) enter(c *call) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.live[c] = struct{}{}
	if g.stopped {
		c.interrupt(shuttingDown)
	}
}

func (g *Gateway) leave(c *call) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.live, c)
	if len(g.live) == 0 {
		g.idle.Broadcast()
	}
}

// callsBefore counts the calls in this process that came before c, have not settled, and count against an account.
func (g *Gateway) callsBefore(c *call, account int64) (n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for other := range g.live {
		if other.in.id >= c.in.id || other.settled.Load() {
			continue
		}
		for a := other.in.key; a != nil; a = a.Above() {
			if a.ID == account {
				n++
			}
		}
	}
	return n
}

// ServeHTTP implements [http.Handler].
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Receiving is a function of its own, so that its variables are off the stack while a stream is open.
	c, pathErr := g.receive(w, r)
	if c == nil {
		return
	}
	g.enter(c)
	defer g.leave(c)
	c.serve(pathErr)
}

// receive returns the call that r is, and any fault in its path. It answers every other request itself.
func (g *Gateway) receive(w http.ResponseWriter, r *http.Request) (*call, error) {
	if r.ContentLength != 0 {
		// After a refusal net/http reads what is left of the body, and would wait on a stalled one for ever.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(stallTimeout))
	}
	to := findDestination(r)
	key, failure := g.authenticate(r.Context(), r.Header)
	if failure != nil {
		writeFailure(w, to.dialect, failure, false)
		return nil, nil
	}
	id := g.opts.Ledger.NewID()
	w.Header()[wire.HeaderCallID] = []string{id.String()}
	if !to.isCall {
		g.serveLookup(w, r, to, key)
		return nil, nil
	}
	in := request{http: r, id: id, receivedAt: time.Now(), key: key, dialect: to.dialect, endpoint: to.endpoint}
	return newCall(g, &in, w), to.err
}
