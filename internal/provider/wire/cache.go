package wire

import (
	"cmp"

	"github.com/finis/finis/llm"
)

// LongestCache returns the longest lifetime that a marker in req asks for.
func LongestCache(req *llm.Request) (longest llm.Cache) {
	see := func(c llm.Cache) {
		if longest != llm.CacheLong {
			longest = cmp.Or(c, longest)
		}
	}
	for i := range req.Tools {
		see(req.Tools[i].Cache)
	}
	for _, m := range req.Messages {
		for i := range m.Parts {
			see(m.Parts[i].Cache)
		}
	}
	return longest
}
