package chat_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/llm"
)

const hello = `"messages":[{"role":"user","content":"hi"}]`

// request has members that end in a comma.
func request(members string) string { return `{` + members + `"model":"acme-small",` + hello + `}` }

func conversation(messages string) string {
	return `{"model":"acme-small","messages":[` + messages + `]}`
}

func scan(t rapid.TB, body string) wire.Inbound {
	t.Helper()
	in, err := dialect.Scan(wire.Endpoint{}, []byte(body))
	if err != nil {
		t.Fatalf("%s: %v", body, err)
	}
	return in
}

func splice(t rapid.TB, body string, target *wire.Target) string {
	t.Helper()
	pieces, err := scan(t, body).Splice(target)
	if err != nil {
		t.Fatal(err)
	}
	return string(bytes.Join(pieces, nil))
}

func paramOf(err error) string {
	if f, ok := errors.AsType[*wire.Failure](err); ok {
		return string(f.Ending.Code) + " " + f.Ending.Param
	}
	return "no failure"
}

func TestScanRefuses(t *testing.T) {
	for body, want := range map[string]string{
		`{` + hello + `}`: "model", `{"model":1}`: "model", `[]`: "", `{"model":"m"`: "",
		request(`"Model":"x",`):    "model",
		request(`"stream":"yes",`): "stream", request(`"n":-1,`): "n", request(`"max_tokens":"5",`): "max_tokens",
		request(`"max_completion_tokens":1.5,`): "max_completion_tokens", request(`"MAX_TOKENS":9,`): "max_tokens",
		request(`"stream_options":1,`):                                            "stream_options",
		request(`"stream_options":{"include_usage":true,"include_usage":false},`): "include_usage",
	} {
		if _, err := dialect.Scan(wire.Endpoint{}, []byte(body)); paramOf(err) != "malformed_request "+want {
			t.Errorf("%s: got %s", body, paramOf(err))
		}
	}
	if _, err := dialect.Scan(wire.Endpoint{},
		[]byte(request(`"models":["dear"],`))); paramOf(err) != "unsupported_parameter models" {
		t.Errorf("other models: got %s", paramOf(err))
	}
}

func TestFacts(t *testing.T) {
	f := scan(t,
		request(`"stream":true,"n":2,"max_tokens":5,"max_completion_tokens":1e2,"stop":["a","b"],`+
			`"service_tier":"flex",`+
			`"tools":[{"type":"function","cache_control":{"ttl":"1h"}}],`)).Facts()
	if !f.Stream || f.WantsUsage || f.Choices != 2 || f.Ceiling != 100 || f.CeilingParam != "max_completion_tokens" ||
		f.Stops != 2 || f.Tier != "flex" || !f.Tools || !f.LongCache || f.HasHiddenInput {
		t.Errorf("got %+v", f)
	}
	longer := scan(t,
		conversation(`{"content":[{"text":"hi"},{"image_url":{"url":"data:image/png;base64,`+strings.Repeat("A", 1<<20)+
			`"}},{"file":{"file_id":"f"}}],"role":"user"},{"role":"user","content":"more"}`)).Facts()
	if longer.InputTokens() > 2000 || !longer.HasHiddenInput ||
		longer.Conversation() != f.Conversation() || f.Conversation() == 0 {
		t.Errorf("got %+v", longer)
	}
}

func TestSplice(t *testing.T) {
	const usage = `"stream_options":{"include_usage":true},`
	for _, c := range []struct {
		from, to string
		ceiling  int64
		traits   llm.Traits
	}{
		{from: `"x" : [1.0], `, to: `"x" : [1.0], `},
		{from: ``, to: `"max_tokens":9,`, ceiling: 9},
		{from: ``, to: `"max_completion_tokens":9,`, ceiling: 9, traits: llm.Traits{MaxCompletionTokens: true}},
		{from: `"max_tokens":null,`, to: `"max_tokens":9,`, ceiling: 9},
		{from: `"max_tokens":99,`, to: `"max_completion_tokens":9,`, ceiling: 9,
			traits: llm.Traits{MaxCompletionTokens: true}},
		{from: `"max_tokens":5,"max_completion_tokens":1e99,`, to: `"max_tokens":5,"max_completion_tokens":9,`,
			ceiling: 9},
		{from: `"max_tokens":9,"n_predict":-1,`, to: `"max_tokens":9,"n_predict":9,`, ceiling: 9},
		{from: `"n_predict":99,`, to: `"max_tokens":9,"n_predict":9,`, ceiling: 9},
		{from: `"stream":true,`, to: usage + `"stream":true,`},
		{from: `"stream":true,`, to: `"stream":true,`, traits: llm.Traits{NoStreamOptions: true}},
		{from: `"stream":true,"stream_options":null,`, to: `"stream":true,` + usage},
		{from: `"stream":true,"stream_options":{"include_usage":false},`, to: `"stream":true,` + usage},
		{from: `"stream":true,"stream_options":{"x":1},`,
			to: `"stream":true,"stream_options":{"include_usage":true,"x":1},`},
	} {
		target := &wire.Target{Model: &llm.Model{Name: "other", Traits: c.traits}, Ceiling: c.ceiling}
		if got, want := splice(t, request(c.from), target), strings.Replace(request(c.to), "acme-small", "other",
			1); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestSpliceKeepsStateFromStrangers(t *testing.T) {
	seal := wire.Seal{Provider: "other", Call: "c2ln"}
	sealed, id := `{"data":"`+seal.String()+`"}`, seal.Pack("c1")
	const own, foreign = `{"signature":"own"}`, `"extra_content":{"google":{"thought_signature":"foreign"}}`
	body := conversation(`{"reasoning_details":[` + sealed + `],"tool_calls":[{"id":"` + id + `",` + foreign +
		`}]},{"tool_call_id":"` + id +
		`"},{"reasoning_details":[` + sealed + `,` + own + `,{"text":"t"}]}`)
	target := wiretest.Target(false)
	target.Foreign = func(state []byte) bool { return string(state) == "foreign" }
	want := conversation(`{"tool_calls":[{"id":"c1"}]},{"tool_call_id":"c1"},{"reasoning_details":[` + own +
		`,{"text":"t"}]}`)
	if got := splice(t, body, target); got != want || len(target.Notes) != 3 {
		t.Errorf("got %s with %v", got, target.Notes)
	}
}

func FuzzRequest(f *testing.F) {
	f.Add([]byte(request(`"stream":true,"stream_options":{},"n_predict":-1,"tool_choice":{"function":{"name":"f"}},`)))
	f.Add([]byte(richRequest))
	f.Add([]byte(conversation(`{"tool_call_id":"a__finisS01","tool_calls":[{"id":"a__finisS01"}],` +
		`"reasoning_details":[{"data":"finisS01"},1]}`)))
	f.Fuzz(func(t *testing.T, body []byte) {
		in, err := dialect.Scan(wire.Endpoint{}, body)
		if err != nil {
			return
		}
		target := wiretest.Target(in.Facts().Stream)
		target.Ceiling = 9
		got := scan(t, splice(t, string(body), target)).Facts()
		if got.Model != target.Model.Name || got.Ceiling < 1 || got.Ceiling > 9 || !got.WantsUsage {
			t.Fatalf("spliced to %+v", got)
		}
		if parsed, err := in.Parse(); err == nil {
			if out, err := dialect.AppendRequest(nil, &parsed.Request, target); err == nil && jsonx.Check(out) != nil {
				t.Fatalf("wrote %s", out)
			}
		}
	})
}
