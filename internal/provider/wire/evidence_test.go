package wire_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/dialects"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

const done = "[DONE]"

func stream(d llm.Dialect, t *wire.Target, events ...string) wiretest.Answer {
	body := "data: " + strings.Join(events, "\n\ndata: ") + "\n\n"
	return wiretest.Read(dialects.Named(d), t, []byte(body))
}

func chatText(choice int, text string) string {
	return fmt.Sprintf(`{"choices":[{"index":%d,"delta":{"content":%q}}]}`, choice, text)
}

func chatFinish(choice int, value string) string {
	return fmt.Sprintf(`{"choices":[{"index":%d,"delta":{},"finish_reason":%q}]}`, choice, value)
}

func chatUsage(prompt, completion int) string {
	return fmt.Sprintf(`{"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`, prompt, completion)
}

func candidate(index int, finish string) string {
	const form = `{"candidates":[{"content":{"parts":[{"text":"a"}]},"finishReason":%q,"index":%d}]}`
	return fmt.Sprintf(form, finish, index)
}

func TestEveryChoiceMustFinish(t *testing.T) {
	first := []string{chatText(0, "a"), chatFinish(0, "stop")}
	second := []string{chatText(1, "b"), chatFinish(1, "stop")}
	for _, c := range []struct {
		name    string
		dialect llm.Dialect
		choices int64
		events  []string
		want    end.Reason
	}{
		{"breaks inside the second", llm.Chat, 2, append(first, second[0]), end.Disconnected},
		{"breaks before the second", llm.Chat, 2, first, end.Disconnected},
		{"breaks before the third", llm.Chat, 3, append(first, second...), end.Disconnected},
		{"the second never says why", llm.Chat, 2, append(first, second[0], done), end.Unknown},
		{"both finish", llm.Chat, 2, append(first, second...), end.EndTurn},
		{"the server gives only one", llm.Chat, 2, append(first, done), end.EndTurn},
		{"a candidate breaks", llm.Gemini, 2, []string{candidate(0, "STOP"), candidate(1, "")}, end.Disconnected},
		{"both candidates finish", llm.Gemini, 2, []string{candidate(1, "STOP"), candidate(0, "STOP")}, end.EndTurn},
		{"a blocked prompt", llm.Gemini, 2, []string{`{"promptFeedback":{"blockReason":"SAFETY"}}`}, end.Refusal},
	} {
		t.Run(c.name, func(t *testing.T) {
			target := wiretest.Target(true)
			target.Choices = c.choices
			if got := stream(c.dialect, target, c.events...).Ending.Reason; got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestAClaimOfSuccessNeedsSomethingToUse(t *testing.T) {
	const (
		role      = `{"choices":[{"delta":{"role":"assistant"}}]}`
		reasoning = `{"choices":[{"delta":{"reasoning_content":"hm"}}]}`
		audio     = `{"choices":[{"delta":{"audio":{"data":"AAAA"}}}]}`
		image     = `{"candidates":[{"content":{"parts":[{"inlineData":{}}]},"finishReason":"STOP"}]}`
		claude    = `{"type":"message_delta","delta":{"stop_reason":%q},"usage":{"input_tokens":9,"output_tokens":30}}`
		response  = `{"type":"response.completed","response":{"status":"completed","output":[%s]}}`
	)
	stop := chatFinish(0, "stop")
	for _, c := range []struct {
		name    string
		dialect llm.Dialect
		events  []string
		want    end.Code
	}{
		{"a role and a stop", llm.Chat, []string{role, stop, done}, end.EmptyAnswer},
		{"only reasoning", llm.Chat, []string{reasoning, stop, chatUsage(9, 2), done}, end.EmptyAnswer},
		{"reasoning and blank lines", llm.Chat, []string{reasoning, chatText(0, "\n\n"), stop}, end.EmptyAnswer},
		{"tokens that never came", llm.Chat, []string{role, stop, chatUsage(9, 80), done}, end.EmptyAnswer},
		{"no parts", llm.Gemini, []string{`{"candidates":[{"finishReason":"STOP"}]}`}, end.EmptyAnswer},
		{"no output", llm.Responses, []string{fmt.Sprintf(response, "")}, end.EmptyAnswer},
		{"a reasoning item", llm.Responses, []string{fmt.Sprintf(response, `{"type":"reasoning"}`)}, end.EmptyAnswer},
		{"Claude has nothing to add", llm.Anthropic, []string{fmt.Sprintf(claude, "end_turn")}, ""},
		{"the same behind a relay", llm.Chat, []string{role, stop, chatUsage(9, 2), done}, ""},
		{"audio", llm.Chat, []string{audio, stop, done}, ""},
		{"an image", llm.Gemini, []string{image}, ""},

		{"tool_calls and no call", llm.Chat, []string{chatText(0, "Let me see"), chatFinish(0, "tool_calls")},
			end.MalformedToolCall},
		{"tool_use and no call", llm.Anthropic, []string{fmt.Sprintf(claude, "tool_use")}, end.MalformedToolCall},
		{"an unclosed tag", llm.Chat, []string{chatText(0, "\n<tool"), chatText(0, `_call>{"name":`), stop},
			end.MalformedToolCall},
		{"a call left as text", llm.Chat, []string{chatText(0, "<function=ls></function>\n"), stop},
			end.MalformedToolCall},
		{"prose about the tag", llm.Chat, []string{chatText(0, "Qwen writes <tool_call>"), stop}, ""},
		{"an example, explained", llm.Chat, []string{chatText(0, "<tool_call></tool_call> is the form"), stop}, ""},
		{"a web page", llm.Chat, []string{chatText(0, "<table>"), stop}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			target := wiretest.Target(true)
			target.OffersTools = true
			e := stream(c.dialect, target, c.events...).Ending
			if e.Code != c.want || e.Finished() != (c.want == "") {
				t.Errorf("got %s %q, want code %q", e.Reason, e.Code, c.want)
			}
		})
	}
	t.Run("a tag where no tools were offered", func(t *testing.T) {
		if e := stream(llm.Chat, wiretest.Target(true), chatText(0, "<tool_call>"), stop).Ending; !e.Finished() {
			t.Error(e)
		}
	})
}

func TestARepeatedToolCallIsOneCall(t *testing.T) {
	chunk := func(id, args string) string {
		const form = `{"choices":[{"delta":{"tool_calls":[{"index":0,"id":%q,"function":{"name":"f",` +
			`"arguments":%q}}]}}]}`
		return fmt.Sprintf(form, id, args)
	}
	const (
		args   = `{"cmd":"make"}`
		gemini = `{"candidates":[{"content":{"parts":[{"functionCall":{"id":"c","name":"f","args":` + args + `}}]}}]}`
		item   = `{"type":"response.output_item.done","output_index":%d,` +
			`"item":{"type":"function_call","id":"i%[1]d","call_id":"c","name":"f","arguments":` + args + `}}`
	)
	finish := chatFinish(0, "tool_calls")
	for _, c := range []struct {
		name    string
		dialect llm.Dialect
		events  []string
		calls   int
	}{
		{"the same chunk thrice", llm.Chat, []string{chunk("c", args), chunk("c", args), chunk("c", args), finish}, 1},
		{"pieces, then the whole", llm.Chat, []string{
			chunk("c", args[:5]), chunk("c", args[5:]), chunk("c", args), finish,
		}, 1},
		{"a placeholder first", llm.Chat, []string{chunk("c", "{}"), chunk("c", args), finish}, 1},
		{"a placeholder last", llm.Chat, []string{chunk("c", args), chunk("c", "{}"), finish}, 1},
		{"two ids", llm.Chat, []string{chunk("c", args), chunk("d", args), finish}, 2},
		{"one id for two calls", llm.Chat, []string{chunk("c", args), chunk("c", `{"cmd":"ls"}`), finish}, 2},
		{"a part twice", llm.Gemini, []string{gemini, gemini, `{"candidates":[{"finishReason":"STOP"}]}`}, 1},
		{"an item twice", llm.Responses, []string{
			fmt.Sprintf(item, 0), fmt.Sprintf(item, 1), `{"type":"response.completed","response":{}}`,
		}, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			a := stream(c.dialect, wiretest.Target(true), c.events...)
			if a.Ending.Reason != end.ToolUse || len(a.Parts) != c.calls || string(a.Parts[0].Call.Args) != args {
				t.Errorf("%s with %d calls", a.Ending.Reason, len(a.Parts))
			}
		})
	}
	t.Run("two calls at one index pass through at two", func(t *testing.T) {
		a := stream(llm.Chat, wiretest.Target(true), chunk("c", args), chunk("d", args[:5]), chunk("d", args[5:]),
			finish)
		if strings.Count(string(a.Passed), `"index":1,"id":"d"`) != 2 {
			t.Errorf("%s", a.Passed)
		}
	})
	t.Run("it does not pass through twice", func(t *testing.T) {
		a := stream(llm.Chat, wiretest.Target(true), chunk("c", args), chunk("c", args), finish)
		if n := strings.Count(string(a.Passed), "make"); n != 1 {
			t.Errorf("%s", a.Passed)
		}
	})
}

func TestAPromptThatWasCutWithoutAWord(t *testing.T) {
	for _, c := range []struct {
		name         string
		window, sent int64
		read         int
		want         end.Reason
	}{
		{"to half of the window", 4096, 40000, 2050, end.ContextWindow},
		{"a little over", 4096, 5000, 2050, end.ContextWindow},
		{"by dropping old messages", 4096, 40000, 3311, end.ContextWindow},
		{"in a window that nobody declared", 0, 40000, 4096, end.ContextWindow},
		{"escaped text that fits", 32768, 75000, 20000, end.EndTurn},
		{"a prompt that fits", 4096, 2100, 2050, end.EndTurn},
		{"context that the provider was asked to clear", 200000, 600000, 90000, end.EndTurn},
	} {
		t.Run(c.name, func(t *testing.T) {
			target := wiretest.Target(true)
			target.Model.ContextWindow = c.window
			target.TextTokens = c.sent
			a := stream(llm.Chat, target, chatText(0, "a"), chatFinish(0, "stop"), chatUsage(c.read, 5), done)
			if a.Ending.Reason != c.want || a.Answered != (c.want == end.EndTurn) {
				t.Errorf("got %s, answered %v", a.Ending.Reason, a.Answered)
			}
		})
	}
}

func TestAnEstimateStaysUnderTheCeiling(t *testing.T) {
	target := wiretest.Target(true)
	target.Ceiling = 4000
	if u := stream(llm.Chat, target, chatText(0, strings.Repeat("слово ", 2500))).Usage; u.Output != 4000 {
		t.Errorf("%+v", u)
	}
}

func TestHiddenReasoningFollowsTheRequest(t *testing.T) {
	for _, c := range []struct {
		name    string
		style   llm.ReasoningStyle
		reasons wire.Switch
		want    int64
	}{
		{"asked of an unknown model", "", wire.On, 1000},
		{"turned off", llm.ByEffort, wire.Off, 0},
		{"asked of a model that cannot", llm.NoReasoning, wire.On, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			target := wiretest.Target(true)
			target.Model.Traits.Reasoning = c.style
			target.Reasons = c.reasons
			now := time.Now()
			hungUp := wire.Circumstances{
				Target: target, Break: end.New(end.User, end.FromCaller), Started: now.Add(-10 * time.Second), Now: now,
			}
			if u := new(wire.Reading).Judge(hungUp).Usage; u.Output != c.want {
				t.Errorf("%+v", u)
			}
		})
	}
}

func TestCachedTokensBesideThePrompt(t *testing.T) {
	for name, total := range map[string]int64{"outside the total": 356, "inside the total": 743} {
		t.Run(name, func(t *testing.T) {
			u := wire.Totals{Prompt: 298, CacheRead: 387, Completion: 58, Total: total}.Usage()
			if u != (llm.Usage{Input: 298, CacheRead: 387, Output: 58, Source: llm.Reported}) {
				t.Errorf("%+v", u)
			}
		})
	}
}

func TestSearchesAreChargedWithoutTheProvidersCount(t *testing.T) {
	priced := func() *wire.Target {
		target := wiretest.Target(true)
		target.Model.Price = &llm.Price{Rates: llm.Rates{Input: 1}, Search: money.Cent}
		return target
	}
	t.Run("a Claude stream that breaks", func(t *testing.T) {
		const result = `{"type":"content_block_start","content_block":{"type":"web_search_tool_result","content":%s}}`
		events := []string{fmt.Sprintf(result, `{"error_code":"unavailable"}`)}
		for range 8 {
			events = append(events, fmt.Sprintf(result, "[]"))
		}
		target := priced()
		a := stream(llm.Anthropic, target, events...)
		if cost := a.Charge(target, wire.Terms{}); a.Usage.Searches != 8 || *cost < 8*money.Cent {
			t.Errorf("%+v cost %s", a.Usage, cost)
		}
	})
	t.Run("web_search_options", func(t *testing.T) {
		in, err := dialects.Named(llm.Chat).Scan(wire.Endpoint{}, []byte(`{"model":"m","web_search_options":{}}`))
		if err != nil {
			t.Fatal(err)
		}
		target := priced()
		a := stream(llm.Chat, target, chatText(0, "a"), chatFinish(0, "stop"), chatUsage(9, 1), done)
		if cost := a.Charge(target, in.Facts().Terms()); *cost < money.Cent || a.Usage.Source != llm.Estimated {
			t.Errorf("%+v cost %s", a.Usage, cost)
		}
	})
}
