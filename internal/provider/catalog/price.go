package catalog

import (
	"cmp"
	"maps"

	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// A Quote is a price as a source gives it, which may leave out the cache rates.
type Quote struct {
	Input, Output                         money.USD
	CacheRead, CacheWrite, CacheWriteLong *money.USD
}

// Rates completes q. A missing rate is never free: cached tokens cost what
// input does, and a write that is kept for an hour costs twice that.
func (q Quote) Rates() llm.Rates {
	write := *cmp.Or(q.CacheWrite, &q.Input)
	return llm.Rates{
		Input:          q.Input,
		Output:         q.Output,
		CacheRead:      *cmp.Or(q.CacheRead, &q.Input),
		CacheWrite:     write,
		CacheWriteLong: *cmp.Or(q.CacheWriteLong, new(max(q.Input.Add(q.Input), write))),
	}
}

// Reprice returns newer, with what old says of searches, tiers and media where it
// has nothing. The media's rates then move as those for text do. Either may be nil.
func Reprice(old, newer *llm.Price) *llm.Price {
	if old == nil || newer == nil {
		return cmp.Or(newer, old)
	}
	p := *newer
	p.Search = cmp.Or(p.Search, old.Search)
	p.SearchOnce = old.SearchOnce
	p.Per = cmp.Or(p.Per, old.Per)
	if len(old.TierPercent) > 0 {
		p.TierPercent = maps.Clone(old.TierPercent)
		maps.Copy(p.TierPercent, newer.TierPercent)
	}
	if len(old.Media) > 0 && old.Input > 0 {
		p.Media = map[llm.Medium]llm.Rates{}
		for medium, r := range old.Media {
			in := func(rate money.USD) money.USD { return rate.Scale(int64(p.Input), int64(old.Input)) }
			p.Media[medium] = Quote{
				Input: in(r.Input), CacheRead: new(in(r.CacheRead)),
				Output: r.Output.Scale(int64(p.Output), int64(max(old.Output, 1))),
			}.Rates()
		}
		maps.Copy(p.Media, newer.Media)
	}
	return &p
}

// Usual returns what the maker of a dialect charges for searches and tiers on any
// model. It completes the price of one that is in no catalog, so that neither is free.
func Usual(d llm.Dialect) *llm.Price {
	maker := map[llm.Dialect]string{
		llm.Anthropic: "anthropic", llm.Gemini: "google", llm.Chat: "openai", llm.Responses: "openai",
	}[d]
	return builtin().usual[maker]
}
