package client_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/finis/finis/client"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/testenv/tlstest"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

// A rig is a client of a real HTTP/2 server, and every way of watching it.
type rig struct {
	*testing.T
	*client.Client
	dialect llm.Dialect
	metered []client.Attempt
	log     bytes.Buffer

	mu    sync.Mutex
	calls []*sim.Call
}

func eachDialect(t *testing.T, test func(r *rig)) {
	for _, d := range llm.Dialects() {
		t.Run(string(d), func(t *testing.T) { test(&rig{T: t, dialect: d}) })
	}
}

var model = llm.Model{Name: "m", MaxOutputTokens: 4000, Price: &llm.Price{Rates: llm.Rates{Input: 2e9, Output: 10e9}}}

func (r *rig) serve(h http.Handler, middleware ...client.Middleware) {
	srv := tlstest.Start(r, h)
	endpoint, err := client.Open(
		client.Config{Dialect: r.dialect, BaseURL: srv.URL, Key: "CANARY-key", Models: []llm.Model{model}},
	)
	if err != nil {
		r.Fatal(err)
	}
	r.metered, r.calls = nil, nil
	r.log.Reset()
	r.Client = client.New(endpoint, append([]client.Middleware{
		client.Log(slog.New(slog.NewTextHandler(&r.log, &slog.HandlerOptions{Level: slog.LevelWarn}))),
		client.Meter(func(_ context.Context, a client.Attempt) { r.metered = append(r.metered, a) }),
		client.Retry(client.Policy{Delay: time.Millisecond}),
	}, middleware...)...)
}

// script gives the replies in order, and the last one from then on.
func (r *rig) script(replies ...sim.Reply) http.Handler {
	return &sim.Provider{Script: func(_ context.Context, c *sim.Call) sim.Reply {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.calls = append(r.calls, c)
		return replies[min(len(r.calls), len(replies))-1]
	}}
}

// says costs $0.0012.
func says(reason end.Reason, text string, more ...llm.Part) sim.Reply {
	return sim.Reply{
		Reason: reason,
		Parts:  append([]llm.Part{llm.Text(text)}, more...),
		Usage:  llm.Usage{Input: 100, Output: 100},
	}
}

func callPart(name, args string) llm.Part {
	return llm.Part{Kind: llm.CallPart, Call: &llm.ToolCall{ID: "call_" + name, Name: name, Args: []byte(args)}}
}

func canned(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func (r *rig) complete(opts ...client.Option) (*client.Result, error) {
	return r.Complete(r.Context(), ask("m", "CANARY-prompt"), opts...)
}

func (r *rig) expect(what string, got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Errorf("%s = %v, want %v", what, got, want)
	}
}

func reasons(attempts []client.Attempt) (all []end.Reason) {
	for _, a := range attempts {
		all = append(all, a.Ending.Reason)
	}
	return all
}

func TestTruncationIsAnErrorHoweverItIsWatched(t *testing.T) {
	eachDialect(t, func(r *rig) {
		r.serve(r.script(says(end.MaxTokens, "half an")))
		res, err := r.complete()
		e, ok := errors.AsType[*client.Error](fmt.Errorf("wrapped: %w", err))
		if !ok || e.Result != res {
			r.Fatalf("got %v", err)
		}
		var last client.Event
		var streamErr error
		for last, streamErr = range r.Stream(r.Context(), ask("m", "x")) {
		}
		r.expect("text", res.Text(), "half an")
		r.expect(
			"views",
			[]end.Reason{
				e.Ending.Reason,
				res.Ending.Reason,
				res.Attempts[0].Ending.Reason,
				client.ReasonOf(streamErr),
				last.Result.Ending.Reason,
			},
			slices.Repeat([]end.Reason{end.MaxTokens}, 5),
		)
		r.expect("meter", reasons(r.metered), "[max_tokens max_tokens]")
		r.expect(
			"warnings",
			strings.Count(r.log.String(), "level=WARN msg=\"model call did not finish\" attempt.reason=max_tokens"),
			2,
		)
		native := map[llm.Dialect]string{
			llm.Chat:      "length",
			llm.Responses: "max_output_tokens",
			llm.Anthropic: "max_tokens",
			llm.Gemini:    "MAX_TOKENS",
		}
		r.expect("native", res.Ending.Native, native[r.dialect])

		res, err = r.complete(client.Accept(end.MaxTokens))
		r.expect("accepted", fmt.Sprint(err, " ", res.Ending.Reason), "<nil> max_tokens")
	})
}

func TestAProvidersCodeIsInOneField(t *testing.T) {
	bodies := map[llm.Dialect]string{
		llm.Chat:      `{"error":{"message":"CANARY","type":"invalid_request_error","code":"the_code"}}`,
		llm.Responses: `{"code":"the_code","error":"CANARY"}`,
		llm.Anthropic: `{"type":"error","error":{"type":"invalid_request_error","message":"CANARY",` +
			`"details":{"error_code":"the_code"}}}`,
		llm.Gemini: `[{"error":{"code":400,"message":"CANARY","status":"INVALID_ARGUMENT",` +
			`"details":[{"reason":"the_code"}]}}]`,
	}
	eachDialect(t, func(r *rig) {
		r.serve(canned(400, bodies[r.dialect]))
		_, err := r.complete()
		e, _ := errors.AsType[*client.Error](err)
		r.expect(
			"error",
			fmt.Sprint(e.Status, " ", e.Ending.Reason, " ", e.Ending.Native),
			"400 invalid_request the_code",
		)
		encoded, _ := json.Marshal(e)
		r.expect(
			"canary",
			strings.Contains(fmt.Sprintf("%+v %#v %s %+v %s", e, *e, encoded, r.metered, &r.log), "CANARY"),
			false,
		)
	})
}

func TestThereIsNoHiddenCap(t *testing.T) {
	eachDialect(t, func(r *rig) {
		r.serve(r.script(says(end.EndTurn, "ok")))
		noted := func(res *client.Result, code llm.NoteCode) bool {
			return slices.ContainsFunc(res.Notes, func(n llm.Note) bool { return n.Code == code })
		}
		res, _ := r.complete()
		r.expect("ceiling", r.calls[0].MaxTokens, map[llm.Dialect]int{llm.Anthropic: 4000}[r.dialect])
		r.expect("default noted", noted(res, llm.MaxTokensDefaulted), r.dialect == llm.Anthropic)

		req := ask("m", "x")
		req.MaxTokens, req.Messages = 1e9, append(req.Messages, llm.Say(llm.System, "late"))
		res, _ = r.Complete(r.Context(), req)
		r.expect("clamp", fmt.Sprint(r.calls[1].MaxTokens, noted(res, llm.MaxTokensClamped)), "4000 true")
		stayed := r.calls[1].Messages[len(r.calls[1].Messages)-1].Role == llm.System
		r.expect("move noted", noted(res, llm.SystemMoved), !stayed)

		if res, _ = r.Complete(r.Context(), ask("unknown", "x")); r.dialect == llm.Anthropic {
			r.expect("unknown ceiling", fmt.Sprint(res.Ending.Param, len(r.calls)), "max_tokens2")
		}
	})
}

func TestAWrapperLosesNoValidation(t *testing.T) {
	careless := func(next client.Provider) client.Provider {
		return client.ProviderFunc(func(ctx context.Context, call *client.Call) (*client.Result, error) {
			res, _ := next.Do(ctx, call)
			return res, nil
		})
	}
	eachDialect(t, func(r *rig) {
		r.serve(r.script(says(end.MaxTokens, "half")), careless)
		_, err := r.complete()
		r.expect("reason", client.ReasonOf(err), end.MaxTokens)
	})
	empty := client.ProviderFunc(func(context.Context, *client.Call) (*client.Result, error) { return nil, nil })
	if _, err := client.New(empty).Complete(t.Context(), ask("m", "x")); client.ReasonOf(err) != end.Unknown {
		t.Errorf("nothing at all gave %v", err)
	}
}

func TestARejectedAnswerSaysWhyAndCarriesItsCost(t *testing.T) {
	errShort := errors.New("too short")
	long := func(res *client.Result) error {
		if len(res.Text()) < 5 {
			return errShort
		}
		return nil
	}
	eachDialect(t, func(r *rig) {
		r.serve(r.script(says(end.EndTurn, "no"), says(end.EndTurn, "no"), says(end.EndTurn, "long enough")))
		res, err := r.complete(client.Check(long), client.Label("team", "a"))
		r.expect("cause", errors.Is(err, errShort), true)
		r.expect(
			"metered",
			fmt.Sprint(r.metered[0].Ending.Code, r.metered[0].Cost, r.metered[0].Labels),
			"check_failed0.0012 map[team:a]",
		)
		r.expect("cost", res.Cost, "0.0012")

		var kinds []client.EventKind
		res, err = r.complete(
			client.Check(func(res *client.Result) error { return client.Again(long(res)) }),
			client.Watch(func(e client.Event) { kinds = append(kinds, e.Kind) }),
		)
		r.expect(
			"second attempt",
			fmt.Sprint(err, reasons(res.Attempts), res.Attempts[0].Err, res.Cost),
			"<nil> [check_failed end_turn] too short 0.0024",
		)
		r.expect("events", kinds, "[text restart text text]")
	})
}

func TestBreakingOutClosesTheConnectionAndMeters(t *testing.T) {
	eachDialect(t, func(r *rig) {
		reply := says(end.EndTurn, "one two")
		reply.Pace = time.Hour
		closed, inner := make(chan bool, 1), r.script(reply)
		r.serve(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			defer func() { closed <- true }()
			inner.ServeHTTP(w, req)
		}))
		for event, err := range r.Stream(r.Context(), ask("m", "x")) {
			r.expect("first event", event.Text, "one ")
			r.expect("its error", err, nil)
			break
		}
		<-closed
		a := r.metered[0]
		r.expect(
			"metered",
			fmt.Sprint(len(r.metered), " ", a.Ending.Reason, " ", a.Usage.Source, *a.Cost > 0),
			"1 user estimated true",
		)
	})
}

func TestRetryGoesByReason(t *testing.T) {
	eachDialect(t, func(r *rig) {
		for reason, want := range map[end.Reason]int{end.Overloaded: 2, end.RateLimit: 2, end.Unreachable: 2,
			end.ContextWindow: 1, end.UsageLimit: 1, end.Refusal: 1} {
			r.serve(r.script(sim.Reply{Reason: reason}, says(end.EndTurn, "ok")))
			res, _ := r.complete()
			r.expect(string(reason), len(res.Attempts), want)
		}
		r.serve(canned(529, ""))
		res, _ := r.complete()
		r.expect("a lasting 529", reasons(res.Attempts), "[overloaded overloaded overloaded]")

		r.serve(r.script(says(end.Disconnected, "half")))
		res, _ = r.complete(client.Watch(func(client.Event) {}))
		r.expect("attempts once content was seen", len(res.Attempts), 1)

		r.serve(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			w.Header().Set("Finis-Call-Id", "call_1")
			w.Header().Set("Finis-Cost-Usd", "0.5")
			canned(529, "")(w, req)
		}))
		res, _ = r.complete()
		r.expect("behind a gateway", fmt.Sprint(len(res.Attempts), res.Cost), "1 0.5")
	})
}

func TestACancelledCallUnwrapsToItsCause(t *testing.T) {
	eachDialect(t, func(r *rig) {
		ctx, cancel := context.WithCancel(r.Context())
		r.serve(
			&sim.Provider{
				Script: func(served context.Context, _ *sim.Call) sim.Reply {
					cancel()
					<-served.Done()
					return sim.Reply{}
				},
			},
		)
		_, err := r.Complete(ctx, ask("m", "x"))
		r.expect("error", fmt.Sprint(client.ReasonOf(err), errors.Is(err, context.Canceled)), "usertrue")
	})
}

func TestACutOffCallHasItsOwnSlot(t *testing.T) {
	eachDialect(t, func(r *rig) {
		r.serve(
			r.script(says(end.MaxTokens, "ok", callPart("read", `{"path":"a"}`), callPart("write", `{"path":"b"}`))),
		)
		res, _ := r.complete()
		r.expect("whole", fmt.Sprint(len(res.ToolCalls()), res.ToolCalls()[0].Name), "1read")
		r.expect("partial", res.Partial, `[{call_write write {"path":"b"}}]`)
	})
}

func TestObject(t *testing.T) {
	type point struct {
		X int `json:"x"`
		Y int `json:"y"`
	}
	eachDialect(t, func(r *rig) {
		r.serve(r.script(says(end.EndTurn, `{"x":1}`), says(end.EndTurn, `{"x":1,"y":2}`), says(end.EndTurn, `CANARY`)))
		got, res, err := client.Object[point](r.Context(), r.Client, ask("m", "x"))
		r.expect("object", fmt.Sprint(got, reasons(res.Attempts), err), "{1 2} [check_failed end_turn] <nil>")
		r.expect("schema sent", strings.Contains(string(r.calls[0].Format.Schema), `"required":["x","y"]`), true)

		got, res, err = client.Object[point](r.Context(), r.Client, ask("m", "x"))
		_, isOutput := errors.AsType[*client.OutputError](err)
		r.expect(
			"failure",
			fmt.Sprint(got, res.Ending.Code, isOutput, res.Cost, strings.Contains(err.Error(), "CANARY")),
			"{0 0}invalid_outputtrue 0.0036 false",
		)

		_, _, err = client.Object[[]point](r.Context(), r.Client, ask("m", "x"))
		r.expect("an array", client.ReasonOf(err), end.InvalidRequest)
	})
}

func TestABodyFromTheWrongDialectIsAnError(t *testing.T) {
	eachDialect(t, func(r *rig) {
		for _, other := range slices.DeleteFunc(llm.Dialects(), func(d llm.Dialect) bool { return d == r.dialect }) {
			foreign := &rig{T: r.T, dialect: other}
			recorded := httptest.NewRecorder()
			foreign.serve(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
				foreign.script(says(end.EndTurn, "ok")).ServeHTTP(recorded, req)
			}))
			_, _ = foreign.complete(client.Accept(end.Disconnected))
			r.serve(canned(200, recorded.Body.String()))
			res, _ := r.complete()
			r.expect(string(other), res.Ending.Code, end.WrongDialect)
		}
	})
}

func TestAbsentUsageIsNotZero(t *testing.T) {
	silent := map[llm.Dialect]string{
		llm.Chat: `{"choices":[{"delta":{"content":"ok"},"finish_reason":"stop"}]}`,
		llm.Responses: `{"type":"response.completed","response":{"status":"completed",` +
			`"output":[{"type":"message","content":[{"text":"ok"}]}]}}`,
		llm.Anthropic: `{"type":"content_block_delta","delta":{"text":"ok"}}` + "\n\ndata: " +
			`{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`,
		llm.Gemini: `{"candidates":[{"content":{"parts":[{"text":"ok"}]},"finishReason":"STOP"}]}`,
	}
	eachDialect(t, func(r *rig) {
		r.serve(canned(200, "data: "+silent[r.dialect]+"\n\n"))
		res, err := r.complete()
		r.expect(
			"an answer with no count",
			fmt.Sprint(err, res.Usage.Source, res.Usage.Input > 0),
			"<nil> estimated true",
		)
		r.serve(canned(401, ""))
		res, _ = r.complete()
		r.expect("a refusal", res.Usage.Source, llm.Absent)
	})
}

func TestRun(t *testing.T) {
	type sum struct{ A, B int }
	add := client.NewFunc(
		"add",
		"Adds.",
		func(_ context.Context, s sum) (string, error) { return fmt.Sprint("sum=", s.A+s.B), nil },
	)
	eachDialect(t, func(r *rig) {
		adds := says(end.ToolUse, "Adding.", callPart("add", `{"A":2,"B":3}`), callPart("nothing", `{}`))
		r.serve(r.script(adds, says(end.Paused, "One moment."), says(end.EndTurn, "Five.")))
		res, err := r.Client.Run(r.Context(), ask("m", "x"), client.Loop{Funcs: []client.Func{add}})
		r.expect(
			"run",
			fmt.Sprint(res.Text(), err, reasons(res.Attempts), res.Cost, len(res.Added)),
			"Five.<nil> [tool_use paused end_turn] 0.0036 5",
		)
		sent := string(r.calls[1].Body)
		r.expect("results sent", strings.Contains(sent, "sum=5") && strings.Contains(sent, "no tool named"), true)

		r.serve(r.script(adds))
		res, err = r.Client.Run(r.Context(), ask("m", "x"), client.Loop{Funcs: []client.Func{add}, MaxTurns: 2})
		r.expect("limit", fmt.Sprint(client.ReasonOf(err), len(res.Attempts)), "max_turns2")

		r.serve(r.script(says(end.MaxTokens, "Adding.", callPart("add", `{"A":2,"B":3}`))))
		res, err = r.Client.Run(r.Context(), ask("m", "x"), client.Loop{Funcs: []client.Func{add}})
		r.expect("a cut-off call is not run", fmt.Sprint(client.ReasonOf(err), len(res.Added)), "max_tokens1")
	})
}

func TestContinueIsBounded(t *testing.T) {
	eachDialect(t, func(r *rig) {
		r.serve(
			r.script(says(end.MaxTokens, "one "), sim.Reply{Reason: end.Overloaded}, says(end.EndTurn, "two")),
			client.Continue(2),
		)
		var checked []string
		res, err := r.complete(
			client.Check(func(res *client.Result) error { checked = append(checked, res.Text()); return nil }),
		)
		r.expect(
			"joined",
			fmt.Sprint(checked, err, reasons(res.Attempts)),
			"[one two] <nil> [max_tokens overloaded end_turn]",
		)

		r.serve(r.script(says(end.MaxTokens, "a")), client.Continue(2))
		res, err = r.complete()
		r.expect("at the bound", fmt.Sprint(res.Text(), " ", client.ReasonOf(err)), "aaa max_tokens")
	})
}

func TestContinueKeepsTheRetryPolicy(t *testing.T) {
	for _, attempts := range []int{1, 5} {
		policy := client.Retry(client.Policy{Attempts: attempts, Delay: time.Microsecond})
		for _, order := range [][]client.Middleware{{policy, client.Continue(1)}, {client.Continue(1), policy}} {
			provider := simulated(func(_ context.Context, c *sim.Call) sim.Reply {
				if len(c.Messages) == 1 {
					return says(end.MaxTokens, "one")
				}
				return sim.Reply{Reason: end.Overloaded}
			})
			res, err := client.New(provider, order...).Complete(t.Context(), ask("m", "Count."))
			if len(res.Attempts) != 1+attempts || res.Text() != "one" || client.ReasonOf(err) != end.Overloaded {
				t.Errorf("with %d attempts: %q, %v, %v", attempts, res.Text(), reasons(res.Attempts), err)
			}
		}
	}
}

func TestOpen(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "")
	for want, cfg := range map[string]client.Config{
		"give a Preset":                {},
		"did you mean anthropic?":      {Preset: "antropic"},
		"ANTHROPIC_API_KEY is not set": {Preset: "anthropic"},
		"must begin with http":         {Dialect: llm.Chat, BaseURL: "localhost:8000"},
	} {
		if _, err := client.Open(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestARetriedFallbackLeavesOutAProviderThatCannotHelp(t *testing.T) {
	asked := map[end.Reason]int{}
	failing := func(reason end.Reason) client.Provider {
		return client.ProviderFunc(func(context.Context, *client.Call) (*client.Result, error) {
			asked[reason]++
			return &client.Result{Ending: end.New(reason, end.FromProvider)}, nil
		})
	}
	c := client.New(
		client.Fallback(failing(end.UsageLimit), failing(end.Overloaded)),
		client.Retry(client.Policy{Delay: time.Millisecond}),
	)
	for calls := 1; calls <= 2; calls++ {
		_, err := c.Complete(t.Context(), &llm.Request{})
		if client.ReasonOf(err) != end.Overloaded || asked[end.UsageLimit] != calls ||
			asked[end.Overloaded] != 3*calls {
			t.Errorf("call %d: %v after %v", calls, err, asked)
		}
	}
}

func TestFallbackFollowsTheGatewaysPlan(t *testing.T) {
	for _, c := range []struct {
		name    string
		endings []end.Reason // of providers a, b, …
		want    string       // who is asked, in order
	}{
		{
			"a passing fault is repeated though a later provider cannot help", []end.Reason{end.Overloaded, end.Auth},
			"abaa",
		},
		{"every provider is asked", []end.Reason{end.Auth, end.Auth, end.Auth, end.Auth, end.EndTurn}, "abcde"},
		{"a full window tries the others", []end.Reason{end.ContextWindow, end.ContextWindow, end.EndTurn}, "abc"},
		{"a bad request ends it", []end.Reason{end.Overloaded, end.InvalidRequest, end.EndTurn}, "ab"},
	} {
		t.Run(c.name, func(t *testing.T) {
			asked := ""
			var all []client.Provider
			for i, reason := range c.endings {
				all = append(all, client.ProviderFunc(func(context.Context, *client.Call) (*client.Result, error) {
					asked += string(rune('a' + i))
					return &client.Result{Ending: end.New(reason, end.FromProvider)}, nil
				}))
			}
			fallback := client.Fallback(client.Fallback(all[0]), all[1:]...)
			_, _ = client.New(fallback, client.Retry(client.Policy{Delay: time.Millisecond})).
				Complete(t.Context(), &llm.Request{})
			if asked != c.want {
				t.Errorf("asked %s, want %s", asked, c.want)
			}
		})
	}
}
