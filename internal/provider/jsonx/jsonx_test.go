package jsonx

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-faster/jx"
	"pgregory.net/rapid"
)

func TestReader(t *testing.T) {
	r := Read([]byte(` {"a": 1e2, "skip": {"x": [1]}, "s": "x\n", "big": 1e30, "n": null, "wrong": "7", "raw": [ 1 ]} `))
	var a, big, n, wrong int64
	var s, raw string
	for name := range r.Object() {
		switch string(name) {
		case "a":
			a = r.Int()
		case "big":
			big = r.Int()
		case "n":
			n = r.Int()
		case "wrong":
			wrong = r.Int()
		case "s":
			s = r.String()
		case "raw":
			raw = string(r.Raw())
		}
	}
	name, _ := r.Mismatch()
	if err := r.End(); err != nil || a != 100 || big != math.MaxInt64 || n+wrong != 0 || s != "x\n" || raw != "[ 1 ]" || name != "wrong" {
		t.Errorf("got %v %d %d %d %d %q %q %q", err, a, big, n, wrong, s, raw, name)
	}
}

func TestCheck(t *testing.T) {
	const whole = `{"a":[1.5,true,null,"x\u00e9\n"],"b":{"c":-2e3}}`
	for cut := 1; cut < len(whole); cut++ {
		if err := Check([]byte(whole[:cut])); !errors.Is(err, ErrTruncated) {
			t.Errorf("%s: %v", whole[:cut], err)
		}
	}
	for in, want := range map[string]error{whole: nil, `{} {}`: ErrSyntax, `{a}`: ErrSyntax, strings.Repeat("[", 20_000): ErrTooDeep} {
		if err := Check([]byte(in)); !errors.Is(err, want) {
			t.Errorf("%.20s: got %v, want %v", in, err, want)
		}
	}
}

func walk(r *Reader) {
	switch r.Kind() {
	case jx.Object:
		for range r.Object() {
			walk(r)
		}
	case jx.Array:
		for range r.Array() {
			walk(r)
		}
	case jx.String:
		r.Text()
	default:
		r.Int()
	}
}

func TestWalkingDoesNotAllocate(t *testing.T) {
	var r Reader
	doc := []byte(`{"a":[{"b":"x\n","c":12}]}`)
	if n := testing.AllocsPerRun(10, func() { r.Reset(doc); walk(&r); _ = r.End() }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzReader(f *testing.F) {
	f.Add([]byte(`{"a":[1,"\u00e9",{}], "b":null} `))
	f.Fuzz(func(t *testing.T, doc []byte) {
		r := Read(doc)
		walk(r)
		if err := r.End(); (err == nil) != json.Valid(doc) {
			t.Fatalf("got %v, but encoding/json says valid = %v", err, json.Valid(doc))
		}
	})
}

func FuzzStrings(f *testing.F) {
	f.Add(`a\n\"\\\/\u00e9\ud83d\ude00\ud83d\u0041\udc00` + strings.Repeat(`\u0001\t`, 100))
	f.Fuzz(func(t *testing.T, inside string) {
		var want, back string
		doc := []byte(`"` + inside + `"`)
		if !utf8.Valid(doc) || json.Unmarshal(doc, &want) != nil {
			return
		}
		written := Append(nil, func(w *Writer) { w.Object(func() { w.PutStrings("a", []string{"", want}) }) })
		var tree struct{ A []string }
		err := errors.Join(json.Unmarshal(written, &tree), json.Unmarshal(AppendBytes(nil, []byte(want)), &back))
		if got := Read(doc).String(); err != nil || got != want || back != want || tree.A[1] != want {
			t.Fatalf("read %q and wrote %s (%v), want %q", got, written, err, want)
		}
	})
}

func TestPatch(t *testing.T) {
	doc := []byte(` {"a": 1, "o": { }, "z": 2}`)
	p := NewPatch(doc)
	p.Set(doc, "a", Member(doc, "a"), []byte("9"))
	p.Set(doc, "new", nil, []byte("true"))
	p.Set(Member(doc, "o"), "x", nil, []byte("1"))
	p.Set(Member(doc, "o"), "y", nil, []byte("2"))
	p.Remove(doc, func(name, _ []byte) bool { return string(name) == "z" })
	if got := string(p.Append(nil)); got != ` {"new":true,"a": 9, "o": {"x":1,"y":2 }}` {
		t.Errorf("got %s", got)
	}
}

func TestRemoveAgreesWithASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := rapid.SliceOf(rapid.IntRange(0, 1)).Draw(t, "in")
		doc, _ := json.MarshalIndent(in, "", " ")
		p := NewPatch(doc)
		kept := p.Remove(doc, func(_, v []byte) bool { return v[0] == '0' })
		var got []int
		want := slices.DeleteFunc(in, func(n int) bool { return n == 0 })
		if err := json.Unmarshal(p.Append(nil), &got); err != nil || !slices.Equal(got, want) || kept != len(want) {
			t.Fatalf("got %s, %v", p.Append(nil), err)
		}
	})
}
