// Package route finds the routes behind a model's name, and orders them by
// weight, health and where a conversation has been.
package route

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/retry"
	"github.com/finis/finis/llm"
)

// A Table is one configuration's routes. It is safe for concurrent use.
type Table struct {
	// Attempts is the most upstream requests for one call.
	Attempts int

	upstreams  []*exchange.Upstream
	directory  Directory
	configured map[string][]*Route
	derived    *lru.Cache[derivedName, []*Route]
	memory     *memory
}

type derivedName struct {
	name   string
	caller llm.Dialect
}

// A Route is one model at one provider.
type Route struct {
	Upstream *exchange.Upstream
	Entry

	name   string
	health *health
}

// String returns "provider/model".
func (r *Route) String() string { return r.name }

// New builds the table that spec describes.
func New(spec Spec) (*Table, error) {
	t := &Table{
		Attempts: cmp.Or(spec.Attempts, retry.DefaultAttempts), directory: spec.Directory,
		configured: map[string][]*Route{}, derived: newCache[derivedName, []*Route](4096), memory: newMemory(),
	}
	for _, p := range spec.Providers {
		u, err := exchange.NewUpstream(p)
		if err != nil {
			return nil, err
		}
		t.upstreams = append(t.upstreams, u)
	}
	for name, entries := range spec.Models {
		for _, e := range entries {
			u := t.upstream(e.Provider, "")
			if u == nil {
				return nil, fmt.Errorf("model %s: no provider is named %q", name, e.Provider)
			}
			t.configured[name] = append(t.configured[name], t.newRoute(u, e))
		}
	}
	return t, nil
}

// Inherit takes over what old has learnt of routes and conversations. Call it
// before t is used.
func (t *Table) Inherit(old *Table) {
	t.memory = old.memory
	for _, routes := range t.configured {
		for _, r := range routes {
			r.health = t.memory.healthOf(r)
		}
	}
}

// upstream prefers a dialect, for a provider that is listed once for each that it speaks.
func (t *Table) upstream(name string, prefer llm.Dialect) (found *exchange.Upstream) {
	for _, u := range t.upstreams {
		if u.Name == name && (found == nil || u.Dialect == prefer) {
			found = u
		}
	}
	return found
}

func (t *Table) newRoute(u *exchange.Upstream, e Entry) *Route {
	r := &Route{Upstream: u, Entry: e, name: u.Name + "/" + e.Model.Name}
	r.health = t.memory.healthOf(r)
	return r
}

// Resolve returns the routes for a name: a configured model's, or one for
// "provider/model", or one to a provider whose catalog lists it. The caller's
// dialect decides between such providers. The slice is shared.
func (t *Table) Resolve(name string, caller llm.Dialect) []*Route {
	if routes, ok := t.configured[name]; ok {
		return routes
	}
	key := derivedName{name, caller}
	routes, ok := t.derived.Get(key)
	if !ok {
		if r := t.derive(name, caller); r != nil {
			routes = []*Route{r}
			t.derived.Add(key, routes)
		}
	}
	return routes
}

func (t *Table) derive(name string, caller llm.Dialect) *Route {
	provider, model, _ := strings.Cut(name, "/")
	if u := t.upstream(provider, caller); u != nil && model != "" {
		if r := t.declared(provider + "/" + model); r != nil {
			return r
		}
		m, _ := t.lookup(provider, model)
		return t.newRoute(u, Entry{Provider: provider, Model: m})
	}
	var found *Route
	for _, u := range t.upstreams {
		if m, listed := t.lookup(u.Name, name); listed && (found == nil || u.Dialect == caller && found.Upstream.Dialect != caller) {
			found = t.newRoute(u, Entry{Provider: u.Name, Model: m})
		}
	}
	if found != nil {
		return cmp.Or(t.declared(found.name), found)
	}
	return nil
}

// declared finds a configured route, so that its price and limits hold by any name.
func (t *Table) declared(routeName string) *Route {
	for _, name := range slices.Sorted(maps.Keys(t.configured)) {
		for _, r := range t.configured[name] {
			if r.name == routeName {
				return r
			}
		}
	}
	return nil
}

func (t *Table) lookup(provider, model string) (llm.Model, bool) {
	if t.directory == nil {
		return llm.Model{Name: model}, false
	}
	return t.directory.Lookup(provider, model)
}

// A Listing is a name that callers can use, and what is behind it.
type Listing struct {
	Name   string   `json:"name"`
	Routes []Status `json:"routes"`
}

// A Status is a route as it stands.
type Status struct {
	Provider string      `json:"provider"`
	Dialect  llm.Dialect `json:"dialect"`
	Model    llm.Model   `json:"model"`
	Weight   int         `json:"weight,omitzero"`
	// CoolingUntil is set while other routes are preferred, because of Last.
	CoolingUntil time.Time  `json:"cooling_until,omitzero"`
	Last         end.Ending `json:"last,omitzero"`
}

// Models lists the configured models by name, then each provider's catalog as "provider/model".
func (t *Table) Models() []Listing {
	var all []Listing
	now := time.Now()
	add := func(name string, routes ...*Route) {
		l := Listing{Name: name}
		for _, r := range routes {
			s := Status{Provider: r.Provider, Dialect: r.Upstream.Dialect, Model: r.Model, Weight: r.Weight}
			s.CoolingUntil, s.Last = r.health.status(now)
			l.Routes = append(l.Routes, s)
		}
		all = append(all, l)
	}
	for _, name := range slices.Sorted(maps.Keys(t.configured)) {
		add(name, t.configured[name]...)
	}
	for _, u := range t.upstreams {
		if t.directory == nil || t.upstream(u.Name, "") != u {
			continue
		}
		for _, m := range t.directory.List(u.Name) {
			r := &Route{Upstream: u, Entry: Entry{Provider: u.Name, Model: m}, name: u.Name + "/" + m.Name}
			if _, ok := t.configured[r.name]; !ok {
				r.health, _ = t.memory.health.Peek(identify(r))
				add(r.name, r)
			}
		}
	}
	return all
}
