package gateway

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

const overloaded = `{"type":"error","error":{"type":"overloaded_error","message":"busy"}}`

func window(n int64) tweak {
	return func(_ *exchange.Provider, e *route.Entry) { e.Model.ContextWindow = n }
}

func TestTheSecondRouteAnswers(t *testing.T) {
	r := newRig(t)
	r.useBudget("5")
	impatient := func(p *exchange.Provider, _ *route.Entry) {
		p.Timeouts = exchange.Timeouts{FirstByte: 50 * time.Millisecond, Buffered: 50 * time.Millisecond}
	}
	for name, c := range map[string]struct {
		first http.Handler
		tweak tweak
		want  end.Reason
	}{
		"refusing":   {nil, refused, end.Unreachable},
		"closing":    {&canned{then: reset}, window(0), end.Unreachable},
		"silent":     {&canned{then: hang}, impatient, end.Timeout},
		"overloaded": {&canned{status: 529, body: overloaded}, window(0), end.Overloaded},
		"spent":      {&canned{status: 400, body: `{"error":{"type":"invalid_request_error","message":"Your credit balance is too low"}}`}, window(0), end.UsageLimit},
		"locked":     {&canned{status: 401}, window(0), end.Auth},
		"small":      {&canned{status: 400, body: `{"error":{"message":"prompt is too long"}}`}, window(1000), end.ContextWindow},
		"preamble":   {&canned{body: events(messageStart, overloaded)}, window(0), end.Overloaded},
	} {
		for i, a := range everyAsk("") {
			if a.model = fmt.Sprint(name, i); name == "preamble" && !a.stream {
				continue
			}
			r.route(a.model, llm.Anthropic, c.first, c.tweak)
			r.route(a.model, llm.Chat, &sim.Provider{}, named("end_turn"), window(100_000))
			p := r.ask(a)
			expect(t, a.model, p.text(), "This is a simulated answer.")
			expect(t, "attempts", len(p.record.Attempts), 2)
			expect(t, name, p.record.Attempts[0].Ending.Reason, c.want)
			expect(t, "cost", *p.record.Cost, *p.record.Attempts[0].Cost+*p.record.Attempts[1].Cost)
			expect(t, "message_start events", strings.Count(p.body, "event: message_start") <= 1, true)
		}
	}
	expect(t, "held", r.budget().Held, 0)
}

func TestWhatIsNotTriedAgain(t *testing.T) {
	r := newRig(t)
	spare := &canned{body: chatAnswer}
	for _, reason := range []end.Reason{end.InvalidRequest, end.Refusal, end.MaxTokens, end.ContextWindow} {
		r.route(string(reason), llm.Chat, &sim.Provider{}, named(string(reason)), window(100_000))
		r.route(string(reason), llm.Chat, spare, window(100_000))
		expect(t, "reason", r.ask(ask{dialect: llm.Chat, model: string(reason)}).reason, reason)
	}
	expect(t, "requests to the second route", len(spare.got()), 0)
	expect(t, "attempts after a usage limit", len(r.ask(ask{dialect: llm.Chat, model: "sim/usage_limit"}).record.Attempts), 1)
}

func TestOneRouteIsRetriedAfterItsOwnDelay(t *testing.T) {
	r := newRig(t)
	var calls atomic.Int32
	r.route("m", llm.Chat, &sim.Provider{Script: func(_ context.Context, c *sim.Call) sim.Reply {
		if calls.Add(1) < 3 {
			return sim.Reply{Reason: end.RateLimit, RetryAfter: 20 * time.Millisecond}
		}
		return sim.Ending(end.EndTurn, c)
	}})
	p := r.ask(ask{dialect: llm.Chat, model: "m"})
	expect(t, "reason", p.reason, end.EndTurn)
	expect(t, "attempts", len(p.record.Attempts), 3)

	r.route("distant", llm.Chat, &canned{status: 429, header: http.Header{"Retry-After": {"7200"}}})
	p = r.ask(ask{dialect: llm.Chat, model: "distant"})
	expect(t, "attempts", len(p.record.Attempts), 1)
	expect(t, "a delay that would put an SDK to sleep", p.header.Get("Retry-After"), "")
	expect(t, "recorded delay", p.record.Ending.RetryAfter(), 2*time.Hour)
}

func TestACoolingRouteIsAvoidedButNeverAll(t *testing.T) {
	r := newRig(t)
	a := ask{dialect: llm.Chat, model: "m"}
	r.route("m", llm.Chat, &sim.Provider{}, named("usage_limit"))
	expect(t, "first", r.ask(a).reason, end.UsageLimit)
	expect(t, "tried though cooling", len(r.ask(a).record.Attempts), 1)
	r.route("m", llm.Chat, &canned{body: chatAnswer})
	expect(t, "attempts once there is a healthy route", len(r.ask(a).record.Attempts), 1)
}

func TestAnEndpointThatARouteLacksDoesNotCoolIt(t *testing.T) {
	for name, lacking := range map[string]*canned{
		"no such model there": {status: 404, body: `{"error":{"code":"model_not_found"}}`},
		"no right to it":      {status: 403, body: `{"error":{"code":"forbidden"}}`},
		"not implemented":     {status: 501, body: `{"error":{"type":"not_supported_error"}}`},
		"no such path":        {status: 404, body: `{"detail":"Not Found"}`},
		"a catch-all page":    {header: typed("text/html"), body: "<html>"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.route("m", llm.Chat, lacking)
			r.route("m", llm.Chat, &canned{body: `{"results":[]}`})
			for range 2 {
				p := r.post("/v1/rerank", []byte(`{"model":"m","query":"q","documents":["d"]}`))
				expect(t, "attempts, while the first route keeps its place", len(p.record.Attempts), 2)
			}
		})
	}
}

func TestAFailureEverywhereListsEachRoute(t *testing.T) {
	r := newRig(t)
	r.route("m", llm.Chat, nil, stopsAtMost(0))
	r.route("m", llm.Chat, &canned{status: 401})
	r.route("m", llm.Anthropic, &canned{status: 402})
	p := r.ask(ask{dialect: llm.Chat, model: "m", extra: `,"stop":"x"`})
	expectIn(t, p.body, "small: invalid_request too_many_stop_sequences", "small: auth", "small: usage_limit")
}

func TestAReloadDropsNoCall(t *testing.T) {
	r := newRig(t)
	r.route("m", llm.Chat, &canned{body: chatAnswer})
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 25 {
				expect(t, "reason", r.ask(ask{dialect: llm.Chat, model: "m"}).reason, end.EndTurn)
			}
		})
	}
	for range 100 {
		r.reload()
		time.Sleep(time.Millisecond)
	}
	wg.Wait()
}
