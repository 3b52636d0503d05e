package gemini

import (
	"fmt"
	"strings"
	"testing"

	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/llm"
)

// largeRequest is an agent's request of about 205 KB.
func largeRequest(t testing.TB) []byte {
	prose := func(lines int) string {
		return strings.Repeat("if err != nil { return \"a line of a file\" }\n", lines)
	}
	req := llm.Request{Messages: []llm.Message{llm.Say(llm.System, prose(400)), llm.Say(llm.User, "go")}}
	for i := range 20 {
		schema := `{"type":"object","properties":{"path":{"type":"string","description":"where"}},"required":["path"]}`
		req.Tools = append(req.Tools, llm.Tool{
			Name: fmt.Sprint("tool", i), Description: prose(30), Schema: []byte(schema),
		})
	}
	for i := range 40 {
		id := fmt.Sprint("call", i)
		req.Messages = append(req.Messages,
			say(llm.Assistant, llm.Text(prose(4)), callPart(id, "tool1", `{"path":"a"}`, "c2ln")),
			say(llm.User, llm.Result(id, prose(74))))
	}
	return []byte(write(t, &req, wiretest.Target(true)))
}

// hotPaths run for every piece of text.
func hotPaths() map[string]func() {
	e := replier{true}.NewEncoder(head)
	buf := make([]byte, 0, 1024)
	delta := []byte("a few words — ")
	d := Dialect{}.NewDecoder(wire.Generate, new(wire.Reading))
	frame := sse.Frame{Data: []byte(`{"candidates": [{"content": {"parts": [{"text": "a few\nwords"}],"role": ` +
		`"model"},"index": 0}],` +
		`"usageMetadata": {"promptTokenCount": 100,"totalTokenCount": 100,"serviceTier": "standard"},` +
		`"modelVersion": "m"}`)}
	return map[string]func(){
		"text":      func() { e.Text(buf, delta) },
		"reasoning": func() { e.Reasoning(buf, delta) },
		"frame":     func() { _ = d.Frame(frame) },
	}
}

func TestAllocations(t *testing.T) {
	for name, run := range hotPaths() {
		if n := testing.AllocsPerRun(100, run); n > 0 {
			t.Errorf("%s allocates %v times", name, n)
		}
	}
	body := largeRequest(t)
	if n := testing.AllocsPerRun(10, func() { _, _ = Dialect{}.Scan(wire.Endpoint{}, body) }); n > 6 {
		t.Errorf("a scan allocates %v times", n)
	}
}

func Benchmark(b *testing.B) {
	body := largeRequest(b)
	in, req := scan(b, wire.Generate, string(body)), &parse(b, string(body)).Request
	buf, target := make([]byte, 0, 2*len(body)), wiretest.Target(true)
	runs := hotPaths()
	runs["check"] = func() { _ = jsonx.Check(body) }
	runs["scan"] = func() { _, _ = Dialect{}.Scan(wire.Endpoint{}, body) }
	runs["parse"] = func() { _, _ = in.Parse() }
	runs["request"] = func() { _, _ = Dialect{}.AppendRequest(buf, req, target) }
	b.Logf("the request has %d bytes", len(body))
	for name, run := range runs {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}
