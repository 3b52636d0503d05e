package wire_test

import (
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/dialects"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/llm"
)

// read takes one body, or the events of a stream.
func read(d llm.Dialect, events ...string) wiretest.Answer {
	body := events[0]
	if len(events) > 1 {
		body = "data: " + strings.Join(events, "\n\ndata: ") + "\n\n"
	}
	return wiretest.Read(dialects.Named(d), wiretest.Target(len(events) > 1), []byte(body))
}

func TestOnlyACountOfTheWholeAnswerIsReported(t *testing.T) {
	const (
		text  = `{"choices":[{"delta":{"content":"twelve bytes"}}]`
		stop  = `{"choices":[{"delta":{},"finish_reason":"stop"}]`
		one   = `,"usage":{"prompt_tokens":9,"completion_tokens":1}}`
		none  = `,"usage":{"prompt_tokens":9,"completion_tokens":0}}`
		part  = `{"candidates":[{"content":{"parts":[{"text":"twelve bytes"}]}`
		whole = `{"message":{"content":"ab"},"finish_reason":"stop"},{"index":1,"message":{"content":"abcdef"},` +
			`"finish_reason":"stop"}`
	)
	for name, c := range map[string]struct {
		answer wiretest.Answer
		output int64
		source llm.UsageSource
	}{
		"early":              {read(llm.Chat, text+one, text+"}", stop+"}", "[DONE]"), 6, llm.Estimated},
		"never kept up":      {read(llm.Chat, text+none, stop+none, "[DONE]"), 3, llm.Estimated},
		"with the last text": {read(llm.Chat, text+"}", text+one, stop+"}", "[DONE]"), 1, llm.Reported},
		"early at Gemini": {
			read(llm.Gemini, part+`}],"usageMetadata":{"promptTokenCount":9,"candidatesTokenCount":1}}`,
				part+`,"finishReason":"STOP"}]}`), 6, llm.Estimated,
		},
		"all choices":         {read(llm.Chat, `{"choices":[`+whole+`]`+one), 1, llm.Reported},
		"llama.cpp's choices": {read(llm.Chat, `{"timings":{},"choices":[`+whole+`]`+one), 4, llm.Estimated},
	} {
		if u := c.answer.Usage; u.Input != 9 || u.Output != c.output || u.Source != c.source ||
			c.answer.Ending.Reason != end.EndTurn {
			t.Errorf("%s: %s with %+v", name, c.answer.Ending.Reason, u)
		}
	}
}

func TestOutputOutOfSightIsEstimatedFromItsTime(t *testing.T) {
	for name, c := range map[string]struct {
		style          llm.ReasoningStyle
		stream, thinks bool
		seconds, want  int64
	}{
		"a model that reasons": {llm.ByEffort, true, false, 10, 1000},
		"one seen to":          {"", true, true, 10, 1000},
		"up to the ceiling":    {llm.ByBudget, true, false, 600, 4000},
		"before it began":      {llm.ByEffort, true, false, 1, 0},
		"a plain stream":       {llm.NoReasoning, true, false, 10, 0},
		"a buffered answer":    {llm.NoReasoning, false, false, 10, 1000},
	} {
		target := wiretest.Target(c.stream)
		r := wire.Reading{Thinks: c.thinks}
		now := time.Now()
		target.Ceiling = 4000
		target.Model.Traits.Reasoning = c.style
		u := r.Judge(wire.Circumstances{
			Target: target, InputTokens: 7, Break: end.New(end.User, end.FromCaller),
			Started: now.Add(-time.Duration(c.seconds) * time.Second), Now: now,
		}).Usage
		if u != (llm.Usage{Input: 7, Output: c.want, Source: llm.Estimated}) {
			t.Errorf("%s: %+v", name, u)
		}
	}
}

func TestACallMustNameItsTool(t *testing.T) {
	for d, body := range map[llm.Dialect]string{
		llm.Chat: `{"choices":[{"message":{"tool_calls":[{"id":"c","function":{"arguments":"{}"}}]},` +
			`"finish_reason":"tool_calls"}]}`,
		llm.Responses: `{"object":"response","status":"completed","output":[{"type":"custom_tool_call",` +
			`"call_id":"c","input":"x"}]}`,
		llm.Anthropic: `{"content":[{"type":"tool_use","id":"c","input":{"a":1}},{"type":"text","text":"x"}],` +
			`"stop_reason":"tool_use"}`,
		llm.Gemini: `{"candidates":[{"content":{"parts":[{"functionCall":{"args":{}}}]},"finishReason":"STOP"}]}`,
	} {
		if a := read(d, body); a.Ending.Code != end.MalformedToolCall || len(a.Cut) != 1 {
			t.Errorf("%s: %+v", d, a.Outcome)
		}
	}
}
