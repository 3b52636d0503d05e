package gemini

import (
	"bytes"
	"encoding/json"
	"errors"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/llm"
)

func scan(t testing.TB, op wire.Operation, body string) wire.Inbound {
	t.Helper()
	in, err := Dialect{}.Scan(wire.Endpoint{Op: op, Model: "m"}, []byte(body))
	if err != nil {
		t.Fatal(err)
	}
	return in
}

func refused(t *testing.T, err error, code end.Code, param string) {
	t.Helper()
	f, ok := errors.AsType[*wire.Failure](err)
	if !ok {
		t.Fatalf("%s: got %v, want a refusal", param, err)
	}
	equal(t, []any{f.Ending.Code, f.Ending.Param}, []any{code, param})
}

func TestMatch(t *testing.T) {
	for path, want := range map[string]wire.Endpoint{
		"/v1beta/models/sim/max_tokens:generateContent": {Model: "sim/max_tokens", Verb: "generateContent"},
		"/v1/models/ollama/x:7b:streamGenerateContent": {
			Model: "ollama/x:7b", Stream: true, Verb: "streamGenerateContent",
		},
		"/v1/models/m:countTokens":            {Model: "m", Op: wire.Count, Verb: "countTokens"},
		"/v1beta/models/m:batchEmbedContents": {Model: "m", Op: wire.Embed, Verb: "batchEmbedContents"},
		"/v1/models/:generateContent":         {},
		"/v1/models/m:predict":                {},
		"/v1/messages":                        {},
	} {
		got, ok, err := Dialect{}.Match(path, "key=k&alt=sse")
		equal(t, []any{got, ok, err}, []any{want, want.Model != "", nil})
	}
	_, _, err := Dialect{}.Match("/v1/models/m:streamGenerateContent", "alt=json")
	refused(t, err, end.UnsupportedParameter, "alt")
}

func TestModelCannotChangeTheURL(t *testing.T) {
	for model, want := range map[string]string{
		"models/a":       "http://h/v1beta/models/a:streamGenerateContent?alt=sse",
		"a:b/c?key=%2#d": "http://h/v1beta/models/a%3Ab%2Fc%3Fkey=%252%23d:streamGenerateContent?alt=sse",
		"../files/x":     "",
	} {
		got, ok := Dialect{}.URL("http://h/", &wire.Target{Model: &llm.Model{Name: model}, Stream: true})
		equal(t, []any{got, ok}, []any{want, want != ""})
	}
	got, _ := Dialect{}.URL("http://h/v1",
		&wire.Target{Model: &llm.Model{Name: "e"}, Op: wire.Embed, Verb: "embedContent"})
	equal(t, got, "http://h/v1/models/e:embedContent")
}

func TestFacts(t *testing.T) {
	image := `{"inline_data":{"data":"` + string(bytes.Repeat([]byte("A"), 1<<20)) + `","mime_type":"image/png"}}`
	f := scan(t, wire.Generate,
		`{"contents":{"parts":[{"text":"hi"},`+image+`]},"service_tier":"flex","tools":[{"google_search":{}}],
		"generation_config":{"max_output_tokens":9,"candidate_count":2,"stop_sequences":["a","b","c"]}}`).Facts()
	equal(t, []any{f.Ceiling, f.Choices, f.Stops, f.Tier, f.Tools, f.ToolLoop.Uncapped},
		[]any{int64(9), int64(2), int64(3), "flex", true, true})
	equal(t, []bool{f.InputTokens() < 2000, f.Conversation() != 0}, []bool{true, true})
}

func TestScanRefuses(t *testing.T) {
	for body, param := range map[string]string{
		`{"generationConfig":{},"generation_config":{}}`:                   "generation_config",
		`{"generationConfig":{"maxOutputTokens":1,"max_output_tokens":9}}`: "max_output_tokens",
		`{"generationConfig":{"maxOutputTokens":"9"}}`:                     "generationConfig.maxOutputTokens",
		`{"generationConfig":{"candidateCount":-1}}`:                       "generationConfig.candidateCount",
		`{"contents":[`: "", `null`: "", `[]`: "",
	} {
		_, err := Dialect{}.Scan(wire.Endpoint{}, []byte(body))
		refused(t, err, end.MalformedRequest, param)
	}
}

func splice(t testing.TB, op wire.Operation, body string) string {
	t.Helper()
	target := wiretest.Target(false)
	target.Op = op
	target.Ceiling = 7
	target.Foreign = func(state []byte) bool { return string(state) == "alien" }
	pieces, err := scan(t, op, body).Splice(target)
	if err != nil {
		t.Fatal(err)
	}
	return string(bytes.Join(pieces, nil))
}

func TestSplice(t *testing.T) {
	for _, c := range []struct {
		op         wire.Operation
		body, want string
	}{
		{wire.Generate, ` {"x": 1}`, ` {"generationConfig":{"maxOutputTokens":7},"x": 1}`},
		{wire.Generate, `{"generationConfig":null}`, `{"generationConfig":{"maxOutputTokens":7}}`},
		{wire.Generate, `{"generationConfig": { }}`, `{"generationConfig": {"maxOutputTokens":7 }}`},
		{
			wire.Generate, `{"model":"dear","generation_config":{"max_output_tokens":99}}`,
			`{"model":"models/acme-small","generation_config":{"max_output_tokens":7}}`,
		},
		{wire.Count, `{"generate_content_request":{"model":"a"}}`,
			`{"generate_content_request":{"model":"models/acme-small"}}`},
		{wire.Embed, `{"requests":[{"model":"a"},{"model":"b"}]}`,
			`{"requests":[{"model":"models/acme-small"},{"model":"models/acme-small"}]}`},
		{
			wire.Count, `{"contents":[{"parts":[{"text":"","thoughtSignature":"finisS01e30="}]},{"parts":[` +
				`{"text":"hm","thought":true,"thoughtSignature":"alien"},{"thought_signature":"alien","text":"a"},` +
				`{"functionCall":{},"thoughtSignature":"finisS01e30="},{"text":"b","thoughtSignature":"c2ln"}]}]}`,
			`{"contents":[{"parts":[{"text":"a"},{"functionCall":{},` +
				`"thoughtSignature":"skip_thought_signature_validator"},` +
				`{"text":"b","thoughtSignature":"c2ln"}]}]}`,
		},
	} {
		equal(t, splice(t, c.op, c.body), c.want)
	}
}

func FuzzRequest(f *testing.F) {
	f.Add([]byte(agentRequest), false)
	f.Add([]byte(`{"generateContentRequest":{"model":"a","contents":{"parts":{"thoughtSignature":""}}}}`), true)
	f.Add([]byte(`{"generationConfig":{"responseSchema":{"nullable":true,"any_of":[{"type":"INTEGER",`+
		`"enum":["1"]}]}}}`), false)
	f.Fuzz(func(t *testing.T, body []byte, count bool) {
		op := wire.Generate
		if count {
			op = wire.Count
		}
		in, err := Dialect{}.Scan(wire.Endpoint{Op: op}, body)
		if err != nil {
			return
		}
		again := scan(t, op, splice(t, op, string(body)))
		equal(t, count || again.Facts().Ceiling == 7, true)
		parsed, err := in.Parse()
		if err != nil {
			return
		}
		if out, err := (Dialect{}).AppendRequest(nil, &parsed.Request, wiretest.Target(false)); err == nil &&
			!json.Valid(out) {
			t.Fatalf("wrote %q", out)
		}
	})
}
