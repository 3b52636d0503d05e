package gateway

import (
	"slices"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

const simName = "sim"

// SimSpec adds the models sim/<reason>, which run in this process, speak each
// caller's own dialect and cost nothing. A configured provider named sim stays.
func SimSpec(spec *route.Spec) {
	if slices.ContainsFunc(spec.Providers, func(p exchange.Provider) bool { return p.Name == simName }) {
		return
	}
	for _, d := range llm.Dialects() {
		p := exchange.Provider{Name: simName, Dialect: d, BaseURL: "http://sim.invalid", Transport: &sim.Provider{}}
		spec.Providers = append(spec.Providers, p)
	}
	spec.Directory = simDirectory{spec.Directory}
}

type simDirectory struct{ rest route.Directory }

func (d simDirectory) Lookup(provider, model string) (llm.Model, bool) {
	switch {
	case provider == simName: // not listed, so that a bare name never reaches it
		return llm.Model{Name: model, ContextWindow: 1_000_000, MaxOutputTokens: 64_000, Price: &free}, false
	case d.rest == nil:
		return llm.Model{Name: model}, false
	}
	return d.rest.Lookup(provider, model)
}

func (d simDirectory) List(provider string) (models []llm.Model) {
	if provider != simName && d.rest != nil {
		return d.rest.List(provider)
	}
	for _, reason := range end.Reasons() {
		if provider == simName {
			m, _ := d.Lookup(provider, string(reason))
			models = append(models, m)
		}
	}
	return models
}
