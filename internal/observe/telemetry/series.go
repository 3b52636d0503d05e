package telemetry

import (
	"slices"
	"strings"

	"github.com/VictoriaMetrics/metrics"

	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// buckets are those of every histogram, in seconds, from a quick call to a long turn.
var buckets = []float64{0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300, 900, 3600}

var escape = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// series names one for the library. It takes labels as names and values in turn.
func series(metric string, pairs ...string) string {
	var all []string
	for pair := range slices.Chunk(pairs, 2) {
		all = append(all, pair[0]+`="`+escape.Replace(strings.ToValidUTF8(pair[1], "\uFFFD"))+`"`)
	}
	return metric + "{" + strings.Join(all, ",") + "}"
}

// labels are a series's values. The first two are those that callers can choose.
type labels [4]string

// A family bounds a metric's series, and finds each without spelling out its name.
type family[T any] struct {
	most   int
	create func(labels) *T
	all    map[labels]*T
}

func newFamily[T any](most int, create func(labels) *T) family[T] {
	return family[T]{most, create, map[labels]*T{}}
}

// at returns the series for l. Past the bound, new ones lose their first two labels.
func (f family[T]) at(l labels) *T {
	v := f.all[l]
	if v == nil && len(f.all) >= f.most {
		l[0], l[1] = other, other
		v = f.all[l]
	}
	if v == nil {
		v = f.create(l)
		f.all[l] = v
	}
	return v
}

// spending is what some calls or turns used.
type spending struct {
	input, cacheRead, cacheWrite, output, unpriced *metrics.Counter

	cost    money.USD // exact, where a sum of floats would drift
	dollars *metrics.FloatCounter
}

// newSpending is for the unit "call" or "turn".
func newSpending(set *metrics.Set, unit string, pairs ...string) *spending {
	tokens := func(kind string) *metrics.Counter {
		return set.GetOrCreateCounter(series("finis_"+unit+"_tokens_total", append(pairs, "type", kind)...))
	}
	return &spending{
		input: tokens("input"), cacheRead: tokens("cache_read"), cacheWrite: tokens("cache_write"), output: tokens("output"),
		unpriced: set.GetOrCreateCounter(series("finis_"+unit+"s_unpriced_total", pairs...)),
		dollars:  set.GetOrCreateFloatCounter(series("finis_"+unit+"_cost_usd_total", pairs...)),
	}
}

func (s *spending) add(u llm.Usage, cost *money.USD) {
	s.input.AddInt64(u.Input)
	s.cacheRead.AddInt64(u.CacheRead)
	s.cacheWrite.AddInt64(u.CacheWrite)
	s.output.AddInt64(u.Output)
	if cost != nil {
		s.cost = s.cost.Add(max(*cost, 0))
		s.dollars.Set(dollars(s.cost))
	} else if u.Total() > 0 {
		s.unpriced.Inc()
	}
}

func dollars(cost money.USD) float64 { return float64(cost) / float64(money.Dollar) }
