package anthropic

import (
	"bytes"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/llm"
)

func TestFinishValues(t *testing.T) {
	for native, want := range map[string]end.Reason{
		"end_turn": end.EndTurn, "stop_sequence": end.StopSequence, "max_tokens": end.MaxTokens,
		"tool_use": end.Error, // it comes without a call here
		"refusal":  end.Refusal, "pause_turn": end.Paused, "compaction": end.Paused,
		"model_context_window_exceeded": end.ContextWindow, "brand_new": end.Unknown,
	} {
		for _, got := range []wiretest.Answer{
			read(true, stream(started, textStart, textDelta, finished(native, `{"output_tokens":3}`), stopped)),
			read(false,
				[]byte(`{"stop_reason":"`+native+`","content":[{"text":"Part one","type":"text"}],"type":"message"}`)),
		} {
			same(t, [2]string{string(got.Ending.Reason), got.Ending.Native}, [2]string{string(want), native})
			same(t, got.Parts, []llm.Part{llm.Text("Part one")})
		}
	}
}

func TestStopReasonStaysInTheEnum(t *testing.T) {
	for _, reason := range end.Reasons() {
		e := end.Ending{Reason: reason, Native: "brand_new"}
		back := reasonOf([]byte(stopReason(e)))
		if back == end.Unknown || (back.Group() == end.Finished) != e.Finished() {
			t.Errorf("%s is written as %s", reason, back)
		}
	}
	same(t, stopReason(end.New(end.Unknown, end.FromProvider)), "")
}

func TestUsage(t *testing.T) {
	for usage, want := range map[string]llm.Usage{
		`{"input_tokens":20,"cache_read_input_tokens":500,"output_tokens":30}`: {Input: 20, CacheRead: 500, Output: 30},
		`{"output_tokens":30}`: {
			Input: 20, CacheRead: 500, Output: 30,
		},
		`{"input_tokens":null,"output_tokens":30}`: {
			Input: 20, CacheRead: 500, Output: 30,
		},
		`{"input_tokens":80,"output_tokens":30}`: {
			Input: 80, CacheRead: 500, Output: 30,
		},
		`{"output_tokens":3,"speed":"fast","service_tier":"standard"}`: {
			Input: 20, CacheRead: 500, Output: 3, Tier: "fast",
		},
		`{"output_tokens":3,"server_tool_use":{"web_search_requests":2}}`: {
			Input: 20, CacheRead: 500, Output: 3, Searches: 2,
		},
		`{"output_tokens":3,"iterations":[{"type":"compaction","input_tokens":7}]}`: {
			Input: 27, CacheRead: 500, Output: 3,
		},
		`{"output_tokens":3,"iterations":[{"type":"message","input_tokens":20,"output_tokens":9},` +
			`{"type":"fallback_message","input_tokens":20,"output_tokens":3}]}`: {
			Input: 40, CacheRead: 500, Output: 12,
		},
	} {
		want.Source = llm.Reported
		delta := finished("end_turn", usage) // sent twice, since nothing may add up
		same(t, read(true, stream(started, textStart, textDelta, delta, delta, stopped)).Usage, want)
	}
}

func TestOutputThatWasNeverCountedIsEstimated(t *testing.T) {
	got := read(true, stream(started, textStart, textDelta, finished("end_turn", "null"), stopped)).Usage
	same(t, [2]any{got.Output, got.Source}, [2]any{int64(2), llm.Estimated})
}

func TestFailuresInsideA200(t *testing.T) {
	const overloaded = `{"type":"error","error":{"type":"overloaded_error","message":"busy"}}`
	for _, c := range []struct {
		streamed bool
		body     string
		reason   end.Reason
		code     end.Code
	}{
		{true, string(stream(started, textStart, textDelta, overloaded)), end.Overloaded, ""},
		{true, "data: " + overloaded + "\n\n", end.Overloaded, ""},
		{false, overloaded, end.Overloaded, ""},
		{true, string(stream(started, textStart, textDelta)) + "data: [DONE]\n\n", end.Disconnected, ""},
		{true, string(stream(started, textStart, textDelta, stopped)), end.Unknown, ""},
		{true, string(stream(started, `{"type":"content_block_delta",`)), end.Error, end.MalformedResponse},
		{true, string(stream(started, textDelta+"x")), end.Error, end.MalformedResponse},
		{true, `data: {"choices":[{"delta":{"content":"a"}}]}` + "\n\ndata: [DONE]\n\n", end.Error, end.WrongDialect},
		{true, string(stream(`{"type":"response.output_text.delta","delta":"a"}`)), end.Error, end.WrongDialect},
		{false, `{"object":"response","status":"completed","error":null,"output":[]}`, end.Error, end.WrongDialect},
	} {
		got := read(c.streamed, []byte(c.body)).Ending
		if got.Reason != c.reason || got.Code != c.code {
			t.Errorf("%s\ngave %+v", c.body, got)
		}
	}
}

func TestCutStreamIsNeverFinished(t *testing.T) {
	body := stream(started, textStart, textDelta, finished("end_turn", `{"output_tokens":3}`))
	for n := range bytes.LastIndexByte(body, '}') + 1 {
		if got := read(true, body[:n]); got.Answered || got.Ending.Finished() {
			t.Fatalf("cut at %d: %+v", n, got.Ending)
		}
	}
}

func TestInterleavedAndCutCalls(t *testing.T) {
	events := []string{
		started,
		`{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"a","name":"f","input":{}}}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"server_tool_use","id":"s",` +
			`"name":"web_search","input":{}}}`,
		`{"content_block":{"input":{},"name":"g","id":"b","type":"tool_use"},"index":2,"type":"content_block_start"}`,
		`{"delta":{"partial_json":"{\"path\":\"/tm","type":"input_json_delta"},"index":2,"type":"content_block_delta"}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{}"}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{\"x\":1}"}}`,
	}
	for _, native := range []string{"max_tokens", "tool_use"} {
		got := read(true, append(stream(events...), stream(finished(native, `{"output_tokens":3}`), stopped)...))
		same(t, got.Ending.Reason, end.MaxTokens)
		same(t, got.Parts, []llm.Part{call("a", "f", `{"x":1}`)})
		same(t, len(got.Cut), 1)
	}
}

func TestCount(t *testing.T) {
	to := target(0)
	to.Op = wire.Count
	got := wiretest.Read(Dialect{}, to, Dialect{}.AppendCount(nil, 42))
	same(t, got.Ending.Reason, end.EndTurn)
	same(t, got.Usage, llm.Usage{})
}

func TestTail(t *testing.T) {
	delta := finished("end_turn", `{"output_tokens":8}`)
	to := wiretest.Target(true)
	to.Ceiling = 8
	for _, rest := range [][]string{{delta}, {delta, stopped}} {
		got := wiretest.Read(Dialect{}, to, append(stream(started, textStart, textDelta), stream(rest...)...))
		same(t, string(Dialect{}.AppendTail(nil, got.Tail, &wire.Closing{})), string(stream(delta, stopped)))

		amended := Dialect{}.AppendTail(stream(started), got.Tail, &wire.Closing{Ending: got.Ending, Amend: got.Amend})
		same(t, accumulate(t, amended).StopReason, "max_tokens")
		same(t, read(true, amended).Ending, got.Ending)
		same(t, strings.Count(string(amended), "event: message_stop"), 1)
	}
	c := &wire.Closing{Ending: end.New(end.ContextWindow, end.FromFinis), Amend: true}
	sameJSON(t, Dialect{}.AppendAmended(nil, []byte(` {"x":1,"stop_reason":"end_turn"}`), c),
		`{"x":1,"stop_reason":"model_context_window_exceeded","finis":`+string(wire.EndingJSON(c.Ending))+`}`)
}

func TestErrors(t *testing.T) {
	for _, c := range []struct {
		reason         end.Reason
		given, status  int
		kind, mentions string
	}{
		{end.Overloaded, 503, 529, "overloaded_error", ""},
		{end.ContextWindow, 413, 400, "invalid_request_error", "prompt is too long"},
		{end.Budget, 0, 402, "billing_error", ""},
		{end.RateLimit, 0, 429, "rate_limit_error", ""},
		{end.Auth, 403, 403, "permission_error", ""},
		{end.InvalidRequest, 422, 422, "invalid_request_error", ""},
		{end.Disconnected, 0, 502, "api_error", ""},
	} {
		f := &wire.Failure{Ending: end.New(c.reason, end.FromProvider), Status: c.given}
		body := decodeJSON[struct {
			Type  string
			Error struct{ Type, Message string }
		}](t, Dialect{}.AppendError(nil, f))
		same(t, [3]any{Dialect{}.Status(f), body.Type, body.Error.Type}, [3]any{c.status, "error", c.kind})
		same(t, strings.Contains(body.Error.Message, c.mentions), true)
		same(t, read(true, Dialect{}.AppendErrorEvent(Dialect{}.AppendKeepAlive(stream(started), true), f)).Ending,
			f.Ending)
	}
}

var words = rapid.Map(rapid.String(), func(s string) string { return "a" + s + "z" })

// drawAnswer draws text, signed reasoning and calls, in an order that survives a stream.
func drawAnswer(t *rapid.T, origin llm.State) (parts []llm.Part) {
	for range rapid.IntRange(0, 2).Draw(t, "thoughts") {
		state := origin
		state.Data = words.Draw(t, "state")
		parts = append(parts, llm.Part{Kind: llm.ReasoningPart, Text: rapid.String().Draw(t, "thought"), State: &state})
	}
	parts = append(parts, llm.Text(words.Draw(t, "text")))
	for i := range rapid.IntRange(0, 3).Draw(t, "calls") {
		parts = append(parts,
			call(string(rune('a'+i)), "f", rapid.SampledFrom([]string{`{}`, "{\n\"x\": [\"é\\n\"]}"}).Draw(t, "args")))
	}
	return parts
}

func TestAnswersRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parts := drawAnswer(t, llm.State{Provider: "acme", Dialect: llm.Anthropic})
		n := rapid.Int64Range(2, 1e6).Draw(t, "n")
		reason := rapid.SampledFrom([]end.Reason{
			end.EndTurn, end.StopSequence, end.MaxTurns, end.Paused, end.Refusal,
		}).Draw(t, "reason")
		if parts[len(parts)-1].Call != nil {
			reason = end.ToolUse
		}
		c := &wire.Closing{Ending: end.New(reason, end.FromProvider), Usage: llm.Usage{
			Input: n, CacheRead: n + 1, CacheWrite: n + 2, CacheWriteLong: n / 2, Output: n + 3, Reasoning: n - 1,
			Source: llm.Reported,
		}}
		e := replier{}.NewEncoder(wire.Head{ID: "x", Model: "m"})
		body := e.Start(nil, llm.Usage{Input: 5})
		for _, p := range parts {
			switch p.Kind {
			case llm.TextPart:
				body = e.Text(e.Text(body, []byte(p.Text[:1])), []byte(p.Text[1:]))
			case llm.ReasoningPart:
				body = e.State(e.Reasoning(body, []byte(p.Text)), p.State.Data)
			default:
				body = e.Call(body, p.Call, "")
			}
		}
		for _, got := range []wiretest.Answer{
			read(true, e.Close(body, c)), read(false, replier{}.AppendAnswer(nil, wire.Head{}, parts, c)),
		} {
			same(t, got.Parts, parts)
			same(t, got.Usage, c.Usage)
			same(t, got.Ending.Reason, reason)
		}
	})
}

func FuzzDecoder(f *testing.F) {
	f.Add(stream(started, textStart, textDelta, finished("end_turn", `{"output_tokens":3,"iterations":[{}]}`), stopped))
	f.Add([]byte(`{"type":"message","content":[{"type":"tool_use","input":{"a":1}}],"stop_reason":"tool_use"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, streamed := range []bool{true, false} {
			got := read(streamed, body)
			if got.Ending.Reason == "" || got.Usage.Total() < 0 {
				t.Fatalf("%+v", got.Outcome)
			}
			Dialect{}.AppendTail(nil, got.Tail, &wire.Closing{Ending: got.Ending, Amend: true})
		}
	})
}
