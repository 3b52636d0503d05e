package gateway

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire/dialects"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

func named(name string) tweak {
	return func(_ *exchange.Provider, e *route.Entry) { e.Model.Name = name }
}

func TestEveryEndingCrossesEveryPair(t *testing.T) {
	r := newRig(t).once()
	for _, reason := range end.Reasons() {
		models := []string{"sim/" + string(reason)}
		for _, d := range llm.Dialects() {
			models = append(models, string(d)+"-"+string(reason))
			r.route(models[len(models)-1], d, &sim.Provider{}, named(string(reason)))
		}
		for _, model := range models {
			for _, a := range everyAsk(model) {
				expect(t, fmt.Sprint(model, " to ", a), r.ask(a).reason, reason)
			}
		}
	}
}

func TestAStreamThatBreaksOffIsAnError(t *testing.T) {
	r := newRig(t)
	for provider, stream := range unfinished {
		for how, then := range map[string]func(*http.Request){"eof": nil, "reset": reset} {
			upstream := &canned{body: stream + `data: {"cut`, then: then}
			r.route(string(provider)+how, provider, upstream)
			for _, caller := range llm.Dialects() {
				p := r.ask(ask{dialect: caller, model: string(provider) + how, stream: true})
				expect(t, "reason", p.reason, end.Disconnected)
				expect(t, "text", p.text(), "Step one")
				expectIn(t, p.body, `"error"`, "![DONE]", "!message_stop", "!response.completed", `!"STOP"`)
				if u := p.record.Usage; u.Source != llm.Estimated || u.Input == 0 || u.Output == 0 || *p.record.Cost == 0 {
					t.Errorf("%s: usage %+v", provider, u)
				}
			}
			expect(t, "requests, with no retry after content", len(upstream.got()), 4)
		}
	}
}

func TestEndingsFromTheField(t *testing.T) {
	const halfCall = `{"choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":"c1","function":{"name":"read","arguments":"{\"path\":\"/tm"}}]}}]}`
	const usage20 = `{"choices":[],"usage":{"prompt_tokens":5,"completion_tokens":20,"total_tokens":25}}`
	const ping = `{"candidates":[{"content":{"parts":[{"functionCall":{"name":"ping","args":{}}}]}}]}`
	finish := func(v string) string { return `{"choices":[{"index":0,"delta":{},"finish_reason":"` + v + `"}]}` }
	gemini := func(v string) string {
		return `{"candidates":[{"content":{"parts":[{"text":""}]},"finishReason":"` + v + `"}]}`
	}
	stopped := func(v string) string {
		return unfinished[llm.Anthropic] + events(`{"type":"message_delta","delta":{"stop_reason":"`+v+`"},"usage":{"output_tokens":3}}`, `{"type":"message_stop"}`)
	}
	r := newRig(t).once()
	for _, c := range []struct {
		name     string
		provider llm.Dialect
		stream   string
		want     end.Reason
		calls    int
	}{
		{"half-call-said-whole", llm.Chat, events(halfCall, finish("tool_calls"), usage20, "[DONE]"), end.MaxTokens, 0},
		{"half-call-at-length", llm.Chat, events(halfCall, finish("length"), usage20, "[DONE]"), end.MaxTokens, 0},
		{"stop-at-the-ceiling", llm.Chat, events(chatText("a"), finish("stop"), usage20, "[DONE]"), end.MaxTokens, 0},
		{"call-then-stop", llm.Gemini, events(ping, gemini("STOP")), end.ToolUse, 1},
		{"call-then-max", llm.Gemini, events(ping, gemini("MAX_TOKENS")), end.MaxTokens, 0},
		{"call-then-safety", llm.Gemini, events(ping, gemini("SAFETY")), end.Refusal, 0},
		{"blocked-prompt", llm.Gemini, events(`{"promptFeedback":{"blockReason":"OTHER"},"usageMetadata":{"promptTokenCount":8,"totalTokenCount":8}}`), end.Refusal, 0},
		{"only-reasoning", llm.Responses, events(created, `{"type":"response.incomplete","response":{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},"output":[{"type":"reasoning","summary":[]}],"usage":{"input_tokens":5,"output_tokens":20}}}`), end.MaxTokens, 0},
		{"completed-at-the-ceiling", llm.Responses, unfinished[llm.Responses] + events(`{"type":"response.completed","response":{"status":"completed","usage":{"input_tokens":5,"output_tokens":20}}}`), end.MaxTokens, 0},
		{"failed", llm.Responses, events(created, `{"type":"response.failed","response":{"status":"failed","error":{"code":"rate_limit_exceeded","message":"CANARY"}}}`), end.RateLimit, 0},
		{"refusal", llm.Anthropic, stopped("refusal"), end.Refusal, 0},
		{"pause", llm.Anthropic, stopped("pause_turn"), end.Paused, 0},
		{"full", llm.Anthropic, stopped("model_context_window_exceeded"), end.ContextWindow, 0},
		{"new-value", llm.Anthropic, stopped("brand_new"), end.Unknown, 0},
		{"late-overload", llm.Anthropic, unfinished[llm.Anthropic] + events(`{"type":"error","error":{"type":"overloaded_error","message":"CANARY"}}`), end.Overloaded, 0},
		{"error-field", llm.Chat, "error: {\"code\":400,\"type\":\"invalid_request_error\",\"message\":\"request exceeds the available context size\"}\n\ndata: [DONE]\n\n", end.ContextWindow, 0},
		{"lone-done", llm.Chat, events("[DONE]"), end.Error, 0},
		{"no-finish", llm.Chat, events(chatText("a"), "[DONE]"), end.Unknown, 0},
		{"no-terminator", llm.Chat, events(chatText("a"), finish("stop")), end.EndTurn, 0},
		{"comments-and-bare-cr", llm.Chat, ": wait\n\n:\n\nretry: 500\n\ndata:" + chatText("a") + "\r\rdata:" + finish("stop") + "\r\n\r\ndata:[DONE]", end.EndTurn, 0},
		{"wrong-dialect", llm.Chat, stopped("end_turn"), end.Error, 0},
		{"a-web-page", llm.Anthropic, "<html>CANARY</html>", end.Error, 0},
		{"nothing", llm.Anthropic, "", end.Disconnected, 0},
	} {
		r.route(c.name, c.provider, &canned{body: c.stream, chunk: 7})
		for _, caller := range llm.Dialects() {
			p := r.ask(ask{dialect: caller, model: c.name, stream: true, ceiling: 20})
			what := c.name + " to " + string(caller)
			expect(t, what, p.reason, c.want)
			expect(t, what+": runnable calls", len(callsOf(p.seen.Parts)), c.calls)
			expectIn(t, p.body, "!CANARY", "!: wait")
			if !p.record.Ending.Finished() {
				expectIn(t, p.body, `!"finish_reason":"stop"`, `!"finish_reason":"tool_calls"`, `!"stop_reason":"end_turn"`, `!"STOP"`, "!response.completed")
			} else if caller == llm.Chat {
				expect(t, what+": terminators", strings.Count(p.body, "[DONE]"), 1)
			}
		}
	}
}

func TestAStreamThatBreaksOffBetweenChoices(t *testing.T) {
	r := newRig(t)
	r.route("m", llm.Chat, &canned{body: events(`{"choices":[{"index":0,"delta":{"content":"a"},"finish_reason":"stop"}]}`)})
	expect(t, "reason", r.ask(ask{dialect: llm.Chat, model: "m", stream: true, extra: `,"n":2`}).reason, end.Disconnected)
}

func callsOf(parts []llm.Part) (calls []string) {
	for _, p := range parts {
		if p.Call != nil {
			calls = append(calls, p.Call.Name+strings.Join(strings.Fields(string(p.Call.Args)), ""))
		}
	}
	return calls
}

func counts(u llm.Usage) [3]int64 { return [3]int64{u.Prompt(), u.CacheRead, u.Output} }

// The dialects' own tests check each capture against its index. This one checks
// that neither the gateway, nor chunking, nor translation changes what they read.
func TestCapturesCrossEveryPair(t *testing.T) {
	r := newRig(t).once()
	r.spec.Directory = listed{} // for an advisor's price
	for i, c := range testenv.Captures(t) {
		model := fmt.Sprint("capture", i)
		r.route(model, c.Dialect, &canned{status: c.Status, body: string(c.Body), chunk: 37 + 97*(i%5)})
		want := wiretest.Read(dialects.Named(c.Dialect), wiretest.Target(c.Stream), c.Body)
		for _, caller := range llm.Dialects() {
			p, what := r.ask(ask{dialect: caller, model: model, stream: c.Stream}), c.File+" to "+string(caller)
			if c.Status != http.StatusOK {
				expect(t, what+": status", p.status, c.Status)
				if strings.Contains(c.File, "tool-use-failed") {
					expect(t, what, p.record.Ending.Code, end.MalformedToolCall)
				} else {
					expect(t, what, p.reason, end.InvalidRequest)
				}
				continue
			}
			expect(t, what, p.reason, want.Ending.Reason)
			if want.Usage.Source == llm.Reported {
				expect(t, what+": recorded usage", p.record.Usage, want.Usage)
			}
			if !want.Answered {
				continue
			}
			expect(t, what+": text", p.text(), llm.Message{Parts: want.Parts}.Text())
			expect(t, what+": calls", fmt.Sprint(callsOf(p.seen.Parts)), fmt.Sprint(callsOf(want.Parts)))
			if want.Usage.Source == llm.Reported {
				expect(t, what+": usage", counts(p.seen.Usage), counts(want.Usage))
			}
		}
	}
}

func TestPassThroughAndTranslationAgree(t *testing.T) {
	r := newRig(t).once()
	replies := make(chan sim.Reply, 1)
	for _, d := range llm.Dialects() {
		r.route(string(d), d, &sim.Provider{Script: func(context.Context, *sim.Call) sim.Reply { return <-replies }})
	}
	part := rapid.Custom(func(t *rapid.T) llm.Part {
		text := rapid.StringMatching(`[a-z "\\\né世]{1,12}`).Draw(t, "text")
		return rapid.SampledFrom([]llm.Part{
			llm.Text(text), {Kind: llm.ReasoningPart, Text: text, State: &llm.State{Data: "c2ln"}},
			{Kind: llm.CallPart, Call: &llm.ToolCall{ID: "c" + fmt.Sprint(rapid.Uint32().Draw(t, "id")), Name: "f", Args: []byte(`{"a":1}`)}},
		}).Draw(t, "part")
	})
	rapid.Check(t, func(rt *rapid.T) {
		n := rapid.Int64Range(1, 900)
		reply := sim.Reply{
			Reason: rapid.SampledFrom([]end.Reason{end.EndTurn, end.MaxTokens, end.Refusal, end.Overloaded, end.Unknown}).Draw(rt, "reason"),
			Parts:  rapid.SliceOfN(part, 1, 4).Draw(rt, "parts"),
			Usage:  llm.Usage{Input: n.Draw(rt, "in"), CacheRead: n.Draw(rt, "read"), Output: n.Draw(rt, "out")},
		}
		provider, stream := rapid.SampledFrom(llm.Dialects()).Draw(rt, "provider"), rapid.Bool().Draw(rt, "stream")
		replies <- reply
		direct := r.ask(ask{dialect: provider, model: string(provider), stream: stream})
		for _, caller := range llm.Dialects() {
			replies <- reply
			p := r.ask(ask{dialect: caller, model: string(provider), stream: stream})
			got, want := p.record.Usage, direct.record.Usage
			if want.Source == llm.Estimated { // the estimate of the input goes by the caller's own bytes
				got.Input = want.Input
			}
			// An answer with nothing but blanks is an error, whose body need not carry them.
			sameText := p.text() == direct.text() || p.record.Ending.Code == end.EmptyAnswer
			if p.reason != direct.reason || got != want || !sameText {
				rt.Fatalf("%s: %s %+v %q; passed through: %s %+v %q", caller, p.reason, got, p.text(), direct.reason, want, direct.text())
			}
		}
	})
}

func TestTimeouts(t *testing.T) {
	const limit, long = 100 * time.Millisecond, time.Hour
	r := newRig(t).once()
	pings := func(w http.ResponseWriter, req *http.Request) {
		for req.Context().Err() == nil {
			fmt.Fprint(w, events(`{"type":"ping"}`))
			_ = http.NewResponseController(w).Flush()
			time.Sleep(10 * time.Millisecond)
		}
	}
	for code, c := range map[end.Code]struct {
		provider http.Handler
		timeouts exchange.Timeouts
	}{
		end.FirstByteTimeout:  {&canned{then: hang}, exchange.Timeouts{FirstByte: limit}},
		end.FirstTokenTimeout: {http.HandlerFunc(pings), exchange.Timeouts{FirstByte: long, FirstToken: limit}},
		end.IdleTimeout:       {&canned{body: unfinished[llm.Anthropic], then: hang}, exchange.Timeouts{Idle: limit}},
		end.BufferedTimeout:   {&canned{then: hang}, exchange.Timeouts{Buffered: limit}},
	} {
		r.route(string(code), llm.Anthropic, c.provider, func(p *exchange.Provider, _ *route.Entry) { p.Timeouts = c.timeouts })
		p := r.ask(ask{dialect: llm.Anthropic, model: string(code), stream: code != end.BufferedTimeout})
		expect(t, "code", p.record.Ending.Code, code)
		expect(t, "usage", p.record.Usage.Source, llm.Estimated)
	}
}

func shorten(t *testing.T, d *time.Duration, to time.Duration) {
	old := *d
	*d = to
	t.Cleanup(func() { *d = old })
}

func TestASlowThinkerIsKeptAliveAndNeverCut(t *testing.T) {
	shorten(t, &firstKeepAlive, 20*time.Millisecond)
	r := newRig(t).once()
	thinker := &sim.Provider{Script: func(_ context.Context, c *sim.Call) sim.Reply {
		time.Sleep(300 * time.Millisecond)
		return sim.Ending(end.EndTurn, c)
	}}
	r.route("buffered", llm.Anthropic, thinker, func(p *exchange.Provider, _ *route.Entry) {
		p.Timeouts = exchange.Timeouts{FirstByte: time.Millisecond, FirstToken: time.Millisecond, Idle: time.Millisecond}
	})
	expect(t, "buffered", r.ask(ask{dialect: llm.Anthropic, model: "buffered"}).reason, end.EndTurn)

	r.route("streamed", llm.Chat, thinker)
	for _, caller := range llm.Dialects() {
		p := r.ask(ask{dialect: caller, model: "streamed", stream: true})
		expect(t, "streamed", p.reason, end.EndTurn)
		if keepAlive := string(dialects.Named(caller).AppendKeepAlive(nil, false)); !strings.HasPrefix(p.body, keepAlive) {
			t.Errorf("%s: no keep-alive in %.100q", caller, p.body)
		}
	}
}

func TestStopEndsCallsAsShutdown(t *testing.T) {
	r := newRig(t)
	arrived := make(chan bool)
	r.route("m", llm.Chat, &canned{then: func(req *http.Request) { arrived <- true; hang(req) }})
	go func() { <-arrived; <-arrived; r.Stop() }()
	replies := make(chan reply)
	for _, stream := range []bool{false, true} {
		go func() { replies <- r.ask(ask{dialect: llm.Chat, model: "m", stream: stream}) }()
	}
	expect(t, "one", (<-replies).reason, end.Shutdown)
	expect(t, "other", (<-replies).reason, end.Shutdown)
	expect(t, "held", r.budget().Held, 0)
}
