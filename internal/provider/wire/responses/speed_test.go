package responses_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/llm"
)

// agentRequest is about 205 KB of calls and their results.
func agentRequest(t testing.TB) []byte {
	t.Helper()
	req := llm.Request{Messages: []llm.Message{llm.Say(llm.User, "go")}}
	for i := range 60 {
		id := strconv.Itoa(i)
		req.Messages = append(req.Messages,
			llm.Message{
				Role: llm.Assistant, Parts: []llm.Part{llm.Text("Reading."), call(id, "read", `{"path":"a.go"}`)},
			},
			llm.Message{Role: llm.User, Parts: []llm.Part{
				llm.Result(id, strings.Repeat("\tif err := run(ctx, \"name\"); err != nil { return err }\n", 53)),
			}})
	}
	return []byte(write(t, &req, wiretest.Target(true)))
}

func encodeDelta(t testing.TB) func() {
	t.Helper()
	e := parse(t, `{"model":"m"}`).Replier.NewEncoder(head)
	out, delta := e.Start(nil, llm.Usage{}), []byte(" a\nword")
	return func() { out = e.Text(out[:0], delta) }
}

func TestAllocations(t *testing.T) {
	same(t, 0.0, testing.AllocsPerRun(1000, decodeDelta()))
	same(t, 0.0, testing.AllocsPerRun(1000, encodeDelta(t)))
	body := agentRequest(t)
	if n := testing.AllocsPerRun(10, func() { _, _ = dialect.Scan(wire.Endpoint{}, body) }); n > 8 {
		t.Errorf("a scan allocates %v times", n)
	}
}

func BenchmarkHotPaths(b *testing.B) {
	body, to := agentRequest(b), wiretest.Target(true)
	in, out := scan(b, string(body)), make([]byte, 0, 2*len(body))
	for name, run := range map[string]func(){
		"check":  func() { _ = jsonx.Check(body) },
		"scan":   func() { _, _ = dialect.Scan(wire.Endpoint{}, body) },
		"decode": decodeDelta(),
		"encode": encodeDelta(b),
		"translate": func() {
			p, _ := in.Parse()
			_, _ = dialect.AppendRequest(out, &p.Request, to)
		},
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}
