package gateway

import (
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/finis/finis/client"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/llm"
)

func TestTheClientAgreesWithTheRecord(t *testing.T) {
	r := newRig(t).once()
	r.route("finished", llm.Anthropic, &canned{body: whole[llm.Anthropic]})
	r.route("uncounted", llm.Gemini, &canned{body: events(`{"candidates":[{"content":{"parts":[{"text":"a"}]},"finishReason":"STOP"}]}`)})
	r.route("broken", llm.Anthropic, &canned{body: unfinished[llm.Anthropic]})
	r.route("silent", llm.Chat, &canned{})
	r.route("full", llm.Chat, &canned{body: events(strings.Replace(whole[llm.Chat], "stop", "length", 1))},
		func(_ *exchange.Provider, e *route.Entry) { e.Model.ContextWindow = 15 })
	c := client.New(must(client.Gateway(r.url, r.secret)), client.Log(slog.New(slog.DiscardHandler)), client.Retry(client.Policy{Attempts: 1}))
	for _, model := range []string{"finished", "uncounted", "broken", "silent", "full"} {
		res, err := c.Complete(t.Context(), &llm.Request{Model: model, Messages: []llm.Message{llm.Say(llm.User, "hi")}})
		record := must(r.opts.Records.Call(t.Context(), res.Attempts[0].RequestID))
		expect(t, model+" failed", err != nil, !record.Ending.Finished())
		expect(t, model, res.Ending, record.Ending)
		expect(t, model, res.Usage, record.Usage)
		expect(t, model, *res.Cost, *record.Cost)
	}
}

func TestAKeyIsTakenFromAnyHeaderAndGoesNoFurther(t *testing.T) {
	r := newRig(t).once()
	for _, d := range llm.Dialects() {
		provider := &canned{status: http.StatusInternalServerError}
		r.route(string(d), d, provider)
		for _, name := range []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key"} {
			path, body := ask{dialect: d, model: string(d)}.wire()
			req := must(http.NewRequestWithContext(t.Context(), http.MethodPost, r.url+path, strings.NewReader(body)))
			req.Header = http.Header{"Authorization": {"Bearer CANARY-a"}, "X-Api-Key": {"CANARY-b"}, "X-Goog-Api-Key": {"CANARY-c"}}
			req.Header.Set(name, r.secret)
			resp, err := http.DefaultClient.Do(req)
			if err != nil {
				t.Fatal(err)
			}
			resp.Body.Close()
			expect(t, name, resp.StatusCode, http.StatusBadGateway)
		}
		expect(t, "requests", len(provider.got()), 3)
		sent := strings.ReplaceAll(fmt.Sprint(provider.headers), providerKey, "the route's key")
		expectIn(t, sent, "the route's key", "!CANARY", "!"+r.secret)
	}
	r.expectNoCanary()
}
