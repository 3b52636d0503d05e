package anthropic

import (
	"fmt"
	"strings"
	"testing"

	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// largeBody is an agent's request of about 205 KB.
func largeBody(t tester) []byte {
	code := strings.Repeat("\tif err := open(\"file\"); err != nil { return fmt.Errorf(path, err) }\n", 36)
	req := llm.Request{Messages: []llm.Message{llm.Say(llm.System, strings.Repeat("Be exact and brief. ", 700)), hi[0]}}
	for i := range 20 {
		req.Tools = append(req.Tools,
			llm.Tool{Name: fmt.Sprint("tool", i), Description: strings.Repeat("Does a thing. ", 70),
				Schema: []byte(`{"type":"object","properties":{"path":{"type":"string","description":"Where."}},` +
					`"required":["path"]}`)})
	}
	for i := range 58 {
		id := fmt.Sprint("toolu_", i)
		req.Messages = append(req.Messages,
			message(llm.Assistant, llm.Text("Reading."), call(id, "tool1", `{"path":"a.go"}`)),
			message(llm.User, llm.Result(id, code)))
	}
	return write(t, &req, target(4096))
}

// discard is a listener that does nothing.
type discard struct{ wire.Listener }

func (discard) Text([]byte) {}

var deltaFrame = sse.Frame{Event: []byte("content_block_delta"), Data: []byte(textDelta)}

func TestAllocations(t *testing.T) {
	body := largeBody(t)
	r := wire.Reading{Listener: discard{}}
	d, e := Dialect{}.NewDecoder(wire.Generate, &r), replier{}.NewEncoder(wire.Head{})
	dst, delta := make([]byte, 0, 1024), []byte("word\n")
	for name, c := range map[string]struct {
		most float64
		run  func()
	}{
		"scan":   {6, func() { _, _ = Dialect{}.Scan(wire.Endpoint{}, body) }},
		"decode": {0, func() { r.Frame(d, deltaFrame) }},
		"encode": {0, func() { e.Text(dst, delta) }},
	} {
		if n := testing.AllocsPerRun(10, c.run); n > c.most {
			t.Errorf("%s allocates %v times, want at most %v", name, n, c.most)
		}
	}
}

func BenchmarkRequest(b *testing.B) {
	body, small := largeBody(b), []byte(`{"model":"m","max_tokens":64,"messages":[{"role":"user","content":"hi"}]}`)
	in, req := scan(b, string(body)), parse(b, string(body)).Request
	dst, to := make([]byte, 0, 2*len(body)), target(4096)
	b.Logf("%d bytes", len(body))
	for name, run := range map[string]func(){
		"Check":     func() { _ = jsonx.Check(body) },
		"Scan":      func() { _, _ = Dialect{}.Scan(wire.Endpoint{}, body) },
		"ScanSmall": func() { _, _ = Dialect{}.Scan(wire.Endpoint{}, small) },
		"Parse":     func() { _, _ = in.Parse() },
		"Append":    func() { _, _ = Dialect{}.AppendRequest(dst, &req, to) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}

func BenchmarkDecodeDelta(b *testing.B) {
	r := wire.Reading{Listener: discard{}}
	d := Dialect{}.NewDecoder(wire.Generate, &r)
	for b.Loop() {
		r.Frame(d, deltaFrame)
	}
}

func BenchmarkEncodeDelta(b *testing.B) {
	e := replier{}.NewEncoder(wire.Head{})
	dst, delta := make([]byte, 0, 1024), []byte("Part one")
	for b.Loop() {
		e.Text(dst, delta)
	}
}
