package ledger

import (
	"iter"
	"math"

	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// Totals are sums over calls.
type Totals struct {
	Calls int64 `json:"calls"`
	// Unpriced counts calls that used tokens and whose cost is unknown, so that Cost has only its known part.
	Unpriced int64 `json:"unpriced_calls"`
	// Estimated counts calls whose usage was not reported.
	Estimated int64 `json:"estimated_calls"`
	// Usage sums the five counts of tokens.
	Usage llm.Usage `json:"usage"`
	Cost  money.USD `json:"cost_usd"`
	// Waste is the part of Cost that bought no whole answer.
	Waste Waste `json:"waste"`
	// CacheSaved is how much more the calls would have cost with nothing cached.
	CacheSaved money.USD `json:"cache_saved_usd"`
	DurationMS int64     `json:"duration_ms"`
	// FirstTokenMS is a sum over the FirstTokens calls that have one.
	FirstTokenMS int64 `json:"first_token_ms"`
	FirstTokens  int64 `json:"first_token_calls"`
}

// Waste is what was paid for answers that were not whole, by the group of their ending.
type Waste struct {
	CutOff money.USD `json:"cut_off_usd"`
	// Broken also has the failed attempts of calls that went on to another route.
	Broken money.USD `json:"broken_usd"`
	// Abandoned is for calls that were stopped, as when the caller hung up.
	Abandoned money.USD `json:"abandoned_usd"`
}

// Total is all three kinds.
func (w Waste) Total() money.USD { return w.CutOff.Add(w.Broken).Add(w.Abandoned) }

// Plus returns the totals of t's calls and u's together.
func (t Totals) Plus(u Totals) Totals { return t.add(u, +1) }

// Minus returns the totals of t's calls without u's, which are among them.
func (t Totals) Minus(u Totals) Totals { return t.add(u, -1) }

func (t Totals) add(u Totals, sign int64) Totals {
	sums, more := t.sums(), u.sums()
	sums.Add(&more, sign)
	return sums.Totals()
}

// SumColumns are the columns of a row of totals that add up. The first two are enough to rank by.
var SumColumns = [...]string{
	"calls", "cost", "unpriced", "estimated",
	"input", "cache_read", "cache_write", "output", "reasoning",
	"duration_ms", "first_token_ms", "first_tokens",
	"cut_off_cost", "broken_cost", "abandoned_cost", "cache_saved",
}

// fields returns the field of t for each of [SumColumns].
func (t *Totals) fields() [len(SumColumns)]*int64 {
	u, w := &t.Usage, &t.Waste
	return [...]*int64{
		&t.Calls, (*int64)(&t.Cost), &t.Unpriced, &t.Estimated,
		&u.Input, &u.CacheRead, &u.CacheWrite, &u.Output, &u.Reasoning,
		&t.DurationMS, &t.FirstTokenMS, &t.FirstTokens,
		(*int64)(&w.CutOff), (*int64)(&w.Broken), (*int64)(&w.Abandoned), (*int64)(&t.CacheSaved),
	}
}

// Sums are [Totals] as the values of [SumColumns].
type Sums [len(SumColumns)]int64

func (t *Totals) sums() (s Sums) {
	for i, field := range t.fields() {
		s[i] = *field
	}
	return s
}

// Totals returns s with its fields named.
func (s *Sums) Totals() (t Totals) {
	for i, field := range t.fields() {
		*field = s[i]
	}
	if t.Estimated > 0 {
		t.Usage.Source = llm.Estimated
	} else if t.Usage.Total() > 0 {
		t.Usage.Source = llm.Reported
	}
	return t
}

// Add adds more to s, or with a sign of -1 takes it away. A sum stops at the largest number.
func (s *Sums) Add(more *Sums, sign int64) {
	for i, n := range more {
		n *= sign
		if n > 0 && s[i] > math.MaxInt64-n {
			s[i] = math.MaxInt64
		} else {
			s[i] += n
		}
	}
}

// A provider can report any number, and one absurd call must not overflow every sum that it is in.
const (
	mostCounted = math.MaxUint32
	mostCost    = 1_000_000 * money.Dollar
)

func counted(n int64) int64 { return min(max(n, 0), mostCounted) }

func countedUsage(u *llm.Usage) llm.Usage {
	return llm.Usage{
		Input: counted(u.Input), CacheRead: counted(u.CacheRead), CacheWrite: counted(u.CacheWrite),
		Output: counted(u.Output), Reasoning: counted(u.Reasoning),
	}
}

func countedSaving(saved money.USD) money.USD { return min(max(saved, -mostCost), mostCost) }

// Reason is the call's reason, and [end.Unknown] if it was given none.
func (c *Call) Reason() end.Reason {
	if c.Ending.Reason == "" {
		return end.Unknown
	}
	return c.Ending.Reason
}

// Shares yields what c adds to the totals, with the provider that each part belongs
// to, so that totals by provider match invoices. An attempt that was failed over
// has its own tokens and cost. The rest, and the call itself, is the last provider's.
func (c *Call) Shares() iter.Seq2[string, Sums] {
	return func(yield func(string, Sums) bool) {
		hasResult := c.Usage.Total() != 0 || c.Reason().Group() == end.Finished
		rest := Totals{
			Calls: 1, Unpriced: oneIf(c.Cost == nil && hasResult), Estimated: oneIf(c.Usage.Source == llm.Estimated),
			Usage: countedUsage(&c.Usage), Cost: min(c.Charge(), mostCost), DurationMS: counted(c.DurationMS),
			FirstTokenMS: counted(c.FirstTokenMS), FirstTokens: oneIf(c.FirstTokenMS > 0),
		}
		for i := range c.earlier() {
			a := &c.Attempts[i]
			share := Totals{Usage: countedUsage(&a.Usage), Cost: min(amount(a.Cost), rest.Cost)}
			rest = rest.Minus(share)
			share.Waste.Broken, share.CacheSaved = share.Cost, countedSaving(a.CacheSaved)
			if !yield(a.Provider, share.sums()) {
				return
			}
		}
		var provider string
		if n := len(c.Attempts); n > 0 {
			provider, rest.CacheSaved = c.Attempts[n-1].Provider, countedSaving(c.Attempts[n-1].CacheSaved)
		}
		rest.Waste = wasteOf(c.Reason(), rest.Cost)
		yield(provider, rest.sums())
	}
}

func wasteOf(reason end.Reason, cost money.USD) Waste {
	switch reason.Group() {
	case end.CutOff:
		return Waste{CutOff: cost}
	case end.Failed:
		return Waste{Broken: cost}
	case end.Stopped:
		return Waste{Abandoned: cost}
	}
	return Waste{}
}
