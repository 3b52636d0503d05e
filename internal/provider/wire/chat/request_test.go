package chat_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/llm"
)

// richRequest is written as AppendRequest writes it.
var richRequest = strings.NewReplacer("\n", "", "\t",
	"").Replace(`{"model":"acme-small","stop":["x"],"temperature":0.5,"top_p":1,"seed":7,
	"reasoning_effort":"low","tools":[{"type":"function","function":{"name":"f","description":"d","parameters":{"type":"object"},"strict":true}}],
	"tool_choice":{"type":"function","function":{"name":"f"}},"parallel_tool_calls":false,
	"response_format":{"type":"json_schema","json_schema":{"name":"n","schema":{},"strict":true}},"messages":[
	{"role":"system","content":"s"},
	{"role":"user","content":[{"type":"text","text":"u"},{"type":"image_url","image_url":{"url":"data:image/png;base64,AA=="}},
		{"type":"file","file":{"filename":"a.pdf","file_data":"data:application/pdf;base64,AA=="}},
		{"type":"input_audio","input_audio":{"data":"AA==","format":"mp3"}}]},
	{"role":"assistant","content":null,"tool_calls":[{"id":"c","type":"function","function":{"name":"f","arguments":"{}"},
		"extra_content":{"google":{"thought_signature":"c2ln"}}}],
		"reasoning_details":[{"type":"reasoning.text","signature":"s","index":0,"text":"t"}]},
	{"role":"tool","tool_call_id":"c","content":"r"},
	{"role":"system","content":"late"}]}`)

func parse(t rapid.TB, body string) *wire.Parsed {
	t.Helper()
	parsed, err := scan(t, body).Parse()
	if err != nil {
		t.Fatalf("%s: %v", body, err)
	}
	return parsed
}

func compose(t rapid.TB, req *llm.Request, target *wire.Target) string {
	t.Helper()
	body, err := dialect.AppendRequest(nil, req, target)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

func TestRichRequestSurvives(t *testing.T) {
	parsed, target := parse(t, richRequest), wiretest.Target(false)
	if got := compose(t, &parsed.Request, target); got != richRequest || len(parsed.Notes)+len(target.Notes) > 0 {
		t.Errorf("got %s with %v and %v", got, parsed.Notes, target.Notes)
	}
}

func TestParseRefuses(t *testing.T) {
	const unsupported, malformed = "unsupported_parameter ", "malformed_request "
	part := func(p string) string { return conversation(`{"role":"user","content":[` + p + `]}`) }
	for body, want := range map[string]string{
		request(`"n":2,`):                                  unsupported + "n",
		request(`"logprobs":true,`):                        unsupported + "logprobs",
		request(`"logit_bias":{"1":2},`):                   unsupported + "logit_bias",
		request(`"modalities":["text","audio"],`):          unsupported + "modalities",
		request(`"functions":[{"name":"f"}],`):             unsupported + "functions",
		request(`"tools":[{"type":"custom"}],`):            unsupported + "tools.custom",
		request(`"tool_choice":{"type":"allowed_tools"},`): unsupported + "tool_choice",
		part(`{"type":"file","file":{"file_id":"f"}}`):     unsupported + "messages.content.file.file_id",
		part(`{"type":"video_url"}`):                       unsupported + "messages.content.video_url",
		part(`{"type":"image_url"}`):                       malformed + "messages.content.image_url",
		request(`"temperature":"hot",`):                    malformed + "temperature",
		request(`"reasoning_effort":"much",`):              malformed + "reasoning_effort",
		conversation(``):                                   malformed + "messages",
		conversation(`{"role":"narrator"}`):                malformed + "messages.role",
		conversation(`{"role":"tool"}`):                    malformed + "messages.tool_call_id",
	} {
		if _, err := scan(t, body).Parse(); paramOf(err) != want {
			t.Errorf("%s: got %s", body, paramOf(err))
		}
	}
}

func TestParseNotesAllButDefaults(t *testing.T) {
	got := parse(t,
		request(`"store":false,"n":1,"frequency_penalty":0.0,"logit_bias":{},"modalities":[ "text" ],"user":null,`+
			`"presence_penalty":1,"brand_new":1,"tools":[{"type":"web_search"},{"function":{"name":"f"}}],`)).Notes
	if want := "[{dropped presence_penalty} {dropped brand_new} {dropped tools.web_search}]"; fmt.Sprint(got) != want {
		t.Errorf("got %v", got)
	}
}

func TestParseMessages(t *testing.T) {
	sealed := wire.Seal{Provider: "other"}.String()
	const calls = `"tool_calls":[{"id":"c","function":{"name":"f","arguments":""}}]`
	for _, content := range []string{`"content":"",`, `"content":null,`, ``} {
		got := parse(t,
			conversation(`{`+content+calls+`,"reasoning_content":"r","reasoning_details":[{"data":"`+sealed+
				`"}],"role":"assistant"},`+
				`{"role":"tool","tool_call_id":"c","content":[{"type":"text","text":"ok",`+
				`"cache_control":{"type":"ephemeral","ttl":"1h"}}]}`)).Request.Messages
		result := llm.Result("c", "ok")
		result.Cache = llm.CacheLong
		if show(got[0].Parts) != "(r)#"+sealed+" c:f{}" ||
			!cmp.Equal(got[1], llm.Message{Role: llm.User, Parts: []llm.Part{result}}) {
			t.Errorf("%s: got %+v", content, got)
		}
	}
}

func TestResultsFollowTheirCalls(t *testing.T) {
	called := func(id string) llm.Message {
		return llm.Message{
			Role: llm.Assistant, Parts: []llm.Part{{Kind: llm.CallPart, Call: &llm.ToolCall{ID: id, Name: "f"}}},
		}
	}
	picture := llm.Part{
		Kind: llm.ResultPart, Result: &llm.ToolResult{CallID: "a", Parts: []llm.Part{llm.File("image/png", []byte{0})}},
	}
	body := compose(t, &llm.Request{Messages: []llm.Message{
		llm.Say(llm.System, "1"), llm.Say(llm.System, "2"), llm.Say(llm.User, "go"), called("a"), called("b"),
		{Role: llm.User, Parts: []llm.Part{llm.Text("and"), picture}}, llm.Say(llm.System, "late"), {
			Role: llm.User, Parts: []llm.Part{llm.Result("b", "ok")},
		},
	}}, wiretest.Target(false))
	var got []string
	for _, m := range parse(t, body).Request.Messages {
		line := string(m.Role)
		for _, p := range m.Parts {
			line += " " + string(p.Kind)
		}
		got = append(got, line)
	}
	want := []string{
		"system text", "user text", "assistant call call", "user result", "user result", "user text media", "user text",
		"system text",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestRequestFollowsTheModel(t *testing.T) {
	req := &llm.Request{CacheKey: "k", Messages: []llm.Message{{Role: llm.Assistant, Parts: []llm.Part{
		{Kind: llm.ReasoningPart, Text: "r"}, {Kind: llm.TextPart, Text: "a", Cache: llm.CacheLong},
	}}}}
	const usage, said = `"stream_options":{"include_usage":true},`, `"messages":[{"role":"assistant","content":"a",` +
		`"reasoning_content":"r"`
	for want, model := range map[string]llm.Model{
		usage + `"max_tokens":9,` + said: {Name: "m"},
		usage + `"max_completion_tokens":9,"prompt_cache_key":"k",` + said: {
			Name: "m", Traits: llm.Traits{MaxCompletionTokens: true},
		},
		`"max_tokens":9,` + said: {Name: "m", Traits: llm.Traits{ReasoningContent: true, NoStreamOptions: true}},
		usage + `"max_tokens":9,"cache_control":{"type":"ephemeral","ttl":"1h"},` + said: {Name: "anthropic/m"},
	} {
		want = `{"model":"` + model.Name + `","stream":true,` + want + `}]}`
		if got := compose(t, req, &wire.Target{Model: &model, Stream: true, Ceiling: 9}); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestSignedReasoningGoesBack(t *testing.T) {
	a := read(
		delta(`"reasoning":"a","reasoning_details":[{"type":"reasoning.text","text":"a","format":"f","index":0}]`),
		delta(`"reasoning_details":[{"type":"reasoning.text","text":"b","signature":"s","format":"f","index":0}]`),
		delta(`"reasoning_details":[{"type":"reasoning.encrypted","data":"d","id":"i","index":1}]`), finish("stop"))
	got := compose(t, &llm.Request{Messages: []llm.Message{{Role: llm.Assistant, Parts: a.Parts}}},
		wiretest.Target(false))
	const want = `"reasoning_details":[{"type":"reasoning.text","format":"f","signature":"s","index":0,"text":"ab"},` +
		`{"type":"reasoning.encrypted","id":"i","data":"d","index":1}]`
	if !strings.Contains(got, want) {
		t.Errorf("got %s", got)
	}
}

func TestRequestsRoundTripAndOnlyGrow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		req := llm.Request{
			Model: "acme-small", Messages: []llm.Message{llm.Say(llm.System, someText.Draw(t, "system"))},
		}
		var before string
		for range rapid.IntRange(1, 4).Draw(t, "turns") {
			calls := drawCalls(t)
			req.Messages = append(req.Messages, llm.Say(llm.User, someText.Draw(t, "user")),
				llm.Message{
					Role: llm.Assistant, Parts: append([]llm.Part{llm.Text(someText.Draw(t, "answer"))}, calls...),
				})
			for _, c := range calls {
				req.Messages = append(req.Messages, llm.Message{
					Role: llm.User, Parts: []llm.Part{llm.Result(c.Call.ID, someText.Draw(t, "result"))},
				})
			}
			body := compose(t, &req, wiretest.Target(false))
			if diff := cmp.Diff(req, parse(t, body).Request); diff != "" || !strings.HasPrefix(body, before) {
				t.Fatalf("%s\n%s\n%s", diff, before, body)
			}
			before = strings.TrimSuffix(body, "]}")
		}
	})
}
