package supervisor

import (
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

// Whatever the trees and the order, the limit holds, and nobody waits who could run.
func TestTurnLimiter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newTurnLimiter(rapid.IntRange(1, 3).Draw(t, "limit"))
		var above [10][]string
		for i := range above {
			if p := rapid.IntRange(-1, i-1).Draw(t, "parent"); p >= 0 {
				above[i] = append(slices.Clone(above[p]), strconv.Itoa(p))
			}
		}
		counted := func(running []*slot) (n int) {
			for _, c := range running {
				if !slices.ContainsFunc(running, func(d *slot) bool { return slices.Contains(d.ancestors, c.agent) }) {
					n++
				}
			}
			return n
		}
		var claims [len(above)]*slot
		for _, i := range rapid.SliceOf(rapid.IntRange(0, len(above)-1)).Draw(t, "toggles") {
			if claims[i] == nil {
				claims[i] = &slot{agent: strconv.Itoa(i), ancestors: above[i], wake: func() {}}
				s.claim(claims[i])
			} else {
				s.leave(claims[i])
				claims[i] = nil
			}
			running := slices.DeleteFunc(slices.Clone(claims[:]), func(c *slot) bool { return c == nil || !c.granted })
			if n := counted(running); n > s.limit || n != s.taken {
				t.Fatalf("%d count, and the limiter says %d of %d", n, s.taken, s.limit)
			}
			for _, c := range claims {
				if c != nil && !c.granted && counted(append(running, c)) <= s.limit {
					t.Fatalf("%s waits, though it fits", c.agent)
				}
			}
		}
	})
}
