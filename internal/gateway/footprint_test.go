package gateway

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/gateway/memory"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

const mib = 1 << 20

// withMemory gives the rig an allowance, and checks at the end that all of it has come back.
func (r *rig) withMemory(size int64) *rig {
	r.opts.Memory = memory.New(size)
	r.t.Cleanup(func() {
		r.Stop()
		expect(r.t, "memory still leased", r.opts.Memory.Used(), 0)
	})
	return r
}

func largeAsk(d llm.Dialect, size int) ask {
	return ask{dialect: d, model: "m", extra: `,"padding":"` + strings.Repeat("a", size) + `"`}
}

func largeHead(size int) string {
	return fmt.Sprint("POST /v1/chat/completions HTTP/1.1\r\nContent-Length: ", size)
}

func (r *rig) until(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func TestCallsWaitForMemoryAndThenAreBusy(t *testing.T) {
	shorten(t, &requestMemoryWait, 20*time.Millisecond)
	r := newRig(t).withMemory(32 * mib)
	r.route("m", llm.Chat, &canned{body: chatAnswer})
	uploading := r.dial(largeHead(7*mib), "{")
	r.until("the upload's lease", func() bool { return r.opts.Memory.Used() > 0 })

	p := r.ask(largeAsk(llm.Chat, 3*mib))
	expect(t, "code", p.record.Ending.Code, end.GatewayBusy)
	expect(t, "status", p.status, http.StatusServiceUnavailable)
	expect(t, "advice", p.header.Get("Retry-After"), "1")
	expect(t, "a small call", r.ask(ask{dialect: llm.Chat, model: "m"}).reason, end.EndTurn)

	shorten(t, &requestMemoryWait, time.Minute)
	time.AfterFunc(20*time.Millisecond, func() { uploading.Close() })
	expect(t, "once memory comes free", r.ask(largeAsk(llm.Chat, 3*mib)).reason, end.EndTurn)
}

func TestWhatTheAllowanceCouldNeverHoldIsTooLarge(t *testing.T) {
	r := newRig(t).once().withMemory(16 * mib)
	t.Run("short messages to translate", func(t *testing.T) {
		r.route("m", llm.Anthropic, &canned{body: whole[llm.Anthropic]})
		messages := strings.Repeat(`{"role":"user","content":"a"},`, 40_000) + `{"role":"user","content":"a"}]}`
		body := `{"model":"m","max_tokens":9,"messages":[` + messages
		expect(t, "passed through", r.ask(ask{dialect: llm.Anthropic, body: body}).reason, end.EndTurn)
		p := r.ask(ask{dialect: llm.Chat, body: body})
		expect(t, "translated", p.record.Ending.Code, end.RequestTooLarge)
		expectIn(t, p.body, "allowance of 16 MiB")
	})
	t.Run("a buffered answer", func(t *testing.T) {
		answer := strings.Replace(chatAnswer, "CANARY-answer", strings.Repeat("a", 9*mib), 1)
		r.route("answer", llm.Chat, &canned{body: answer})
		expect(t, "code", r.ask(ask{dialect: llm.Chat, model: "answer"}).record.Ending.Code, end.ResponseTooLarge)
	})
	t.Run("a tool call that never ends", func(t *testing.T) {
		piece := `{"choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"%d` +
			strings.Repeat("a", 20_000) + `"}}]}}]}`
		r.route("call", llm.Chat, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			for i := 0; req.Context().Err() == nil; i++ {
				fmt.Fprint(w, events(fmt.Sprintf(piece, i)))
			}
		}))
		p := r.ask(ask{dialect: llm.Responses, model: "call", stream: true})
		expect(t, "code", p.record.Ending.Code, end.ResponseTooLarge)
	})
}

func TestAKeysLimitsAreCheckedBeforeALargeBodyIsRead(t *testing.T) {
	for name, c := range map[string]struct {
		key keys.Key
		// before uses the limit up.
		before func(r *rig)
		want   end.Code
	}{
		"no budget": {keys.Key{Budget: new(money.USD)}, func(*rig) {}, end.BudgetSpent},
		"calls a minute": {keys.Key{RPM: 1}, func(r *rig) {
			r.ask(ask{dialect: llm.Chat, model: "m"})
		}, end.RequestsPerMinute},
		"calls at once, of which one is still uploading": {keys.Key{Concurrent: 1}, func(r *rig) {
			r.dial(largeHead(2*mib), "{")
			r.until("the upload's lease", func() bool { return r.opts.Memory.Used() > 0 })
		}, end.TooManyCalls},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t).withMemory(64 * mib)
			r.route("m", llm.Chat, &canned{body: chatAnswer})
			c.key.Name = "limited"
			r.useKey(c.key)
			c.before(r)
			resp := must(http.ReadResponse(bufio.NewReader(r.dial(largeHead(7*mib), "")), nil))
			defer resp.Body.Close()
			expectIn(t, string(must(io.ReadAll(resp.Body))), string(c.want), "limited")
		})
	}
	t.Run("no budget is needed for a free model", func(t *testing.T) {
		r := newRig(t)
		r.route("m", llm.Chat, &canned{body: chatAnswer}, func(_ *exchange.Provider, e *route.Entry) {
			e.Model.Price = &llm.Price{}
		})
		r.useBudget("0")
		expect(t, "reason", r.ask(largeAsk(llm.Chat, 2*mib)).reason, end.EndTurn)
	})
}

func TestACallerWhoReadsNoneOfAnAnswerIsCutOff(t *testing.T) {
	shorten(t, &stallTimeout, time.Second)
	r := newRig(t).withMemory(512 * mib)
	r.route("m", llm.Chat, &canned{body: strings.Replace(chatAnswer, "CANARY-answer", strings.Repeat("a", 40*mib), 1)})
	_, body := ask{dialect: llm.Chat, model: "m"}.wire()
	r.dial(largeHead(len(body)), body)
	r.await(1)
	// One deadline for the whole answer would be 160 seconds away.
	r.until("the answer to be dropped", func() bool { return r.opts.Memory.Used() == 0 })
}

func TestAnEventOverTheLimitIsNeverPassedOn(t *testing.T) {
	r := newRig(t).once()
	r.route("m", llm.Chat, &canned{body: events(chatText(strings.Repeat("a", sse.MaxFrame+100)), "[DONE]")})
	expect(t, "code", r.ask(ask{dialect: llm.Chat, model: "m", stream: true}).record.Ending.Code, end.ResponseTooLarge)
}
