package daemon

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"maps"
	"slices"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/config"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/gateway"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/observe/hooks"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/internal/provider/exchange"
)

// A plan is a configuration with everything that it refers to, checked and
// ready to serve. It never changes: a reload makes a new one.
type plan struct {
	config  *config.Config
	routes  *route.Table
	models  catalog.Catalog
	cert    *tls.Certificate // nil without TLS
	hooks   []hooks.Hook
	setup   control.Setup
	starter string // a model for a first call

	providers []exchange.Provider
	leftOut   map[string]error
}

func (b backend) plan(h home.Home, c *config.Config, sim bool) (*plan, error) {
	models, err := control.Catalog(h)
	if err != nil {
		return nil, err
	}
	resolved, err := c.Resolve(b.getenv, models)
	if err != nil {
		return nil, err
	}
	spec := resolved.Spec
	p := &plan{config: c, models: models, starter: c.Starter(spec), leftOut: resolved.LeftOut}
	p.setup = control.Setup{Config: c.Path, Models: slices.Sorted(maps.Keys(c.Models))}
	if needsSim(spec, sim) {
		addSim(&spec)
		p.starter = config.SimProvider + "/" + string(end.EndTurn)
	}
	p.providers = spec.Providers
	p.setup.Warnings = slices.Concat(resolved.Warnings, config.Doubts(spec.Models))
	for _, provider := range spec.Providers {
		p.setup.Providers = append(p.setup.Providers, provider.Name)
	}
	p.setup.Providers = slices.Compact(p.setup.Providers) // the simulator is one for each dialect
	p.routes, err = route.New(spec)
	if err != nil {
		return nil, err
	}
	p.hooks, err = b.hooks(h, c)
	if err != nil {
		return nil, err
	}
	if c.TLS != nil {
		cert, err := tls.LoadX509KeyPair(c.TLS.Cert, c.TLS.Key)
		if err != nil {
			return nil, fmt.Errorf("%s: cannot use the certificate %s with the key %s: %w", c.Path, c.TLS.Cert,
				c.TLS.Key, err)
		}
		p.cert = &cert
	}
	return p, nil
}

// needsSim reports whether to add the simulator: when it is asked for, there is
// nothing else, or a route names it; but never over a provider of its name.
func needsSim(spec route.Spec, asked bool) bool {
	if slices.ContainsFunc(spec.Providers, func(p exchange.Provider) bool { return p.Name == config.SimProvider }) {
		return false
	}
	isSim := func(e route.Entry) bool { return e.Provider == config.SimProvider }
	for _, entries := range spec.Models {
		asked = asked || slices.ContainsFunc(entries, isSim)
	}
	for _, pattern := range spec.Patterns {
		asked = asked || slices.ContainsFunc(pattern.Routes(route.Wildcard), isSim)
	}
	return asked || len(spec.Providers) == 0
}

// addSim adds the simulator, and gives its figures to the routes that name it.
func addSim(spec *route.Spec) {
	gateway.SimSpec(spec)
	directory := spec.Directory
	for _, entries := range spec.Models {
		fillFromSim(entries, directory)
	}
	for i, pattern := range spec.Patterns {
		spec.Patterns[i].Routes = func(text string) []route.Entry {
			return fillFromSim(pattern.Routes(text), directory)
		}
	}
}

func fillFromSim(entries []route.Entry, directory route.Directory) []route.Entry {
	for i, e := range entries {
		if e.Provider != config.SimProvider {
			continue
		}
		m := &entries[i].Model
		own, _ := directory.Lookup(e.Provider, m.Name)
		m.ContextWindow = cmp.Or(m.ContextWindow, own.ContextWindow)
		m.MaxOutputTokens = cmp.Or(m.MaxOutputTokens, own.MaxOutputTokens)
		m.Price = cmp.Or(m.Price, own.Price)
	}
	return entries
}

// needsRestart lists the settings that differ and are read only at the start.
func needsRestart(old, c *config.Config) []string {
	changed := map[string]bool{
		"listen":     old.Listen != c.Listen,
		"database":   old.DatabaseURL != c.DatabaseURL,
		"tls":        (old.TLS == nil) != (c.TLS == nil),
		"public_url": old.PublicURL != c.PublicURL,
		"hosts":      !slices.Equal(old.Hosts, c.Hosts),
		"limits":     old.Limits != c.Limits,
	}
	maps.DeleteFunc(changed, func(_ string, differs bool) bool { return !differs })
	return slices.Sorted(maps.Keys(changed))
}
