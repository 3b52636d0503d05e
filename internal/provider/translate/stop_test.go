package translate

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func checkStopper(t interface{ Fatalf(string, ...any) }, stops, pieces []string) {
	text, want := strings.Join(pieces, ""), ""
search:
	for n := range len(text) + 1 {
		want = text[:n]
		for _, stop := range stops {
			if stop != "" && strings.HasSuffix(want, stop) {
				want = strings.TrimSuffix(want, stop)
				break search
			}
		}
	}
	s, got := stopper{stops: stops}, ""
	for _, piece := range pieces {
		got += string(s.pass([]byte(piece)))
	}
	got += string(s.release())
	if got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestAStopMatchesAtAnyChunking(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		checkStopper(t, rapid.SliceOfN(rapid.StringMatching(`[ab]{1,5}`), 1, 3).Draw(t, "stops"),
			rapid.SliceOf(rapid.StringMatching(`[abc]{0,3}`)).Draw(t, "pieces"))
	})
}

func FuzzStopper(f *testing.F) {
	f.Add("aab", "b", "xa|a|ab")
	f.Fuzz(func(t *testing.T, one, other, text string) {
		checkStopper(t, []string{one, other}, strings.Split(text, "|"))
	})
}
