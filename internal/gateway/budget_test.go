package gateway

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/operation"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
	"github.com/finis/finis/sim"
)

func hasNote(p reply, code llm.NoteCode) bool {
	return slices.ContainsFunc(p.record.Notes, func(n llm.Note) bool { return n.Code == code })
}

func (r *rig) expectWithinBudget() (share float64) {
	r.t.Helper()
	b := r.budget()
	if b.Spent > *b.Limit || b.Held != 0 {
		r.t.Errorf("%s of %s is spent, and %s held", b.Spent, b.Limit, b.Held)
	}
	return float64(b.Spent) / float64(*b.Limit)
}

// overlap keeps each call at the provider long enough for others to ask for their holds.
func overlap() { time.Sleep(30 * time.Millisecond) }

func TestWhatUsedToPassABudget(t *testing.T) {
	shorten(t, &holdWait, 10*time.Millisecond)
	for name, c := range map[string]struct {
		preset, model string
		provider      *greedy
		budget        string
		ask           ask
		prompt        prompt
	}{
		"a ceiling in a spelling that the server ignores": {
			"deepseek", "deepseek-flash", &greedy{dialect: llm.Chat, ignoresNewerCeiling: true}, "0.2",
			ask{extra: `,"max_completion_tokens":1000`}, prompt{},
		},
		"images on gpt-4o-mini": {
			"openai", "gpt-4o-mini", &greedy{dialect: llm.Chat}, "0.1", ask{ceiling: 100}, prompt{images: 2},
		},
		"a dense PDF": {
			"anthropic", "claude-sonnet-5", &greedy{dialect: llm.Anthropic}, "1", ask{ceiling: 100}, prompt{pdfs: 1},
		},
		"a dense PDF that nobody counts": {
			"openai", "gpt-4o", &greedy{dialect: llm.Chat}, "1", ask{ceiling: 100}, prompt{pdfs: 1},
		},
		"a CSV of digits": {
			"openai", "gpt-4o", &greedy{dialect: llm.Chat}, "0.5", ask{ceiling: 100},
			prompt{text: strings.Repeat("1234,5678,", 3000)},
		},
		"Claude's searches": {
			"anthropic", "claude-haiku-4-5", &greedy{dialect: llm.Anthropic}, "1",
			ask{ceiling: 100, extra: searchTool[llm.Anthropic]}, prompt{},
		},
		"OpenAI's searches": {
			"openai", "gpt-6-luna", &greedy{dialect: llm.Responses}, "0.2",
			ask{ceiling: 100, extra: searchTool[llm.Responses]}, prompt{},
		},
		"Google's searches, which have no cap": {
			"google", "gemini-3.5-flash-lite", &greedy{dialect: llm.Gemini}, "0.5",
			ask{ceiling: 100, extra: searchTool[llm.Gemini]}, prompt{},
		},
		"inference in the US": {
			"anthropic", "claude-opus-5", &greedy{dialect: llm.Anthropic}, "1.05",
			ask{ceiling: 4000, extra: `,"inference_geo":"us"`}, prompt{},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			c.provider.gate = overlap
			r.greedyRoute("m", c.preset, c.model, c.provider)
			r.useBudget(c.budget)
			c.ask.dialect = c.provider.dialect
			c.ask.model = "m"
			for range 2 {
				r.atOnce(slices.Repeat([]ask{c.ask.with(c.prompt)}, 20)...)
			}
			if share := r.expectWithinBudget(); share < 0.2 {
				t.Errorf("only %.0f%% of the budget could be spent", 100*share)
			}
		})
	}
}

func TestNoBudgetIsEverPassed(t *testing.T) {
	shorten(t, &holdWait, 2*time.Millisecond)
	r := newRig(t)
	served := []struct {
		preset, model string
		dialect       llm.Dialect
	}{
		{"anthropic", "claude-opus-5-6", llm.Anthropic}, {"anthropic", "claude-haiku-5-5", llm.Anthropic},
		{"openai", "gpt-6-sol", llm.Responses}, {"openai", "gpt-4o-mini", llm.Chat}, {"azure", "gpt-5.4", llm.Chat},
		{"google", "gemini-3.1-pro-preview", llm.Gemini}, {"deepseek", "deepseek-flash", llm.Chat},
		{"xai", "grok-4.3", llm.Chat}, {"vllm", "qwen", llm.Responses},
	}
	var models []string
	for i, s := range served {
		provider := func() *greedy {
			return &greedy{dialect: s.dialect, ignoresNewerCeiling: s.preset == "deepseek", cannotCount: i%3 == 1}
		}
		r.greedyRoute(s.model, s.preset, s.model, provider())
		// The first route of a failover breaks after it has said what it read, which is charged.
		r.route("after-"+s.model, llm.Anthropic, &canned{body: events(messageStart), then: reset})
		r.greedyRoute("after-"+s.model, s.preset, s.model, provider())
		models = append(models, s.model, "after-"+s.model)
	}
	extras := map[llm.Dialect][]string{
		llm.Chat: {`,"n":3`, `,"service_tier":"priority"`, `,"service_tier":"auto"`, `,"max_completion_tokens":900`,
			`,"tools":[{"type":"function","function":{"name":"f"}}]`},
		llm.Responses: {`,"service_tier":"priority"`, `,"service_tier":"flex"`,
			`,"max_tool_calls":3` + searchTool[llm.Responses]},
		llm.Anthropic: {`,"speed":"fast","inference_geo":"us"`, `,"tools":[{"name":"f","input_schema":{}}]`},
		llm.Gemini:    {`,"tools":[{"functionDeclarations":[{"name":"f"}]}]`},
	}
	anAsk := rapid.Custom(func(t *rapid.T) ask {
		d := rapid.SampledFrom(llm.Dialects()).Draw(t, "dialect")
		a := ask{
			dialect: d,
			model:   rapid.SampledFrom(models).Draw(t, "model"),
			stream:  rapid.Bool().Draw(t, "stream"),
			ceiling: rapid.SampledFrom([]int64{0, 50, 5000, 128_000}).Draw(t, "ceiling"),
			extra:   rapid.SampledFrom(append([]string{"", searchTool[d]}, extras[d]...)).Draw(t, "extra"),
		}
		script := rapid.SampledFrom([]string{"words ", "3,14159", "Привет ", "世界"}).Draw(t, "script")
		return a.with(prompt{
			text:   strings.Repeat(script, rapid.IntRange(1, 3000).Draw(t, "length")),
			images: rapid.SampledFrom([]int{0, 0, 3}).Draw(t, "images"),
			pdfs:   rapid.SampledFrom([]int{0, 0, 0, 1}).Draw(t, "PDFs"),
		})
	})
	var keysMade, answered, lowered, refused int
	rapid.Check(t, func(rt *rapid.T) {
		budget := money.Cent * money.USD(rapid.IntRange(1, 600).Draw(rt, "cents"))
		keysMade++
		r.useKey(keys.Key{Name: fmt.Sprint("key", keysMade), Budget: &budget})
		for range 2 {
			for _, p := range r.atOnce(rapid.SliceOfN(anAsk, 1, 8).Draw(rt, "calls")...) {
				switch {
				case hasNote(p, llm.CeilingLowered):
					lowered++
				case p.status == http.StatusOK:
					answered++
				case p.reason == end.Budget:
					refused++
				}
			}
		}
		if b := r.budget(); b.Spent > budget || b.Held != 0 {
			rt.Fatalf("%s of %s is spent, and %s held", b.Spent, budget, b.Held)
		}
	})
	t.Logf("%d calls went as they came, %d were lowered and %d refused", answered, lowered, refused)
	if min(answered, lowered, refused) == 0 {
		t.Error("the calls do not cover every outcome")
	}
}

func TestAGrowingSessionSpendsMostOfItsBudget(t *testing.T) {
	for _, c := range []struct {
		name     string
		caller   llm.Dialect
		provider llm.Dialect
		noCount  bool
	}{
		{"counted by Anthropic", llm.Anthropic, llm.Anthropic, false},
		{"counted by OpenAI, and translated", llm.Anthropic, llm.Responses, false},
		{"counted by Google", llm.Gemini, llm.Gemini, false},
		{"on Chat, which has no count", llm.Chat, llm.Chat, true},
		{"on a server whose count is missing", llm.Anthropic, llm.Anthropic, true},
	} {
		for budget, want := range map[string]float64{"2": 0.60, "5": 0.75} {
			t.Run(c.name+", $"+budget, func(t *testing.T) {
				r := newRig(t)
				r.greedyRoute("m", "anthropic", "claude-opus-5",
					&greedy{dialect: c.provider, cannotCount: c.noCount, cachedPercent: 95, output: 500})
				r.useBudget(budget)
				prompts := []prompt{{text: strings.Repeat("word ", 12_000)}}
				for {
					p := r.ask(ask{dialect: c.caller, model: "m", ceiling: 128_000}.with(prompts...))
					if p.reason != end.EndTurn {
						expect(t, "the last call", p.record.Ending.Code, end.BudgetSpent)
						break
					}
					prompts = append(prompts, prompt{text: fmt.Sprint(len(prompts), strings.Repeat("more ", 1600))})
				}
				share := r.expectWithinBudget()
				if t.Logf("%.0f%% in %d steps", 100*share, len(prompts)-1); share < want {
					t.Errorf("want at least %.0f%%", 100*want)
				}
			})
		}
	}
}

func TestTenCallsAtOnceWithNoCeilingAllSucceed(t *testing.T) {
	shorten(t, &holdWait, 500*time.Millisecond)
	for _, d := range llm.Dialects() {
		t.Run(string(d), func(t *testing.T) {
			r := newRig(t)
			// None is answered until all have been sent, so waiting for another's hold does not help.
			g := &greedy{dialect: d, output: 100}
			g.gate = func() { r.until("all ten calls", func() bool { return len(g.requests()) == 10 }) }
			r.greedyRoute("m", "anthropic", "claude-opus-5", g)
			r.useBudget("5")
			for _, p := range r.atOnce(slices.Repeat([]ask{{dialect: d, model: "m"}}, 10)...) {
				expect(t, "reason", p.reason, end.EndTurn)
			}
		})
	}
}

func TestAnAnswerCutAtALoweredCeilingEndsAsBudget(t *testing.T) {
	fullCeiling := map[llm.Dialect]string{
		llm.Chat: `"finish_reason":"length"`, llm.Responses: `"reason":"max_output_tokens"`,
		llm.Anthropic: `"stop_reason":"max_tokens"`, llm.Gemini: `"finishReason":"MAX_TOKENS"`,
	}
	r := newRig(t)
	for _, provider := range llm.Dialects() {
		r.route(string(provider), provider, &sim.Provider{Script: func(_ context.Context, c *sim.Call) sim.Reply {
			reply := sim.Ending(end.MaxTokens, c)
			reply.Usage = llm.Usage{Input: 1, Output: c.MaxTokens}
			if c.MaxTokens%2 == 0 && !c.Stream { // some servers call a full ceiling a finished answer
				reply.Reason = end.EndTurn
			}
			return reply
		}}, outputOnly)
		for _, a := range everyAsk(string(provider)) {
			t.Run(fmt.Sprint(a, " on ", provider), func(t *testing.T) {
				r.useKey(keys.Key{Name: t.Name(), Budget: new(20 * money.Cent)})
				a.ceiling = 100_000
				p := r.ask(a)
				expect(t, "reason", p.reason, end.Budget)
				expect(t, "status", p.status, http.StatusOK)
				expect(t, "the ceiling", p.record.Ending.Limit, p.record.Usage.Output)
				expect(t, "noted", hasNote(p, llm.CeilingLowered), true)
				expectIn(t, p.body, fullCeiling[a.dialect], "simulated")

				a.ceiling = 101
				expect(t, "at the caller's own ceiling", r.ask(a).reason, end.MaxTokens)
			})
		}
	}
}

func TestALoweredCeilingKeepsAThinkingBudgetValid(t *testing.T) {
	r := newRig(t)
	g := r.greedyRoute("m", "anthropic", "claude-haiku-4-5", &greedy{dialect: llm.Anthropic, output: 10})
	r.useBudget("0.05")
	r.ask(ask{dialect: llm.Anthropic, model: "m", ceiling: 32_000,
		extra: `,"thinking":{"type":"enabled","budget_tokens":31999}`})
	r.ask(ask{dialect: llm.Chat, model: "m", ceiling: 32_000, extra: `,"reasoning_effort":"high"`})
	for _, req := range g.requests() {
		if req.MaxTokens < leastCeiling || req.MaxTokens > 10_000 || req.Thinking.Budget < 1024 ||
			req.Thinking.Budget >= req.MaxTokens {
			t.Errorf("sent %+v", req)
		}
	}
	expect(t, "requests", len(g.requests()), 2)
}

func TestACallWaitsForOthersHoldsBeforeItIsLowered(t *testing.T) {
	shorten(t, &holdWait, time.Minute)
	r := newRig(t)
	var running, most atomic.Int64
	g := r.greedyRoute("m", "anthropic", "claude-opus-5", &greedy{dialect: llm.Anthropic, output: 10, gate: func() {
		most.Store(max(most.Load(), running.Add(1)))
		overlap()
		running.Add(-1)
	}})
	r.useBudget("1")
	for _, p := range r.atOnce(slices.Repeat([]ask{{dialect: llm.Anthropic, model: "m", ceiling: 16_000}}, 6)...) {
		expect(t, "reason", p.reason, end.EndTurn)
		expect(t, "lowered", hasNote(p, llm.CeilingLowered), false)
	}
	if most.Load() > 2 {
		t.Errorf("%d calls of $0.40 ran at once on $1", most.Load())
	}
	expect(t, "counts, where the input hardly matters", g.counts.Load(), 0)
}

func TestACallFarFromTheLimitGoesAsItCame(t *testing.T) {
	r := newRig(t)
	g := r.greedyRoute("m", "anthropic", "claude-opus-5", &greedy{dialect: llm.Anthropic, output: 10})
	r.useBudget("1000")
	a := ask{dialect: llm.Anthropic, model: "m", ceiling: 128_000, extra: searchTool[llm.Anthropic]}
	p := r.ask(a.with(prompt{text: strings.Repeat("word ", 20_000)}))
	expect(t, "notes", len(p.record.Notes), 0)
	expect(t, "counts", g.counts.Load(), 0)
	expect(t, "the cap on searches", g.requests()[0].Tools[0].MaxUses, 0)
}

func TestOnlyOneCallThatNothingBoundsRunsNearTheLimit(t *testing.T) {
	shorten(t, &holdWait, 20*time.Millisecond)
	r := newRig(t)
	release := make(chan struct{})
	g := r.greedyRoute("m", "google", "gemini-3.8-flash", &greedy{dialect: llm.Gemini, output: 10})
	g.gate = func() {
		if len(g.requests()) == 1 {
			<-release
		}
	}
	r.useBudget("2")
	searching := ask{dialect: llm.Gemini, model: "m", ceiling: 100, extra: searchTool[llm.Gemini]}
	first := make(chan reply)
	go func() { first <- r.ask(searching) }()
	r.until("the first call", func() bool { return len(g.requests()) == 1 })

	p := r.ask(searching)
	expect(t, "a second", p.record.Ending.Code, end.BudgetHeld)
	expectIn(t, p.body, "only one such call")
	expect(t, "a bounded call", r.ask(ask{dialect: llm.Gemini, model: "m", ceiling: 100}).reason, end.EndTurn)
	close(release)
	expect(t, "the first", (<-first).reason, end.EndTurn)
}

func TestASurchargeThatNobodyAskedForIsHeldForFromThenOn(t *testing.T) {
	shorten(t, &holdWait, time.Millisecond)
	r := newRig(t)
	r.greedyRoute("m", "anthropic", "claude-opus-5", &greedy{dialect: llm.Anthropic, region: "us"})
	a := ask{dialect: llm.Anthropic, model: "m", ceiling: 4000}
	expect(t, "cost", *r.ask(a).record.Cost > 11*money.Cent, true)
	r.useBudget("0.108")
	expect(t, "code", r.ask(a).record.Ending.Code, end.BudgetSpent)
}

func TestARefusalSaysWhatToDo(t *testing.T) {
	r := newRig(t)
	r.route("m", llm.Responses, nil, outputOnly)
	r.useKey(keys.Key{Name: "ci", Budget: new(3 * money.Cent)})
	for _, a := range everyAsk("m") {
		p := r.ask(a)
		expect(t, "the largest ceiling that fits", p.record.Ending.Limit, 3000)
		for _, text := range []string{p.body, p.header.Get("X-Codex-Promo-Message")} {
			expectIn(t, text, "$0.03 left", "may cost $0.04096", "up to 3000 would fit", "finis keys set ci --budget")
		}
	}
}

func TestACrashIsChargedAsAHangUp(t *testing.T) {
	a := &attempt{route: &route.Route{Entry: route.Entry{Model: llm.Model{Price: price}}}}
	a.facts.Size = 4000
	a.demand.Input = 4600
	terms := crashTerms(a, wire.Allowed{Ceiling: 128_000})
	expect(t, "input", terms.Cost.String(), "0.002")
	expect(t, "each second", terms.CostPerSecond.String(), "0.001")
	expect(t, "the most output", terms.MaxOutput, 128_000)
}

func TestACrashIsChargedForWhatWasBeingMade(t *testing.T) {
	price := &llm.Price{
		Media: map[llm.Medium]llm.Rates{llm.Image: {Output: 40 * money.Dollar}},
		Per:   llm.UnitPrices{Image: money.Cent},
	}
	a := &attempt{route: &route.Route{Entry: route.Entry{Model: llm.Model{Price: price}}}}
	a.target = wire.Target{Model: &a.route.Model, Op: operation.ImageGenerations}
	request := must(a.target.Op.Codec.Scan(wire.Endpoint{}, "", []byte(`{"model":"m","prompt":"a cat","n":2}`)))
	a.facts = *request.Facts()
	a.demand = a.facts.Demand(&a.target)
	terms := crashTerms(a, a.demand.Asked)
	expect(t, "two images' tokens and fees", terms.Cost.String(), "0.5")
	expect(t, "output", terms.Usage.Output, 12_000)
}
