package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/finis/finis/internal/base/suggest"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/llm"
)

// SimProvider is the built-in simulator, which routes may name without defining it.
const SimProvider = "sim"

// Resolve joins the file with the environment and the catalog. It fails if a
// variable that the file names is not set.
func (c *Config) Resolve(getenv func(string) string, models catalog.Catalog) (route.Spec, error) {
	providers, err := c.providers(getenv)
	if err != nil {
		return route.Spec{}, err
	}
	for i, h := range c.Hooks {
		if h.SecretEnv != "" {
			if _, err := c.secret(root.at("hooks").item(i).at("secret_env"), h.SecretEnv, getenv); err != nil {
				return route.Spec{}, err
			}
		}
	}
	dir := directory{models, map[string]catalog.Preset{}}
	spec := route.Spec{Models: map[string][]route.Entry{}, Directory: dir, Attempts: int(c.Retry.Attempts)}
	known := map[string]string{SimProvider: SimProvider}
	for _, p := range providers {
		spec.Providers = append(spec.Providers, p.Provider)
		dir.presets[p.Name], known[strings.ToLower(p.Name)] = p.preset, p.Name
	}
	// Google's provider goes by either name, as its preset does.
	if google, ok := known["google"]; ok && known["gemini"] == "" {
		known["gemini"] = google
	}
	return spec, each(root.at("models"), c.Models, func(at path, name string, m Model) error {
		for i, r := range m.Routes {
			provider, ok := known[strings.ToLower(r.Provider)]
			if !ok {
				return c.unknownProvider(at.at("routes").item(i).at("provider"), r.Provider, names(dir.presets))
			}
			model, _ := dir.Lookup(provider, cmp.Or(r.Model, name))
			spec.Models[name] = append(spec.Models[name], route.Entry{
				Provider: provider, Model: r.over(model, dir.presets[provider].Dialect), OwnCeiling: r.MaxOutputTokens > 0, Weight: int(r.Weight),
			})
		}
		return nil
	})
}

func (c *Config) unknownProvider(at path, name string, known []string) error {
	vendor := strings.TrimSuffix(name, "-chat")
	if p, _ := catalog.FindPreset(vendor); p.Name == vendor && len(p.KeyEnv) > 0 && !slices.Contains(known, vendor) {
		return c.errorf(at, "names %s, which needs %s to be set, or an entry under providers", name, p.KeyEnv[0])
	}
	known = slices.DeleteFunc(known, secretLike().MatchString)
	return c.errorf(at, "names %s, which is not a provider%s", quoted(name), suggest.Hint(name, known))
}

// Starter returns a model to suggest for a first call, among those of a spec
// that [Config.Resolve] made. With none known, it is a placeholder.
func (c *Config) Starter(spec route.Spec) string {
	if len(c.Models) > 0 {
		return names(c.Models)[0]
	}
	for _, p := range spec.Providers {
		if preset, _ := catalog.FindPreset(cmp.Or(c.Providers[p.Name].Preset, p.Name)); preset.Starter != "" {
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
			price.Long = append(price.Long, llm.LongRates{Above: int64(long.Above), Rates: catalog.Quote(long.Rates).Rates()})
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
		if m.Price == nil && !price.Free() {
			m.Price = catalog.Usual(d)
		}
		m.Price, m.StatesCost = catalog.Reprice(m.Price, price), false
		m.Price.Search = *cmp.Or(r.Price.Search, &m.Price.Search)
	}
	return m
}

func (t Traits) over(base llm.Traits) llm.Traits {
	if t.Efforts != nil {
		base.Efforts = t.Efforts
	}
	return llm.Traits{
		Reasoning:           cmp.Or(t.Reasoning, base.Reasoning),
		Efforts:             base.Efforts,
		FixedSampling:       *cmp.Or(t.FixedSampling, &base.FixedSampling),
		NoForcedTool:        *cmp.Or(t.NoForcedTool, &base.NoForcedTool),
		NoPrefill:           *cmp.Or(t.NoPrefill, &base.NoPrefill),
		MaxCompletionTokens: *cmp.Or(t.MaxCompletionTokens, &base.MaxCompletionTokens),
		NoStreamOptions:     *cmp.Or(t.NoStreamOptions, &base.NoStreamOptions),
		ShortCallIDs:        *cmp.Or(t.ShortCallIDs, &base.ShortCallIDs),
		ReasoningContent:    *cmp.Or(t.ReasoningContent, &base.ReasoningContent),
	}
}

// directory is the catalog as the configured providers see it.
type directory struct {
	catalog catalog.Catalog
	presets map[string]catalog.Preset
}

func (d directory) Lookup(provider, model string) (llm.Model, bool) {
	return d.catalog.Lookup(d.presets[provider], model)
}

func (d directory) List(provider string) []llm.Model { return d.catalog.List(d.presets[provider]) }
