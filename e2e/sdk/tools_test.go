package sdk

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/e2e/strict"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/testenv/tlstest"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

func callPart(id string) llm.Part {
	return llm.Part{Kind: llm.CallPart, Call: &llm.ToolCall{ID: id, Name: tool, Args: fmt.Appendf(nil, `{"zone":%q}`, id)}}
}

func threeCalls(c *strict.Conversation, _ *sim.Call) []llm.Part {
	switch c.Answers() {
	case 0:
		return []llm.Part{llm.Text("Two at once."), callPart("a"), callPart("b")}
	case 1:
		return []llm.Part{callPart("c")}
	}
	return []llm.Part{llm.Text(fmt.Sprint(strings.Count(fmt.Sprint(c.Results()), result), " results"))}
}

func TestSignaturesComeBackThroughEverySDK(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	provider := &strict.Provider{Script: threeCalls}
	server := tlstest.Start(t, provider)
	config := daemon.EveryDialect(server.URL) + "models:\n"
	for _, route := range llm.Dialects() {
		config += fmt.Sprintf("  %s: {routes: [{provider: on-%[1]s, traits: {reasoning_content: true}}]}\n", route)
	}
	d := daemon.Start(t, config)
	key := d.Key(t, "sdk")
	eachWay(t, func(t *testing.T, caller llm.Dialect, stream bool) {
		for _, route := range llm.Dialects() {
			if caller == llm.Chat && route == llm.Chat {
				continue // the SDK itself drops reasoning_content, and the body passes through
			}
			before := len(provider.Refusals())
			got := callers[caller](t.Context(), question{url: d.URL, key: key, model: string(route), stream: stream, runTools: true})
			if got.Err != nil || got.Text != "3 results" {
				t.Errorf("on %s: %+v; the provider refused %q", route, got, provider.Refusals()[before:])
			}
		}
	})
}

func TestACutOffCallIsNotOffered(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	// The second call is valid JSON, and may still lack members.
	provider := tlstest.Start(t, &sim.Provider{Script: func(context.Context, *sim.Call) sim.Reply {
		return sim.Reply{Reason: end.MaxTokens, Parts: []llm.Part{callPart("whole"), callPart("cut")}}
	}})
	d := daemon.Start(t, daemon.EveryDialect(provider.URL))
	key := d.Key(t, "sdk")
	eachWay(t, func(t *testing.T, caller llm.Dialect, stream bool) {
		for _, route := range llm.Dialects() {
			got := callers[caller](t.Context(), question{url: d.URL, key: key, model: "on-" + string(route) + "/m", stream: stream})
			offered := route != caller && strings.Contains(fmt.Sprint(got.Calls), "cut")
			if got.Err != nil || offered || got.Finish != finishes[end.MaxTokens][slices.Index(llm.Dialects(), caller)] {
				t.Errorf("on %s: %+v", route, got)
			}
		}
	})
}
