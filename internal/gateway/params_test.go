package gateway

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/llm"
)

func TestParamsReachTheProviderFromEveryDialect(t *testing.T) {
	for dialect, c := range map[llm.Dialect]struct{ params, want string }{
		llm.Chat:      {`{"reasoning_effort":"high"}`, `"reasoning_effort":"high"`},
		llm.Responses: {`{"reasoning":{"effort":"high"}}`, `"effort":"high"`},
		llm.Anthropic: {`{"thinking":{"type":"adaptive"}}`, `"thinking":{"type":"adaptive"}`},
		llm.Gemini:    {`{"generationConfig":{"thinkingConfig":{"thinkingLevel":"low"}}}`, `"thinkingLevel":"low"`},
	} {
		t.Run(string(dialect), func(t *testing.T) {
			r := newRig(t).once()
			bodies := make(chan string, 1)
			refuse := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				bodies <- string(must(io.ReadAll(req.Body)))
				w.WriteHeader(http.StatusBadRequest)
			})
			r.route("m", dialect, refuse, func(_ *exchange.Provider, e *route.Entry) {
				e.Params = route.Params{JSON: []byte(c.params), Ceiling: 1234}
			})
			for _, a := range everyAsk("m") {
				for ceiling, want := range map[int64]string{0: ":1234", 99: ":99"} {
					a.ceiling = ceiling
					if reply := r.ask(a); len(bodies) == 0 {
						t.Fatalf("%v was not sent: %s", a, reply.body)
					}
					if sent := <-bodies; !strings.Contains(sent, c.want) || !strings.Contains(sent, want) {
						t.Errorf("%v with a ceiling of %d became %s", a, ceiling, sent)
					}
				}
			}
		})
	}
}

func TestABudgetCountsWhatParamsAskFor(t *testing.T) {
	r := newRig(t).once()
	tiered := *price
	tiered.TierPercent = map[string]int64{"priority": 1000}
	for model, params := range map[string]string{"plain": `{"seed":1}`, "priority": `{"service_tier":"priority"}`} {
		r.route(model, llm.Chat, http.NotFoundHandler(), func(_ *exchange.Provider, e *route.Entry) {
			e.Model.Price = &tiered
			e.Params = route.Params{JSON: []byte(params), Ceiling: 1000}
		})
	}
	r.useBudget("0.05") // 1,000 tokens cost a cent, or ten with priority
	for _, caller := range []llm.Dialect{llm.Chat, llm.Anthropic} {
		plain := r.ask(ask{dialect: caller, model: "plain"})
		priority := r.ask(ask{dialect: caller, model: "priority"})
		if plain.reason == end.Budget || priority.reason != end.Budget {
			t.Errorf("a caller of %s got %s, and with priority %s", caller, plain.reason, priority.reason)
		}
	}
}
