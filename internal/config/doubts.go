package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// leastLikelyRate is below any price for a million tokens, and above any for one.
const leastLikelyRate = money.Cent / 10

// Doubts says what is valid in the routes of a file, but may not be what was meant.
func Doubts(models map[string][]route.Entry) (doubts []string) {
	tiny := func(rate money.USD) bool { return rate > 0 && rate < leastLikelyRate }
	for _, d := range []struct {
		text  string
		holds func(llm.Model) bool
	}{
		{
			"A price of %s looks like that of one token. Prices are for a million.",
			func(m llm.Model) bool { return m.Price != nil && (tiny(m.Price.Input) || tiny(m.Price.Output)) },
		},
		{
			"There is no price for %s, so calls have no cost, and keys with a budget are refused.",
			func(m llm.Model) bool { return m.Price == nil },
		},
		{
			"There is no max_output_tokens for %s, so keys with a budget must send a ceiling of their own.",
			func(m llm.Model) bool { return m.Price != nil && m.Price.Output > 0 && m.MaxOutputTokens == 0 },
		},
	} {
		var routes []string
		for _, name := range names(models) {
			for _, e := range models[name] {
				if d.holds(e.Model) {
					routes = append(routes, e.Provider+"/"+e.Model.Name)
				}
			}
		}
		slices.Sort(routes)
		const shown = 3
		routes = slices.Compact(routes)
		if len(routes) > shown {
			routes = append(routes[:shown], fmt.Sprintf("and %d more", len(routes)-shown))
		}
		if len(routes) > 0 {
			doubts = append(doubts, fmt.Sprintf(d.text, strings.Join(routes, ", ")))
		}
	}
	return doubts
}
