package claude

import (
	"io"
	"strings"
	"testing"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/agent/agenttest"
)

func TestMain(m *testing.M) {
	agenttest.MaybeFake()
	m.Run()
}

const (
	started = `{"type":"command_lifecycle","command_uuid":"ID","state":"started"}` + "\n"
	begun   = `{"type":"stream_event","event":{"type":"message_start","message":{"id":"m1"}}}` + "\n"
	hi      = `{"type":"stream_event","event":{"type":"content_block_delta","delta":{"text":"hi"}}}` + "\n"
	whole   = `{"type":"assistant","message":{"id":"m1","content":[{"type":"text","text":"hi"}]}}` + "\n"
	spent   = `{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":2000000000}}` + "\n"
	done    = `{"type":"result","subtype":"success","terminal_reason":"completed","stop_reason":"end_turn"}`
	billed  = `"model_usage_since_last_result":{"m":{"inputTokens":1,"cacheReadInputTokens":2,"outputTokens":3}}`
)

func success(members string) string { return `{"type":"result","subtype":"success",` + members + "}\n" }
func failure(members string) string {
	return success(`"is_error":true,"terminal_reason":"api_error","stop_reason":"stop_sequence",` + members)
}

var scripts = []struct{ name, lines, want string }{
	{"streamed", begun + hi + whole + done, "step say:hi end_turn"},
	{"not streamed", whole + done, "step say:hi end_turn"},
	{"retried", begun + `{"type":"system","subtype":"api_retry","error_status":529}` + "\n" + begun + hi + done, "step retry:overloaded say:hi end_turn"},
	{"waiting for a plan", `{"type":"system","subtype":"api_retry","usage_limit":{"resets_at":2000000000}}`, "retry:usage_limit"},
	{"a sub-agent", `{"type":"assistant","parent_tool_use_id":"t","message":{"id":"m2"}}` + "\n" + done, "end_turn"},
	{
		"a sub-agent's tool",
		`{"type":"assistant","parent_tool_use_id":"t","message":{"content":[{"type":"tool_use","id":"c","name":"Bash","input":{}}]}}`,
		"SubagentCall:{c Bash {}}",
	},
	{"no stop reason", success(`"stop_reason":null`), "unknown?"},
	{"a new stop reason", success(`"stop_reason":"novel"`), "unknown?"},
	{"a new terminal reason", success(`"stop_reason":"end_turn","terminal_reason":"novel"`), "unknown?"},
	{"a hook", success(`"stop_reason":"end_turn","terminal_reason":"hook_stopped"`), "provider"},
	{"a new shape", success(`"stop_reason":{}`), "unknown?"},
	{"max turns", `{"type":"result","subtype":"error_max_turns","stop_reason":"end_turn"}`, "max_turns"},
	{"a new subtype", `{"type":"result","subtype":"novel","stop_reason":"end_turn"}`, "error?"},
	{"a 429", failure(`"api_error_status":429`), "rate_limit?"},
	{"a spent plan", spent + failure(`"api_error_status":429`), "usage_limit@2000000000"},
	{"a spent plan with overage", spent + done, "end_turn"},
	{"a spent plan and another fault", spent + failure(`"api_error_status":529`), "overloaded?"},
	{"a 402", failure(`"api_error_status":402`), "usage_limit?"},
	{"a fault in a stream", failure(`"api_error_type":"overloaded_error"`), "overloaded?"},
	{
		"a full context",
		`{"type":"assistant","api_error":"max_output_tokens","api_error_params":{"cut":"context_window"}}` + "\n" + failure(`"api_error":"max_output_tokens"`),
		"context_window",
	},
	{"a failed compaction", `{"type":"system","compact_result":"failed"}` + "\n" + success(`"local_command":"compact"`), "error?"},
	{"another turn's result", success(`"user_message_uuids":["other"],"is_error":true,`+billed) + done, "used:1+2/3 end_turn"},
	{
		"a withdrawn request",
		`{"type":"control_request","request_id":"r","request":{"subtype":"can_use_tool","tool_name":"Bash","input":{}}}` + "\n" +
			`{"type":"control_cancel_request","request_id":"r"}`,
		"Permission:{r Bash {}} Withdrawn:{r}",
	},
}

func replay(t testing.TB, r *agenttest.Replay, lines string) []agent.Event {
	s := newSession(r.Host, io.Discard)
	s.settle(nil)
	return r.Turn(t, s, func() {
		for line := range strings.Lines(strings.ReplaceAll(lines, `"ID"`, `"`+s.turn.Load().prompt+`"`)) {
			s.read([]byte(line))
		}
	})
}

func TestRead(t *testing.T) {
	r := agenttest.NewReplay(t)
	for _, s := range scripts {
		if got := agenttest.Gist(replay(t, r, started+s.lines)); got != s.want {
			t.Errorf("%s: %s, want %s", s.name, got, s.want)
		}
	}
	cancelled := strings.Replace(started, "started", "cancelled", 1)
	if got := agenttest.Gist(replay(t, r, begun+hi+done+"\n"+cancelled)); got != "provider" {
		t.Errorf("a prompt that never began: %s", got)
	}
}

func FuzzAnErrorIsNeverSuccess(f *testing.F) {
	r := agenttest.NewReplay(f)
	for _, s := range scripts {
		f.Add(s.lines, `"result":"{\"finis\":{\"reason\":\"end_turn\"}}"`)
	}
	f.Fuzz(func(t *testing.T, lines, members string) {
		replay(t, r, started+lines)
		for _, e := range replay(t, r, started+success(strings.ReplaceAll(members, "\n", "")+`,"is_error":true`)) {
			if e, ok := e.(agent.Ended); ok && e.Ending.Finished() {
				t.Errorf("got %+v", e)
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	r := agenttest.NewReplay(b)
	for name, text := range map[string]string{"word": "hi", "megabyte": strings.Repeat("word ", 200_000)} {
		b.Run(name, func(b *testing.B) {
			lines := started + begun + strings.Replace(hi, "hi", text, 1) + done
			b.SetBytes(int64(len(lines)))
			for b.Loop() {
				replay(b, r, lines)
			}
		})
	}
}
