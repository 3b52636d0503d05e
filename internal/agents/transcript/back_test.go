package transcript

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestPagingBackGivesEachMessageOnceAndWhole(t *testing.T) {
	s, err := Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		w, err := s.Writer("a")
		if err != nil {
			t.Fatal(err)
		}
		defer s.Delete("a") //nolint:errcheck // the next run would fail
		defer w.Close()
		var want, got []string
		for i, pieces := range rapid.SliceOfN(rapid.IntRange(1, 2*backBatch), 0, 8).Draw(t, "messages") {
			want = append(want, "")
			for range pieces {
				if _, err := w.Append(Entry{Kind: []Kind{Text, Reasoning}[i%2], Text: "x"}); err != nil {
					t.Fatal(err)
				}
				want[i] += "x"
			}
		}
		n := rapid.IntRange(1, 4).Draw(t, "n")
		for before := int64(0); ; {
			entries, whole, err := s.Back("a", 0, before, n)
			if err != nil || len(entries) > n {
				t.Fatal(err, len(entries))
			}
			for _, e := range slices.Backward(entries) {
				got, before = slices.Insert(got, 0, e.Text), e.Offset
			}
			if whole {
				break
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
