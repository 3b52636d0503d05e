package jsonrpc

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func TestServeKeepsOrderAndSurvivesNoise(t *testing.T) {
	c := NewConn(io.Discard, V2)
	var got []string
	for range 4 {
		err := c.Go("m", nil, func(v jsontext.Value, err error) {
			if err != nil {
				v = []byte(err.Error())
			}
			got = append(got, string(v))
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	in := "hello\r\n\n{\"method\":\"big\",\"params\":\"\\ud83d" + strings.Repeat("x", 21<<20) + "\"}\n{cut\n" +
		`{"id":1,"result":7}` + "\r\n" + `{"id":2,"error":{"code":5,"message":"secret"}}` + "\n" + `{"id":"3","error":"odd"}`
	err := c.Serve(strings.NewReader(in), func(r Request) { got = append(got, r.Method) }, func(b []byte) { got = append(got, string(b)) })
	want := []string{"hello", "big", "{cut", "7", "the agent answered with error 5", "the agent answered with error 0", ErrClosed.Error()}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %.80q, %v", got, err)
	}
	if err := c.Call(t.Context(), "m", nil, nil); !errors.Is(err, ErrClosed) {
		t.Errorf("a call after the end: %v", err)
	}
}

func TestWritesNeverBlock(t *testing.T) {
	r, w := io.Pipe()
	c := NewConn(w, Bare)
	if err := errors.Join(c.Notify("a", nil), c.Reply([]byte("1"), struct{}{})); err != nil {
		t.Fatal(err)
	}
	in := bufio.NewScanner(r)
	for _, want := range []string{`{"method":"a"}`, `{"id":1,"result":{}}`} {
		if in.Scan(); in.Text() != want {
			t.Errorf("got %s, want %s", in.Text(), want)
		}
	}
}

func FuzzServe(f *testing.F) {
	f.Add([]byte("{\"id\":1,\"result\":{}}\n{\"id\":1,\"error\":{}}\nx"))
	f.Fuzz(func(t *testing.T, in []byte) {
		c, answers := NewConn(io.Discard, V2), 0
		_ = c.Go("m", nil, func(jsontext.Value, error) { answers++ })
		if err := c.Serve(bytes.NewReader(in), func(Request) {}, func([]byte) {}); err != nil || answers != 1 {
			t.Errorf("%d answers, %v", answers, err)
		}
	})
}
