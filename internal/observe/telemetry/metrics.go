// Package telemetry reports calls and turns as Prometheus metrics and
// OpenTelemetry traces. It is given records, which hold no content.
//
// The idle daemon must stay under 40 MB, which leaves no room for protobuf's
// runtime. With it, Prometheus's own client or OTLP's generated types add about
// 2 MB, and that client with otlptracehttp 4.5 MB. So metrics use a lighter
// library, and OpenTelemetry's SDK gets an exporter of our own.
package telemetry

import (
	"strings"
	"sync"

	"github.com/VictoriaMetrics/metrics"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/gateway/route"
)

// Bounds on what callers can make Prometheus store. The rest is counted under [other].
const (
	maxNames  = 100  // keys, and again models that the routes do not list
	maxSeries = 2000 // sets of labels in one counter
	maxTimed  = 200  // and in one histogram
)

// Label values that stand for many names.
const (
	other     = "(other)"
	agentsKey = "(agents)" // each agent has a key of its own
)

// names admits up to [maxNames] label values.
type names map[string]string

func (n names) label(name string, admit bool) string {
	if kept, ok := n[name]; ok {
		return kept
	}
	if !admit || len(n) >= maxNames {
		return other
	}
	kept := strings.Clone(name)
	n[kept] = kept
	return kept
}

// Metrics counts this process's calls and turns. It is a gateway's observer.
type Metrics struct {
	routes func() *route.Table
	set    *metrics.Set

	mu           sync.Mutex // guards the rest
	table        *route.Table
	listed       map[string]bool // the names of models in table
	models, keys names

	calls, attempts, turns             family[metrics.Counter]
	callSpending, turnSpending         family[spending]
	duration, firstToken, turnDuration family[metrics.PrometheusHistogram]
}

// NewMetrics returns metrics at zero. routes returns the present table.
func NewMetrics(routes func() *route.Table) *Metrics {
	metrics.ExposeMetadata(true)
	set := metrics.NewSet()
	endings := func(metric, reason string, pairs ...string) *metrics.Counter {
		return set.GetOrCreateCounter(series(metric, append(pairs, "reason", reason, "group", string(end.Reason(reason).Group()))...))
	}
	seconds := func(metric string, pairs ...string) *metrics.PrometheusHistogram {
		return set.GetOrCreatePrometheusHistogramExt(series(metric, pairs...), buckets)
	}
	return &Metrics{
		routes: routes, set: set, models: names{}, keys: names{},
		calls: newFamily(maxSeries, func(l labels) *metrics.Counter {
			return endings("finis_calls_total", l[2], "model", l[0], "key", l[1], "operation", l[3])
		}),
		attempts: newFamily(maxSeries, func(l labels) *metrics.Counter {
			return endings("finis_attempts_total", l[2], "provider", l[0], "model", l[1])
		}),
		turns:        newFamily(maxSeries, func(l labels) *metrics.Counter { return endings("finis_turns_total", l[2], "agent", l[0]) }),
		callSpending: newFamily(maxSeries, func(l labels) *spending { return newSpending(set, "call", "model", l[0], "key", l[1]) }),
		turnSpending: newFamily(maxSeries, func(l labels) *spending { return newSpending(set, "turn", "agent", l[0]) }),
		duration: newFamily(maxTimed, func(l labels) *metrics.PrometheusHistogram {
			return seconds("finis_call_duration_seconds", "model", l[0], "operation", l[2])
		}),
		firstToken: newFamily(maxTimed, func(l labels) *metrics.PrometheusHistogram {
			return seconds("finis_call_first_token_seconds", "model", l[0])
		}),
		turnDuration: newFamily(maxTimed, func(l labels) *metrics.PrometheusHistogram {
			return seconds("finis_turn_duration_seconds", "agent", l[0])
		}),
	}
}

// Admit refuses nothing.
func (*Metrics) Admit(*ledger.Call) *end.Ending { return nil }

// Ended counts a call.
func (m *Metrics) Ended(c *ledger.Call) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.followRoutes()
	answered := false
	for i := range c.Attempts {
		a := &c.Attempts[i]
		answered = a.Status/100 == 2
		m.attempts.at(labels{a.Provider, m.model(a.Model, answered), string(a.Ending.Reason)}).Inc()
	}
	model, key, op := m.model(c.Model, answered), agentsKey, c.Op
	if c.Agent == "" {
		key = m.keys.label(c.Key, true)
	}
	if op == "" {
		op = "generate"
	}
	m.calls.at(labels{model, key, string(c.Ending.Reason), op}).Inc()
	if len(c.Attempts) == 0 { // a refusal of finis's own used nothing, and would only flatter the times
		return
	}
	m.callSpending.at(labels{model, key}).add(c.Usage, c.Cost)
	m.duration.at(labels{0: model, 2: op}).Update(float64(c.DurationMS) / 1000)
	if c.FirstTokenMS > 0 {
		m.firstToken.at(labels{model}).Update(float64(c.FirstTokenMS) / 1000)
	}
}

// model labels a name only if the routes list it or a provider has answered to
// it. Anything else may be a slip, a secret in the wrong place, or a flood.
func (m *Metrics) model(name string, answered bool) string {
	if m.listed[name] {
		return name
	}
	return m.models.label(name, answered)
}

func (m *Metrics) followRoutes() {
	if table := m.routes(); table != m.table {
		m.table, m.listed = table, map[string]bool{}
		for _, l := range table.Models() {
			m.listed[l.Name] = true
			for _, r := range l.Routes {
				m.listed[r.Model.Name] = true
			}
		}
	}
}

// TurnEnded counts a turn.
func (m *Metrics) TurnEnded(a supervisor.Agent, t supervisor.Turn) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.turns.at(labels{0: a.Kind, 2: string(t.Ending.Reason)}).Inc()
	if !t.StartedAt.IsZero() {
		m.turnDuration.at(labels{a.Kind}).Update(max(t.Duration(), 0).Seconds())
	}
	if !a.Gateway { // the rest is counted with the calls
		m.turnSpending.at(labels{a.Kind}).add(t.Usage, t.Cost)
	}
}
