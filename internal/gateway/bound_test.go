package gateway

import (
	"strings"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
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
