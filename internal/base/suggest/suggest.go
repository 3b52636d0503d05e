// Package suggest finds the word that someone meant to type.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxListed is the most choices worth listing in one line.
const maxListed = 16

// Hint returns what to add to an error about word: "; did you mean x?" when a
// choice is close, else the choices if they are few, else nothing.
func Hint[S ~string](word string, choices []S) string {
	word = strings.ToLower(word[:min(len(word), 100)])
	best, least := "", len(word)/3+2
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
		lower := strings.ToLower(names[i])
		distance := levenshtein.ComputeDistance(word, lower)
		if len(word) >= 3 && strings.Contains(lower, word) {
			distance = min(distance, 2)
		}
		if distance < least {
			best, least = names[i], distance
		}
	}
	switch {
	case best != "":
		return "; did you mean " + best + "?"
	case len(names) > 0 && len(names) <= maxListed:
		return "; the choices are " + strings.Join(names, ", ")
	}
	return ""
}
