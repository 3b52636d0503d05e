package litellm

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	routing "github.com/finis/finis/internal/gateway/route"
	retrying "github.com/finis/finis/internal/provider/retry"
)

// buildModels gives each name its deployments, and then those of its fallbacks.
func (im *importer) buildModels(deployments []deployment) {
	groups := map[string][]deployment{}
	for _, d := range deployments {
		if d.name != "" {
			groups[d.name] = append(groups[d.name], d)
		}
	}
	own := map[string][]route{}
	for name, group := range groups {
		own[name] = balance(group)
	}
	im.addAliases(own)
	fallbacks := im.fallbacks(own)
	longest := 0
	for name := range own {
		routes := slices.Clone(own[name])
		for _, fallback := range slices.Concat(fallbacks[name], fallbacks[routing.Wildcard]) {
			fallback.Weight = 0
			if !slices.ContainsFunc(routes, fallback.same) {
				routes = append(routes, fallback)
			}
		}
		im.out.Models[name] = model{routes}
		longest = max(longest, len(routes))
	}
	im.out.OnlyListedModels = im.out.OnlyListedModels && len(own) > 0
	im.setAttempts(longest)
}

func (r route) same(other route) bool {
	other.Weight = r.Weight
	return reflect.DeepEqual(r, other)
}

// balance shares calls among the deployments of the lowest order, and keeps the others for when those fail.
func balance(group []deployment) []route {
	const unordered = 1 << 31
	order := func(d deployment) int64 { return cmp.Or(int64(d.order), unordered) }
	slices.SortStableFunc(group, func(a, b deployment) int { return cmp.Compare(order(a), order(b)) })
	shared := len(group)
	if later := slices.IndexFunc(group, func(d deployment) bool { return d.order != group[0].order }); later >= 0 {
		shared = later
	}
	measure := max(slices.IndexFunc(group[0].weights[:], func(n int) bool { return n > 0 }), 0)
	routes := make([]route, len(group))
	for i, d := range group {
		routes[i] = d.route
		if i < shared && shared > 1 {
			routes[i].Weight = max(d.weights[measure], 1)
		}
	}
	return routes
}

// find returns the routes that serve a name: its own, or those of the longest pattern that it fits.
func find(own map[string][]route, name string) []route {
	if routes, ok := own[name]; ok && !routing.IsPattern(name) {
		return routes
	}
	var routes []route
	longest := -1
	for _, pattern := range slices.Sorted(maps.Keys(own)) {
		text, fits := routing.Match(pattern, name)
		if !fits || len(pattern) <= longest || routing.IsPattern(name) {
			continue
		}
		longest = len(pattern)
		routes = slices.Clone(own[pattern])
		for i := range routes {
			routes[i].Model = strings.Replace(routes[i].Model, routing.Wildcard, text, 1)
		}
	}
	return routes
}

func (im *importer) addAliases(own map[string][]route) {
	for _, setting := range []struct {
		in   *section
		name string
	}{{im.module, "model_alias_map"}, {im.router, "model_group_alias"}} {
		aliases := setting.in.mapping(setting.name)
		for _, alias := range slices.Sorted(maps.Keys(aliases)) {
			target := aliases[alias]
			if detailed := asMap(target); detailed != nil {
				target = detailed["model"]
			}
			routes := find(own, fmt.Sprint(target))
			if routes == nil || shown(alias) != alias || strings.Count(alias, routing.Wildcard) > 1 {
				setting.in.lose(setting.name+"."+alias, "not carried, since it names no model that was imported")
				continue
			}
			own[alias] = routes
		}
	}
}

// fallbacks returns the routes that follow each name's own. Those under the wildcard follow every name's.
func (im *importer) fallbacks(own map[string][]route) map[string][]route {
	all := map[string][]route{}
	add := func(s *section, setting, name string, targets any) {
		for _, target := range asList(targets) {
			routes := find(own, fmt.Sprint(target))
			if own[name] == nil && name != routing.Wildcard && find(own, name) != nil {
				own[name] = find(own, name) // a name that only a pattern served now has routes of its own
			}
			if routes == nil || own[name] == nil && name != routing.Wildcard {
				s.lose(setting, "the step from %s to %s is not carried, since one of them was not imported",
					shown(name), shown(fmt.Sprint(target)))
				continue
			}
			all[name] = append(all[name], routes...)
		}
	}
	for _, s := range []*section{im.router, im.module} {
		// A later route with a larger window takes the calls that overflow, so the two kinds are one.
		for _, setting := range []string{"fallbacks", "context_window_fallbacks"} {
			for _, item := range s.list(setting) {
				byName := asMap(item)
				if byName == nil {
					add(s, setting, routing.Wildcard, item)
				}
				for _, name := range slices.Sorted(maps.Keys(byName)) {
					add(s, setting, name, byName[name])
				}
			}
		}
		add(s, "default_fallbacks", routing.Wildcard, s.take("default_fallbacks"))
	}
	return all
}

// setAttempts leaves room to try each of the longest model's routes, since finis counts attempts over all of them.
func (im *importer) setAttempts(routes int) {
	attempts := retrying.DefaultAttempts
	for _, s := range []*section{im.module, im.router} {
		if retries, ok := s.number("num_retries"); ok {
			attempts = int(retries) + 1
		}
	}
	if attempts := max(attempts, routes); attempts != retrying.DefaultAttempts {
		im.out.Retry.Attempts = attempts
	}
}
