package gateway

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/gateway/stored"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// storing is a Responses provider that stores its answers, under ids that begin with its name.
type storing struct {
	name string
	// counted is the size that its free count gives, or zero if it has none.
	counted int
	made    atomic.Int64
}

func (s *storing) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	previous := jsonx.Read(jsonx.Member(body, "previous_response_id")).String()
	switch {
	case strings.HasSuffix(r.URL.Path, "input_tokens") && s.counted > 0:
		fmt.Fprintf(w, `{"input_tokens":%d}`, s.counted)
	case strings.HasSuffix(r.URL.Path, "input_tokens"), previous != "" && !strings.HasPrefix(previous, s.name):
		http.NotFound(w, r)
	case string(jsonx.Member(body, "stream")) == "true":
		fmt.Fprint(w, unfinished[llm.Responses])
	default:
		fmt.Fprintf(w, `{"id":"%s_%d","object":"response","status":"completed",
			"output":[{"type":"message","content":[{"type":"output_text","text":"Hi"}]}],
			"usage":{"input_tokens":249000,"output_tokens":1000}}`, s.name, s.made.Add(1))
	}
}

func (p reply) responseID() string { return jsonx.Read(jsonx.Member([]byte(p.body), "id")).String() }

func after(id string, stream bool) ask {
	return ask{dialect: llm.Responses, model: "m", stream: stream, extra: `,"previous_response_id":"` + id + `"`}
}

func withWindow(tokens int64) tweak {
	return func(_ *exchange.Provider, e *route.Entry) { e.Model.ContextWindow = tokens }
}

func TestAStoredConversationIsInputOfAStreamThatBreaks(t *testing.T) {
	t.Run("as recorded", func(t *testing.T) {
		r := newRig(t)
		r.route("m", llm.Responses, &storing{name: "a"})
		id := r.ask(ask{dialect: llm.Responses, model: "m"}).responseID()
		p := r.ask(after(id, true))
		expect(t, "reason", p.reason, end.Disconnected)
		expect(t, "input, in thousands", p.record.Usage.Input/1000, 250)
	})
	t.Run("as counted, if finis did not see it made", func(t *testing.T) {
		r := newRig(t)
		r.route("m", llm.Responses, &storing{name: "a", counted: 250_000})
		expect(t, "input", r.ask(after("a_old", true)).record.Usage.Input, 250_000)
	})
	t.Run("as a cached window, if nothing says", func(t *testing.T) {
		r := newRig(t)
		r.route("m", llm.Responses, &storing{name: "a"}, withWindow(400_000))
		u := r.ask(after("a_old", true)).record.Usage
		expect(t, "input", u.Prompt(), 400_000)
		expect(t, "nearly all cached", u.Input < 100, true)
	})
}

func TestAStoredConversationIsHeldForByItsRecordedSize(t *testing.T) {
	r := newRig(t)
	r.route("m", llm.Responses, &storing{name: "a"}, withWindow(1_000_000))
	r.useBudget("1.5")
	id := r.ask(ask{dialect: llm.Responses, model: "m"}).responseID()
	expect(t, "one of unknown size", r.ask(after("a_old", false)).record.Ending.Code, end.BudgetSpent)
	expect(t, "the recorded one", r.ask(after(id, false)).reason, end.EndTurn)
}

func TestAStoredResponseStaysWithItsAccountAndItsKey(t *testing.T) {
	r := newRig(t).once()
	for _, name := range []string{"a", "b"} {
		r.route("m", llm.Responses, &storing{name: name}, func(_ *exchange.Provider, e *route.Entry) { e.Weight = 1 })
	}
	var ids []string
	for i := range 20 {
		ids = append(ids, r.ask(ask{dialect: llm.Responses, model: "m"}.with(prompt{text: fmt.Sprint(i)})).responseID())
	}
	expectIn(t, strings.Join(ids, " "), "a_1", "b_1")

	// As after a restart, or on another replica, only the database knows.
	r.opts.Stored.Close()
	r.opts.Stored = stored.New(dbtest.Open(t, r.dbFile), r.opts.Log)
	defer r.opts.Stored.Close()
	for _, id := range ids {
		expect(t, "the call after "+id, r.ask(after(id, false)).reason, end.EndTurn)
	}
	r.useKey(keys.Key{Name: "stranger"})
	p := r.ask(after(ids[0], false))
	expect(t, "another key's call", p.record.Ending.Param, "previous_response_id")
	expect(t, "its attempts", len(p.record.Attempts), 0)
}

func TestAContainerIsChargedOnce(t *testing.T) {
	for name, c := range map[string]struct {
		dialect              llm.Dialect
		first, again, answer string
		fee                  string
	}{
		"OpenAI's": {
			llm.Responses,
			`,"tools":[{"type":"code_interpreter","container":{"type":"auto"}}]`,
			`,"tools":[{"type":"code_interpreter","container":"cntr_1"}]`,
			`{"object":"response","status":"completed","usage":{"input_tokens":10,"output_tokens":5},"output":[
				{"type":"code_interpreter_call","id":"c","container_id":"cntr_1"},
				{"type":"message","content":[{"type":"output_text","text":"Hi"}]}]}`,
			"0.03",
		},
		"Claude's": {
			llm.Anthropic,
			`,"tools":[{"type":"code_execution_20250825"}]`,
			`,"tools":[{"type":"code_execution_20250825"}],"container":"container_1"`,
			strings.Replace(whole[llm.Anthropic], "{", `{"container":{"id":"container_1"},`, 1),
			"0.004166667",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.route("m", c.dialect, &canned{body: c.answer})
			fee := func(extra string) string {
				record := r.ask(ask{dialect: c.dialect, model: "m", extra: extra}).record
				return (*record.Cost - price.Cost(record.Usage)).String()
			}
			expect(t, "the first call", fee(c.first), c.fee)
			expect(t, "a call that names it", fee(c.again), "0")
			expect(t, "a call that is given it again", fee(c.first), "0")
		})
	}
}

func TestAPartOfTheCostIsNotGivenAsTheWhole(t *testing.T) {
	r := newRig(t)
	r.route("m", llm.Anthropic, &canned{body: events(messageStart), then: reset})
	r.route("m", llm.Anthropic, &canned{body: whole[llm.Anthropic]}, func(_ *exchange.Provider, e *route.Entry) {
		e.Model.Price = nil
	})
	p := r.ask(ask{dialect: llm.Anthropic, model: "m", stream: true})
	expect(t, "reason", p.reason, end.EndTurn)
	expect(t, "cost", p.record.Cost, nil)
	expect(t, "the known part is above zero", *p.record.Attempts[0].Cost > 0, true)
	expect(t, "spent", r.budget().Spent, *p.record.Attempts[0].Cost)
}

func TestTagsGoIntoTheRecordAndNotToTheProvider(t *testing.T) {
	r := newRig(t)
	upstream := &canned{body: chatAnswer}
	r.route("m", llm.Chat, upstream)
	path, body := ask{dialect: llm.Chat, model: "m"}.wire()
	for tags, want := range map[string]int{"project=atlas, env=ci": http.StatusOK, "=": http.StatusBadRequest} {
		req := must(http.NewRequestWithContext(t.Context(), http.MethodPost, r.url+path, strings.NewReader(body)))
		req.Header = http.Header{"Authorization": {"Bearer " + r.secret}, headerTags: {tags}}
		resp := must(http.DefaultClient.Do(req))
		resp.Body.Close()
		expect(t, tags, resp.StatusCode, want)
		if want == http.StatusOK {
			record := r.send(http.MethodGet, "/v1/calls/"+resp.Header.Get(wire.HeaderCallID), "").body
			expectIn(t, record, `"project":"atlas"`, `"env":"ci"`)
		}
	}
	expectIn(t, fmt.Sprint(upstream.headers), "!atlas")
}
