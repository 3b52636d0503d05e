// Package catalog knows the limits, prices and traits of well-known models,
// and how to reach the usual providers.
//
// A model that it does not know is still usable: it has no limits and no price.
package catalog

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/finis/finis/llm"
)

// A Catalog holds models by vendor, then by name. Vendors go by their
// models.dev ids. The prices and slices of its models are shared: do not change them.
type Catalog map[string]map[string]llm.Model

// makers are the vendors whose model names mean the same model anywhere.
var makers = []string{"anthropic", "openai", "google"}

// Lookup returns a model as the provider p serves it, and whether it is on p's
// own list.
//
// A name from a maker's list has the maker's limits and traits at any provider
// but a [Local] one, and the maker's price unless p sets its own prices.
func (c Catalog) Lookup(p Preset, name string) (m llm.Model, listed bool) {
	if p.OnlyInCloud() {
		m, listed = c.inCloud(p, name)
		m.Name = name
		return p.shape(m), listed
	}
	m, listed = c.find(p.Vendor, name)
	if !listed && p.Kind != Local {
		m = c.borrow(name)
		if p.Kind == OwnPrices {
			m.Price = nil
		}
	}
	m.Name = name
	return p.shape(m), listed
}

// List returns the models on p's own list, by name.
func (c Catalog) List(p Preset) []llm.Model {
	var list []llm.Model
	for _, name := range slices.Sorted(maps.Keys(c[p.Vendor])) {
		m, _ := c.Lookup(p, name)
		list = append(list, m)
	}
	return list
}

// Len counts the models.
func (c Catalog) Len() (n int) {
	for _, models := range c {
		n += len(models)
	}
	return n
}

// snapshotDate ends a name such as claude-haiku-4-5-20251001 or gpt-4o-2024-08-06.
var snapshotDate = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`[-@]20\d\d(-\d\d-\d\d|\d{4})$`)
})

func (c Catalog) find(vendor, name string) (llm.Model, bool) {
	if m, ok := c[vendor][name]; ok {
		return m, true
	}
	m, ok := c[vendor][snapshotDate().ReplaceAllString(name, "")]
	return m, ok
}

// borrow finds a maker's model under its own name, or as resellers write it:
// anthropic/claude-opus-4.6.
func (c Catalog) borrow(name string) llm.Model {
	for _, maker := range makers {
		bare := strings.TrimPrefix(name, maker+"/")
		if maker == "anthropic" {
			bare = strings.ReplaceAll(bare, ".", "-")
		}
		if m, ok := c.find(maker, bare); ok {
			return m
		}
	}
	return llm.Model{}
}

// With returns c under newer figures. What newer does not say of a model stays.
func (c Catalog) With(newer Catalog) Catalog {
	merged := Catalog{}
	maps.Copy(merged, c)
	for vendor, models := range newer {
		merged[vendor] = map[string]llm.Model{}
		maps.Copy(merged[vendor], c[vendor])
		for name, m := range models {
			old, _ := c.find(vendor, name)
			m.Name = name
			if old.Price == nil && m.Price != nil {
				old.Price = builtin().usual[vendor]
			}
			merged[vendor][name] = overlay(old, m)
		}
	}
	return merged
}

func overlay(old, m llm.Model) llm.Model {
	m.ContextWindow = cmp.Or(m.ContextWindow, old.ContextWindow)
	m.MaxOutputTokens = cmp.Or(m.MaxOutputTokens, old.MaxOutputTokens)
	m.ImageTokens = cmp.Or(m.ImageTokens, old.ImageTokens)
	m.Price = Reprice(old.Price, m.Price)
	m.Traits = old.Traits.Over(m.Traits)
	return m
}
