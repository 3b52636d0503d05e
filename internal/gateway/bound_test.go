package gateway

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/llm"
)

func withMaxOutput(tokens int64) tweak {
	return func(_ *exchange.Provider, e *route.Entry) { e.Model.MaxOutputTokens = tokens }
}

func TestAnEstimateStaysWithinItsHold(t *testing.T) {
	t.Run("a document whose bytes suggest more than the window", func(t *testing.T) {
		r := newRig(t).once()
		r.route("m", llm.Chat, &canned{body: unfinished[llm.Chat]}, withWindow(50_000))
		r.useBudget("0.3")
		a := ask{dialect: llm.Chat, model: "m", stream: true, ceiling: 100}.with(prompt{pdfs: 1})
		a.body = strings.Replace(a.body, pdfData, pdfData+strings.Repeat("A", 2<<20), 1)
		p := r.ask(a)
		expect(t, "reason", p.reason, end.Disconnected)
		expect(t, "input", p.record.Usage.Input, 50_000)
		r.expectWithinBudget()
	})
	// Encrypted reasoning and indented code both have far more than four bytes to a token.
	for name, ceiling := range map[string]int64{"counted": 100, "counted, and then lowered": 100_000} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t).once()
			r.route("m", llm.Responses, &storing{counted: 20_000}, withMaxOutput(100_000))
			r.useBudget("0.2")
			a := ask{dialect: llm.Responses, model: "m", stream: true, ceiling: ceiling}
			p := r.ask(a.with(prompt{text: strings.Repeat(" ", 600_000)}))
			expect(t, "reason", p.reason, end.Disconnected)
			expect(t, "input, in thousands", p.record.Usage.Input/1000, 22)
			r.expectWithinBudget()
		})
	}
}

func TestWhatTranslationAddsIsHeldFor(t *testing.T) {
	r := newRig(t)
	r.greedyRoute("m", "openai", "gpt-4o", &greedy{dialect: llm.Chat})
	r.useBudget("0.05")
	const session = `,"prompt_cache_key":"s"`
	var functions []string
	for i := range 100 {
		functions = append(functions, fmt.Sprintf(`{"type":"function","name":"f%d"}`, i))
	}
	// Each function gets its namespace's description.
	tools := fmt.Sprintf(`,"tools":[{"type":"namespace","name":"n","description":%q,"tools":[%s]}]`,
		strings.Repeat("1", 500), strings.Join(functions, ","))
	withTools := ask{dialect: llm.Responses, model: "m", ceiling: 10, extra: session + tools}
	expect(t, "at first", r.ask(withTools).record.Ending.Code, end.BudgetSpent)

	// This one is near the limit, so its size is remembered for the next.
	long := ask{dialect: llm.Responses, model: "m", ceiling: 10, extra: session}
	long = long.with(prompt{text: strings.Repeat("word ", 3000)})
	expect(t, "without tools", r.ask(long).status, http.StatusOK)
	expect(t, "later in the session", r.ask(withTools).record.Ending.Code, end.BudgetSpent)
	r.expectWithinBudget()
}

func TestACallThatOnlyWarmsTheCacheIsHeldForNoOutput(t *testing.T) {
	const warmed = `{"type":"message","content":[],"stop_reason":"max_tokens",
		"usage":{"input_tokens":10,"output_tokens":0}}`
	for name, budget := range map[string]string{"with no room for output": "0.01", "with room for some": "0.5"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			provider := &canned{body: warmed}
			r.route("m", llm.Anthropic, provider, withMaxOutput(100_000))
			r.useBudget(budget)
			p := r.ask(ask{dialect: llm.Anthropic, model: "m", extra: `,"max_tokens":0`})
			expect(t, "status", p.status, http.StatusOK)
			expect(t, "reason", p.reason, end.MaxTokens)
			expect(t, "lowered", hasNote(p, llm.CeilingLowered), false)
			for _, sent := range provider.got() {
				expect(t, "the ceiling sent", string(jsonx.Member([]byte(sent), "max_tokens")), "0")
			}
		})
	}
}

func TestEachPromptOfACompletionHasTheWindowToItself(t *testing.T) {
	const answer = `{"choices":[{"text":"Hi","finish_reason":"stop"}],
		"usage":{"prompt_tokens":300000,"completion_tokens":100}}`
	complete := func(t *testing.T, prompt string, times int) end.Code {
		r := newRig(t)
		r.route("m", llm.Chat, &canned{body: answer}, withWindow(4096))
		r.useBudget("0.5")
		prompts := strings.Repeat(`"`+prompt+`",`, times) + `"a"`
		p := r.send(http.MethodPost, "/v1/completions", `{"model":"m","max_tokens":1,"prompt":[`+prompts+`]}`)
		r.expectWithinBudget()
		return p.record.Ending.Code
	}
	t.Run("a hundred long ones", func(t *testing.T) {
		expect(t, "code", complete(t, strings.Repeat("1", 3000), 100), end.BudgetSpent)
	})
	t.Run("more than a hold can count", func(t *testing.T) {
		expect(t, "code", complete(t, "a", 70_000), end.MalformedRequest)
	})
}
