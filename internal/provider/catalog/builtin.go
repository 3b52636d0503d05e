package catalog

import (
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// Date is when the built-in table was written.
const Date = "2027-01-02"

//go:embed models.txt
var table string

// Builtin returns the table that ships with finis. It is read on first use.
func Builtin() Catalog { return builtin().Catalog }

type builtinTable struct {
	Catalog
	// usual has what holds for all of a maker's models.
	usual map[string]*llm.Price
}

var builtin = sync.OnceValue(func() builtinTable {
	t := builtinTable{Catalog{}, map[string]*llm.Price{}}
	var maker string
	var shared []string
	row := func(cells ...string) llm.Model {
		m, err := parseRow(slices.Insert(cells, 4, shared...))
		if err != nil {
			panic(fmt.Sprintf("catalog: models.txt: %s: %v", cells[0], err))
		}
		return m
	}
	for line := range strings.Lines(table) {
		cells := strings.Fields(line)
		switch {
		case len(cells) == 0 || cells[0] == "#":
		case line[0] == '[':
			maker = strings.Trim(cells[0], "[]")
			shared = cells[1:]
			t.Catalog[maker] = map[string]llm.Model{}
			t.usual[maker] = row(maker, "-", "-", "0/0").Price
		default:
			m := row(cells...)
			// OpenAI's reasoning models reject max_tokens, whoever relays the call.
			m.Traits.MaxCompletionTokens = maker == "openai" && m.Traits.Reasoning == llm.ByEffort
			t.Catalog[maker][m.Name] = m
		}
	}
	return t
})

func parseRow(cells []string) (llm.Model, error) {
	m := llm.Model{Name: cells[0]}
	var price llm.Price
	errs := []error{parseCount(cells[1], &m.ContextWindow), parseCount(cells[2], &m.MaxOutputTokens)}
	if cells[3] != "-" {
		m.Price = &price
		errs = append(errs, parseRates(cells[3], &price.Rates))
	}
	for _, fact := range cells[4:] {
		if tokens, ok := strings.CutPrefix(fact, "picture="); ok {
			errs = append(errs, parseCount(tokens, &m.ImageTokens))
		} else {
			errs = append(errs, parseFact(fact, &price, &m.Traits))
		}
	}
	return m, errors.Join(errs...)
}

func parseFact(fact string, p *llm.Price, t *llm.Traits) (err error) {
	name, value, _ := strings.Cut(fact, "=")
	switch {
	case name[0] == '>':
		var long llm.LongRates
		err = errors.Join(parseCount(name[1:], &long.Above), parseRates(value, &long.Rates))
		p.Long = append(p.Long, long)
	case strings.HasSuffix(value, "%"):
		if p.TierPercent == nil {
			p.TierPercent = map[string]int64{}
		}
		p.TierPercent[name], err = strconv.ParseInt(strings.TrimSuffix(value, "%"), 10, 64)
	case name == "search":
		p.Search, err = money.Parse(value)
	case name == "minute":
		p.Per.Minute, err = money.Parse(value)
	case name == "characters":
		p.Per.MillionCharacters, err = money.Parse(value)
	case name == "once":
		p.SearchOnce = true
	case name == string(llm.Audio), name == string(llm.Image), name == string(llm.Video):
		var rates llm.Rates
		err = parseRates(value, &rates)
		if p.Media == nil {
			p.Media = map[llm.Medium]llm.Rates{}
		}
		p.Media[llm.Medium(name)] = rates
	case name == "effort":
		t.Reasoning = llm.ByEffort
		for effort := range strings.SplitSeq(value, ",") {
			t.Efforts = append(t.Efforts, llm.Effort(effort))
		}
	case name == "budget":
		t.Reasoning = llm.ByBudget
	case name == "alsobudget":
		t.AlsoByBudget = true
	case name == "plain":
		t.Reasoning = llm.NoReasoning
	case name == "fixed":
		t.FixedSampling = true
	case name == "noforce":
		t.NoForcedTool = true
	case name == "noprefill":
		t.NoPrefill = true
	default:
		err = fmt.Errorf("unknown fact %q", fact)
	}
	return err
}

func parseCount(cell string, n *int64) (err error) {
	if cell != "-" {
		*n, err = strconv.ParseInt(cell, 10, 64)
	}
	return err
}

func parseRates(cell string, r *llm.Rates) error {
	var rates [5]*money.USD
	for i, s := range strings.Split(cell, "/") {
		rate, err := money.Parse(s)
		if err != nil {
			return err
		}
		rates[i] = &rate
	}
	*r = Quote{
		Input: *rates[0], Output: *rates[1], CacheRead: rates[2], CacheWrite: rates[3], CacheWriteLong: rates[4],
	}.Rates()
	return nil
}
