package anthropic

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

var hi = []llm.Message{llm.Say(llm.User, "hi")}

// settings returns a request's members beside the model, the ceiling and the messages.
func settings(t *testing.T, req llm.Request, to *wire.Target) []byte {
	if req.Messages == nil {
		req.Messages = hi
	}
	members := decodeJSON[map[string]json.RawMessage](t, write(t, &req, to))
	for _, name := range []string{"model", "max_tokens", "messages"} {
		delete(members, name)
	}
	b, _ := json.Marshal(members)
	return b
}

func TestRequestSettings(t *testing.T) {
	high := llm.Reasoning{Effort: llm.EffortHigh}
	for name, c := range map[string]struct {
		req         llm.Request
		style       llm.ReasoningStyle
		want, notes string
	}{
		"effort": {
			req:   llm.Request{Reasoning: llm.Reasoning{BudgetTokens: 2000, Show: true}},
			want:  `{"thinking":{"type":"adaptive","display":"summarized"},"output_config":{"effort":"low"}}`,
			notes: "emulated reasoning.budget_tokens",
		},
		"budget": {
			req:   llm.Request{Reasoning: high, Temperature: new(0.5), TopP: new(0.5), TopK: new(int64(5))},
			style: llm.ByBudget,
			want:  `{"thinking":{"type":"enabled","budget_tokens":6000}}`,
			notes: "clamped thinking.budget_tokens, dropped temperature, dropped top_p, dropped top_k",
		},
		"small budget": {
			req: llm.Request{Reasoning: llm.Reasoning{BudgetTokens: 128}}, style: llm.ByBudget,
			want: `{"thinking":{"type":"enabled","budget_tokens":1024}}`, notes: "clamped thinking.budget_tokens",
		},
		"no thinking": {req: llm.Request{
			Reasoning: llm.Reasoning{Effort: llm.EffortNone},
		}, want: `{"thinking":{"type":"disabled"}}`},
		"forced tool": {
			req: llm.Request{Reasoning: high, Tools: []llm.Tool{{Name: "f", Schema: []byte(`{}`)}}, SerialTools: true,
				ToolChoice: llm.ToolChoice{Mode: llm.ToolsRequired, Name: "f"}},
			want: `{"output_config":{"effort":"high"},"tools":[{"name":"f","input_schema":{"type":"object"}}],
				"tool_choice":{"type":"tool","name":"f","disable_parallel_tool_use":true}}`,
			notes: "dropped thinking",
		},
		"sampling": {
			req:  llm.Request{Temperature: new(1.5), TopP: new(0.9), Seed: new(int64(1))},
			want: `{"temperature":1}`, notes: "clamped temperature, dropped top_p, dropped seed",
		},
		"schema": {
			req: llm.Request{Format: &llm.Format{Strict: true,
				Schema: []byte(`{"$schema":"x","type":"object","properties":{
				"minimum":{"oneOf":[{"type":"integer","minimum":1,"description":"Age."},{"type":"string","format":"date"}]}}}`)}},
			want: `{"output_config":{"format":{"type":"json_schema","schema":{"type":"object","additionalProperties":false,"properties":{
				"minimum":{"anyOf":[{"type":"integer","description":"Age.\n\n{minimum: 1}"},{"type":"string","format":"date"}]}}}}}}`,
			notes: "emulated output_config.format",
		},
		"any object": {
			req: llm.Request{Format: &llm.Format{}},
			want: `{"system":[{"type":"text","text":"Answer with one JSON object and nothing else: no prose and no ` +
				`code fence."}]}`,
			notes: "emulated output_config.format",
		},
	} {
		t.Run(name, func(t *testing.T) {
			to := target(8000)
			to.Model.Traits.Reasoning = c.style
			sameJSON(t, settings(t, c.req, to), c.want)
			same(t, noteList(to.Notes), c.notes)
		})
	}
}

func TestCountTakesNoGenerationSettings(t *testing.T) {
	to := target(0)
	to.Op = wire.Count
	sameJSON(t, write(t, &llm.Request{Messages: hi, Stop: []string{"x"}, Temperature: new(0.5)}, to),
		`{"model":"m","messages":[{"role":"user","content":[{"type":"text","text":"hi"}]}]}`)
}

func TestRequestMessages(t *testing.T) {
	to := target(9)
	got := write(t, &llm.Request{Messages: []llm.Message{
		llm.Say(llm.System, "rules"), llm.Say(llm.User, "hi"),
		message(llm.Assistant, thought("unsigned", ""), thought("", redactedMark+"x"), llm.Text(""),
			call("a", "f", "")),
		message(llm.Assistant, call("b", "f", `{"cut`)),
		llm.Say(llm.System, "late"), message(llm.User, llm.Result("a", " ")), message(llm.User, llm.Result("b", "ok")),
		llm.Say(llm.Assistant, "So: "),
	}}, to)
	sameJSON(t, got, `{"model":"m","max_tokens":9,"system":[{"type":"text","text":"rules"}],"messages":[
		{"role":"user","content":[{"type":"text","text":"hi"}]},
		{"role":"assistant","content":[{"type":"redacted_thinking","data":"x"},{"type":"tool_use","id":"a","name":"f","input":{}},
			{"type":"tool_use","id":"b","name":"f","input":{"arguments":"{\"cut"}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"a"},
			{"type":"tool_result","tool_use_id":"b","content":[{"type":"text","text":"ok"}]},{"type":"text","text":"late"}]},
		{"role":"assistant","content":[{"type":"text","text":"So:"}]}]}`)
	same(t, noteList(to.Notes),
		"state_dropped messages, system_moved messages, dropped messages.trailing_space, emulated "+
			"messages.content.input")
}

func TestRequestRefuses(t *testing.T) {
	for _, c := range []struct {
		req   llm.Request
		param string
	}{
		{llm.Request{}, "messages"},
		{llm.Request{Messages: []llm.Message{hi[0], llm.Say(llm.Assistant, "yes"), llm.Say(llm.User, "")}}, "messages"},
		{llm.Request{Messages: []llm.Message{message(llm.User, llm.File("audio/wav", nil))}}, "messages"},
		{llm.Request{Messages: hi, Stop: []string{"\n"}}, "stop_sequences"},
		{llm.Request{Messages: hi, Format: &llm.Format{Strict: true, Schema: []byte(`{"type":"object"}`)}},
			"output_config.format"},
	} {
		_, err := Dialect{}.AppendRequest(nil, &c.req, target(9))
		same(t, refusedParam(t, err), c.param)
	}
}

// markers returns the cache lifetime of each part that is written for the messages.
func markers(t *testing.T, messages ...llm.Message) (lives []llm.Cache) {
	for _, m := range parse(t, string(write(t, &llm.Request{Messages: messages}, target(9)))).Request.Messages {
		for _, p := range m.Parts {
			lives = append(lives, p.Cache)
		}
	}
	return lives
}

func TestCacheMarkers(t *testing.T) {
	long := strings.Repeat("word ", 1000)
	system := llm.Say(llm.System, long)
	user := llm.Say(llm.User, long)
	answer := llm.Say(llm.Assistant, "yes")
	same(t, markers(t, hi[0], answer, hi[0]), []llm.Cache{"", "", ""})
	same(t, markers(t, user), []llm.Cache{""})
	same(t, markers(t, system, user), []llm.Cache{"5m", ""})
	same(t, markers(t, system, user, answer, user, answer, user), []llm.Cache{"5m", "", "", "5m", "", "5m"})

	short, hour := cached(llm.Text("a"), llm.CacheShort), cached(llm.Text("a"), llm.CacheLong)
	same(t, markers(t, system, message(llm.User, short), answer, user), []llm.Cache{"", "5m", "", ""})
	same(t, markers(t, message(llm.User, hour, short, short, short, hour)), []llm.Cache{"1h", "", "5m", "5m", "5m"})
	same(t, markers(t, message(llm.User, llm.Text("a"), cached(llm.Text(""), llm.CacheShort))), []llm.Cache{"5m"})
}

func drawConversation(t *rapid.T) []llm.Message {
	messages := []llm.Message{
		llm.Say(llm.System, words.Draw(t, "system")), message(llm.User, llm.File(pdf, []byte("x"))),
	}
	for range rapid.IntRange(1, 4).Draw(t, "turns") {
		answer, reply := drawAnswer(t, llm.State{Dialect: llm.Anthropic}), message(llm.User)
		for _, p := range answer {
			if p.Call != nil {
				reply.Parts = append(reply.Parts, llm.Result(p.Call.ID, words.Draw(t, "result")))
			}
		}
		reply.Parts = append(reply.Parts, llm.Text(words.Draw(t, "reply")))
		messages = append(messages, message(llm.Assistant, answer...), reply)
	}
	return messages
}

func TestRequestsRoundTripAndOnlyGrow(t *testing.T) {
	unmarked := func(t *rapid.T, req llm.Request) string {
		return strings.ReplaceAll(string(write(t, &req, target(9))), `,"cache_control":{"type":"ephemeral"}`, "")
	}
	rapid.Check(t, func(t *rapid.T) {
		req := llm.Request{
			Model: "m", MaxTokens: 9, Messages: drawConversation(t), Stop: []string{words.Draw(t, "stop")},
			Tools: []llm.Tool{
				{Name: "f", Description: words.Draw(t, "description"), Schema: []byte(`{"type":"object"}`)},
			},
			Reasoning: llm.Reasoning{Effort: llm.EffortMax, Show: true}, SerialTools: rapid.Bool().Draw(t, "serial"),
		}
		whole := unmarked(t, req)
		same(t, parse(t, whole).Request, req)
		req.Messages = slices.Clip(req.Messages[:len(req.Messages)-2])
		if earlier := strings.TrimSuffix(unmarked(t, req), "]}"); !strings.HasPrefix(whole, earlier) {
			t.Fatalf("%s\ndoes not extend\n%s", whole, earlier)
		}
	})
}
