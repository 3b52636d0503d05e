package route

import (
	"slices"
	"strings"
	"time"
)

// Failing lists the routes whose last attempt failed or that have learnt something, and that are not in listed.
// They are those that callers reach by a dated name, through a pattern, or by a name that no catalog has.
func (t *Table) Failing(listed []Listing) []Listing {
	known := map[string]bool{}
	for _, model := range listed {
		for _, r := range model.Routes {
			known[r.Provider+"/"+r.Model.Name] = true
		}
	}
	var failing []Listing
	now := time.Now()
	for _, id := range t.memory.health.Keys() {
		provider, model, _ := strings.Cut(id.name, "/")
		u := t.upstream(provider, "")
		if known[id.name] || u == nil || u.Key != id.key {
			continue
		}
		status := Status{Provider: provider, Dialect: u.Dialect, Model: t.Describe(provider, model).Model}
		h, _ := t.memory.health.Peek(id)
		status.CoolingUntil, status.Last = h.status(now)
		status.Learnt = h.learnt(u.Dialect, now)
		if status.Last.Reason != "" || len(status.Learnt) > 0 {
			known[id.name] = true
			failing = append(failing, Listing{Name: id.name, Routes: []Status{status}})
		}
	}
	slices.SortFunc(failing, func(a, b Listing) int { return strings.Compare(a.Name, b.Name) })
	return failing
}
