package gateway

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/provider/retry"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

// askWith is [rig.ask] with more headers, and without its checks.
func (r *rig) askWith(a ask, header http.Header) reply {
	r.t.Helper()
	path, body := a.wire()
	req := must(http.NewRequestWithContext(r.t.Context(), http.MethodPost, r.url+path, strings.NewReader(body)))
	req.Header = header.Clone()
	req.Header.Set("Authorization", "Bearer "+r.secret)
	resp := must(http.DefaultClient.Do(req))
	defer resp.Body.Close()
	return reply{status: resp.StatusCode, header: resp.Header, body: string(must(io.ReadAll(resp.Body)))}
}

func headerOf(names string) http.Header {
	h := http.Header{}
	for name := range strings.FieldsSeq(names) {
		h.Set(name, "value")
	}
	return h
}

// expectHeaders checks that h has each of the names in with, and none in without.
func expectHeaders(t *testing.T, h http.Header, with, without string) {
	t.Helper()
	for name := range headerOf(with + " " + without) {
		expect(t, name+" is there", h.Get(name) == "value", headerOf(with).Get(name) != "")
	}
}

var fromCodex = headerOf("x-codex-turn-metadata")

func TestHeadersGoBothWays(t *testing.T) {
	const (
		private   = "cookie openai-organization anthropic-workspace-id x-unknown"
		accounts  = "set-cookie openai-organization anthropic-organization-id x-unknown"
		requestID = "request-id x-request-id"
	)
	for dialect, test := range map[llm.Dialect]struct{ sent, answered string }{
		llm.Responses: {
			"originator session-id thread-id x-client-request-id x-codex-turn-state x-codex-turn-metadata " +
				"x-openai-internal-codex-responses-lite",
			"x-codex-turn-state x-codex-primary-used-percent x-ratelimit-remaining-tokens x-reasoning-included",
		},
		llm.Anthropic: {"anthropic-beta anthropic-novel x-claude-code-session-id", "anthropic-ratelimit-unified-status"},
	} {
		for _, reason := range []end.Reason{end.EndTurn, end.InvalidRequest} {
			for _, a := range everyAsk("m") {
				t.Run(fmt.Sprint(a, " to ", dialect, ",", reason), func(t *testing.T) {
					var got atomic.Pointer[http.Header]
					provider := &sim.Provider{Script: func(_ context.Context, c *sim.Call) sim.Reply {
						got.Store(&c.Header)
						return sim.Ending(reason, c)
					}}
					r := newRig(t)
					r.route("m", dialect, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
						for name, values := range headerOf(test.answered + " openai-model " + accounts + " " + requestID) {
							w.Header()[name] = values
						}
						provider.ServeHTTP(w, req)
					}))
					p := r.askWith(a, headerOf(test.sent+" "+private))
					if a.dialect == dialect {
						expectHeaders(t, *got.Load(), test.sent, private)
						expectHeaders(t, p.header, test.answered+" "+requestID, accounts+" openai-model")
					} else {
						expectHeaders(t, *got.Load(), "", test.sent+" "+private)
						expectHeaders(t, p.header, requestID, test.answered+" "+accounts)
					}
				})
			}
		}
	}
}

func TestCodexHearsEventsWhileTheModelThinks(t *testing.T) {
	shorten(t, &firstKeepAlive, time.Millisecond)
	r := newRig(t)
	r.route("m", llm.Responses, &canned{body: events(created), then: hang})
	for name, test := range map[string]struct {
		header http.Header
		first  string
	}{"Codex": {fromCodex, "event: keepalive"}, "an SDK": {http.Header{}, ":"}} {
		t.Run(name, func(t *testing.T) {
			path, body := ask{dialect: llm.Responses, model: "m", stream: true}.wire()
			req := must(http.NewRequestWithContext(t.Context(), http.MethodPost, r.url+path, strings.NewReader(body)))
			req.Header = test.header.Clone()
			req.Header.Set("Authorization", "Bearer "+r.secret)
			resp := must(http.DefaultClient.Do(req))
			defer resp.Body.Close()
			first := must(io.ReadAll(io.LimitReader(resp.Body, int64(len(test.first)))))
			expect(t, "the stream's beginning", string(first), test.first)
		})
	}
}

func TestALongThoughtShowsThatItHasBegun(t *testing.T) {
	shorten(t, &maxPreambleAge, 0)
	r := newRig(t)
	r.route("m", llm.Anthropic, &canned{body: events(messageStart), then: hang})
	path, body := ask{dialect: llm.Anthropic, model: "m", stream: true}.wire()
	resp := must(r.start(t.Context(), http.MethodPost, path, body))
	defer resp.Body.Close()
	const first = "event: message_start"
	expect(t, "the stream's beginning", string(must(io.ReadAll(io.LimitReader(resp.Body, int64(len(first)))))), first)
}

func TestAToolCallGetsAnUnusedID(t *testing.T) {
	const history = `{"model":"m","stream":%t,"max_tokens":100,"tools":[{"name":"Bash","input_schema":{"type":"object"}}],` +
		`"messages":[{"role":"user","content":"Go, \"tool_use_id\":\"new\"."},` +
		`{"role":"assistant","content":[{"type":"tool_use","id":"Bash:0","name":"Bash","input":{}}]},` +
		`{"role":"user","content":[{"type":"tool_result","tool_use_id" : "Bash:0","content":"Done."}]}]}`
	for _, dialect := range []llm.Dialect{llm.Anthropic, llm.Chat, llm.Responses} {
		for _, stream := range []bool{false, true} {
			t.Run(fmt.Sprint(dialect, ",stream=", stream), func(t *testing.T) {
				r := newRig(t)
				r.route("m", dialect, &sim.Provider{Script: func(context.Context, *sim.Call) sim.Reply {
					reply := sim.Reply{Reason: end.ToolUse}
					for _, id := range []string{"Bash:0", "new"} {
						call := &llm.ToolCall{ID: id, Name: "Bash", Args: []byte(`{"id":"Bash:0"}`)}
						reply.Parts = append(reply.Parts, llm.Part{Kind: llm.CallPart, Call: call})
					}
					return reply
				}})
				parts := r.ask(ask{dialect: llm.Anthropic, stream: stream, body: fmt.Sprintf(history, stream)}).seen.Parts
				if len(parts) != 2 {
					t.Fatalf("got %+v", parts)
				}
				expect(t, "the repeated id", parts[0].Call.ID, "Bash:0_1")
				expect(t, "its input", string(parts[0].Call.Args), `{"id":"Bash:0"}`)
				expect(t, "the new id", parts[1].Call.ID, "new")
			})
		}
	}
}

func TestAnAgentsCallOutlastsMoreFailures(t *testing.T) {
	for name, test := range map[string]struct {
		agent    string
		attempts int
		want     end.Reason
	}{
		"a caller":                    {want: end.RateLimit},
		"an agent":                    {agent: "agent_1", want: end.EndTurn},
		"an agent under a set number": {agent: "agent_1", attempts: 2, want: end.RateLimit},
	} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int64
			r := newRig(t)
			r.spec.Attempts = test.attempts
			r.route("m", llm.Chat, &sim.Provider{Script: func(_ context.Context, c *sim.Call) sim.Reply {
				if requests.Add(1) < retry.AgentAttempts {
					return sim.Reply{Reason: end.RateLimit, RetryAfter: time.Millisecond}
				}
				return sim.Ending(end.EndTurn, c)
			}})
			r.useKey(keys.Key{Name: "other", Agent: test.agent})
			expect(t, "the reason", r.ask(ask{dialect: llm.Chat, model: "m"}).reason, test.want)
		})
	}
}
