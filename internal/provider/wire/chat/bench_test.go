package chat_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/wiretest"
)

// agentRequest is a conversation of about 205 KB.
func agentRequest() []byte {
	source := jsonx.AppendString(nil,
		strings.Repeat("\tif err := run(\"step\", input); err != nil { return err } // goes on\n", 50))
	messages := `{"role":"user","content":"go"}`
	for i := range 54 {
		messages += fmt.Sprintf(`,{"role":"assistant","tool_calls":[{"id":"c%d","type":"function",`+
			`"function":{"name":"read","arguments":"{\"path\":\"a.go\"}"}}]}`+
			`,{"role":"tool","tool_call_id":"c%[1]d","content":%s}`, i, source)
	}
	return []byte(conversation(messages))
}

// relay returns a function that reads one chunk of text and writes it again.
func relay(t testing.TB) func() {
	frame := sse.Frame{Data: []byte(`{"id":"chatcmpl-1","object":"chat.completion.chunk","created":1,` +
		`"model":"acme-small","service_tier":"default",` +
		`"choices":[{"index":0,"delta":{"content":" word\n"},"logprobs":null,"finish_reason":null}],"usage":null}`)}
	var r wire.Reading
	d, e := dialect.NewDecoder(wire.Generate, &r), parse(t, request(``)).Replier.NewEncoder(head)
	out, word := make([]byte, 0, 512), []byte(" word\n")
	return func() {
		if r.Frame(d, frame) != wire.Content {
			t.Fatal("no content")
		}
		out = e.Text(out[:0], word)
	}
}

func TestAllocations(t *testing.T) {
	if n := testing.AllocsPerRun(100, relay(t)); n > 0 {
		t.Errorf("a delta allocates %v times", n)
	}
	body := agentRequest()
	if n := testing.AllocsPerRun(5, func() { _, _ = dialect.Scan(wire.Endpoint{}, body) }); n > 8 {
		t.Errorf("a scan allocates %v times", n)
	}
}

func BenchmarkDelta(b *testing.B) {
	step := relay(b)
	for b.Loop() {
		step()
	}
}

func BenchmarkRequest(b *testing.B) {
	for size, body := range map[string][]byte{"small": []byte(request(`"stream":true,`)), "agent": agentRequest()} {
		in, target := scan(b, string(body)), wiretest.Target(true)
		var out []byte
		for name, step := range map[string]func() error{
			"check": func() error { return jsonx.Check(body) },
			"scan":  func() error { _, err := dialect.Scan(wire.Endpoint{}, body); return err },
			"translate": func() error {
				parsed, err := in.Parse()
				if err == nil {
					out, err = dialect.AppendRequest(out[:0], &parsed.Request, target)
				}
				return err
			},
		} {
			b.Run(size+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(len(body)))
				for b.Loop() {
					if err := step(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
