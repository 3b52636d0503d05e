package anthropic

import (
	"strings"
	"testing"

	"github.com/finis/finis/llm"
)

// agentBody has the shape of Claude Code's requests.
const agentBody = `{"model":"m","messages":[
	{"role":"user","content":[{"type":"text","text":"look"}]},
	{"role":"system","content":"You are in a folder.","output_config":{"effort":"high"}},
	{"role":"assistant","content":[{"type":"thinking","thinking":"hmm","signature":"sig"},{"type":"tool_use","id":"a","name":"Read","input":{"p":1}}]},
	{"role":"user","content":[{"tool_use_id":"a","type":"tool_result","cache_control":{"type":"ephemeral","ttl":"1h"},"content":[
		{"type":"image","source":{"type":"base64","data":"AAAA","media_type":"image/png"}},{"type":"tool_reference","tool_name":"Fetch"}]}]}],
	"system":[{"type":"text","text":"x-anthropic-billing-header: cc_version=1; cch=12345;"},{"type":"text","text":"Help.","cache_control":{"type":"ephemeral"}}],
	"tools":[{"name":"Read","description":"Reads.","input_schema":{"type":"object"}},{"type":"web_search_20250305","name":"web_search"}],
	"metadata":{"user_id":"{\"device_id\":\"d\",\"session_id\":\"s\"}"},"max_tokens":128000,"thinking":{"type":"adaptive","display":"updates"},
	"context_management":{"edits":[{"type":"clear_thinking_20251015","keep":"all"}]},"output_config":{"effort":"medium"},"stream":true}`

func TestParseAgentRequest(t *testing.T) {
	got := parse(t, agentBody)
	result := &llm.ToolResult{CallID: "a", Parts: []llm.Part{
		llm.File("image/png", make([]byte, 3)), llm.Text("The tool Fetch is available."),
	}}
	same(t, len(got.Request.CacheKey), 32)
	same(t, got.Request, llm.Request{
		Model: "m", MaxTokens: 128000, CacheKey: got.Request.CacheKey,
		Reasoning: llm.Reasoning{Effort: llm.EffortHigh, Show: true},
		Tools:     []llm.Tool{{Name: "Read", Description: "Reads.", Schema: []byte(`{"type":"object"}`)}},
		Messages: []llm.Message{
			message(llm.System, cached(llm.Text("Help."), llm.CacheShort)),
			llm.Say(llm.User, "look"),
			llm.Say(llm.System, "You are in a folder."),
			message(llm.Assistant, thought("hmm", "sig"), call("a", "Read", `{"p":1}`)),
			message(llm.User, llm.Part{Kind: llm.ResultPart, Result: result, Cache: llm.CacheLong}),
		},
	})
	same(t, noteList(got.Notes),
		"emulated messages.content.tool_reference, dropped system.x-anthropic-billing-header, dropped "+
			"tools.web_search_20250305")
	same(t, parse(t, strings.Replace(agentBody, "12345", "67890", 1)).Request, got.Request)
}

func TestParseKeepsNoneOfTheBody(t *testing.T) {
	in := scan(t, agentBody).(*inbound)
	got, _ := in.Parse()
	clear(in.body)
	same(t, got.Request, parse(t, agentBody).Request)
}

func TestParseDrops(t *testing.T) {
	got := parse(t,
		`{"model":"m","novel":1,"my secret":1,"top_k":null,"service_tier":"auto","cache_control":{"type":"ephemeral"},
		"thinking":{"type":"disabled"},"output_config":{"effort":"low"},"context_management":{"edits":[{"type":"compact_20260112"}]},
		"tools":[{"name":"old"},{"name":"kept"}],"messages":[
		{"role":"system","content":[{"type":"tool_removal","tool":{"type":"tool_reference","name":"old"}},
			{"type":"tool_addition","tool":{"type":"tool_definition","definition":{"name":"new"}}}]},
		{"role":"assistant","content":[{"type":"server_tool_use","id":"s","input":{}},{"content":{"type":"x"},"type":"web_fetch_tool_result"}]},
		{"role":"user","content":[{"type":"document","source":{"type":"text","data":"words"},"citations":{"enabled":true}}]}]}`)
	same(t, got.Request, llm.Request{
		Model: "m", Reasoning: llm.Reasoning{Effort: llm.EffortNone}, Tools: []llm.Tool{{Name: "kept"}, {Name: "new"}},
		Messages: []llm.Message{message(llm.User, cached(llm.Text("words"), llm.CacheShort))},
	})
	same(t, noteList(got.Notes), "dropped novel, dropped, dropped context_management, "+
		"emulated messages.content.tool_removal, emulated messages.content.tool_addition, dropped "+
		"messages.content.server_tool_use, "+
		"dropped messages.content.web_fetch_tool_result, dropped messages.content.citations")
}

func TestParseRefuses(t *testing.T) {
	const hi = `,"messages":[{"role":"user","content":"hi"}]`
	block := func(b string) string { return `"messages":[{"role":"user","content":[` + b + `]}]` }
	for members, param := range map[string]string{
		`"messages":[]`: "messages",
		`"messages":[{"role":"tool","content":"a"}]`: "messages.role",
		`"max_tokens":0` + hi:                        "max_tokens",
		`"temperature":"hot"` + hi:                   "temperature",
		`"container":"c"` + hi:                       "container",
		`"inference_geo":"us"` + hi:                  "inference_geo",
		`"tools":[{"type":"bash_20250124"}]` + hi:    "tools.bash_20250124",
		`"tools":[{"type":"web_search_1","name":"w"}],"tool_choice":{"type":"tool","name":"w"}` + hi: "tool_choice",
		block(`{"type":"compaction","content":"so far"}`):                                            "messages.content.compaction",
		block(`{"type":"image","source":{"type":"file",` +
			`"file_id":"f"}}`): "messages.content.source",
	} {
		_, err := scan(t, `{"model":"m",`+members+`}`).Parse()
		same(t, refusedParam(t, err), param)
	}
}
