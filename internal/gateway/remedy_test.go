package gateway

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

// picky is a provider that rejects each request whose path and body match a pattern, and answers the others.
type picky struct {
	rejects string
	status  int
	// says is the error's message, or its whole body.
	says string

	requests atomic.Int64
	last     atomic.Value // the last path and body
}

func (p *picky) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := string(must(io.ReadAll(r.Body)))
	p.requests.Add(1)
	p.last.Store(r.URL.Path + " " + body)
	if !regexp.MustCompile(p.rejects).MatchString(r.URL.Path + " " + body) {
		r.Body = io.NopCloser(strings.NewReader(body))
		(&sim.Provider{Script: sayDone}).ServeHTTP(w, r)
		return
	}
	w.Header().Set("X-Request-Id", "req_123")
	w.WriteHeader(cmp.Or(p.status, http.StatusBadRequest))
	if strings.HasPrefix(p.says, "{") {
		fmt.Fprint(w, p.says)
	} else {
		fmt.Fprintf(w, `{"error":{"message":%q}}`, p.says)
	}
}

func unlimited(_ *exchange.Provider, e *route.Entry) { e.Model.MaxOutputTokens = 0 }

// costs returns how many requests one call takes, which must finish.
func (p *picky) costs(r *rig, a ask) int64 {
	r.t.Helper()
	before := p.requests.Load()
	expect(r.t, "reason", r.ask(a).reason, end.EndTurn)
	return p.requests.Load() - before
}

func TestWhatACallerWroteIsLearntForItsKeyAndValue(t *testing.T) {
	r := newRig(t).once()
	p := &picky{
		rejects: "xhigh", says: "Unsupported value: 'reasoning_effort' does not support 'xhigh' with this model.",
	}
	r.route("m", llm.Chat, p)
	effort := func(level string) ask {
		return ask{dialect: llm.Chat, model: "m", extra: `,"reasoning_effort":"` + level + `"`}
	}
	first := r.ask(effort("xhigh"))
	expect(t, "notes", first.header.Get("Finis-Notes"), "clamped=reasoning_effort, retried")
	expect(t, "the rejection's request id", first.record.Attempts[0].RequestID, "req_123")
	expect(t, "requests once it is learnt", p.costs(r, effort("xhigh")), 1)

	p.costs(r, effort("max"))
	expectIn(t, p.last.Load().(string), `"reasoning_effort":"max"`)

	r.reload()
	status := r.routes.Load().Models()[0].Routes[0]
	expect(t, "what is shown", fmt.Sprint(status.Learnt[0].Key, status.Learnt[0].Traits.Efforts),
		"test[low medium high]")
	expect(t, "cooling", status.CoolingUntil.IsZero(), true)

	r.useKey(keys.Key{Name: "other"})
	expect(t, "requests of another key", p.costs(r, effort("xhigh")), 2)
}

func TestWhatFinisWroteIsLearntForEveryKey(t *testing.T) {
	r := newRig(t)
	p := &picky{rejects: "encrypted_content", says: "Encrypted content is not supported with this model."}
	r.route("m", llm.Responses, p)
	a := ask{dialect: llm.Anthropic, model: "m", ceiling: 100}
	expect(t, "requests", p.costs(r, a), 2)
	r.useKey(keys.Key{Name: "other"})
	expect(t, "requests of another key", p.costs(r, a), 1)
}

func TestARemedyThatFailsIsNotLearnt(t *testing.T) {
	r := newRig(t)
	p := &picky{rejects: ".", says: "Unknown parameter: 'store'. CANARY"}
	r.route("m", llm.Chat, p)
	got := r.ask(ask{dialect: llm.Chat, model: "m", extra: `,"store":false`})
	expect(t, "requests", p.requests.Load(), 2)
	expect(t, "lessons", len(r.routes.Load().Models()[0].Routes[0].Learnt), 0)
	expectIn(t, got.body, "does not take a field of the request: store", "request id req_123", "!CANARY")

	r.ask(ask{dialect: llm.Chat, model: "m"})
	expect(t, "requests, after one that has no such field", p.requests.Load(), 3)
}

func TestAChatCallerGetsTheProvidersChatDialect(t *testing.T) {
	for _, c := range []struct {
		name     string
		provider *picky
		want     string
	}{
		{"where it has the model", &picky{rejects: "^$"}, `^/v1/chat/completions .*"seed":7`},
		{"and else its usual one", &picky{rejects: "/chat/", status: 404, says: "This is not a chat model"},
			`^/v1/responses`},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t)
			r.route("twin", llm.Chat, c.provider)
			r.route("m", llm.Responses, c.provider)
			r.spec.ChatTwins = map[string]string{r.spec.Models["m"][0].Provider: r.spec.Models["twin"][0].Provider}
			r.reload()
			a := ask{dialect: llm.Chat, model: "m", extra: `,"seed":7`}
			c.provider.costs(r, a)
			expect(t, "requests of a second call", c.provider.costs(r, a), 1)
			if got := c.provider.last.Load().(string); !regexp.MustCompile(c.want).MatchString(got) {
				t.Error(got)
			}
		})
	}
}

func TestARouteThatCannotServeFailsOver(t *testing.T) {
	for _, c := range []struct {
		name  string
		first *picky
		cools bool
	}{
		{"a missing deployment", &picky{status: 404, says: `{"error":{"code":"DeploymentNotFound"}}`}, true},
		{"a retired model", &picky{says: `{"error":{"code":"model_decommissioned"}}`}, true},
		{"a location", &picky{says: "User location is not supported for the API use."}, true},
		{"Groq's allowance", &picky{status: 413, says: "Request too large for model: Limit 6000, Requested 9000"},
			false},
		{"OpenAI's", &picky{status: 429, says: "Request too large for gpt-4o: Limit 30000, Requested 40000"}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t)
			r.route("m", llm.Chat, c.first)
			r.route("m", llm.Chat, &canned{body: chatAnswer})
			got := r.ask(ask{dialect: llm.Chat, model: "m"})
			expect(t, "reason", got.reason, end.EndTurn)
			expect(t, "the first attempt", got.record.Attempts[0].Ending.Code, end.ModelUnavailable)
			expect(t, "cooling", !r.routes.Load().Models()[0].Routes[0].CoolingUntil.IsZero(), c.cools)
		})
	}
}

func TestAProvidersMessageIsKeptForTheOwnerAlone(t *testing.T) {
	r := newRig(t)
	r.opts.Said = new(SaidLog)
	r.route("m", llm.Chat, &picky{says: "CANARY-said with " + providerKey})
	got := r.ask(ask{dialect: llm.Chat, model: "m"})
	expectIn(t, got.body, "finis why "+got.record.ID.String()+" --said", "!CANARY")
	expect(t, "what is kept", fmt.Sprint(r.opts.Said.Of(got.record.ID)[0].Message), "CANARY-said with [secret]")
}

func TestAProvidersMessageIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log SaidLog
		log.add(1, Said{})
		time.Sleep(time.Minute)
		log.add(2, Said{})
		time.Sleep(SaidLife - time.Second)
		expect(t, "kept", fmt.Sprint(len(log.Of(1)), len(log.Of(2))), "0 1")
		time.Sleep(time.Minute)
		expect(t, "kept later", len(log.Of(2)), 0)
	})
}
