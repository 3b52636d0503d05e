package openai_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/openai"
	"github.com/finis/finis/llm"
)

func TestURL(t *testing.T) {
	for base, want := range map[string]string{
		"http://h:1":                "http://h:1/v1/x",
		"http://h/":                 "http://h/v1/x",
		"http://h/v1/v1/":           "http://h/v1/x",
		"http://h/api/paas/v4":      "http://h/api/paas/v4/x",
		"http://h/v1beta/openai/":   "http://h/v1beta/openai/x",
		"http://h/d?api-version=10": "http://h/d/x?api-version=10",
	} {
		if got := openai.URL(base, "/x"); got != want {
			t.Errorf("%s: got %s", base, got)
		}
	}
}

func TestHeaders(t *testing.T) {
	var common openai.Common
	h := http.Header{}
	common.Forward(h, http.Header{"Authorization": {"Bearer caller"}, "Openai-Project": {"p"}, "Openai-Beta": {"b"}})
	common.Authorize(h, "")
	if len(h) != 1 || h.Get("Openai-Beta") != "b" {
		t.Errorf("got %v", h)
	}
	common.Authorize(h, "k")
	if h.Get("Authorization") != "Bearer k" {
		t.Errorf("got %v", h)
	}
}

func TestErrorCodes(t *testing.T) {
	from := func(d llm.Dialect, status int, reason end.Reason, native string) *wire.Failure {
		return &wire.Failure{Dialect: d, Status: status, Ending: end.Ending{Reason: reason, Native: native}.Fill()}
	}
	for want, f := range map[string]*wire.Failure{
		"slow_down":               from(llm.Chat, 429, end.RateLimit, "slow_down"),
		"rate_limit_exceeded":     from(llm.Gemini, 429, end.RateLimit, "RESOURCE_EXHAUSTED"),
		"insufficient_quota":      from(llm.Chat, 402, end.UsageLimit, "402"),
		"usage_limit_reached":     from(llm.Responses, 429, end.UsageLimit, "usage_limit_reached"),
		"context_length_exceeded": from(llm.Chat, 400, end.ContextWindow, "exceed_context_size_error"),
		"server_is_overloaded":    from(llm.Anthropic, 529, end.Overloaded, "overloaded_error"),
		"not_found_error":         from(llm.Anthropic, 404, end.InvalidRequest, "not_found_error"),
		"disconnected":            from("", 0, end.Disconnected, ""),
		"unsupported_parameter":   wire.Unsupported("n", ""),
	} {
		var body struct {
			Error struct {
				Code, Type string
				Finis      end.Ending
			}
		}
		err := json.Unmarshal(openai.Common{}.AppendError(nil, f), &body)
		if got := body.Error; err != nil || got.Code != want || got.Type == "" || got.Finis != f.Ending {
			t.Errorf("%s: got %+v, %v", want, got, err)
		}
	}
}

func TestModels(t *testing.T) {
	const want = `{"object":"list","data":[{"id":"m","object":"model","created":0,"owned_by":"finis",` +
		`"context_window":8}]}`
	if got := (openai.Common{}).AppendModels(nil, []llm.Model{{Name: "m", ContextWindow: 8}}); string(got) != want {
		t.Errorf("got %s", got)
	}
}
