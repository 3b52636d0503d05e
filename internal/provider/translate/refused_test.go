package translate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/internal/provider/translate"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/dialects"
	"github.com/finis/finis/llm"
)

// sent returns the request that a catalog model gets for a caller's, or else the refusal.
func sent(t *testing.T, caller, provider llm.Dialect, model, fields string) string {
	t.Helper()
	in, err := dialects.Named(caller).Scan(wire.Endpoint{}, []byte(`{"model":"m",`+fields+`}`))
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := in.Parse()
	if err != nil {
		return err.Error()
	}
	m, _ := catalog.Builtin().Lookup(catalog.Preset{Dialect: provider}, model)
	body, _, err := translate.Request(nil, &parsed.Request, dialects.Named(provider),
		&wire.Target{Model: &m, Ceiling: 9000})
	if err != nil {
		return err.Error()
	}
	return string(body)
}

func TestRequestsThatServersWouldRefuse(t *testing.T) {
	const hi = `"messages":[{"role":"user","content":"hi"}]`
	var strict []string
	for i := range 21 {
		strict = append(strict, fmt.Sprintf(`{"function":{"name":"f%d","strict":true}}`, i))
	}
	for _, c := range []struct {
		name             string
		caller, provider llm.Dialect
		model, fields    string
		want, not        string
	}{
		{"anyOf at a schema's root", llm.Chat, llm.Anthropic, "m",
			hi +
				`,"tools":[{"function":{"name":"f","parameters":{"anyOf":[{"properties":{"a":{}}},` +
				`{"properties":{"b":{}}}]}}}]`,
			`"properties":{"a":{},"b":{}}`, `"anyOf":`},
		{"21 strict tools", llm.Chat, llm.Anthropic, "m", hi + `,"tools":[` + strings.Join(strict, ",") + `]`,
			`"f19","strict":true`, `"f20","strict"`},
		{"no reasoning", llm.Chat, llm.Anthropic, "claude-sonnet-4-6", hi + `,"reasoning_effort":"none"`,
			`"thinking":{"type":"disabled"}`, "adaptive"},
		{"no reasoning from a model that always does", llm.Chat, llm.Anthropic, "claude-opus-5-6",
			hi + `,"reasoning_effort":"none"`, `"effort":"low"`, "thinking"},
		{"JSON only in the instructions", llm.Chat, llm.Responses, "m",
			`"response_format":{"type":"json_object"},"messages":[{"role":"system","content":"JSON"},{"role":"user",` +
				`"content":"hi"}]`,
			`"text":"Answer with a JSON object."`, "\x00"},
		{"Mistral's thinking in history", llm.Chat, llm.Anthropic, "m",
			`"messages":[{"role":"assistant","content":[{"type":"thinking","thinking":[{"text":"hm"}]},` +
				`{"type":"text","text":"a"}]},` +
				`{"role":"user","content":"b"}]`, `"text":"a"`, "hm"},
		{"DeepSeek at a provider with no preset", llm.Anthropic, llm.Chat, "deepseek-v4-flash",
			`"messages":[{"role":"assistant","content":"a"},{"role":"user","content":"b"}]`, `"reasoning_content"`,
			"\x00"},
		{"an agent's web search", llm.Anthropic, llm.Chat, "m",
			hi + `,"tools":[{"type":"web_search_20250305","name":"web_search"}]`,
			"parameter: tools.web_search_20250305", "{"},
		{"a reference to a stored item", llm.Responses, llm.Anthropic, "m",
			`"input":[{"type":"item_reference","id":"msg_1"}]`, "store: false", "\x00"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := sent(t, c.caller, c.provider, c.model, c.fields); !strings.Contains(got, c.want) ||
				strings.Contains(got, c.not) {
				t.Error(got)
			}
		})
	}
}

func TestAFreeTextToolGetsItsTextUnderAnyName(t *testing.T) {
	body := `{"model":"m","input":"hi","tools":[{"type":"custom","name":"apply_patch"}]}`
	in, err := dialects.Named(llm.Responses).Scan(wire.Endpoint{}, []byte(body))
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := in.Parse()
	if err != nil {
		t.Fatal(err)
	}
	call := &llm.ToolCall{ID: "c", Name: "apply_patch", Args: []byte(`{"patch":"*** Begin"}`)}
	answer := parsed.Replier.AppendAnswer(nil, wire.Head{}, []llm.Part{{Kind: llm.CallPart, Call: call}},
		&wire.Closing{})
	if !strings.Contains(string(answer), `"input":"*** Begin"`) {
		t.Errorf("%s", answer)
	}
}
