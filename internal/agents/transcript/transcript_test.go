package transcript

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func filled(t testing.TB, n int) (*Store, *Writer) {
	s := must(Open(t.TempDir()))
	w := must(s.Writer("a"))
	t.Cleanup(func() { w.Close() })
	for i := range n {
		must(w.Append(Entry{Kind: Text, Text: strconv.Itoa(i)}))
	}
	return s, w
}

func texts(s *Store, from int64) string {
	var all []string
	for e, err := range s.Read("a", from) {
		all = append(all, must(e, err).Text)
	}
	return strings.Join(all, " ")
}

func TestTail(t *testing.T) {
	s, _ := filled(t, 3000)
	for _, n := range []int{0, 1, 2, 2000, 3000, 4000} {
		got := strings.Fields(texts(s, must(s.Tail("a", n))))
		if len(got) != min(n, 3000) || n > 0 && got[len(got)-1] != "2999" {
			t.Errorf("the last %d: got %d", n, len(got))
		}
	}
	if mode := must(os.Stat(s.path("a"))).Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("mode %v", mode)
	}
}

func TestATornLineCostsOnlyItself(t *testing.T) {
	s, w := filled(t, 2)
	must(w.file.WriteString(`{"kind":"te`))
	w = must(s.Writer("a"))
	defer w.Close()
	at := must(w.Append(Entry{Kind: Text, Text: "x\n\xff"}))
	if got := texts(s, 0); got != "0 1 x\n\ufffd" || must(s.At("a", at)).Kind != Text {
		t.Errorf("got %q", got)
	}
}

func TestFollowMissesNothing(t *testing.T) {
	s, w := filled(t, 1)
	go func() {
		for i := 1; i < 500; i++ {
			must(w.Append(Entry{Kind: Text, Text: strconv.Itoa(i)}))
		}
	}()
	n := 0
	for e, err := range s.Follow(t.Context(), "a", 0) {
		if must(e, err).Text != strconv.Itoa(n) {
			t.Fatalf("entry %d is %q", n, e.Text)
		}
		if n++; n == 500 {
			break
		}
	}
}

func BenchmarkRead10000(b *testing.B) {
	s, _ := filled(b, 10000)
	for b.Loop() {
		texts(s, 0)
	}
}
