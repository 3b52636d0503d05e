package keys

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Allows reports whether a and every account above it may ask for model.
func (a *Account) Allows(model string) bool { return a.Forbidder(model) == nil }

// HasModelList reports whether a or one of its ancestors may ask for only some models.
func (a *Account) HasModelList() bool {
	return len(a.Models) > 0 || a.above != nil && a.above.HasModelList()
}

// Forbidder returns the nearest of a and its ancestors whose list of models lacks model, or nil.
func (a *Account) Forbidder(model string) *Account {
	matches := func(pattern string) bool { return match(pattern, model) }
	for ; a != nil; a = a.above {
		if len(a.Models) > 0 && !slices.ContainsFunc(a.Models, matches) {
			return a
		}
	}
	return nil
}

// match differs from path.Match in that * crosses the slashes in models' names,
// and that brackets, which some have, stand for themselves.
func match(pattern, name string) bool {
	p, n := 0, 0
	star, retry := -1, 0 // just after the last *, and where in name to try that next
	for n < len(name) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			p++
			star, retry = p, n
		case p < len(pattern) && pattern[p] == '?':
			_, size := utf8.DecodeRuneInString(name[n:])
			p, n = p+1, n+size
		case p < len(pattern) && pattern[p] == name[n]:
			p, n = p+1, n+1
		case star >= 0:
			_, size := utf8.DecodeRuneInString(name[retry:])
			retry += size
			p, n = star, retry
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}
