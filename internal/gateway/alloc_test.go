//go:build !race

package gateway

import (
	"bytes"
	"context"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

// A parrot asks the simulator once, and then gives that answer again with no work.
type parrot struct {
	words  int
	answer []byte
}

func (p *parrot) RoundTrip(req *http.Request) (*http.Response, error) {
	if p.answer == nil {
		w := httptest.NewRecorder()
		(&sim.Provider{Script: func(context.Context, *sim.Call) sim.Reply {
			return sim.Reply{Reason: end.EndTurn, Parts: []llm.Part{llm.Text(strings.Repeat("word ", p.words))}}
		}}).ServeHTTP(w, req)
		p.answer = w.Body.Bytes()
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(p.answer)), ContentLength: -1}, nil
}

// A discard is a caller that keeps only the headers.
type discard http.Header

func (d discard) Header() http.Header       { return http.Header(d) }
func (discard) Write(b []byte) (int, error) { return len(b), nil }
func (discard) WriteHeader(int)             {}
func (discard) Flush()                      {}

// allocations counts those of a whole call, with its two commits.
func (r *rig) allocations(a ask, provider llm.Dialect, promptBytes, words int) float64 {
	a.model = "m" + strings.Repeat("m", len(r.spec.Models))
	r.route(a.model, provider, nil, func(p *exchange.Provider, _ *route.Entry) { p.Transport = &parrot{words: words} })
	path, body := a.wire()
	body = strings.Replace(body, "CANARY-prompt", strings.Repeat(`a\n`, promptBytes/3), 1)
	in, out := strings.NewReader(body), discard{}
	req := httptest.NewRequestWithContext(r.t.Context(), http.MethodPost, path, in)
	req.Header.Set("Authorization", "Bearer "+r.secret)
	call := func() {
		in.Reset(body)
		clear(out)
		if r.ServeHTTP(out, req); out.Header().Get(wire.HeaderReason) != string(end.EndTurn) {
			r.t.Fatalf("%v on %s ended with %v", a, provider, out)
		}
	}
	// The least of several leaves out the ledger's filing, and pools that a collection emptied.
	least := math.Inf(1)
	for range 5 {
		least = min(least, testing.AllocsPerRun(1, call))
	}
	return least
}

func TestAllocationsOfAWholeCall(t *testing.T) {
	// Alone, a call pays for two commits that a busy gateway shares among many.
	const passedThrough, translated, growth = 245, 280, 25
	r := newRig(t)
	r.useBudget("1000")
	for _, provider := range llm.Dialects() {
		for _, a := range everyAsk("") {
			a.ceiling = 4000
			small, large := r.allocations(a, provider, 30, 5), r.allocations(a, provider, 100_000, 500)
			most := float64(translated)
			if a.dialect == provider {
				most = passedThrough
			}
			if small > most || large > small+growth {
				t.Errorf("%v on %s: %v allocations for a small call, and %v for a large one", a, provider, small, large)
			}
		}
	}
}
