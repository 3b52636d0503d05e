package gateway

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
	"github.com/finis/finis/sim"
)

// outputOnly prices a thousand tokens of output at a cent, and input at nothing.
func outputOnly(_ *exchange.Provider, e *route.Entry) {
	e.Model.MaxOutputTokens, e.Model.Price = 100_000, &llm.Price{Rates: llm.Rates{Output: 10 * money.Dollar}}
}

func TestCachedTokensAreChargedExactly(t *testing.T) {
	r := newRig(t)
	r.useBudget("5")
	r.route("m", llm.Anthropic, &sim.Provider{Script: func(context.Context, *sim.Call) sim.Reply {
		return sim.Reply{Reason: end.EndTurn, Parts: []llm.Part{llm.Text("ok")}, Usage: llm.Usage{Input: 10, CacheWrite: 1000, CacheRead: 2000, Output: 100}}
	}})
	for _, a := range everyAsk("m") {
		p := r.ask(a)
		expect(t, "cost", p.record.Cost.String(), "0.00392")
		if a.dialect == llm.Chat {
			expectIn(t, p.body, `"prompt_tokens":3010`, `"cached_tokens":2000`)
		}
	}
	expect(t, "spent", r.budget().Spent.String(), "0.03136")
}

func TestTwentyCallsRaceForOneDollar(t *testing.T) {
	shorten(t, &holdWait, 50*time.Millisecond)
	r := newRig(t)
	r.useBudget("1")
	release := make(chan struct{})
	upstream := &canned{body: chatAnswer}
	held := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		<-release
		upstream.ServeHTTP(w, req)
	})
	// Each call may cost $0.30, under a ceiling that is too low to be lowered.
	r.route("m", llm.Chat, held, func(_ *exchange.Provider, e *route.Entry) {
		e.Model.Price = &llm.Price{Rates: llm.Rates{Output: 100 * money.Dollar}}
	})
	replies := make(chan reply)
	for range 20 {
		go func() { replies <- r.ask(ask{dialect: llm.Chat, model: "m", ceiling: 3000}) }()
	}
	for range 17 {
		p := <-replies
		expect(t, "code", p.record.Ending.Code, end.BudgetHeld)
		expectIn(t, p.body, "max_tokens up to 1000 would fit")
	}
	expect(t, "held", r.budget().Held.String(), "0.9")
	close(release)
	for range 3 {
		expect(t, "reason", (<-replies).reason, end.EndTurn)
	}
	expect(t, "dispatched", len(upstream.got()), 3)
	expect(t, "held", r.budget().Held, 0)
}

type panicking struct{}

func (panicking) RoundTrip(*http.Request) (*http.Response, error) { panic("CANARY-panic") }

func TestEveryExitSettlesOnce(t *testing.T) {
	r := newRig(t).once()
	r.useBudget("1")
	arrived, cancelled := make(chan bool), make(chan bool)
	waiter := func(req *http.Request) { arrived <- true; hang(req); cancelled <- true }
	r.route("fine", llm.Chat, &canned{body: chatAnswer}, outputOnly)
	r.route("stream", llm.Chat, &canned{body: unfinished[llm.Chat], then: waiter}, outputOnly)
	r.route("buffered", llm.Chat, &canned{then: waiter}, outputOnly)
	r.route("slow", llm.Chat, &canned{then: hang}, outputOnly, func(p *exchange.Provider, _ *route.Entry) { p.Timeouts.Buffered = 50 * time.Millisecond })
	r.route("panic", llm.Chat, nil, outputOnly, func(p *exchange.Provider, _ *route.Entry) { p.Transport = panicking{} })

	var spent money.USD
	calls := 0
	for range 2 {
		for model, want := range map[string]end.Reason{"fine": end.EndTurn, "stream": end.User, "buffered": end.User, "slow": end.Timeout, "panic": end.Error} {
			a := ask{dialect: llm.Chat, model: model, stream: model == "stream", ceiling: 40_000}
			if want == end.User {
				r.hangUp(a, arrived)
				<-cancelled
			} else {
				r.ask(a)
			}
			calls++
			record := r.await(calls)
			expect(t, model, record.Ending.Reason, want)
			if spent += *record.Cost; model == "stream" && (record.Usage.Output == 0 || record.Usage.Source != llm.Estimated) {
				t.Errorf("the output that was seen is not charged: %+v", record.Usage)
			}
			expect(t, "held", r.budget().Held, 0)
			expect(t, "spent", r.budget().Spent, spent)
		}
	}
	expectIn(t, r.log.String(), "panic in a call", "!CANARY")
}

func (r *rig) hangUp(a ask, arrived <-chan bool) {
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	path, body := a.wire()
	var wg sync.WaitGroup
	wg.Go(func() {
		if resp, err := r.start(ctx, http.MethodPost, path, body); err == nil {
			resp.Body.Close()
		}
	})
	if <-arrived; !a.stream {
		cancel()
	}
	wg.Wait()
}

func TestAHugeCeilingIsClampedBeforeItIsPriced(t *testing.T) {
	r := newRig(t)
	r.useBudget("0.05")
	for _, d := range llm.Dialects() {
		var sent int64
		r.route(string(d), d, &sim.Provider{Script: func(_ context.Context, c *sim.Call) sim.Reply {
			sent = c.MaxTokens
			return sim.Ending(end.EndTurn, c)
		}})
		for _, caller := range llm.Dialects() {
			p := r.ask(ask{dialect: caller, model: string(d), ceiling: 2_000_000_000})
			expect(t, "reason", p.reason, end.EndTurn)
			expect(t, "ceiling sent", sent, 4000)
			expect(t, "note", p.record.Notes[0].Code, llm.MaxTokensClamped)
		}
	}
}

func TestACostAboveTheHoldIsBookedInFull(t *testing.T) {
	r := newRig(t)
	r.useBudget("0.005")
	r.route("m", llm.Chat, &canned{body: chatAnswer}, outputOnly)
	a := ask{dialect: llm.Chat, model: "m", ceiling: 300}
	expect(t, "first", r.ask(a).reason, end.EndTurn)
	expect(t, "spent", r.budget().Spent.String(), "0.01")
	p := r.ask(a)
	expect(t, "second", p.record.Ending.Code, end.BudgetSpent)
	expect(t, "status", p.status, http.StatusPaymentRequired)
	expect(t, "advice", p.header.Get("X-Should-Retry"), "false")
}

func TestUnknownIsNeverFree(t *testing.T) {
	r := newRig(t)
	upstream := &canned{body: chatAnswer}
	r.route("m", llm.Chat, upstream, func(_ *exchange.Provider, e *route.Entry) { e.Model.Price = nil })
	if p := r.ask(ask{dialect: llm.Chat, model: "m"}); p.reason != end.EndTurn || p.record.Cost != nil {
		t.Errorf("without a budget: %+v", p.record)
	}
	r.useBudget("5")
	for _, a := range everyAsk("m") {
		expect(t, a.String(), r.ask(a).record.Ending.Code, end.UnpricedModel)
	}
	expect(t, "embeddings", r.send("POST", "/v1/embeddings", `{"model":"m","input":"x"}`).record.Ending.Code, end.UnpricedModel)
	expect(t, "requests", len(upstream.got()), 1)
	expect(t, "a price of zero", r.ask(ask{dialect: llm.Chat, model: "sim/end_turn"}).reason, end.EndTurn)
}

func TestImageGenerationCannotGetRoundABudget(t *testing.T) {
	r := newRig(t)
	r.useBudget("5")
	r.route("m", llm.Responses, nil)
	p := r.ask(ask{dialect: llm.Responses, model: "m", extra: `,"tools":[{"type":"image_generation"}]`})
	expect(t, "code", p.record.Ending.Code, end.UnsupportedParameter)
}

func TestEmbeddingsAreChargedAndCountsAreFree(t *testing.T) {
	r := newRig(t)
	r.useBudget("5")
	r.route("embed", llm.Responses, &canned{body: `{"object":"list","data":[{"object":"embedding","index":0,"embedding":[0.5]}],"usage":{"prompt_tokens":500,"total_tokens":500}}`})
	r.route("claude", llm.Anthropic, &canned{body: `{"input_tokens":77}`})
	p := r.send("POST", "/v1/embeddings", `{"model":"embed","input":"x"}`)
	expectIn(t, p.body, "[0.5]")
	expect(t, "cost", p.record.Cost.String(), "0.001")

	const messages = `","messages":[{"role":"user","content":"hello there"}]}`
	expectIn(t, r.send("POST", "/v1/messages/count_tokens", `{"model":"claude`+messages).body, "77")
	p = r.send("POST", "/v1/messages/count_tokens", `{"model":"embed`+messages)
	expectIn(t, p.body, `"input_tokens":`)
	expect(t, "note", p.header.Get(wire.HeaderNotes), "emulated=count_tokens")
	expect(t, "spent", r.budget().Spent.String(), "0.001")
}

func TestAKeysOtherLimits(t *testing.T) {
	r := newRig(t)
	theirs := r.ask(ask{dialect: llm.Chat, model: "sim/end_turn"}).record.ID
	r.useKey(keys.Key{Name: "narrow", Models: []string{"sim/end_turn"}, RPM: 1})
	expect(t, "model", r.ask(ask{dialect: llm.Chat, model: "sim/refusal"}).record.Ending.Code, end.ModelNotAllowed)
	expectIn(t, r.send("GET", "/v1/models", "").body, "sim/end_turn", "!sim/refusal")
	mine := r.ask(ask{dialect: llm.Chat, model: "sim/end_turn"}).record.ID
	expect(t, "rate", r.ask(ask{dialect: llm.Chat, model: "sim/end_turn"}).record.Ending.Code, end.RequestsPerMinute)
	expectIn(t, r.send("GET", "/v1/calls/"+mine.String(), "").body, `"key":"narrow"`, `"cost_usd":"0"`)
	expect(t, "another key's record", r.send("GET", "/v1/calls/"+theirs.String(), "").status, http.StatusNotFound)
	r.secret = "finis_wrong"
	expect(t, "wrong key", r.send("GET", "/v1/models", "").status, http.StatusUnauthorized)
}

func TestNothingIsServedUnbilled(t *testing.T) {
	r := newRig(t)
	upstream := &canned{body: chatAnswer}
	r.route("m", llm.Chat, upstream)
	path, body := ask{dialect: llm.Chat, model: "m"}.wire()
	expect(t, "before", r.send("POST", path, body).reason, end.EndTurn)
	_ = r.closeDB()
	expectIn(t, r.send("POST", path, body).body, "internal_accounting")
	expect(t, "requests", len(upstream.got()), 1)
	r.secret = "finis_" + r.secret[len("finis_")+1:] + "x"
	expectIn(t, r.send("POST", path, body).body, "internal_authority")
}

func TestALimitedKeyCannotRunOtherModels(t *testing.T) {
	r := newRig(t)
	r.route("m", llm.Anthropic, &canned{body: whole[llm.Anthropic]})
	team := must(r.opts.Keys.CreateTeam(t.Context(), keys.Account{Name: "team", Models: []string{"m"}}))
	for _, key := range []keys.Key{
		{Name: "free"}, {Name: "listed", Models: []string{"m"}}, {Name: "capped", Budget: new(money.USD(1e9))},
		{Name: "in a listed team", Parent: team.ID},
	} {
		r.useKey(key)
		for extra, param := range map[string]string{
			`,"fallbacks":[{"model":"dear"}]`: "fallbacks",
			`,"fallbacks":"default"`:          "fallbacks",
			`,"tools":[{"type":"web_search_20250305"},{"type":"advisor_20260301","model":"dear"}]`: "tools",
			`,"fallbacks":[ ],"tools":[{"name":"advisor_1"}]`:                                      "",
		} {
			e := r.ask(ask{dialect: llm.Anthropic, model: "m", extra: extra}).record.Ending
			if key.Name == "free" || param == "" {
				expect(t, key.Name+extra, e.Reason, end.EndTurn)
			} else {
				expect(t, key.Name+extra, string(e.Code)+" "+e.Param, "unsupported_parameter "+param)
			}
		}
	}
}

func TestACeilingOfZeroDoesNotLiftABudgetsBound(t *testing.T) {
	r := newRig(t)
	r.useBudget("1")
	provider := &canned{body: chatAnswer}
	r.route("m", llm.Chat, provider, func(_ *exchange.Provider, e *route.Entry) { e.Model.MaxOutputTokens = 0 })
	p := r.ask(ask{dialect: llm.Chat, model: "m", extra: `,"max_tokens":0,"n_predict":-1`})
	expect(t, "param", p.record.Ending.Param, "max_tokens")
	expect(t, "requests", len(provider.got()), 0)
}
