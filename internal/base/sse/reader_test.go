package sse

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func read(src io.Reader) (frames []string) {
	for f, err := range Frames(src) {
		if err != nil {
			return append(frames, err.Error())
		}
		frames = append(frames, fmt.Sprintf("%s|%s", f.Event, f.Data))
	}
	return frames
}

func TestFraming(t *testing.T) {
	for in, want := range map[string][]string{
		"data: A\r\n\r\ndata: B\r\n\r\n":                   {"|A", "|B"},
		"data: A\r\rdata: B\r\r":                           {"|A", "|B"},
		": wait\n\n:\n\nretry: 500\n\nid: 1\ndata: A\n\n":  {"|A"},
		"\ufeffevent:e\n: c\ndata:A\n\ndata:[DONE]":        {"e|A", "|[DONE]"},
		"data: A\ndata:  B\n\nevent: empty\n\ndata: C\n\n": {"|A\n B", "|C"},
		"error: {}\n\n":                   {"error|{}"},
		"data: A\n\n{\n\"error\": 1\n}\n": {"|A", "|{\n\"error\": 1\n}"},
	} {
		for cut := range len(in) {
			got := read(io.MultiReader(strings.NewReader(in[:cut]), strings.NewReader(in[cut:])))
			if !slices.Equal(got, want) {
				t.Fatalf("%q cut at %d: got %q, want %q", in, cut, got, want)
			}
		}
	}
}

func TestAFrameIsDeliveredBeforeItsLastLineFeed(t *testing.T) {
	r := NewReader(strings.NewReader("data: A\r\n\r"))
	defer r.Close()
	if err := r.Fill(); err != nil {
		t.Fatal(err)
	}
	if f, ok := r.Next(); !ok || string(f.Append(nil)) != "data: A\r\n\r\n" {
		t.Errorf("got %q, %v", f.Append(nil), ok)
	}
}

func TestWrittenFramesReadBackAtAnyChunking(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var stream []byte
		var want []string
		for range rapid.IntRange(1, 8).Draw(t, "frames") {
			data := "x" + strings.Repeat(rapid.StringMatching(`[a-z :\n]{1,4}`).Draw(t, "data"), rapid.SampledFrom([]int{1, 300, 20000}).Draw(t, "size"))
			f := Frame{Event: []byte(rapid.StringMatching(`[a-z]{0,3}`).Draw(t, "event")), Data: []byte(data), CRLF: rapid.Bool().Draw(t, "crlf")}
			stream, want = f.Append(stream), append(want, fmt.Sprintf("%s|%s", f.Event, f.Data))
		}
		var pieces []io.Reader
		for _, n := range rapid.SliceOfN(rapid.IntRange(1, 3000), 0, 40).Draw(t, "cuts") {
			n = min(n, len(stream))
			pieces, stream = append(pieces, strings.NewReader(string(stream[:n]))), stream[n:]
		}
		if got := read(io.MultiReader(append(pieces, strings.NewReader(string(stream)))...)); !slices.Equal(got, want) {
			t.Fatalf("read %d frames that differ from the %d written", len(got), len(want))
		}
	})
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestAnEndlessEventIsRefused(t *testing.T) {
	var last error
	for _, last = range Frames(io.MultiReader(strings.NewReader("data: "), endless{})) {
	}
	if !errors.Is(last, ErrTooLarge) {
		t.Errorf("got %v", last)
	}
}

func FuzzReader(f *testing.F) {
	f.Add("\ufeffevent: a\r\ndata: b\rdata\n\n: c\n{\n\nerror: d")
	f.Fuzz(func(t *testing.T, in string) {
		whole, bytewise := read(strings.NewReader(in)), read(iotest.OneByteReader(strings.NewReader(in)))
		if !slices.Equal(whole, bytewise) {
			t.Fatalf("whole %q, bytewise %q", whole, bytewise)
		}
	})
}
