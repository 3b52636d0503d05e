package omp

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/finis/finis/internal/agents/agent"
)

// plainPath leaves out what OMP would expand, unwrap or shorten: ~, @, URLs,
// archive members, quotes and brackets.
var plainPath = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:[A-Za-z]:)?[\pL\pN_./\\][\pL\pN_./\\ +()-]*$`)
})

// editsWithin reports whether a request for approval, by its title, is an edit
// of files in dir. Whatever is in doubt goes to a person.
func editsWithin(dir, title string, calls []agent.ToolCall) bool {
	var paths []string
	if rest, ok := strings.CutPrefix(title, "Allow tool: write\nPath: "); ok {
		const content = "\nContent:\n"
		paths = []string{rest[:max(0, strings.LastIndex(rest, content))]} // the last, since a path can hold those words
	} else if rest, ok := strings.CutPrefix(title, "Allow tool: edit\nFile: "); ok && staysPut(calls) {
		paths = strings.Split(rest, "\nFile: ")
	}
	for i, path := range paths {
		if !plainPath().MatchString(path) || strings.Contains(path, "..") {
			return false
		}
		if !filepath.IsAbs(path) {
			paths[i] = filepath.Join(dir, path)
		}
	}
	return agent.Inside(dir, paths)
}

// moves matches a move in the JSON of each of OMP's edit formats.
var moves = regexp.MustCompile(`(?i)(\b|\\[nrt])(MV\b|Move to:)|"rename"`)

// staysPut reports whether an edit is under way, and none moves a file: the
// title does not say where to.
func staysPut(calls []agent.ToolCall) bool {
	return slices.ContainsFunc(calls, func(c agent.ToolCall) bool { return c.Name == "edit" }) &&
		!slices.ContainsFunc(calls, func(c agent.ToolCall) bool { return moves.MatchString(c.Input) })
}
