package chat_test

import (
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

var head = wire.Head{ID: "abc", Model: "fast", Created: 1}

// encode gives what a caller reads of an answer, streamed and then buffered.
func encode(t rapid.TB, parts []llm.Part, c *wire.Closing) []wiretest.Answer {
	replier := parse(t, request(``)).Replier
	e := replier.NewEncoder(head)
	out := e.Start(nil, llm.Usage{})
	for _, p := range parts {
		switch p.Kind {
		case llm.TextPart:
			out = e.Text(out, []byte(p.Text))
		case llm.ReasoningPart:
			out = e.State(e.Reasoning(out, []byte(p.Text)), p.State.Data)
		case llm.CallPart:
			out = e.Call(out, p.Call, "")
		}
	}
	out = e.Close(out, c)
	if strings.Contains(string(out), `"usage":`) != c.WantsUsage {
		t.Fatalf("usage in %s", out)
	}
	return []wiretest.Answer{
		wiretest.Read(dialect, wiretest.Target(true), out),
		wiretest.Read(dialect, wiretest.Target(false), replier.AppendAnswer(nil, head, parts, c)),
	}
}

var someText = rapid.StringN(1, 20, -1)

func drawCalls(t *rapid.T) (calls []llm.Part) {
	for i := range rapid.IntRange(0, 3).Draw(t, "calls") {
		args := fmt.Appendf(nil, `{"a":%s}`, jsonx.AppendString(nil, someText.Draw(t, "arg")))
		calls = append(calls, llm.Part{
			Kind: llm.CallPart, Call: &llm.ToolCall{ID: fmt.Sprint("c", i), Name: "f", Args: args},
		})
	}
	return calls
}

func TestAnswersRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var parts []llm.Part
		if rapid.Bool().Draw(t, "thinks") {
			state := &llm.State{Data: wire.Seal{Provider: "acme"}.String()}
			parts = append(parts, llm.Part{Kind: llm.ReasoningPart, Text: someText.Draw(t, "thought"), State: state})
		}
		calls, count := drawCalls(t), rapid.Int64Range(1, 1e6)
		text := someText.Draw(t, "text")
		if len(calls) == 0 && strings.TrimSpace(text) == "" {
			text += "." // white space alone is an empty answer
		}
		parts = append(append(parts, llm.Text(text)), calls...)
		c := wire.Closing{WantsUsage: true, Ending: end.New(end.EndTurn, end.FromProvider), Usage: llm.Usage{
			Input: count.Draw(t, "in"), CacheRead: count.Draw(t, "read"), CacheWrite: count.Draw(t, "write"),
			Output: count.Draw(t, "out"), Reasoning: 1, Source: llm.Reported,
		}}
		if len(calls) > 0 {
			c.Ending.Reason = end.ToolUse
		}
		for _, a := range encode(t, parts, &c) {
			if show(a.Parts) != show(parts) || a.Usage != c.Usage || a.Ending.Reason != c.Ending.Reason {
				t.Fatalf("got %q, %+v", show(a.Parts), a.Outcome)
			}
		}
	})
}

func TestEndingsStayInTheEnum(t *testing.T) {
	for _, c := range []struct {
		reason        end.Reason
		native, value string
	}{
		{end.EndTurn, "", `"stop"`}, {end.ToolUse, "", `"tool_calls"`}, {end.StopSequence, "", `"stop"`},
		{end.MaxTokens, "", `"length"`}, {end.ContextWindow, "", `"length"`}, {end.Paused, "", `"length"`}, {
			end.MaxTurns, "", `"length"`,
		},
		{end.Refusal, "", `"content_filter"`}, {end.Unknown, "brand_new", `"length"`}, {end.Unknown, "", `null`},
	} {
		closing := &wire.Closing{Ending: end.Ending{Reason: c.reason, Native: c.native}.Fill()}
		body := string(parse(t, request(``)).Replier.AppendAnswer(nil, head, nil, closing))
		if !strings.Contains(body, `"finish_reason":`+c.value) ||
			c.reason == end.EndTurn && strings.Contains(body, `"finis":`) {
			t.Errorf("%s: got %s", c.reason, body)
		}
		parts := []llm.Part{llm.Text("a")}
		if c.reason == end.ToolUse {
			parts = append(parts, llm.Part{
				Kind: llm.CallPart, Call: &llm.ToolCall{ID: "c", Name: "f", Args: []byte("{}")},
			})
		}
		for _, a := range encode(t, parts, closing) {
			if a.Ending.Reason != c.reason {
				t.Errorf("%s came back as %s", c.reason, a.Ending.Reason)
			}
		}
	}
}

func TestErrorEventKeepsTheEnding(t *testing.T) {
	for _, reason := range end.Failed.Reasons() {
		event := dialect.AppendErrorEvent(dialect.AppendKeepAlive(nil, true),
			&wire.Failure{Ending: end.New(reason, end.FromProvider)})
		if a := wiretest.Read(dialect, wiretest.Target(true), event); a.Ending.Reason != reason || a.Answered {
			t.Errorf("%s came back as %+v", reason, a.Outcome)
		}
	}
}
