package responses_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

var head = wire.Head{ID: "abc", Model: "m", Created: 1}

var sample = []llm.Part{thought("hm", "finisS01e30="), llm.Text("hi"), call("1", "f", `{"x":1}`)}

func thought(text, data string) llm.Part {
	return llm.Part{Kind: llm.ReasoningPart, Text: text, State: &llm.State{Data: data}}
}

func call(id, name, args string) llm.Part {
	return llm.Part{Kind: llm.CallPart, Call: &llm.ToolCall{ID: id, Name: name, Args: []byte(args)}}
}

func encode(t testing.TB, request string, parts []llm.Part, c *wire.Closing) []byte {
	t.Helper()
	e := parse(t, request).Replier.NewEncoder(head)
	return e.Close(encodeParts(e, parts), c)
}

func encodeParts(e wire.Encoder, parts []llm.Part) []byte {
	out := e.Start(nil, llm.Usage{})
	for _, p := range parts {
		switch p.Kind {
		case llm.CallPart:
			out = e.Call(out, p.Call, "")
		case llm.TextPart:
			for _, r := range p.Text {
				out = e.Text(out, []byte(string(r)))
			}
		default:
			if p.Text != "" {
				out = e.Reasoning(out, []byte(p.Text))
			}
			out = e.State(out, p.State.Data)
		}
	}
	return out
}

func anyAnswer(t *rapid.T) []llm.Part {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) llm.Part {
		text := rapid.StringN(1, 8, -1).Draw(t, "text")
		args, _ := json.Marshal(map[string]string{"x": text})
		return rapid.SampledFrom([]llm.Part{
			llm.Text(text), thought(text, "S"), thought("", "S"), call("id", "f", string(args)),
		}).Draw(t, "part")
	}), 1, 6).Draw(t, "parts")
}

func TestAnswersReadBack(t *testing.T) {
	replier := parse(t, `{"model":"m"}`).Replier
	rapid.Check(t, func(rt *rapid.T) {
		parts := append(anyAnswer(rt), llm.Text("."))
		reason := rapid.SampledFrom([]end.Reason{
			end.EndTurn, end.MaxTokens, end.MaxTurns, end.Paused, end.Refusal, end.ContextWindow, end.Provider,
			end.Unknown,
		}).Draw(rt, "reason")
		want := gistOf(parts)
		if reason == end.EndTurn && len(want.Calls) > 0 {
			reason = end.ToolUse
		}
		usage := llm.Usage{Input: 1, CacheRead: 2, CacheWrite: 3, Output: 5, Reasoning: 4, Source: llm.Reported}
		c := &wire.Closing{Ending: end.New(reason, end.FromProvider), Usage: usage}
		for streamed, body := range map[bool][]byte{
			true: encode(t, `{"model":"m"}`, parts, c), false: replier.AppendAnswer(nil, head, parts, c),
		} {
			a := read(streamed, body)
			got := gistOf(a.Parts)
			for i, state := range got.States {
				_, got.States[i], _ = strings.Cut(state, " ")
			}
			same(rt, want, got)
			same(rt, reason, a.Ending.Reason)
			same(rt, usage, a.Usage)
			plain := read(streamed, bytes.ReplaceAll(body, []byte(`"finis"`), []byte(`"other"`)))
			same(rt, c.Ending.Finished(), plain.Ending.Finished())
		}
	})
}

func TestCallsGoBackToTheCallersTools(t *testing.T) {
	parts := []llm.Part{
		call("1", "exec", `{"input":"a\nb"}`), call("2", "clock__sleep", "{}"), call("3", "tool_search", "{\n}"),
	}
	out := string(encode(t, codexRequest, parts, &wire.Closing{}))
	for _, want := range []string{
		`"type":"custom_tool_call"`, `"call_id":"1","name":"exec","namespace":"functions","input":"a\nb"`,
		`"call_id":"2","name":"sleep","namespace":"clock","arguments":"{}"`,
		`"call_id":"3","execution":"client","arguments":{}`,
	} {
		if !strings.Contains(out, want) {
			t.Errorf("no %s in\n%s", want, out)
		}
	}
}

func TestErrors(t *testing.T) {
	for _, c := range []struct {
		ending     end.Ending
		status     int
		kind, code string
	}{
		{end.Ending{Reason: end.Budget, Code: end.BudgetSpent}, 429, "usage_limit_reached", "insufficient_quota"},
		{end.Ending{Reason: end.UsageLimit}, 429, "insufficient_quota", "insufficient_quota"},
		{end.Ending{Reason: end.UsageLimit, ResetsAt: time.Unix(2e9, 0)}, 429, "usage_limit_reached",
			"insufficient_quota"},
		{end.Ending{Reason: end.Budget, Code: end.BudgetHeld}, 429, "rate_limit_error", "rate_limit_exceeded"},
		{end.Ending{Reason: end.RateLimit, Code: end.TooManyCalls}, 429, "rate_limit_error", "rate_limit_exceeded"},
		{end.Ending{Reason: end.Overloaded, Native: "overloaded_error"}, 503, "server_error", "server_is_overloaded"},
		{end.Ending{Reason: end.ContextWindow}, 400, "invalid_request_error", "context_length_exceeded"},
	} {
		f := &wire.Failure{Ending: c.ending.Fill()}
		var body struct{ Error struct{ Type, Code string } }
		same(t, nil, json.Unmarshal(dialect.AppendError(nil, f), &body))
		same(t, []any{c.status, c.kind, c.code}, []any{dialect.Status(f), body.Error.Type, body.Error.Code})
		a := read(true, dialect.AppendErrorEvent(dialect.AppendKeepAlive(nil, true), f))
		same(t, f.Ending, a.Ending)
		same(t, false, a.Answered)
	}
}
