package format

import (
	"maps"
	"slices"
	"strings"

	"github.com/finis/finis/internal/billing/ledger"
)

// Tags writes a call's tags as the header Finis-Tags has them, in order of their names.
func Tags(tags ledger.Tags) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		pairs = append(pairs, name+"="+tags[name])
	}
	return strings.Join(pairs, ", ")
}
