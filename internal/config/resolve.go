package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/finis/finis/internal/base/suggest"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/llm"
)

// SimProvider is the built-in simulator, which routes may name without defining it.
const SimProvider = "sim"

// Resolved is a file joined with the environment and the catalog.
type Resolved struct {
	route.Spec
	// LeftOut says why each provider that the environment half gives cannot be used.
	LeftOut map[string]error
	// Warnings say what is valid, but may not be what was meant.
	Warnings []string
}

// Resolve joins the file with the environment and the catalog. It fails if a
// variable that the file names is not set.
func (c *Config) Resolve(getenv func(string) string, models catalog.Catalog) (Resolved, error) {
	providers, err := c.providers(getenv)
	if err != nil {
		return Resolved{}, err
	}
	if err := c.checkHookSecrets(getenv); err != nil {
		return Resolved{}, err
	}
	dir, ambiguities := newDirectory(models, providers.all)
	r := Resolved{LeftOut: providers.leftOut, Spec: route.Spec{
		Models: map[string][]route.Entry{}, Directory: dir, OnlyListed: c.OnlyListedModels,
		Attempts: int(c.Retry.Attempts),
	}}
	for _, p := range providers.all {
		r.Providers = append(r.Providers, p.Provider)
	}
	r.Makers = dir.makers(providers.all)
	r.ChatTwins = chatTwins(providers.all)
	for _, name := range names(r.LeftOut) {
		r.Warnings = append(r.Warnings, fmt.Sprintf("The provider %s is left out: %v.", name, r.LeftOut[name]))
	}
	if !c.OnlyListedModels {
		r.Warnings = append(r.Warnings, ambiguities...)
	}
	for _, name := range names(c.Models) {
		routes, err := c.routes(name, providers, dir)
		switch {
		case err != nil:
			return Resolved{}, err
		case route.IsPattern(name):
			r.Patterns = append(r.Patterns, route.Pattern{Name: name, Routes: routes})
		default:
			r.Models[name] = routes("")
		}
	}
	return r, nil
}

func (c *Config) checkHookSecrets(getenv func(string) string) error {
	for i, h := range c.Hooks {
		if h.SecretEnv == "" {
			continue
		}
		if _, err := c.secret(root.at("hooks").item(i).at("secret_env"), h.SecretEnv, getenv); err != nil {
			return err
		}
	}
	return nil
}

// routes checks a model's routes. The function that it returns gives them, with text in the place of any wildcard.
func (c *Config) routes(name string, providers providerSet, dir directory) (func(text string) []route.Entry, error) {
	written := c.Models[name].Routes
	entries := make([]route.Entry, len(written))
	for i, r := range written {
		at := root.at("models").at(name).at("routes").item(i)
		provider, err := c.findProvider(at.at("provider"), r.Provider, providers)
		if err != nil {
			return nil, err
		}
		if _, known := dir.like(provider, r.Like); r.Like != "" && !known {
			return nil, c.errorf(at.at("like"), "names %s, which is not in the catalog%s",
				quoted(r.Like), suggest.Hint(r.Like, dir.modelNames()))
		}
		params, err := c.params(at.at("params"), r.Params)
		if err != nil {
			return nil, err
		}
		entries[i] = route.Entry{
			Provider: provider, Like: r.Like, Params: params, OwnCeiling: r.MaxOutputTokens > 0, Weight: int(r.Weight),
		}
	}
	return func(text string) []route.Entry {
		filled := slices.Clone(entries)
		for i, r := range written {
			provider := filled[i].Provider
			sent := strings.Replace(cmp.Or(r.Model, name), route.Wildcard, text, 1)
			model, _ := dir.Lookup(provider, sent)
			if r.Like != "" {
				model = dir.catalog.As(dir.presets[provider], sent, r.Like)
			}
			filled[i].Model = r.over(model, dir.presets[provider].Dialect)
		}
		return filled
	}, nil
}

// findProvider returns the exact name of the provider that a route names.
func (c *Config) findProvider(at path, name string, providers providerSet) (string, error) {
	var known []string
	for _, p := range providers.all {
		known = append(known, p.Name)
	}
	wanted := []string{name}
	if strings.EqualFold(name, "gemini") { // Google's provider goes by either name, as its preset does
		wanted = append(wanted, "google")
	}
	for _, want := range wanted {
		for _, provider := range append(known, SimProvider) {
			if strings.EqualFold(provider, want) {
				return provider, nil
			}
		}
	}
	vendor := strings.TrimSuffix(name, chatSuffix)
	preset, _ := catalog.FindPreset(vendor)
	if err := providers.leftOut[preset.Name]; err != nil {
		return "", c.errorf(at, "names %s, which cannot be used: %v", name, err)
	}
	if preset.Name == vendor && len(preset.KeyEnv) > 0 && !slices.Contains(known, vendor) {
		return "", c.errorf(at, "names %s, which needs %s to be set, or an entry under providers", name,
			preset.KeyEnv[0])
	}
	known = slices.DeleteFunc(known, secretLike().MatchString)
	slices.Sort(known)
	return "", c.errorf(at, "names %s, which is not a provider%s", quoted(name), suggest.Hint(name, known))
}

// Starter returns a model to suggest for a first call, among those of a spec
// that [Config.Resolve] made. With none known, it is a placeholder.
func (c *Config) Starter(spec route.Spec) string {
	if len(spec.Models) > 0 {
		return names(spec.Models)[0]
	}
	for _, p := range spec.Providers {
		if preset, _ := presetOf(p.Name, c.Providers[p.Name]); preset.Starter != "" {
			return p.Name + "/" + preset.Starter
		}
	}
	if len(spec.Providers) == 0 {
		return ""
	}
	return spec.Providers[0].Name + "/MODEL"
}

// over returns the catalog's model under the route's own figures.
func (r Route) over(m llm.Model, d llm.Dialect) llm.Model {
	m.ContextWindow = cmp.Or(int64(r.ContextWindow), m.ContextWindow)
	m.MaxOutputTokens = cmp.Or(int64(r.MaxOutputTokens), m.MaxOutputTokens)
	m.MaxStopSequences = cmp.Or(r.MaxStopSequences, m.MaxStopSequences)
	m.Traits = r.Traits.over(m.Traits)
	if r.Price != nil {
		price := &llm.Price{Rates: catalog.Quote(r.Price.Rates).Rates()}
		for _, long := range r.Price.LongContext {
			price.Long = append(price.Long,
				llm.LongRates{Above: int64(long.Above), Rates: catalog.Quote(long.Rates).Rates()})
		}
		for medium, rates := range map[llm.Medium]*Rates{llm.Audio: r.Price.Audio, llm.Image: r.Price.Image} {
			if rates == nil {
				continue
			}
			if price.Media == nil {
				price.Media = map[llm.Medium]llm.Rates{}
			}
			price.Media[medium] = catalog.Quote(*rates).Rates()
		}
		units := llm.UnitPrices{
			Image: r.Price.PerImage, Minute: r.Price.PerMinute,
			MillionCharacters: r.Price.PerCharacters, Query: r.Price.PerQuery,
		}
		if m.Price == nil && !price.Free() {
			m.Price = catalog.Usual(d)
		}
		m.Price, m.StatesCost = catalog.Reprice(m.Price, price), false
		m.Price.Per = units
		m.Price.Search = *cmp.Or(r.Price.Search, &m.Price.Search)
	}
	return m
}

func (t Traits) over(base llm.Traits) llm.Traits {
	base.Reasoning = cmp.Or(t.Reasoning, base.Reasoning)
	if t.Efforts != nil {
		base.Efforts = t.Efforts
	}
	if t.RejectedFields != nil {
		base.RejectedFields = t.RejectedFields
	}
	if t.MaxCompletionTokens != nil && *t.MaxCompletionTokens {
		base.LegacyMaxTokens = false
	}
	for trait, written := range map[*bool]*bool{
		&base.FixedSampling:            t.FixedSampling,
		&base.NoForcedTool:             t.NoForcedTool,
		&base.NoPrefill:                t.NoPrefill,
		&base.MaxCompletionTokens:      t.MaxCompletionTokens,
		&base.NoStreamOptions:          t.NoStreamOptions,
		&base.ShortCallIDs:             t.ShortCallIDs,
		&base.ReasoningContent:         t.ReasoningContent,
		&base.AlsoByBudget:             t.AlsoByBudget,
		&base.LegacyMaxTokens:          t.LegacyMaxTokens,
		&base.PrefillPrefix:            t.PrefillPrefix,
		&base.NoDeveloperRole:          t.NoDeveloperRole,
		&base.SystemFirst:              t.SystemFirst,
		&base.NoSystemRole:             t.NoSystemRole,
		&base.TextContent:              t.TextContent,
		&base.SignedCalls:              t.SignedCalls,
		&base.NoPastReasoning:          t.NoPastReasoning,
		&base.NoNamedTool:              t.NoNamedTool,
		&base.ForcedToolStopsReasoning: t.ForcedToolStopsReasoning,
		&base.AlternatingRoles:         t.AlternatingRoles,
	} {
		if written != nil {
			*trait = *written
		}
	}
	return base
}
