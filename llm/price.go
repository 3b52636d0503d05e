package llm

import "github.com/finis/finis/money"

// Rates are prices for a million tokens. Every one counts: zero is free.
type Rates struct {
	Input          money.USD `json:"input"`
	Output         money.USD `json:"output"`
	CacheRead      money.USD `json:"cache_read"`
	CacheWrite     money.USD `json:"cache_write"`
	CacheWriteLong money.USD `json:"cache_write_long"`
}

// A Price is what a model costs.
type Price struct {
	Rates
	// Long lists the rates for long prompts, by rising threshold.
	Long []LongRates `json:"long,omitzero"`
	// Search is the price of one web search.
	Search money.USD `json:"search,omitzero"`
	// SearchOnce is set if all of a call's searches cost as much as one.
	SearchOnce bool `json:"search_once,omitzero"`
	// TierPercent scales the token rates by [Usage.Tier]: 200 doubles them. The
	// region in which the model ran, such as "us", scales them in the same way.
	TierPercent map[string]int64 `json:"tier_percent,omitzero"`
	// Media has the rates of each medium whose tokens do not cost what text does.
	Media map[Medium]Rates `json:"media,omitzero"`
	// Per has the prices of a model that is billed by other units than tokens.
	Per UnitPrices `json:"per,omitzero"`
}

// UnitPrices are for one image made, one minute of audio read, a million characters spoken, and one query reranked.
type UnitPrices struct {
	Image             money.USD `json:"image,omitzero"`
	Minute            money.USD `json:"minute,omitzero"`
	MillionCharacters money.USD `json:"million_characters,omitzero"`
	Query             money.USD `json:"query,omitzero"`
}

// A Medium is a kind of token other than text.
type Medium string

// The media.
const (
	Audio Medium = "audio"
	Image Medium = "image"
	Video Medium = "video"
)

// A Share is the part of a [Usage] that is in one medium.
type Share struct {
	Medium                   Medium
	Input, CacheRead, Output int64
}

// LongRates apply to the whole of a call whose prompt has more than Above tokens.
type LongRates struct {
	Above int64 `json:"above"`
	Rates
}

const million = 1_000_000

// Free reports whether text costs nothing and no other unit has a price, as at a server of one's own.
func (p *Price) Free() bool { return p.Input == 0 && p.Output == 0 && p.Per == UnitPrices{} }

// Cost prices u, of which some shares may be in other media than text. Each kind
// of token is rounded up to a nano-dollar.
func (p *Price) Cost(u Usage, shares ...Share) (cost money.USD) {
	text := p.Rates
	for _, long := range p.Long {
		if u.Prompt() > long.Above {
			text = long.Rates
		}
	}
	for _, s := range shares {
		if rates, ok := p.Media[s.Medium]; ok {
			part := Usage{
				Input:     min(s.Input, u.Input),
				CacheRead: min(s.CacheRead, u.CacheRead),
				Output:    min(s.Output, u.Output),
			}
			u.Input -= part.Input
			u.CacheRead -= part.CacheRead
			u.Output -= part.Output
			cost = cost.Add(rates.cost(&part))
		}
	}
	cost = cost.Add(text.cost(&u))
	if percent, ok := p.TierPercent[u.Tier]; ok {
		cost = cost.Scale(percent, 100)
	}
	if p.SearchOnce {
		u.Searches = min(u.Searches, 1)
	}
	return cost.Add(p.Search.Scale(u.Searches, 1))
}

func (r *Rates) cost(u *Usage) money.USD {
	long := min(u.CacheWriteLong, u.CacheWrite)
	return r.Input.Scale(u.Input, million).
		Add(r.CacheRead.Scale(u.CacheRead, million)).
		Add(r.CacheWrite.Scale(u.CacheWrite-long, million)).
		Add(r.CacheWriteLong.Scale(long, million)).
		Add(r.Output.Scale(u.Output, million))
}

// A Bound is the most that a call can use.
type Bound struct {
	Input, Output int64
	// LongCache is set if the request asks for a long-lived cache.
	LongCache bool
	// Tier is the service tier or speed that the request asks for.
	Tier string
	// Region is where the model may run, if that may change the price.
	Region string
	// Media is set if the input or the output may be in another medium than text.
	Media bool
	// Fees is what the request costs beside its tokens.
	Fees money.USD
}

// Worst is the cost of a call that uses all of b, at the dearest rates that can apply.
func (p *Price) Worst(b Bound) money.USD {
	// The input and the output may be in different media, so each has its own dearest rate.
	var input, output money.USD
	allow := func(r Rates) {
		input = max(input, r.Input, r.CacheRead, r.CacheWrite)
		if b.LongCache {
			input = max(input, r.CacheWriteLong)
		}
		output = max(output, r.Output)
	}
	allow(p.Rates)
	for _, long := range p.Long {
		if b.Input > long.Above {
			allow(long.Rates)
		}
	}
	if b.Media {
		for _, rates := range p.Media {
			allow(rates)
		}
	}
	worst := input.Scale(b.Input, million).Add(output.Scale(b.Output, million))
	tier := p.TierPercent[b.Tier]
	if b.Tier == "auto" { // the account's settings choose
		tier = p.TierPercent["priority"]
	}
	worst = worst.Scale(max(tier, 100), 100)
	worst = worst.Scale(max(p.TierPercent[b.Region], 100), 100)
	return worst.Add(b.Fees)
}
