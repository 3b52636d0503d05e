package telemetry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	"pgregory.net/rapid"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

func newMetrics() *Metrics {
	table, err := route.New(route.Spec{
		Providers: []exchange.Provider{{Name: "acme", Dialect: llm.Chat, BaseURL: "http://127.0.0.1:1"}},
		Models:    map[string][]route.Entry{"fast": {{Provider: "acme", Model: llm.Model{Name: "acme-small"}}}},
	})
	if err != nil {
		panic(err)
	}
	return NewMetrics(func() *route.Table { return table })
}

func call(model, key string, status int, reason end.Reason) *ledger.Call {
	c := &ledger.Call{
		Model: model, Key: key, Ending: end.New(reason, end.FromProvider), StartedAt: time.Now(), DurationMS: 1000, FirstTokenMS: 101,
		Usage: llm.Usage{Input: 10, CacheRead: 2000, Output: 100, Source: llm.Reported}, Cost: new(money.USD(3_920_000)),
	}
	c.Attempts = []ledger.Attempt{{Provider: "acme", Model: model, Status: status, Ending: c.Ending}}
	return c
}

func scrape(m *Metrics) string {
	page := httptest.NewRecorder()
	promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
	return page.Body.String()
}

func TestCallsAndTurnsAreCounted(t *testing.T) {
	m := newMetrics()
	for range 3 {
		m.Ended(call("fast", `c"i\`, 200, end.MaxTokens))
	}
	unpriced := call("acme/new", "agent_1", 200, end.EndTurn)
	unpriced.Agent, unpriced.Cost = "agent_1", nil
	m.Ended(unpriced)
	m.Ended(call("acme/sk-secret", "ci", 404, end.InvalidRequest))
	turn := supervisor.Turn{Ending: new(end.New(end.User, end.FromFinis)), Cost: new(money.Dollar), StartedAt: time.Unix(1, 0), EndedAt: time.Unix(91, 0)}
	m.TurnEnded(supervisor.Agent{Spec: supervisor.Spec{Kind: "pi"}}, turn)
	m.TurnEnded(supervisor.Agent{Spec: supervisor.Spec{Kind: "pi", Gateway: true}}, turn)

	text := scrape(m)
	for _, line := range []string{
		`finis_calls_total{group="cut_off",key="c\"i\\",model="fast",operation="generate",reason="max_tokens"} 3`,
		`finis_attempts_total{group="failed",model="(other)",provider="acme",reason="invalid_request"} 1`,
		`finis_call_cost_usd_total{key="c\"i\\",model="fast"} 0.01176`,
		`finis_call_tokens_total{key="(agents)",model="acme/new",type="cache_read"} 2000`,
		`finis_calls_unpriced_total{key="(agents)",model="acme/new"} 1`,
		`finis_call_duration_seconds_bucket{model="fast",operation="generate",le="0.5"} 0`,
		`finis_call_duration_seconds_bucket{model="fast",operation="generate",le="1"} 3`,
		`finis_call_first_token_seconds_bucket{model="fast",le="0.1"} 0`,
		`finis_call_first_token_seconds_count{model="fast"} 3`,
		`finis_turns_total{agent="pi",group="stopped",reason="user"} 2`,
		`finis_turn_cost_usd_total{agent="pi"} 1`,
		`finis_turn_duration_seconds_sum{agent="pi"} 180`,
	} {
		if !strings.Contains(text, line+"\n") {
			t.Errorf("no line %s", line)
		}
	}
	if strings.Contains(text, "secret") {
		t.Error("a name that nobody answered to became a label")
	}
}

// flood brings names from sets of these sizes, in every combination that n calls reach.
func flood(m *Metrics, n, models, keys int) {
	reasons := end.Reasons()
	for i := range n {
		m.Ended(call("acme/"+strconv.Itoa(i%models), strconv.Itoa(i%keys), 200, reasons[i%len(reasons)]))
	}
}

func TestFloodIsBoundedAndLosesNoCall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, n := newMetrics(), rapid.IntRange(1, 2*maxSeries).Draw(t, "calls")
		flood(m, n, rapid.IntRange(1, 300).Draw(t, "models"), rapid.IntRange(1, 300).Draw(t, "keys"))
		calls, cost := uint64(0), money.USD(0)
		for _, count := range m.calls.all {
			var sample dto.Metric
			if err := count.Write(&sample); err != nil {
				t.Fatal(err)
			}
			calls += uint64(sample.GetCounter().GetValue())
		}
		for _, s := range m.callSpending.all {
			cost += s.cost
		}
		if calls != uint64(n) || cost != money.USD(n)*3_920_000 || len(m.calls.all) > maxSeries+len(end.Reasons()) {
			t.Fatalf("%d calls cost %s, in %d series", calls, cost, len(m.calls.all))
		}
	})
}

func TestAListedModelKeepsItsNameAfterAFlood(t *testing.T) {
	m := newMetrics()
	flood(m, 10_000, 10_000, 1)
	m.Ended(call("fast", "0", 500, end.Error))
	if text := scrape(m); !strings.Contains(text, `finis_calls_total{group="failed",key="0",model="fast"`) || len(m.models) != maxNames {
		t.Errorf("%d names are kept", len(m.models))
	}
}

func TestACallAllocatesNothing(t *testing.T) {
	m := newMetrics()
	for _, c := range []*ledger.Call{call("fast", "ci", 200, end.EndTurn), call("nobody's", "ci", 404, end.InvalidRequest)} {
		if n := testing.AllocsPerRun(100, func() { m.Ended(c) }); n != 0 {
			t.Errorf("%s: %v allocations", c.Model, n)
		}
	}
}

func TestEndpointNeedsATokenAndOutlivesTheDatabase(t *testing.T) {
	e := Endpoint{Metrics: newMetrics(), Tokens: []string{"good", ""}}
	e.Agents = func(context.Context, supervisor.Filter) ([]supervisor.Agent, error) { return nil, errors.New("away") }
	for header, want := range map[string]int{"": 401, "Bearer ": 401, "Bearer bad": 401, "Basic good": 401, "bearer good": 200} {
		r, w := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
		r.Header.Set("Authorization", header)
		e.ServeHTTP(w, r)
		body := w.Body.String()
		if w.Code != want || strings.Contains(body, "finis_agents") || strings.Contains(body, `finis_route_up{model="acme-small",provider="acme"} 1`) != (want == 200) {
			t.Errorf("%q: %d\n%s", header, w.Code, body)
		}
	}
}

// The library panics at a name that it cannot read.
func TestAnyKeyMakesALabel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMetrics()
		key := rapid.SliceOf(rapid.SampledFrom([]string{`\`, `"`, "\n", "{", "}", ",", "=", " ", "a", "\xff", "%d"})).Draw(t, "key")
		m.Ended(call("fast", strings.Join(key, ""), 200, end.EndTurn))
		if text := scrape(m); !strings.Contains(text, `operation="generate",reason="end_turn"} 1`) || !utf8.ValidString(text) {
			t.Fatal(text)
		}
	})
}

func BenchmarkMetricsCall(b *testing.B) {
	m, c := newMetrics(), call("fast", "ci", 200, end.EndTurn)
	b.ReportAllocs()
	for b.Loop() {
		m.Admit(c)
		m.Ended(c)
	}
}

func BenchmarkScrape(b *testing.B) {
	for _, n := range []int{10, 100_000} {
		b.Run(fmt.Sprint(n, "-calls"), func(b *testing.B) {
			m := newMetrics()
			flood(m, n, 101, 97)
			for b.Loop() {
				b.ReportMetric(float64(strings.Count(scrape(m), "\n")), "lines")
			}
		})
	}
}
