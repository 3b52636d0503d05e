// Package telemetry reports calls and turns as Prometheus metrics and
// OpenTelemetry traces. It is given records, which hold no content.
package telemetry

import (
	"cmp"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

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
	name = strings.Clone(name) // it may be part of a request's buffer
	n[name] = strings.ToValidUTF8(name, "\uFFFD")
	return n[name]
}

// Metrics counts this process's calls and turns. It is a gateway's observer.
type Metrics struct {
	routes   func() *route.Table
	registry registry

	mu           sync.Mutex // guards the rest
	table        *route.Table
	listed       map[string]bool // the names of models in table
	models, keys names

	calls, attempts, turns             family[prometheus.Counter]
	callSpending, turnSpending         family[*spending]
	duration, firstToken, turnDuration family[prometheus.Observer]
}

// NewMetrics returns metrics at zero. routes returns the present table.
func NewMetrics(routes func() *route.Table) *Metrics {
	r := registry{prometheus.NewRegistry()}
	r.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	first := func(l labels) []string { return []string{l[0]} }
	firstAndThird := func(l labels) []string { return []string{l[0], l[2]} }
	return &Metrics{
		routes: routes, registry: r, models: names{}, keys: names{},

		calls:        r.endings("finis_calls_total", "Calls that have ended.", "model", "key", "operation"),
		attempts:     r.endings("finis_attempts_total", "Requests to providers that have ended.", "provider", "model"),
		turns:        r.endings("finis_turns_total", "Agents' turns that have ended.", "agent"),
		callSpending: r.spending("call", "calls", "model", "key"),
		turnSpending: r.spending("turn", "turns outside the gateway", "agent"),
		duration: r.seconds("finis_call_duration_seconds",
			"How long calls that went to a provider took, over all their attempts.", firstAndThird, "model",
			"operation"),
		firstToken: r.seconds("finis_call_first_token_seconds",
			"Time from a call's start to its first content.", first, "model"),
		turnDuration: r.seconds("finis_turn_duration_seconds", "How long turns ran.", first, "agent"),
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
		m.attempts.at(labels{a.Provider, m.model(a.Model, answered), reasonLabel: string(a.Ending.Reason)}).Inc()
	}
	model := m.model(c.Model, answered)
	op := cmp.Or(c.Op, "generate")
	key := agentsKey
	if c.Agent == "" {
		key = m.keys.label(c.Key, true)
	}
	m.calls.at(labels{model, key, op, string(c.Ending.Reason)}).Inc()
	if len(c.Attempts) == 0 { // a refusal of finis's own used nothing, and would only flatter the times
		return
	}
	m.callSpending.at(labels{model, key}).add(c.Usage, c.Cost)
	m.duration.at(labels{0: model, 2: op}).Observe(float64(c.DurationMS) / 1000)
	if c.FirstTokenMS > 0 {
		m.firstToken.at(labels{model}).Observe(float64(c.FirstTokenMS) / 1000)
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
	m.turns.at(labels{a.Kind, reasonLabel: string(t.Ending.Reason)}).Inc()
	if !t.StartedAt.IsZero() {
		m.turnDuration.at(labels{a.Kind}).Observe(max(t.Duration(), 0).Seconds())
	}
	if !a.Gateway { // the rest is counted with the calls
		m.turnSpending.at(labels{a.Kind}).add(t.Usage, t.Cost)
	}
}
