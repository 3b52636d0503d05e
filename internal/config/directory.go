package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/llm"
)

// directory is the catalog as the configured providers see it.
type directory struct {
	catalog catalog.Catalog
	presets map[string]catalog.Preset // by provider
	// secondary holds the providers that a bare model name must not reach, since another account has the same models.
	secondary map[string]bool
}

// newDirectory also warns of each preset whose bare model names reach no provider.
func newDirectory(models catalog.Catalog, providers []provider) (directory, []string) {
	d := directory{catalog: models, presets: map[string]catalog.Preset{}, secondary: map[string]bool{}}
	accounts := map[string][]string{} // by preset
	for _, p := range providers {
		d.presets[p.Name] = p.preset
		if p.Name == p.account && len(models[p.preset.Vendor]) > 0 {
			accounts[p.preset.Name] = append(accounts[p.preset.Name], p.Name)
		}
	}
	owned := map[string]bool{} // presets that a provider is named after
	for _, p := range providers {
		named := isNamedAs(strings.TrimSuffix(p.account, chatSuffix), p.preset)
		owned[p.preset.Name] = owned[p.preset.Name] || named
		d.secondary[p.Name] = len(accounts[p.preset.Name]) > 1 && !named
	}
	var warnings []string
	for _, preset := range names(accounts) {
		if len(accounts[preset]) > 1 && !owned[preset] {
			const warning = "A bare name of one of %s's models is ambiguous between %s, and is refused. " +
				"Name one of those providers %[1]s, or call PROVIDER/MODEL."
			warnings = append(warnings, fmt.Sprintf(warning, preset, strings.Join(accounts[preset], " and ")))
		}
	}
	return d, warnings
}

func (d directory) Lookup(provider, model string) (llm.Model, bool) {
	m, listed := d.catalog.Lookup(d.presets[provider], model)
	return m, listed && !d.secondary[provider]
}

func (d directory) List(provider string) []llm.Model { return d.catalog.List(d.presets[provider]) }

func (d directory) like(provider, name string) (llm.Model, bool) {
	return d.catalog.Like(d.presets[provider], name)
}

// modelNames lists the catalog's names, for a suggestion.
func (d directory) modelNames() []string {
	var all []string
	for _, models := range d.catalog {
		all = append(all, names(models)...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}
