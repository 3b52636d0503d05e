package responses_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/llm"
)

const codexRequest = `{"model":"m","store":false,"tools":[{"type":"web_search"},{"type":"tool_search","execution":"client"}],"input":[
{"type":"additional_tools","tools":[
 {"type":"namespace","name":"functions","tools":[{"type":"custom","name":"exec","description":"Run.","format":{"syntax":"lark","definition":"G"}}]},
 {"tools":[{"type":"function","name":"sleep","description":"Wait."}],"type":"namespace","name":"clock","description":"Time."}]},
{"role":"developer","content":"be brief"},{"role":"user","content":[{"type":"input_text","text":"go"}]},
{"type":"reasoning","summary":[{"type":"summary_text","text":"hm"}],"content":null,"encrypted_content":"E"},
{"type":"custom_tool_call","call_id":"1","name":"exec","input":"a\nb"},
{"type":"function_call","call_id":"2","namespace":"clock","name":"sleep","arguments":""},
{"type":"custom_tool_call_output","call_id":"1","output":[{"type":"input_text","text":"x"}]},
{"type":"function_call_output","call_id":"2","output":"y"},{"type":"web_search_call"},{"role":"developer","content":"late"}
],"instructions":"first"}`

func scan(t testing.TB, body string) wire.Inbound {
	t.Helper()
	in, err := dialect.Scan(wire.Endpoint{}, []byte(body))
	same(t, nil, err)
	return in
}

func parse(t testing.TB, body string) *wire.Parsed {
	t.Helper()
	p, err := scan(t, body).Parse()
	same(t, nil, err)
	return p
}

func write(t testing.TB, req *llm.Request, to *wire.Target) string {
	t.Helper()
	body, err := dialect.AppendRequest(nil, req, to)
	same(t, nil, err)
	return string(body)
}

func TestFacts(t *testing.T) {
	for members, unseen := range map[string]bool{
		`"previous_response_id":"r"`: true, `"conversation":{"id":"c"}`: true, `"prompt":{"id":"p"}`: true,
		`"tools":[{"type":"web_search"}]`: true, `"input":[{"id":"x"}]`: true,
		`"input":[{"role":"user","content":[{"type":"input_file","file_id":"f"}]}]`: true,
		`"tools":[{"type":"shell","environment":{"type":"container_auto"}}]`:        true,
		`"previous_response_id":null,"background":false,"input":"hi"`:               false,
		`"input":[{"type":"additional_tools","tools":[{"type":"custom"}]}]`:         false,
	} {
		f := scan(t, `{"model":"m",`+members+`}`).Facts()
		hidden := f.HasHiddenInput || f.ToolLoop.Runs() || f.Previous.ID != ""
		if hidden != unseen || f.Tools != strings.Contains(members, "tools") {
			t.Errorf("%s: %+v", members, f)
		}
	}
	f := scan(t,
		`{"model":"m","stream":true,"max_output_tokens":1e2,"prompt_cache_options":{"ttl":"12h"},`+
			`"service_tier":"flex",`+
			`"input":[{"content":[{"text":"a"},{"image_url":"`+strings.Repeat("A", 1<<20)+
			`"}],"role":"user"}]}`).Facts()
	if !f.Stream || f.Ceiling != 100 || !f.LongCache || f.Tier != "flex" || f.InputTokens() > 2000 ||
		f.Conversation() == 0 {
		t.Errorf("%+v", f)
	}
}

func TestRefusals(t *testing.T) {
	for members, param := range map[string]string{
		`"background":true`: "background", `"stream":"yes"`: "stream", `"Model":"n"`: "Model",
		`"max_output_tokens":-1`: "max_output_tokens", `"max_output_tokens":"9"`: "max_output_tokens",
		`"previous_response_id":"r"`: "previous_response_id", `"top_logprobs":2`: "top_logprobs",
		`"temperature":"hot"`:             "temperature",
		`"input":[{"type":"compaction"}]`: "input.compaction", `"input":[{"id":"x"}]`: "input.item_reference",
		`"tools":[{"type":"local_shell"}]`: "tools.local_shell", `"tool_choice":{"type":"web_search"}`: "tool_choice",
		`"input":[{"role":"user","content":[{"type":"input_image",` +
			`"file_id":"f"}]}]`: "input.content.file_id",
		`"tools":[{"type":"function","name":"a__b"},{"type":"namespace","name":"a","tools":[{"type":"function",` +
			`"name":"b"}]}]`: "tools.name",
	} {
		in, err := dialect.Scan(wire.Endpoint{}, []byte(`{"model":"m",`+members+`}`))
		if err == nil {
			_, err = in.Parse()
		}
		if f, ok := errors.AsType[*wire.Failure](err); !ok || f.Ending.Param != param {
			t.Errorf("%s: %v", members, err)
		}
	}
}

func TestSplice(t *testing.T) {
	const ours, theirs = `{"type":"reasoning","id":"rs_1","encrypted_content":"A"}`, `{"type":"reasoning",` +
		`"id":"rs_2","encrypted_content":"B"}`
	to := wiretest.Target(false)
	to.Ceiling = 50
	to.Foreign = func(state []byte) bool { return string(state) == "rs_2 B" }
	pieces, err := scan(t,
		`{"model":"m", "new":1.0,"input":[{"type":"reasoning","id":"rs_finisabc_0"},`+ours+`,`+theirs+
			`,{"type":"reasoning","encrypted_content":"finisS01e30="},{"call_id":"`+wire.Seal{}.Pack("c")+
			`"}]}`).Splice(to)
	same(t, nil, err)
	same(t, `{"max_output_tokens":50,"model":"acme-small", "new":1.0,"input":[`+ours+`,{"call_id":"c"}]}`,
		string(bytes.Join(pieces, nil)))
	same(t, llm.StateDropped, to.Notes[0].Code)
}

func TestCodexToolsAreFlattened(t *testing.T) {
	p := parse(t, codexRequest)
	same(t, []llm.Message{
		llm.Say(llm.System, "first"), llm.Say(llm.System, "be brief"), llm.Say(llm.User, "go"),
		{Role: llm.Assistant, Parts: []llm.Part{
			thought("hm", "E"), call("1", "exec", `{"input":"a\nb"}`), call("2", "clock__sleep", "{}"),
		}},
		{Role: llm.User, Parts: []llm.Part{llm.Result("1", "x"), llm.Result("2", "y")}},
		llm.Say(llm.System, "late"),
	}, p.Request.Messages)
	var tools, notes []string
	for _, tool := range p.Request.Tools {
		tools = append(tools, tool.Name+":"+tool.Description)
	}
	for _, n := range p.Notes {
		notes = append(notes, string(n.Code)+" "+n.Param)
	}
	same(t, []string{
		"tool_search:", "exec:Run.\n\nThe input must match this lark grammar:\nG", "clock__sleep:Time.\n\nWait.",
	}, tools)
	same(t, []string{
		"dropped tools.web_search", "emulated tools.tool_search", "emulated tools.namespace", "emulated tools.custom",
		"dropped input.web_search_call",
	}, notes)
}

func TestWhatTheAPINeeds(t *testing.T) {
	to := wiretest.Target(true)
	to.Ceiling = 1
	req := &llm.Request{Tools: []llm.Tool{{Name: "f"}}, Messages: []llm.Message{
		{Role: llm.Assistant, Parts: []llm.Part{thought("", "rs_1 E")}},
	}}
	body := write(t, req, to)
	for _, want := range []string{
		`"store":false`, `"include":["reasoning.encrypted_content"]`, `"strict":false`, `"max_output_tokens":16`,
		`{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"E"}`,
	} {
		if !strings.Contains(body, want) {
			t.Errorf("no %s in %s", want, body)
		}
	}
	same(t, llm.Notes{{Code: llm.Clamped, Param: "max_output_tokens"}}, to.Notes)
	to.Op = wire.Count
	same(t, `{"model":"acme-small","input":[]}`, write(t, &llm.Request{}, to))
}

func TestRequestsReadBackAndOnlyGrow(t *testing.T) {
	pdf := llm.File("application/pdf", []byte("pdf"))
	pdf.Media.Name = "a.pdf"
	rapid.Check(t, func(rt *rapid.T) {
		req := llm.Request{
			Model: "acme-small", Temperature: new(0.5), SerialTools: true, CacheKey: "k",
			Tools: []llm.Tool{{Name: "f", Schema: []byte(`{}`), Strict: rapid.Bool().Draw(rt, "strict")}},
			ToolChoice: llm.ToolChoice{
				Mode: llm.ToolsRequired, Name: rapid.SampledFrom([]string{"", "f"}).Draw(rt, "forced"),
			},
			Reasoning: llm.Reasoning{Effort: llm.EffortLow, Show: true},
			Format:    &llm.Format{Name: "n", Schema: []byte(`{}`)},
			Messages: []llm.Message{llm.Say(llm.System, "s"), {
				Role: llm.User, Parts: []llm.Part{llm.File("image/png", []byte("png")), pdf},
			}},
		}
		before := ""
		for range rapid.IntRange(1, 3).Draw(rt, "turns") {
			text := rapid.String().Draw(rt, "text")
			req.Messages = append(req.Messages, llm.Message{Role: llm.Assistant, Parts: anyAnswer(rt)},
				rapid.SampledFrom([]llm.Message{
					llm.Say(llm.User, text), llm.Say(llm.System, text), {
						Role: llm.User, Parts: []llm.Part{llm.Result("id", text)},
					},
				}).Draw(rt, "reply"))
			body := write(t, &req, wiretest.Target(false))
			same(rt, true, strings.HasPrefix(body, strings.TrimSuffix(before, "]}")))
			same(rt, req, parse(t, body).Request)
			before = body
		}
	})
}

func FuzzRequest(f *testing.F) {
	f.Add([]byte(codexRequest))
	f.Add([]byte(`{"model":"m","max_output_tokens":null,"input":[{"type":"reasoning","encrypted_content":""}],` +
		`"tool_choice":{"type":"function"}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		in, err := dialect.Scan(wire.Endpoint{}, body)
		if err != nil {
			return
		}
		to := wiretest.Target(true)
		to.Ceiling = 20
		pieces, err := in.Splice(to)
		same(t, nil, err)
		facts := scan(t, string(slices.Concat(pieces...))).Facts()
		same(t, []any{to.Model.Name, to.Ceiling}, []any{facts.Model, facts.Ceiling})
		if p, err := in.Parse(); err == nil {
			out, err := dialect.AppendRequest(nil, &p.Request, to)
			same(t, true, err != nil || json.Valid(out))
		}
	})
}
