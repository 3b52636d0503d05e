package anthropic

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/google/go-cmp/cmp"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/llm"
)

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func same(t tester, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

func decodeJSON[T any](t tester, b []byte) (v T) {
	t.Helper()
	if err := json.Unmarshal(b, &v); err != nil {
		t.Fatalf("%v in %s", err, b)
	}
	return v
}

func sameJSON(t tester, got []byte, want string) {
	t.Helper()
	same(t, decodeJSON[any](t, got), decodeJSON[any](t, []byte(want)))
}

func noteList(notes llm.Notes) string {
	var list []string
	for _, n := range notes {
		list = append(list, strings.TrimSpace(string(n.Code)+" "+n.Param))
	}
	return strings.Join(list, ", ")
}

func refusedParam(t tester, err error) string {
	t.Helper()
	f, ok := errors.AsType[*wire.Failure](err)
	if !ok {
		t.Fatalf("got %v, want a refusal", err)
	}
	return f.Ending.Param
}

// stream frames events, each under the name of its type.
func stream(events ...string) (body []byte) {
	for _, e := range events {
		var head struct{ Type string }
		_ = json.Unmarshal([]byte(e), &head)
		body = fmt.Appendf(body, "event: %s\ndata: %s\n\n", head.Type, e)
	}
	return body
}

func read(streamed bool, body []byte) wiretest.Answer {
	return wiretest.Read(Dialect{}, wiretest.Target(streamed), body)
}

func target(ceiling int64) *wire.Target {
	return &wire.Target{Provider: "acme", Model: &llm.Model{Name: "m"}, Ceiling: ceiling}
}

func scan(t tester, body string) wire.Inbound {
	t.Helper()
	in, err := Dialect{}.Scan(wire.Endpoint{}, []byte(body))
	if err != nil {
		t.Fatalf("%v", err)
	}
	return in
}

func splice(t tester, body string, to *wire.Target) []byte {
	t.Helper()
	pieces, err := scan(t, body).Splice(to)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return bytes.Join(pieces, nil)
}

func parse(t tester, body string) *wire.Parsed {
	t.Helper()
	parsed, err := scan(t, body).Parse()
	if err != nil {
		t.Fatalf("%v", err)
	}
	return parsed
}

func write(t tester, req *llm.Request, to *wire.Target) []byte {
	t.Helper()
	body, err := Dialect{}.AppendRequest(nil, req, to)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return body
}

func call(id, name, args string) llm.Part {
	return llm.Part{Kind: llm.CallPart, Call: &llm.ToolCall{ID: id, Name: name, Args: []byte(args)}}
}

func message(role llm.Role, parts ...llm.Part) llm.Message {
	return llm.Message{Role: role, Parts: parts}
}

func cached(p llm.Part, c llm.Cache) llm.Part {
	p.Cache = c
	return p
}

const (
	started = `{"type":"message_start","message":{"type":"message","content":[],"usage":{"input_tokens":20,` +
		`"cache_read_input_tokens":500,"output_tokens":1}}}`
	textStart = `{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`
	textDelta = `{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"Part one"}}`
	stopped   = `{"type":"message_stop"}`
)

func finished(reason, usage string) string {
	return `{"type":"message_delta","delta":{"stop_reason":"` + reason + `"},"usage":` + usage + `}`
}
