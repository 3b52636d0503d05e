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
	// AgentAttempts is that for a supervised agent, whose own retries finis has taken over.
	AgentAttempts int

	upstreams  []*exchange.Upstream
	directory  Directory
	configured map[string][]*Route
	patterns   []Pattern
	onlyListed bool
	chatTwins  map[string]string
	makers     []Maker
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
	// chatTwin is the same account in the Chat dialect, which serves Chat's callers. A route that has been switched to
	// it keeps its usual upstream.
	chatTwin, usual *exchange.Upstream
}

// String returns "provider/model".
func (r *Route) String() string { return r.name }

// New builds the table that spec describes.
func New(spec Spec) (*Table, error) {
	t := &Table{
		Attempts:      cmp.Or(spec.Attempts, retry.DefaultAttempts),
		AgentAttempts: cmp.Or(spec.Attempts, retry.AgentAttempts),
		directory:     spec.Directory,
		configured:    map[string][]*Route{},
		patterns:      longestFirst(spec.Patterns),
		onlyListed:    spec.OnlyListed,
		chatTwins:     spec.ChatTwins,
		makers:        spec.Makers,
		derived:       newCache[derivedName, []*Route](4096),
		memory:        newMemory(),
	}
	for _, p := range spec.Providers {
		u, err := exchange.NewUpstream(p)
		if err != nil {
			return nil, err
		}
		t.upstreams = append(t.upstreams, u)
	}
	for name, entries := range spec.Models {
		routes, err := t.newRoutes(entries)
		if err != nil {
			return nil, fmt.Errorf("model %s: %w", name, err)
		}
		t.configured[name] = routes
	}
	for _, p := range spec.Patterns {
		if _, err := t.newRoutes(p.Routes(Wildcard)); err != nil {
			return nil, fmt.Errorf("model %s: %w", p.Name, err)
		}
	}
	return t, nil
}

func (t *Table) newRoutes(entries []Entry) ([]*Route, error) {
	var routes []*Route
	for _, e := range entries {
		u := t.upstream(e.Provider, "")
		if u == nil {
			return nil, fmt.Errorf("no provider is named %q", e.Provider)
		}
		routes = append(routes, t.newRoute(u, e))
	}
	return routes, nil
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
	r := &Route{Upstream: u.For(cmp.Or(e.Like, e.Model.Name)), Entry: e, name: u.Name + "/" + e.Model.Name}
	r.health = t.memory.healthOf(r)
	if twin, ok := t.chatTwins[u.Name]; ok && e.Params.JSON == nil { // params are written in the usual dialect
		r.chatTwin = t.upstream(twin, "")
	}
	return r
}

// Resolve returns the routes for a name: a configured model's, or a pattern's,
// or one for "provider/model", or one to a provider whose catalog lists it. The
// caller's dialect decides between such providers. The slice is shared.
func (t *Table) Resolve(name string, caller llm.Dialect) []*Route {
	if routes, ok := t.configured[name]; ok {
		return routes
	}
	key := derivedName{name, caller}
	if routes, ok := t.derived.Get(key); ok {
		return routes
	}
	routes := t.byPattern(name)
	if routes == nil && !t.onlyListed {
		routes = t.derive(name, caller)
	}
	if routes != nil {
		t.derived.Add(key, routes)
	}
	return routes
}

func (t *Table) derive(name string, caller llm.Dialect) []*Route {
	provider, model, _ := strings.Cut(name, "/")
	if u := t.upstream(provider, caller); u != nil && model != "" {
		return []*Route{t.newRoute(u, t.Describe(provider, model))}
	}
	var found *exchange.Upstream
	for _, u := range t.upstreams {
		_, listed := t.lookup(u.Name, name)
		if listed && (found == nil || u.Dialect == caller && found.Dialect != caller) {
			found = u
		}
	}
	for _, m := range t.makers {
		if found == nil && strings.HasPrefix(name, m.Prefix) {
			found = t.upstream(m.Provider, "")
		}
	}
	if found == nil {
		return nil
	}
	return []*Route{t.newRoute(found, t.Describe(found.Name, name))}
}

// Describe returns what is known of a provider's model, whether or not callers
// can name it. A configured model says that only if it goes by the model's own
// name, with or without the provider's. An alias's figures are the alias's alone.
func (t *Table) Describe(provider, model string) Entry {
	for _, name := range [...]string{provider + "/" + model, model} {
		routes, ok := t.configured[name]
		if !ok {
			routes = t.byPattern(name)
		}
		for _, r := range routes {
			if r.Provider == provider && r.Model.Name == model {
				return r.Entry
			}
		}
	}
	m, _ := t.lookup(provider, model)
	return Entry{Provider: provider, Model: m}
}

func (t *Table) list(provider string) []llm.Model {
	if t.directory == nil {
		return nil
	}
	return t.directory.List(provider)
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
	Learnt       []Learnt   `json:"learnt,omitzero"`
}

// Models lists the configured models and patterns by name, then each provider's catalog as "provider/model".
func (t *Table) Models() []Listing {
	var all []Listing
	now := time.Now()
	add := func(name string, routes ...*Route) {
		l := Listing{Name: name}
		for _, r := range routes {
			s := Status{Provider: r.Provider, Dialect: r.Upstream.Dialect, Model: r.Model, Weight: r.Weight}
			s.CoolingUntil, s.Last = r.health.status(now)
			s.Learnt = r.health.learnt(r.Upstream.Dialect, now)
			l.Routes = append(l.Routes, s)
		}
		all = append(all, l)
	}
	listed := slices.AppendSeq(t.patternNames(), maps.Keys(t.configured))
	slices.Sort(listed)
	listed = slices.Compact(listed)
	for _, name := range listed {
		add(name, t.Resolve(name, "")...)
	}
	for _, u := range t.upstreams {
		if t.onlyListed || t.upstream(u.Name, "") != u {
			continue
		}
		for _, m := range t.list(u.Name) {
			r := &Route{Upstream: u, Entry: t.Describe(u.Name, m.Name), name: u.Name + "/" + m.Name}
			if _, ok := slices.BinarySearch(listed, r.name); !ok && t.byPattern(r.name) == nil {
				r.health, _ = t.memory.health.Peek(identify(r))
				add(r.name, r)
			}
		}
	}
	return all
}

// OnlyListed reports whether callers reach only the names that the configuration lists.
func (t *Table) OnlyListed() bool { return t.onlyListed }

// Lists reports whether the configuration has an entry of exactly this name.
func (t *Table) Lists(name string) bool { return t.configured[name] != nil }
