package route

import (
	"cmp"
	"slices"
	"strings"
)

// Wildcard stands for any text in the name of a [Pattern].
const Wildcard = "*"

// IsPattern reports whether a listed name stands for many, so that no caller should be offered it as a model.
func IsPattern(name string) bool { return strings.Contains(name, Wildcard) }

// A Pattern gives routes to all the names that fit it.
type Pattern struct {
	// Name has one [Wildcard].
	Name string
	// Routes returns the routes of the name in which the wildcard stands for text.
	Routes func(text string) []Entry
}

// Match returns the text that the pattern's wildcard stands for in name. That is never empty.
func Match(pattern, name string) (text string, ok bool) {
	prefix, suffix, isPattern := strings.Cut(pattern, Wildcard)
	rest, hasPrefix := strings.CutPrefix(name, prefix)
	text, hasSuffix := strings.CutSuffix(rest, suffix)
	return text, isPattern && hasPrefix && hasSuffix && text != ""
}

// longestFirst sorts patterns in the order in which they are tried.
func longestFirst(patterns []Pattern) []Pattern {
	return slices.SortedFunc(slices.Values(patterns), func(a, b Pattern) int {
		return cmp.Or(cmp.Compare(len(b.Name), len(a.Name)), cmp.Compare(a.Name, b.Name))
	})
}

// byPattern returns the routes of the longest pattern that name fits, if there is one.
func (t *Table) byPattern(name string) []*Route {
	for _, p := range t.patterns {
		if text, ok := Match(p.Name, name); ok {
			routes, _ := t.newRoutes(p.Routes(text)) // New has checked the providers
			return routes
		}
	}
	return nil
}

// patternNames lists each pattern, and the names by which it reaches the models that its first provider
// is known to have.
func (t *Table) patternNames() []string {
	var names []string
	for _, p := range t.patterns {
		names = append(names, p.Name)
		first := p.Routes(Wildcard)[0]
		for _, m := range t.list(first.Provider) {
			if text, ok := Match(first.Model.Name, m.Name); ok {
				names = append(names, strings.Replace(p.Name, Wildcard, text, 1))
			}
		}
	}
	return names
}
