package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// labels are a series's values. The first two are those that callers can choose.
type labels [4]string

// A family bounds a metric's series, and finds each without an allocation.
type family[T any] struct {
	limit  int
	create func(labels) T
	all    map[labels]T
}

func newFamily[T any](limit int, create func(labels) T) family[T] {
	return family[T]{limit, create, map[labels]T{}}
}

// at returns the series for l. Past the bound, new ones lose their first two labels.
func (f family[T]) at(l labels) T {
	series, found := f.all[l]
	if !found && len(f.all) >= f.limit {
		l[0], l[1] = other, other
		series, found = f.all[l]
	}
	if !found {
		series = f.create(l)
		f.all[l] = series
	}
	return series
}

// A registry declares metrics.
type registry struct{ *prometheus.Registry }

func (r registry) counter(name, help string, labels ...string) *prometheus.CounterVec {
	vec := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	r.MustRegister(vec)
	return vec
}

func (r registry) gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	vec := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	r.MustRegister(vec)
	return vec
}

// endings declares a counter with two more labels, reason and group, which follow the others.
func (r registry) endings(name, help string, names ...string) family[prometheus.Counter] {
	vec := r.counter(name, help, append(names, "reason", "group")...)
	return newFamily(maxSeries, func(l labels) prometheus.Counter {
		reason := end.Reason(l[reasonLabel])
		return vec.WithLabelValues(append(l[:len(names):len(names)], string(reason), string(reason.Group()))...)
	})
}

// reasonLabel is the place of the reason among the labels of [registry.endings].
const reasonLabel = 3

// buckets are those of every histogram, in seconds, from a quick call to a long turn.
var buckets = []float64{0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300, 900, 3600}

// seconds declares a histogram. values picks its labels' values.
func (r registry) seconds(
	name, help string, values func(labels) []string, names ...string,
) family[prometheus.Observer] {
	vec := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, names)
	r.MustRegister(vec)
	return newFamily(maxTimed, func(l labels) prometheus.Observer { return vec.WithLabelValues(values(l)...) })
}

// spending is what some calls or turns used.
type spending struct {
	input, cacheRead, cacheWrite, output, unpriced, dollars prometheus.Counter

	cost money.USD // exact, where a sum of floats would drift
}

// spending declares the counters of what a unit, "call" or "turn", uses. subject names the units in their help.
func (r registry) spending(unit, subject string, names ...string) family[*spending] {
	tokens := r.counter("finis_"+unit+"_tokens_total", "Tokens used by "+subject+". The types do not overlap.",
		append(names, "type")...)
	dollars := r.counter("finis_"+unit+"_cost_usd_total", "The known cost of "+subject+", in dollars.", names...)
	unpriced := r.counter("finis_"+unit+"s_unpriced_total", "The "+subject+" that used tokens at an unknown cost.",
		names...)
	return newFamily(maxSeries, func(l labels) *spending {
		values := l[:len(names):len(names)]
		ofType := func(kind string) prometheus.Counter { return tokens.WithLabelValues(append(values, kind)...) }
		return &spending{
			input: ofType("input"), cacheRead: ofType("cache_read"), cacheWrite: ofType("cache_write"),
			output: ofType("output"), unpriced: unpriced.WithLabelValues(values...),
			dollars: dollars.WithLabelValues(values...),
		}
	})
}

// add counts nothing below zero, at which the library panics.
func (s *spending) add(u llm.Usage, cost *money.USD) {
	s.input.Add(float64(max(u.Input, 0)))
	s.cacheRead.Add(float64(max(u.CacheRead, 0)))
	s.cacheWrite.Add(float64(max(u.CacheWrite, 0)))
	s.output.Add(float64(max(u.Output, 0)))
	if cost != nil {
		before := s.cost
		s.cost = s.cost.Add(max(*cost, 0))
		s.dollars.Add(dollars(s.cost) - dollars(before))
	} else if u.Total() > 0 {
		s.unpriced.Inc()
	}
}

func dollars(cost money.USD) float64 { return float64(cost) / float64(money.Dollar) }
