package wire

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
)

var now = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

func classify(status int, body string, header ...string) end.Ending {
	h := http.Header{}
	for i := 0; i < len(header); i += 2 {
		h.Set(header[i], header[i+1])
	}
	f := ParseFault([]byte(body))
	return f.Ending(status, h, now)
}

func coded(code string) string { return `{"error":{"message":"x","code":"` + code + `"}}` }
func typed(kind string) string {
	return `{"type":"error","error":{"type":"` + kind + `","message":"x"}}`
}
func worded(text string) string { return `{"error":{"message":"` + text + `"}}` }
func detailed(code string) string {
	return `{"type":"error","error":{"type":"rate_limit_error","details":{"error_code":"` + code + `"}}}`
}

func quota(id string) string {
	return `[{"error":{"code":429,"status":"RESOURCE_EXHAUSTED","message":"You exceeded your current quota, check ` +
		`your billing","details":[` +
		`{"violations":[{"quotaId":"` + id + `"}]},{"retryDelay":"36s"}]}}]`
}

type answer struct {
	status int
	body   string
}

func TestErrorsMapToTheirReasons(t *testing.T) {
	for want, answers := range map[end.Reason][]answer{
		end.RateLimit: {
			{429, ""}, {429, coded("rate_limit_exceeded")}, {429, coded("slow_down")}, {200, typed("rate_limit_error")},
			{429, detailed("ramp_limit_exceeded")}, {429, quota("RequestsPerMinute")}, {
				429, `{"message":"Too many tokens, please wait"}`,
			},
			{402, `{"error":{"code":402,"metadata":{"limit_source":"openrouter_in_flight_budget"}}}`},
		},
		end.UsageLimit: {
			{429, typed("insufficient_quota")}, {200, coded("insufficient_quota")}, {403, coded("insufficient_quota")},
			{429, coded("credit_balance_exhausted")}, {429, coded("organization_spend_limit_exceeded")}, {
				429, coded("project_spend_limit_exceeded"),
			},
			{429, coded("organization_usage_limit_exceeded")}, {429, coded("billing_not_active")}, {
				429, typed("usage_limit_reached"),
			},
			{429, detailed("enforced_spend_limit_reached")}, {429, detailed("contract_spend_limit_reached")}, {
				402, typed("billing_error"),
			},
			{400, worded("You have reached your specified API usage limits")}, {
				400, worded("Your credit balance is too low"),
			},
			{402, `{"error":{"code":402,"status":"RESOURCE_EXHAUSTED"}}`}, {
				429, worded("Your prepayment credits are depleted"),
			},
			{429, quota("RequestsPerDay")}, {429, `{"message":"Too many tokens per day"}`}, {402, ""},
			{403, `{"code":"No permission","error":"Your team has used all available credits"}`},
		},
		end.Overloaded: {
			{503, coded("server_is_overloaded")}, {529, ""}, {200, typed("overloaded_error")}, {
				503, `{"error":{"code":503,"status":"UNAVAILABLE"}}`,
			},
			{429, worded("The system is experiencing high demand")}, {502, `{"error":{"code":502}}`}, {
				498, coded("capacity_exceeded"),
			},
		},
		end.ContextWindow: {
			{400, coded("context_length_exceeded")}, {400, worded("Your input exceeds the context window")},
			{500, `{"error":{"code":500,"type":"exceed_context_size_error","n_prompt_tokens":900,"n_ctx":512}}`},
			{400, worded("prompt is too long: 2 > 1")}, {
				400, worded("The input token count (2) exceeds the maximum (1)"),
			},
			{400, `{"message":"Input is too long"}`}, {400, worded("This model's maximum context length is 1")}, {
				400, worded("the context length is only 1"),
			},
			{400, worded("Please reduce the length of the messages")}, {
				400, `{"object":"error","message":"Prompt too large for model"}`,
			},
			{400, `{"code":"x y","error":"This model's maximum prompt length is 1"}`}, {
				400, `{"error":"prompt too long"}`,
			},
			{400, worded("The input is longer than the model's context length")},
		},
		end.Auth: {
			{401, "<html>"}, {403, typed("permission_error")}, {200, typed("authentication_error")},
			{400, `{"error":{"code":400,"status":"INVALID_ARGUMENT","details":[{"reason":"API_KEY_INVALID"}]}}`},
		},
		end.Refusal: {
			{400, coded("invalid_prompt")}, {400, coded("bio_policy")}, {400, coded("cyber_policy")}, {
				400, coded("misalignment_policy_violation"),
			},
			{400, coded("image_content_policy_violation")}, {400, coded("content_filter")}, {
				403, `{"error":{"code":403,"metadata":{"reasons":["x"]}}}`,
			},
		},
		end.InvalidRequest: {
			{400, worded("a bad token")}, {400, worded("Invalid value: 'insufficient credits'")}, {
				404, typed("not_found_error"),
			}, {413, typed("request_too_large")},
			{429, worded("Request too large for this model on tokens per min")}, {
				200, coded("data_residency_mismatch"),
			}, {200, coded("invalid_image")},
		},
		end.Timeout: {{504, typed("timeout_error")}, {408, ""}, {200, coded("vector_store_timeout")}},
		end.Error: {{500, typed("api_error")}, {502, "<html>"}, {409, typed("conflict_error")}, {
			200, coded("server_error"),
		}, {200, coded("brand_new")}},
	} {
		for _, a := range answers {
			if got := classify(a.status, a.body).Reason; got != want {
				t.Errorf("%d %s: got %s, want %s", a.status, a.body, got, want)
			}
		}
	}
}

func TestTimesAreReportedAndNeverGuessed(t *testing.T) {
	const unified = "Anthropic-Ratelimit-Unified-"
	for i, c := range []struct {
		got          end.Ending
		delay, reset time.Duration
	}{
		{got: classify(429, "")},
		{got: classify(429, "", "Retry-After", "NaN")},
		{got: classify(429, quota("PerDay"))},
		{got: classify(429, "", "Retry-After", "2", "Retry-After-Ms", "1499.5"), delay: 1500 * time.Millisecond},
		{got: classify(503, "", "Retry-After", "Sat, 02 Jan 2027 12:00:09 GMT"), delay: 9 * time.Second},
		{got: classify(429, quota("PerMinute")), delay: 36 * time.Second},
		{got: classify(429, "", "X-Ratelimit-Remaining-Tokens", "0", "X-Ratelimit-Reset-Tokens", "6m0s",
			"X-Ratelimit-Reset-Requests", "9m"), delay: 6 * time.Minute},
		{got: classify(429, "", "Anthropic-Ratelimit-Requests-Remaining", "0", "Anthropic-Ratelimit-Requests-Reset",
			"2027-01-02T12:00:05Z"), delay: 5 * time.Second},
		{got: classify(200, `{"code":"rate_limit_exceeded","message":"Please try again in 1.2s."}`),
			delay: 1200 * time.Millisecond},
		{got: classify(429, "", unified+"Status", "rejected", unified+"Reset", "1798898400"), reset: 2 * time.Hour},
		{got: classify(429, `{"error":{"type":"usage_limit_reached","resets_at":1798898400}}`), reset: 2 * time.Hour},
		{got: classify(429, worded("free-models-per-day"), "X-Ratelimit-Reset", "1798898400000"), reset: 2 * time.Hour},
		{got: classify(400,
			worded("You have reached your specified limits. You will regain access on 2027-01-03 at 00:00 UTC.")),
			reset: 12 * time.Hour},
	} {
		if c.got.RetryAfter() != c.delay || c.got.ResetsAt.IsZero() != (c.reset == 0) ||
			c.reset != 0 && c.got.ResetsAt.Sub(now) != c.reset {
			t.Errorf("case %d: got %#v", i, c.got)
		}
	}
}

func TestAParameterPathIsTakenFromTheStartOfAMessage(t *testing.T) {
	for message, want := range map[string]string{
		"messages.1.content.0.text: Field required": "messages.1.content.0.text", "Secret: no": "",
	} {
		if got := classify(400, worded(message)).Param; got != want {
			t.Errorf("%s: got %q", message, got)
		}
	}
}

func TestTheTotalShowsWhereReasoningIsCounted(t *testing.T) {
	for _, completion := range []int64{5, 65} {
		got := Totals{Prompt: 100, Completion: completion, Reasoning: 60, Total: 165}.Usage()
		if got != (llm.Usage{Input: 100, Output: 65, Reasoning: 60, Source: llm.Reported}) {
			t.Errorf("completion %d: got %+v", completion, got)
		}
	}
}

func FuzzFault(f *testing.F) {
	f.Add(429, quota("PerDay"), "1")
	f.Add(400, `{"error":{"finis":{"reason":"budget","summary":"a b","param":"a b"}}}`, "")
	f.Fuzz(func(t *testing.T, status int, body, retryAfter string) {
		e := classify(status, body, "Retry-After", retryAfter)
		if !e.Reason.Known() || e.Finished() || strings.ContainsAny(e.Native+e.Param+string(e.Code)+e.By, " \n\"") {
			t.Fatalf("got %#v", e)
		}
	})
}

func FuzzSeal(f *testing.F) {
	f.Add("call_1", "thought", "c2ln")
	f.Fuzz(func(t *testing.T, id, text, data string) {
		Open(sealMark + text)
		s := Seal{Provider: "p", Thoughts: []Thought{
			{Text: strings.ToValidUTF8(text, "")},
		}, Call: strings.ToValidUTF8(data, "")}
		bare, packed := Unpack(s.Pack(id))
		for _, sealed := range []string{s.String(), packed} {
			got, ok := Open(sealed)
			if !strings.Contains(id, "_") &&
				(bare != id || !ok || got.Call != s.Call || got.Thoughts[0] != s.Thoughts[0]) {
				t.Fatalf("got %q %+v", bare, got)
			}
		}
	})
}
