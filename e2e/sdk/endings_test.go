package sdk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/google/go-cmp/cmp"
	"github.com/openai/openai-go/v3"
	"google.golang.org/genai"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/testenv/tlstest"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

// finishes holds what each SDK must read, in the order of [llm.Dialects]. Where a
// dialect has no value for a reason, any will do that does not mean success.
var finishes = map[end.Reason][4]string{
	end.EndTurn:      {"stop", "completed", "end_turn", "STOP"},
	end.StopSequence: {"stop", "completed", "stop_sequence", "STOP"},
	end.ToolUse:      {"tool_calls", "completed", "tool_use", "STOP"},
	end.MaxTokens:    {"length", "incomplete.max_output_tokens", "max_tokens", "MAX_TOKENS"},
	end.Refusal:      {"content_filter", "incomplete.content_filter", "refusal", "SAFETY"},
	end.MaxTurns:     {3: "TOO_MANY_TOOL_CALLS"},
	end.Paused:       {2: "pause_turn"},
	end.Unknown:      {},
}

var successes = []string{"stop", "tool_calls", "completed", "end_turn", "stop_sequence", "tool_use", "STOP"}

// statuses holds those that an SDK's retries, and its users' code, act on.
var statuses = map[end.Reason][]int{
	end.RateLimit: {429}, end.Overloaded: {503, 529}, end.UsageLimit: {402, 429}, end.Budget: {402, 429},
	end.ContextWindow: {400}, end.InvalidRequest: {400}, end.Auth: {401}, end.Timeout: {504},
	end.Unreachable: {502}, end.Disconnected: {502}, end.Error: {500, 502},
}

const partial = "Half an answer"

// script ends as the model's name says. After "late-", text comes first.
func script(_ context.Context, c *sim.Call) sim.Reply {
	name, late := strings.CutPrefix(c.Model, "late-")
	r := sim.Ending(end.Reason(name), c)
	if r.Usage = (llm.Usage{Input: 30, CacheRead: 200, Output: 50, Reasoning: 7}); late {
		r.Parts = []llm.Part{llm.Text(partial)}
	}
	return r
}

func TestEveryEndingCrossesEveryPair(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	provider := tlstest.Start(t, &sim.Provider{Script: script})
	d := daemon.Start(t, daemon.EveryDialect(provider.URL))
	key := d.Key(t, "sdk")
	eachWay(t, func(t *testing.T, caller llm.Dialect, stream bool) {
		var want []string
		ask := func(route llm.Dialect, prefix string, reason end.Reason) (string, seen) {
			model := fmt.Sprintf("on-%s/%s%s", route, prefix, reason)
			want = append(want, model)
			return model, callers[caller](t.Context(), question{url: d.URL, key: key, model: model, stream: stream})
		}
		for _, route := range llm.Dialects() {
			for _, reason := range end.Reasons() {
				model, got := ask(route, "", reason)
				if values, answered := finishes[reason]; answered {
					checkAnswer(t, model, reason, values[slices.Index(llm.Dialects(), caller)], got)
					continue
				}
				midway := stream && reason == end.Disconnected
				checkError(t, model, reason, midway, got)
				if stream && reason != end.Unreachable {
					model, got = ask(route, "late-", reason)
					checkError(t, model, reason, true, got)
				}
			}
		}
		records := d.Calls(t, "--limit", fmt.Sprint(len(want)))
		if slices.Reverse(records); len(records) != len(want) {
			t.Fatalf("%d calls left %d records", len(want), len(records))
		}
		for i, r := range records {
			if r.Model != want[i] || !strings.HasSuffix(r.Model, string(r.Ending.Reason)) {
				t.Errorf("%s is recorded as %s, ending on %s", want[i], r.Model, r.Ending.Reason)
			}
		}
	})
}

func checkAnswer(t *testing.T, model string, reason end.Reason, finish string, got seen) {
	t.Helper()
	want := seen{Finish: finish, Usage: usage{230, 200, 50}}
	if finish == "" && !slices.Contains(successes, got.Finish) {
		want.Finish = got.Finish
	}
	if want.Text = (llm.Message{Parts: sim.Ending(reason, &sim.Call{}).Parts}).Text(); reason == end.ToolUse {
		want.Calls = []toolCall{newCall(tool, []byte("{}"))}
	}
	if got.Err != nil {
		t.Errorf("%s: %v", model, got.Err)
	} else if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s: -want +got\n%s", model, diff)
	}
}

func checkError(t *testing.T, model string, reason end.Reason, midway bool, got seen) {
	t.Helper()
	switch want := statuses[reason]; {
	case got.Err == nil || got.Finish != "":
		t.Errorf("%s: the SDK saw %+v, want an error alone", model, got)
	case midway && got.Text == "":
		t.Errorf("%s: the text before the error was lost", model)
	case !midway && want != nil && !slices.Contains(want, status(got.Err)):
		t.Errorf("%s: want status %v, got %v", model, want, got.Err)
	case !strings.Contains(errorBody(got.Err), string(reason)):
		t.Errorf("%s: the error does not name the reason: %v", model, got.Err)
	}
}

func status(err error) int {
	if e, ok := errors.AsType[*openai.Error](err); ok {
		return e.StatusCode
	}
	if e, ok := errors.AsType[*anthropic.Error](err); ok {
		return e.StatusCode
	}
	e, _ := errors.AsType[genai.APIError](err)
	return e.Code
}

func errorBody(err error) string {
	if e, ok := errors.AsType[interface {
		error
		RawJSON() string
	}](err); ok {
		return e.RawJSON()
	}
	return err.Error()
}
