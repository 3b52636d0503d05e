package wire

import (
	"slices"

	"github.com/finis/finis/internal/provider/jsonx"
)

// A Counter is a [Provider] whose [Count] can be asked about a request that is ready to be sent.
type Counter interface {
	// CountRequest turns the body of a [Generate] for t into that of a Count.
	// Uncounted is the size of the fields that a count does not take.
	CountRequest(body []byte, t *Target) (count [][]byte, uncounted int64)
	// ReadCount returns the tokens in the answer to a Count, or zero.
	ReadCount(answer []byte) int64
}

// KeepFields returns a patch that takes all but the named fields out of an
// object, and the size of what it takes out. A count refuses fields that it does not know.
func KeepFields(object []byte, names ...string) (p jsonx.Patch, removed int64) {
	p = jsonx.NewPatch(object)
	p.Remove(object, func(name, value []byte) bool {
		if slices.Contains(names, string(name)) {
			return false
		}
		removed += int64(len(value))
		return true
	})
	return p, removed
}
