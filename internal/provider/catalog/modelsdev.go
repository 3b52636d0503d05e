package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// ModelsDevURL is where models.dev publishes its data.
const ModelsDevURL = "https://models.dev/api.json"

// MaxImportBytes bounds the data that [Import] reads.
const MaxImportBytes = 64 << 20

type devModel struct {
	Reasoning        *bool `json:"reasoning"`
	Temperature      *bool `json:"temperature"`
	ReasoningOptions []struct {
		Type   string       `json:"type"`
		Values []llm.Effort `json:"values"`
	} `json:"reasoning_options"`
	Modalities struct {
		Output []string `json:"output"`
	} `json:"modalities"`
	Limit struct {
		Context uint32 `json:"context"`
		Output  uint32 `json:"output"`
	} `json:"limit"`
	Cost struct {
		devRates
		InputAudio float64   `json:"input_audio"`
		Tiers      []devTier `json:"tiers"`
		Over200K   *devRates `json:"context_over_200k"`
	} `json:"cost"`
	Experimental struct {
		Modes map[string]devMode `json:"modes"`
	} `json:"experimental"`
}

type devRates struct {
	Input      *float64 `json:"input"`
	Output     *float64 `json:"output"`
	CacheRead  float64  `json:"cache_read"`
	CacheWrite float64  `json:"cache_write"`
}

type devTier struct {
	devRates
	Tier struct {
		Size int64 `json:"size"`
	} `json:"tier"`
}

type devMode struct {
	Cost     devRates `json:"cost"`
	Provider struct {
		Body struct {
			ServiceTier string `json:"service_tier"`
		} `json:"body"`
	} `json:"provider"`
}

// Import reads models.dev's api.json. It keeps the presets' models that write
// only text, since other output is priced in ways that a [llm.Price] cannot hold.
func Import(r io.Reader) (Catalog, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxImportBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxImportBytes {
		return nil, fmt.Errorf("larger than %d MiB", MaxImportBytes>>20)
	}
	var vendors map[string]jsontext.Value
	if err := json.Unmarshal(data, &vendors); err != nil {
		return nil, fmt.Errorf("not models.dev's api.json: %w", err)
	}
	c := Catalog{}
	for _, p := range Presets() {
		if raw, ok := vendors[p.Vendor]; ok && p.Vendor != "" {
			c[p.Vendor], err = importVendor(raw)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", p.Vendor, err)
			}
		}
	}
	if c.Len() == 0 {
		return nil, errors.New("not models.dev's api.json: it lists no model of a provider that finis knows")
	}
	return c, nil
}

func importVendor(raw jsontext.Value) (map[string]llm.Model, error) {
	var vendor struct {
		Models map[string]devModel `json:"models"`
	}
	if err := json.Unmarshal(raw, &vendor); err != nil {
		return nil, err
	}
	models := map[string]llm.Model{}
	for name, d := range vendor.Models {
		if slices.ContainsFunc(d.Modalities.Output, func(kind string) bool { return kind != "text" }) {
			continue
		}
		m := llm.Model{Name: name, ContextWindow: int64(d.Limit.Context), Price: d.price()}
		// An embedding model's "output" is the length of its vectors.
		if !strings.Contains(name, "embed") {
			m.MaxOutputTokens = int64(d.Limit.Output)
			m.Traits = d.traits()
		}
		models[name] = m
	}
	return models, nil
}

func (d devModel) traits() llm.Traits {
	t := llm.Traits{FixedSampling: d.Temperature != nil && !*d.Temperature}
	if d.Reasoning != nil && !*d.Reasoning {
		t.Reasoning = llm.NoReasoning
	}
	for _, option := range d.ReasoningOptions {
		switch option.Type {
		case "effort":
			t.Reasoning = llm.ByEffort
			t.Efforts = slices.DeleteFunc(option.Values, func(e llm.Effort) bool { return e == "" })
		case "budget_tokens":
			t.Reasoning = cmp.Or(t.Reasoning, llm.ByBudget)
		}
	}
	return t
}

// price is nil unless every rate that can apply is known.
func (d devModel) price() *llm.Price {
	base, ok := d.Cost.rates()
	if !ok {
		return nil
	}
	p := &llm.Price{Rates: base}
	if audio, ok := (devRates{Input: &d.Cost.InputAudio, Output: d.Cost.Output}).rates(); ok && audio.Input > 0 &&
		base.Input > 0 {
		audio.CacheRead = base.CacheRead.Scale(int64(audio.Input), int64(base.Input))
		p.Media = map[llm.Medium]llm.Rates{llm.Audio: audio}
	}
	tiers := d.Cost.Tiers
	if len(tiers) == 0 && d.Cost.Over200K != nil {
		tiers = []devTier{{devRates: *d.Cost.Over200K}}
		tiers[0].Tier.Size = 200_000
	}
	for _, tier := range tiers {
		rates, ok := tier.rates()
		if !ok || tier.Tier.Size <= 0 {
			return nil
		}
		p.Long = append(p.Long, llm.LongRates{Above: tier.Tier.Size, Rates: rates})
	}
	slices.SortFunc(p.Long, func(a, b llm.LongRates) int { return cmp.Compare(a.Above, b.Above) })
	for name, mode := range d.Experimental.Modes {
		if rates, ok := mode.Cost.rates(); ok && base.Output > 0 {
			if p.TierPercent == nil {
				p.TierPercent = map[string]int64{}
			}
			percent := int64(rates.Output.Scale(100, int64(base.Output)))
			p.TierPercent[name] = percent
			p.TierPercent[cmp.Or(mode.Provider.Body.ServiceTier, name)] = percent
		}
	}
	return p
}

// maxRate, in dollars for a million tokens, is far above any real price.
const maxRate = 1e6

func (r devRates) rates() (llm.Rates, bool) {
	if r.Input == nil || r.Output == nil ||
		min(*r.Input, *r.Output, r.CacheRead, r.CacheWrite) < 0 ||
		max(*r.Input, *r.Output, r.CacheRead, r.CacheWrite) > maxRate {
		return llm.Rates{}, false
	}
	usd := func(dollars float64) money.USD { return money.USD(math.Round(dollars * float64(money.Dollar))) }
	q := Quote{Input: usd(*r.Input), Output: usd(*r.Output)}
	// The data has zero for a cache that is not offered.
	if r.CacheRead > 0 {
		q.CacheRead = new(usd(r.CacheRead))
	}
	if r.CacheWrite > 0 {
		q.CacheWrite = new(usd(r.CacheWrite))
	}
	return q.Rates(), true
}
