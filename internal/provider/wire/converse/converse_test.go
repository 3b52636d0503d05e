package converse

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/llm"
)

func callPart(args string) llm.Part {
	return llm.Part{Kind: llm.CallPart, Call: &llm.ToolCall{ID: "c1", Name: "ls", Args: []byte(args)}}
}

func thought(state string) llm.Part {
	return llm.Part{Kind: llm.ReasoningPart, Text: "Hm", State: &llm.State{Data: state}}
}

func TestRequests(t *testing.T) {
	hi := llm.Say(llm.User, "Hi")
	const hiJSON = `"messages":[{"role":"user","content":[{"text":"Hi"}]}]`
	failed := llm.Result("c1", " ")
	failed.Result.IsError = true
	toolTurn := []llm.Message{
		hi,
		{
			Role:  llm.Assistant,
			Parts: []llm.Part{thought("sig"), thought(redactedMark + "AAAA"), thought(""), callPart(`{}`)},
		},
		{Role: llm.User, Parts: []llm.Part{llm.Text("Go on"), failed}},
	}
	for _, c := range []struct {
		name, model string
		req         llm.Request
		want, notes string
	}{
		{
			name: "a system prompt and sampling", model: "meta.llama",
			req: llm.Request{
				Messages: []llm.Message{
					{Role: llm.System, Parts: []llm.Part{{Kind: llm.TextPart, Text: "Be brief",
						Cache: llm.CacheShort}}}, hi,
				},
				Temperature: new(1.5), Stop: []string{"x"}, Reasoning: llm.Reasoning{Effort: llm.EffortHigh},
			},
			want: `{"inferenceConfig":{"maxTokens":4000,"temperature":1,"stopSequences":["x"]},` +
				`"system":[{"text":"Be brief"}],` + hiJSON + `}`,
			notes: "[{dropped reasoning} {clamped temperature} {dropped cache_control}]",
		},
		{
			name: "a tool's turn", model: "us.anthropic.claude-x",
			req: llm.Request{
				Messages: toolTurn, Tools: []llm.Tool{{Name: "ls", Cache: llm.CacheLong}},
				Reasoning: llm.Reasoning{Effort: llm.EffortLow},
			},
			want: `{"inferenceConfig":{"maxTokens":4000},` +
				`"additionalModelRequestFields":{"thinking":{"type":"adaptive"},"output_config":{"effort":"low"}},` +
				`"toolConfig":{"tools":[{"toolSpec":{"name":"ls","inputSchema":{"json":{"type":"object",` +
				`"properties":{}}}}},` +
				`{"cachePoint":{"type":"default","ttl":"1h"}}]},"messages":[{"role":"user",` +
				`"content":[{"text":"Hi"}]},` +
				`{"role":"assistant","content":[{"reasoningContent":{"reasoningText":{"text":"Hm",` +
				`"signature":"sig"}}},` +
				`{"reasoningContent":{"redactedContent":"AAAA"}},{"toolUse":{"toolUseId":"c1","name":"ls",` +
				`"input":{}}}]},` +
				`{"role":"user","content":[{"toolResult":{"toolUseId":"c1","content":[{"text":"(no output)"}],` +
				`"status":"error"}},{"text":"Go on"}]}]}`,
			notes: "[{state_dropped }]",
		},
		{
			name: "a history of tools when none is offered", model: "meta.llama",
			req: llm.Request{
				Messages: []llm.Message{
					hi, {Role: llm.Assistant, Parts: []llm.Part{callPart(`{}`)}}, {
						Role: llm.User, Parts: []llm.Part{failed},
					},
				},
			},
			want: `{"inferenceConfig":{"maxTokens":4000},"messages":[{"role":"user","content":[{"text":"Hi"}]},` +
				`{"role":"assistant","content":[{"text":"[Call c1 of the tool ls: {}]"}]},` +
				`{"role":"user","content":[{"text":"[Result of call c1:]"},{"text":"The tool failed."},` +
				`{"text":"(no output)"}]}]}`,
			notes: "[{emulated tool_history}]",
		},
		{
			name: "a document, a schema and an effort", model: "openai.gpt-oss-20b-1:0",
			req: llm.Request{
				Messages: []llm.Message{
					{Role: llm.User, Parts: []llm.Part{llm.File("application/pdf", []byte("pdf"))}},
				},
				Format:    &llm.Format{Schema: []byte(`{"type":"object"}`)},
				Reasoning: llm.Reasoning{Effort: llm.EffortMax},
			},
			want: `{"inferenceConfig":{"maxTokens":4000},` +
				`"additionalModelRequestFields":{"reasoning_effort":"high"},"outputConfig":{"textFormat":` +
				`{"type":"json_schema","structure":{"jsonSchema":{"name":"answer",` +
				`"schema":"{\"type\":\"object\"}"}}}},"messages":[{"role":"user",` +
				`"content":[{"document":{"format":"pdf","name":"Document 1","source":{"bytes":"cGRm"}}},` +
				`{"text":"(See the attached files.)"}]}]}`,
			notes: "[{clamped reasoning}]",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			target := &wire.Target{Model: &llm.Model{Name: c.model}, Ceiling: 4000}
			body, err := Dialect{}.AppendRequest(nil, &c.req, target)
			if notes := fmt.Sprint(target.Notes); err != nil || string(body) != c.want || notes != c.notes {
				t.Errorf("got  %s with %s: %v\nwant %s with %s", body, notes, err, c.want, c.notes)
			}
		})
	}
}

func TestAnyConversationIsWrittenWithinConversesRules(t *testing.T) {
	parts := map[llm.Role][]llm.Part{
		llm.System: {llm.Text("rule"), llm.Text("")},
		llm.User: {
			llm.Text("ask"),
			llm.Text(" \n"),
			llm.Result("c1", ""),
			llm.Result("c1", "out"),
			llm.File("text/x-go", nil),
		},
		llm.Assistant: {llm.Text("say"), llm.Text(""), callPart(`{}`), callPart(`{"cut`), thought("sig"), thought("")},
	}
	rapid.Check(t, func(t *rapid.T) {
		var req llm.Request
		for _, role := range rapid.SliceOfN(rapid.SampledFrom([]llm.Role{llm.System, llm.User, llm.Assistant}), 1,
			6).Draw(t, "roles") {
			req.Messages = append(
				req.Messages,
				llm.Message{Role: role, Parts: rapid.SliceOfN(rapid.SampledFrom(parts[role]), 0, 3).Draw(t, "parts")},
			)
		}
		if rapid.Bool().Draw(t, "tools") {
			req.Tools = []llm.Tool{{Name: "ls"}}
		}
		req.ToolChoice.Mode = rapid.SampledFrom([]llm.ToolMode{llm.ToolsAuto, llm.ToolsNone}).Draw(t, "mode")
		before := fmt.Sprint(req.Messages)
		body, err := Dialect{}.AppendRequest(nil, &req, wiretest.Target(false))
		var written struct {
			Messages []struct {
				Role    llm.Role
				Content []json.RawMessage
			}
		}
		if err != nil || json.Unmarshal(body, &written) != nil || before != fmt.Sprint(req.Messages) {
			t.Fatalf("%s: %v", body, err)
		}
		for i, m := range written.Messages {
			if m.Role != []llm.Role{llm.User, llm.Assistant}[i%2] || len(m.Content) == 0 {
				t.Fatalf("message %d of %s", i, body)
			}
		}
		has := func(s string) bool { return strings.Contains(string(body), s) }
		if has(`"text":""`) || has(`"text":" `) || (has(`"toolUse"`) || has(`"toolResult"`)) && !has(`"toolConfig"`) {
			t.Fatalf("%s", body)
		}
	})
}

func answerWith(stopReason string) string {
	return `{"output":{"message":{"content":[{"text":"Hi"}]}},"stopReason":"` + stopReason +
		`","serviceTier":{"type":"flex"},` +
		`"usage":{"inputTokens":3,"outputTokens":2,"cacheWriteInputTokens":9,"cacheDetails":[{"ttl":"1h",` +
		`"inputTokens":4}]}}`
}

func TestStopReasons(t *testing.T) {
	for native, want := range map[string]end.Ending{
		"end_turn":                      {Reason: end.EndTurn},
		"stop_sequence":                 {Reason: end.StopSequence},
		"max_tokens":                    {Reason: end.MaxTokens},
		"model_context_window_exceeded": {Reason: end.ContextWindow},
		"guardrail_intervened":          {Reason: end.Refusal},
		"content_filtered":              {Reason: end.Refusal},
		"malformed_tool_use":            {Reason: end.Error, Code: end.MalformedToolCall},
		"malformed_model_output":        {Reason: end.Error},
		"something_new":                 {Reason: end.Unknown},
	} {
		t.Run(native, func(t *testing.T) {
			a := wiretest.Read(Dialect{}, wiretest.Target(false), []byte(answerWith(native)))
			usage := llm.Usage{
				Input:          3,
				Output:         2,
				CacheWrite:     9,
				CacheWriteLong: 4,
				Tier:           "flex",
				Source:         llm.Reported,
			}
			if a.Ending.Reason != want.Reason || a.Ending.Code != want.Code || a.Ending.Native != native ||
				a.Usage != usage {
				t.Errorf("got %#v with %+v", a.Ending, a.Usage)
			}
		})
	}
}

func FuzzAnswers(f *testing.F) {
	f.Add(answerWith("end_turn"))
	f.Add(
		`{"output":{"message":{"content":[{"toolUse":{"name":"ls","input":{}}},` +
			`{"reasoningContent":{"reasoningText":{"text":"a"}}}]}},"stopReason":"tool_use"}`,
	)
	f.Add("event: contentBlockStart\ndata: {\"start\":{\"toolUse\":{\"name\":\"ls\"}}}\n\n" +
		"event: contentBlockDelta\ndata: {\"delta\":{\"toolUse\":{\"input\":\"{}\"}}}\n\n" +
		"event: messageStop\ndata: {\"stopReason\":\"tool_use\"}\n\nevent: metadata\ndata: {}\n\n")
	f.Fuzz(func(t *testing.T, answer string) {
		for _, stream := range []bool{false, true} {
			a := wiretest.Read(Dialect{}, wiretest.Target(stream), []byte(answer))
			if a.Ending.Finished() && a.Ending.Native == "" {
				t.Errorf("finished with no stop reason")
			}
			if u := a.Usage; min(u.Input, u.Output, u.CacheRead, u.CacheWrite-u.CacheWriteLong) < 0 {
				t.Errorf("used %+v", u)
			}
			for _, p := range a.Parts {
				if p.Call != nil && (p.Call.Name == "" || jsonx.Check(p.Call.Args) != nil) {
					t.Errorf("a call that is not whole: %+v", p.Call)
				}
			}
		}
	})
}
