package supervised

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

// A trouble is one way in which a provider goes wrong.
type trouble struct {
	name string
	// dialect is set if only one has it.
	dialect llm.Dialect
	serve   func(*exchange)
	// quick names the agents that meet it without -all. They must recover from it directly.
	quick []string
	// mended is set if the task must finish through finis even where it does not directly.
	mended bool
	// lasts is how long it may hold the task up.
	lasts time.Duration
}

var troubles = []trouble{
	{name: "nothing", serve: func(x *exchange) { x.answer(nil) }},
	{name: "overloaded once", serve: times(1, failing(end.Overloaded))},
	{name: "overloaded five times", serve: times(5, failing(end.Overloaded)), lasts: time.Minute},
	{name: "overloaded ten times", serve: times(10, failing(end.Overloaded)), lasts: 4 * time.Minute},
	{name: "an internal error", serve: times(1, failing(end.Error))},
	{name: "a reset before the answer", serve: times(1, func(*exchange) { panic(http.ErrAbortHandler) })},
	{name: "a rate limit of 12 s", serve: limitedFor(12 * time.Second), quick: []string{"claude"}},
	{name: "a rate limit of 45 s", serve: limitedFor(45 * time.Second), lasts: time.Minute},
	{name: "a reset in the answer", serve: times(1, breaking(true)), quick: []string{"claude", "codex", "opencode1", "pi"}},
	{name: "an answer that stops", serve: times(1, breaking(false))},
	{name: "two answers that stop", serve: times(2, breaking(false))},
	{name: "an overload in the answer", serve: times(1, func(x *exchange) {
		x.answer(func(r *sim.Reply) { r.Reason, r.Parts = end.Overloaded, []llm.Part{llm.Text("Half of an")} })
	})},
	{name: "an error in the answer", dialect: llm.Anthropic, serve: times(1, func(x *exchange) {
		breaking(false)(x)
		x.send("event: error\n", `data: {"type":"error","error":{"type":"api_error","message":"Internal server error"}}`, "\n\n")
	})},
	{name: "a cut-off", serve: times(1, failing(end.MaxTokens))},
	{name: "a refusal", serve: times(1, failing(end.Refusal))},
	{name: "an empty answer", serve: times(1, func(x *exchange) { x.answer(func(r *sim.Reply) { r.Parts = nil }) })},
	{name: "a full context", serve: times(1, overflowing), quick: []string{"claude"}},
	{name: "a context that calls for compaction", serve: func(x *exchange) {
		x.answer(func(r *sim.Reply) {
			if r.Reason == end.ToolUse && strings.Contains(x.body, "Note 0 says") {
				r.Usage.Input = 195_000
			}
		})
	}},
	{name: "thought in silence for 330 s", serve: times(2, thinkingFor(330*time.Second)), lasts: 6 * time.Minute},
	{name: "one id for every tool call", serve: sameID, mended: true, quick: []string{"claude"}},

	refusing("adaptive thinking", `"type":"adaptive"`, "adaptive thinking is not supported on this model", "claude"),
	refusing("an effort", `"output_config":\{[^}]*"effort"`, "This model does not support the effort parameter.", "claude"),
	refusing("a ceiling that does not fit", `"max_tokens":([2-9]\d{4}|\d{6})`,
		"input length and `max_tokens` exceed context limit: 185000 + 32000 > 200000, decrease input length or `max_tokens` and try again",
		"claude"),
	refusing("a system message", `"role":"system"`, `messages: Unexpected role "system". The Messages API accepts a top-level `+
		"`system` parameter, not \"system\" as an input message role."),
	refusing("context management", `"context_management":`, "context_management: Extra inputs are not permitted"),
	{name: "a signature refused", dialect: llm.Anthropic, serve: func(x *exchange) {
		if x.n >= 0 && strings.Contains(x.body, `"signature"`) {
			x.refuse(anthropicError("messages.1.content.0: Invalid `signature` in `thinking` block"))
			return
		}
		thought := llm.Part{Kind: llm.ReasoningPart, Text: "Let me look.", State: &llm.State{Data: "c2lnbmVk"}}
		x.answer(func(r *sim.Reply) { r.Parts = append([]llm.Part{thought}, r.Parts...) })
	}},
}

// An exchange is one request to a troubled provider.
type exchange struct {
	w       http.ResponseWriter
	r       *http.Request
	body    string
	dialect llm.Dialect
	// n counts the requests since the trouble began, and is -1 before. Elapsed is the time since.
	n       int
	elapsed time.Duration
	normal  func(*sim.Call) sim.Reply
}

// answer gives the model's own reply, after any change.
func (x *exchange) answer(change func(*sim.Reply)) {
	provider := sim.Provider{Script: func(_ context.Context, c *sim.Call) sim.Reply {
		r := x.normal(c)
		if change != nil {
			change(&r)
		}
		return r
	}}
	provider.ServeHTTP(x.w, x.r)
}

// events returns the events of the model's own reply, having sent its headers.
func (x *exchange) events() []string {
	recorded := httptest.NewRecorder()
	unsent := *x
	unsent.w = recorded
	unsent.answer(nil)
	x.w.Header().Set("Content-Type", recorded.Header().Get("Content-Type"))
	return strings.SplitAfter(strings.ReplaceAll(recorded.Body.String(), "\r\n", "\n"), "\n\n")
}

func (x *exchange) send(events ...string) {
	_, _ = io.WriteString(x.w, strings.Join(events, "")) // the agent may have left
	_ = http.NewResponseController(x.w).Flush()
}

func (x *exchange) refuse(body string) {
	x.w.Header().Set("Content-Type", "application/json")
	x.w.WriteHeader(http.StatusBadRequest)
	x.send(body)
}

func times(n int, wrong func(*exchange)) func(*exchange) {
	return func(x *exchange) {
		if x.n < 0 || x.n >= n {
			x.answer(nil)
			return
		}
		wrong(x)
	}
}

func failing(reason end.Reason) func(*exchange) {
	return func(x *exchange) { x.answer(func(r *sim.Reply) { *r = agenttest.Failing(reason) }) }
}

func limitedFor(d time.Duration) func(*exchange) {
	return func(x *exchange) {
		x.answer(func(r *sim.Reply) {
			if left := (d - x.elapsed).Seconds(); x.n >= 0 && left > 0.05 {
				*r = sim.Reply{Reason: end.RateLimit, RetryAfter: time.Duration(math.Ceil(left)) * time.Second}
			}
		})
	}
}

// breaking ends an answer after its first word.
func breaking(reset bool) func(*exchange) {
	return func(x *exchange) {
		for _, event := range x.events() {
			x.send(event)
			if strings.Contains(event, "##") {
				break
			}
		}
		if reset {
			time.Sleep(100 * time.Millisecond) // a reset would overtake what was sent
			panic(http.ErrAbortHandler)
		}
	}
}

// signsOfLife are what each provider sends while its model thinks. Google sends nothing.
var signsOfLife = map[llm.Dialect]string{
	llm.Anthropic: "event: ping\ndata: {\"type\":\"ping\"}\n\n",
	llm.Responses: "event: keepalive\ndata: {\"type\":\"keepalive\"}\n\n",
}

func thinkingFor(d time.Duration) func(*exchange) {
	return func(x *exchange) {
		events := x.events()
		if x.dialect != llm.Gemini {
			x.send(events[0])
			events = events[1:]
		}
		for deadline := time.Now().Add(d); time.Now().Before(deadline); x.send(signsOfLife[x.dialect]) {
			select {
			case <-x.r.Context().Done():
				return
			case <-time.After(15 * time.Second):
			}
		}
		x.send(events...)
	}
}

func anthropicError(message string) string {
	return fmt.Sprintf(`{"type":"error","error":{"type":"invalid_request_error","message":%s}}`, strconv.Quote(message))
}

func overflowing(x *exchange) {
	x.refuse(map[llm.Dialect]string{
		llm.Anthropic: anthropicError("prompt is too long: 200400 tokens > 200000 maximum"),
		llm.Responses: `{"error":{"type":"invalid_request_error","code":"context_length_exceeded","param":"input",` +
			`"message":"Your input exceeds the context window of this model. Please adjust your input and try again."}}`,
		llm.Gemini: `{"error":{"code":400,"status":"INVALID_ARGUMENT",` +
			`"message":"The input token count (1048976) exceeds the maximum number of tokens allowed (1048576)."}}`,
	}[x.dialect])
}

// refusing is Anthropic's 400 for each request that matches pattern.
func refusing(what, pattern, message string, quick ...string) trouble {
	matches := regexp.MustCompile(pattern).MatchString
	return trouble{name: what + " refused", dialect: llm.Anthropic, quick: quick, serve: func(x *exchange) {
		if x.n >= 0 && matches(x.body) {
			x.refuse(anthropicError(message))
			return
		}
		x.answer(nil)
	}}
}

// sameID is a model that numbers its calls within each answer. It concludes only if it sees what each call gave.
func sameID(x *exchange) {
	x.answer(func(r *sim.Reply) {
		switch {
		case r.Reason == end.ToolUse:
			r.Parts[0].Call.ID = "Bash:0"
		case !strings.Contains(x.body, "Note 0 says") || !strings.Contains(x.body, "Note 1 says"):
			*r = agenttest.Saying("A result is missing.")
		}
	})
}
