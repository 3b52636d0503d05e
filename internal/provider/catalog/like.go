package catalog

import (
	"strings"

	"github.com/finis/finis/llm"
)

// Like returns the model of that name as p would serve it, whatever p's own names
// mean, and whether there is one. The name may begin with its vendor, as in azure/gpt-5.
func (c Catalog) Like(p Preset, name string) (llm.Model, bool) {
	p.Kind = Relay
	vendor, model, _ := strings.Cut(name, "/")
	if _, own := c[p.Vendor][name]; !own && c[vendor] != nil {
		p.Vendor = vendor
		name = model
	}
	m, listed := c.Lookup(p, name)
	return m, listed || m.ContextWindow > 0 || m.Price != nil
}
