package llm

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/finis/finis/money"
)

var price = &Price{
	Rates:       Rates{Input: 2e9, Output: 10e9, CacheRead: 0.2e9, CacheWrite: 2.5e9, CacheWriteLong: 4e9},
	Long:        []LongRates{{Above: 200_000, Rates: Rates{Input: 4e9, Output: 15e9, CacheRead: 0.4e9, CacheWrite: 5e9, CacheWriteLong: 8e9}}},
	Search:      money.Cent,
	TierPercent: map[string]int64{"priority": 200, "flex": 50},
}

func TestCost(t *testing.T) {
	for want, u := range map[string]Usage{
		"0.00392":  {Input: 10, CacheWrite: 1000, CacheRead: 2000, Output: 100},
		"0.0031":   {CacheWrite: 1000, CacheWriteLong: 400},
		"0.4":      {Input: 200_000},
		"0.815004": {Input: 200_001, Output: 1000},
		"0.05":     {Output: 1000, Tier: "priority", Searches: 3},
	} {
		if got := price.Cost(u).String(); got != want {
			t.Errorf("Cost(%+v) = %s, want %s", u, got, want)
		}
	}
}

func TestTheWorstCaseTakesTheDearestInputAndOutputApart(t *testing.T) {
	p := *price
	p.Media = map[Medium]Rates{Audio: {Input: 30e9, Output: 10e9}, Image: {Input: 2e9, Output: 120e9}}
	u := Usage{Input: 300_000, Output: 1000}
	worst := p.Worst(Bound{Input: u.Input, Output: u.Output, Media: true})
	heard := Share{Medium: Audio, Input: u.Input}
	for name, cost := range map[string]money.USD{
		"a long recording, answered in text": p.Cost(u, heard),
		"a recording, answered in an image":  p.Cost(u, heard, Share{Medium: Image, Output: u.Output}),
	} {
		if cost > worst {
			t.Errorf("%s costs %s, and the worst is %s", name, cost, worst)
		}
	}
}

func TestNoUsageWithinABoundCostsMoreThanItsWorst(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Int64Range(0, 150_000)
		u := Usage{Input: n.Draw(t, "in"), CacheRead: n.Draw(t, "read"), CacheWrite: n.Draw(t, "write"), CacheWriteLong: n.Draw(t, "long"), Output: n.Draw(t, "out")}
		u.Tier = rapid.SampledFrom([]string{"", "priority", "flex"}).Draw(t, "tier")
		b := Bound{Input: u.Prompt() + n.Draw(t, "slack"), Output: u.Output, LongCache: u.CacheWriteLong > 0, Tier: u.Tier}
		if cost, worst := price.Cost(u), price.Worst(b); cost > worst {
			t.Fatalf("cost %s exceeds worst %s", cost, worst)
		}
	})
}
