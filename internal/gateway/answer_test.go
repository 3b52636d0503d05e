package gateway

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire/dialects"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

// whole is a buffered answer that says "hello", for 10 tokens in and 5 out.
var whole = map[llm.Dialect]string{
	llm.Chat: `{"choices":[{"message":{"content":"hello"},"finish_reason":"stop"}],"usage":{"prompt_tokens":10,"completion_tokens":5}}`,
	llm.Responses: `{"object":"response","status":"completed","error":null,"usage":{"input_tokens":10,"output_tokens":5},
		"output":[{"type":"message","content":[{"type":"output_text","text":"hello"}]}]}`,
	llm.Anthropic: `{"type":"message","content":[{"type":"text","text":"hello"}],"stop_reason":"end_turn","usage":{"input_tokens":10,"output_tokens":5}}`,
	llm.Gemini: `{"candidates":[{"content":{"parts":[{"text":"hello"}]},"finishReason":"STOP"}],
		"usageMetadata":{"promptTokenCount":10,"candidatesTokenCount":5}}`,
}

func TestAPlainAnswerBecomesTheStreamThatWasAskedFor(t *testing.T) {
	r := newRig(t)
	for provider, body := range whole {
		r.route(string(provider), provider, &canned{body: " \n  " + body + "\n", chunk: 50})
		for _, caller := range llm.Dialects() {
			p := r.ask(ask{dialect: caller, model: string(provider), stream: true, ceiling: 20})
			what := string(provider + " to " + caller)
			expect(t, what, p.reason, end.EndTurn)
			expect(t, what, p.header.Get("Content-Type"), "text/event-stream")
			expect(t, what, p.text(), "hello")
			expect(t, what, p.record.Cost.String(), "0.00007")
		}
	}
	r.route("cut", llm.Chat, &canned{body: strings.Replace(whole[llm.Chat], "stop", "length", 1)})
	expect(t, "cut off", r.ask(ask{dialect: llm.Chat, model: "cut", stream: true}).reason, end.MaxTokens)
}

func TestAnUnusableAnswerIsNotAskedForAgain(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		name, body, extra string
		stream            bool
		code              end.Code
		usage             llm.UsageSource
	}{
		{"another-dialect", whole[llm.Gemini], "", true, end.WrongDialect, llm.Absent},
		{"an-unframed-chunk", chatText("a") + "\n\n" + chatText("b"), "", true, end.WrongDialect, llm.Absent},
		{"no-neutral-form", whole[llm.Chat], `,"n":2`, true, end.WrongDialect, llm.Reported},
		{"an-unasked-stream", unfinished[llm.Chat], "", false, end.MalformedResponse, llm.Estimated},
		{"a-web-page", "<html></html>", "", false, end.WrongDialect, llm.Absent},
	} {
		r.route(c.name, llm.Chat, &canned{body: c.body})
		p := r.ask(ask{dialect: llm.Chat, model: c.name, stream: c.stream, extra: c.extra})
		expect(t, c.name, p.record.Ending.Code, c.code)
		expect(t, c.name, p.record.Usage.Source, c.usage)
		expect(t, c.name, len(p.record.Attempts), 1)
		expect(t, c.name, p.status, 502)
	}
}

func TestABufferedAnswerThatStallsTimesOut(t *testing.T) {
	r := newRig(t).once()
	impatient := func(p *exchange.Provider, _ *route.Entry) { p.Timeouts.Idle = 50 * time.Millisecond }
	viaTransport := func(p *exchange.Provider, _ *route.Entry) { p.Transport = &http.Transport{} }
	r.route("plain", llm.Chat, &canned{body: `{"choices":[`, then: hang}, impatient)
	r.route("transport", llm.Chat, &canned{body: `{"choices":[`, then: hang}, impatient, viaTransport)
	for _, model := range []string{"plain", "transport"} {
		expect(t, model, r.ask(ask{dialect: llm.Chat, model: model}).record.Ending.Code, end.IdleTimeout)
	}
	r.route("thinker", llm.Chat, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		(&canned{body: " \n"}).ServeHTTP(w, req)
		time.Sleep(200 * time.Millisecond)
		fmt.Fprint(w, whole[llm.Chat])
	}), impatient)
	expect(t, "after padding", r.ask(ask{dialect: llm.Chat, model: "thinker"}).reason, end.EndTurn)
}

func TestAReportedZeroIsNotAbsentUsage(t *testing.T) {
	const zero = `"usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}`
	const text, stop = `{"choices":[{"delta":{"content":"a"}}],` + zero + `}`, `{"choices":[{"delta":{},"finish_reason":"stop"}]}`
	r := newRig(t).once()
	for name, c := range map[string]struct {
		dialect  llm.Dialect
		provider *canned
		want     llm.UsageSource
	}{
		"chat":        {llm.Chat, &canned{body: events(text, stop, `{"choices":[],`+zero+`}`, "[DONE]")}, llm.Reported},
		"responses":   {llm.Responses, &canned{body: events(`{"type":"response.completed","response":{` + zero + `}}`)}, llm.Reported},
		"placeholder": {llm.Chat, &canned{body: events(text, stop, "[DONE]")}, llm.Estimated},
		"broken":      {llm.Chat, &canned{body: events(text, stop[:len(stop)-1]+","+zero+"}"), then: reset}, llm.Estimated},
	} {
		r.route(name, c.dialect, c.provider)
		record := r.ask(ask{dialect: llm.Chat, model: name, stream: true}).record
		expect(t, name, record.Usage.Source, c.want)
		expect(t, name+" is free", *record.Cost == 0, c.want == llm.Reported)
	}
}

// Bodies live in pooled buffers, so one that is given back too soon shows up in another call.
func TestCallsAtOnceNeverSeeEachOthersBytes(t *testing.T) {
	r := newRig(t)
	echo := &sim.Provider{Script: func(_ context.Context, c *sim.Call) sim.Reply {
		return sim.Reply{Reason: end.EndTurn, Parts: c.Messages[0].Parts, Usage: llm.Usage{Input: 1, Output: 1}}
	}}
	var asks []ask
	for _, d := range llm.Dialects() {
		r.route(string(d), d, echo, func(p *exchange.Provider, e *route.Entry) { e.Weight, p.Transport = 1, &http.Transport{} })
		r.route(string(d), d, echo, func(_ *exchange.Provider, e *route.Entry) { e.Weight = 1 })
		asks = append(asks, everyAsk(string(d))...)
	}
	var wg sync.WaitGroup
	for i, a := range asks {
		wg.Go(func() {
			path, body := a.wire()
			for round := range 3 {
				text := strings.Repeat(fmt.Sprintf("%d.%d-", i, round), 1000<<round)
				p := r.send(http.MethodPost, path, strings.Replace(body, "CANARY-prompt", text, 1))
				p.seen = wiretest.Read(dialects.Named(a.dialect), wiretest.Target(a.stream), []byte(p.body))
				if p.text() != text {
					t.Errorf("%v to %s: %.200s", a, a.model, p.body)
				}
			}
		})
	}
	wg.Wait()
}
