package wire

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
)

func diagnosed(status int, body string) (Fault, end.Ending) {
	f := ParseFault([]byte(body))
	e := f.Ending(status, nil, now)
	return f, e
}

func said(message string) string { return fmt.Sprintf(`{"error":{"message":%q}}`, message) }

// The messages are as the servers word them, with other names and numbers.
func TestWhatEachServerSays(t *testing.T) {
	for _, c := range []struct {
		name   string
		status int
		body   string
		want   Problem
	}{
		{"vLLM/full", 400,
			said("This model's maximum context length is 800 tokens. However, your request has 900 input tokens."),
			promptTooLong},
		{"vLLM/no model", 404, said("The model `x` does not exist."), noSuchModel},
		{"vLLM/no tools", 400, said(`"auto" tool choice requires --enable-auto-tool-choice to be set`),
			modelLacksFeature},
		{"OpenAI/only Responses", 404,
			said("This model is only supported in v1/responses and not in v1/chat/completions."), wantsResponses},
		{"OpenAI/tools need Responses", 400,
			said("Function tools with reasoning_effort are not supported here. Please use /v1/responses instead."),
			wantsResponses},
		{"Codex/the address of a timeout", 504, said("request timed out, url: http://host/v1/responses"), Unrecognized},
		{"a proxy/the address of a failure", 502, said("POST /v1/responses failed upstream"), Unrecognized},
		{"a proxy/no such address", 404, said("Cannot POST /v1/responses"), noSuchModel},
		{"Ollama/full", 400, said("the input length exceeds the context length"), promptTooLong},
		{"Ollama/quota", 429, `{"error":"you (ann) have reached your session usage limit, please wait"}`, quotaSpent},
		{"Ollama/unpaid", 403, said("your subscription payment is past due. update your payment method"), noCredit},
		{"Ollama/no model", 404, said(`model "x" not found, try pulling it first`), noSuchModel},
		{"Ollama/bad call", 500, said("error parsing tool call: raw='x'"), unparsedToolCall},
		{"LM Studio/full", 400, `{"error":"The number of tokens to keep is greater than the context length"}`,
			promptTooLong},
		{"LM Studio/no model", 400, said("No models loaded. Please load a model."), noSuchModel},
		{"DeepSeek/quota", 402, said("Insufficient Balance"), noCredit},
		{"DeepSeek/no model", 400, said("Model Not Exist"), noSuchModel},
		{"DeepSeek/refusal", 400, said("Content Exists Risk"), filtered},
		{"Kimi/full", 400, said("Your request exceeded model token limit: 262144 (requested: 300000)"), promptTooLong},
		{"Kimi/quota", 403, typed("exceeded_current_quota_error"), noCredit},
		{"Kimi/no model", 404, said("Not found the model x or Permission denied"), noSuchModel},
		{"Kimi/refusal", 400, said("The request was rejected because it was considered high risk"), filtered},
		{"Kimi/busy", 429, typed("engine_overloaded_error"), overloaded},
		{"GLM/full", 400, coded("1261"), promptTooLong},
		{"GLM/quota", 429, coded("1308"), quotaSpent},
		{"GLM/no credit", 429, coded("1113"), noCredit},
		{"GLM/concurrency", 429, coded("1302"), throttled},
		{"GLM/no model", 400, coded("1211"), noSuchModel},
		{"GLM/refusal", 400, coded("1301"), filtered},
		{"Qwen/full", 400, said("Range of input length should be [1, 129024]"), promptTooLong},
		{"Qwen/unpaid", 400, coded("Arrearage"), noCredit},
		{"Qwen/tokens a minute", 429, `{"error":{"code":"insufficient_quota","message":"Allocated quota exceeded"}}`,
			throttled},
		{"Qwen/free tier", 429, said("Free allocated quota exceeded."), quotaSpent},
		{"Qwen/refusal", 400, coded("data_inspection_failed"), filtered},
		{"MiniMax/full", 400, said("invalid params, context window exceeds limit (2013)"), promptTooLong},
		{"MiniMax/no credit in a 500", 500, said("insufficient balance (1008)"), noCredit},
		{"MiniMax/no credit in a 200", 200, `{"base_resp":{"status_code":1008,"status_msg":"x"}}`, noCredit},
		{"MiniMax/refusal", 422, said("input new_sensitive (1026)"), filtered},
		{"Mistral/no model", 400, `{"object":"error","message":"Invalid model: x","type":"invalid_model"}`,
			noSuchModel},
		{"Mistral/busy", 429, typed("service_tier_capacity_exceeded"), overloaded},
		{"Groq/allowance", 413,
			said("Request too large for model `x` on tokens per minute (TPM): Limit 6000, Requested 9000"),
			requestOverAllowance},
		{"Groq/retired", 400, coded("model_decommissioned"), noSuchModel},
		{"Groq/bad call", 400, coded("tool_use_failed"), unparsedToolCall},
		{"xAI/refusal", 403, `{"code":"No permission","error":"Content violates usage guidelines."}`, filtered},
		{"Perplexity/full", 400, said("Messages have 9000 tokens, which exceeds the max limit of 8192 tokens."),
			promptTooLong},
		{"Perplexity/quota", 401, typed("insufficient_quota"), noCredit},
		{"OpenRouter/small balance", 402, said("Prompt tokens limit exceeded: 69120 > 36608."), creditTooLowForRequest},
		{"OpenRouter/no model", 400, said("x is not a valid model ID"), noSuchModel},
		{"OpenRouter/no endpoint", 404, said("No endpoints found that support tool use."), modelLacksFeature},
		{"OpenRouter/its provider's", 400,
			`{"error":{"metadata":{"raw":"{\"error\":{\"code\":\"1301\",\"message\":\"x\"}}"}}}`, filtered},
		{"OpenAI/allowance", 429,
			said("Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 40000."),
			requestOverAllowance},
		{"OpenAI/location", 403, coded("unsupported_country_region_territory"), unsupportedLocation},
		{"OpenAI/a stored item", 404, said("Item with id 'rs_1' not found."), Unrecognized},
		{"Azure/no deployment", 404, coded("DeploymentNotFound"), noSuchModel},
		{"Google/location", 400, said("User location is not supported for the API use."), unsupportedLocation},
		{"Anthropic/blocked", 400, said("Output blocked by content filtering policy"), outputBlocked},
		{"Bedrock/model failed", 424, typed("ModelErrorException"), transientFailure},
		{"a reseller/no credit", 401, `{"error":{"type":"authentication_error","message":"Insufficient balance"}}`,
			noCredit},
		{"a firewall", 403, "<!DOCTYPE html><title>Blocked</title>", firewall},
		{"an echo of the caller", 400, said("Invalid value: 'user location is not supported'"), Unrecognized},
		{"a value out of range", 400, `{"error":{"param":"temperature","message":"decimal above maximum"}}`,
			Unrecognized},
	} {
		t.Run(c.name, func(t *testing.T) {
			if f, e := diagnosed(c.status, c.body); f.Diagnosis.Problem != c.want {
				t.Errorf("got problem %d (%s), want %d", f.Diagnosis.Problem, e.Summary, c.want)
			}
		})
	}
}

func TestOnlyAMissingModelCountsAgainstTheRoute(t *testing.T) {
	for body, want := range map[string]bool{
		said("Request too large for x: Limit 1, Requested 2"): true,
		said("You can only afford 900"):                       true,
		coded("model_not_found"):                              false,
		said("Insufficient credits"):                          false,
	} {
		if _, e := diagnosed(429, body); AboutOneRequest(e) != want {
			t.Errorf("%s: %+v", body, e)
		}
	}
}

func TestAmazonNamesItsErrorInAHeader(t *testing.T) {
	e := classify(400, `{"message":"x"}`, "X-Amzn-ErrorType", "aws#ServiceQuotaExceededException:http://internal")
	if e.Reason != end.UsageLimit || e.Native != "ServiceQuotaExceededException" {
		t.Errorf("%#v", e)
	}
}

func TestAResetThatIsOnlyInTheBody(t *testing.T) {
	for body, want := range map[string]time.Duration{
		said("Rate limit reached on tokens per day (TPD). Please try again " +
			"in 7m12.5s."): 433 * time.Second,
		said("Daily limit reached. Resets in 2 hours " +
			"5 minutes."): 125 * time.Minute,
		said("Usage limit reached for 5 hour. Your limit will reset at " +
			"2027-01-02 23:00:00"): 3 * time.Hour,
		said("usage limit exceeded, resets at " +
			"2027-01-02T16:00:00Z (2056)"): 4 * time.Hour,
		`{"error":{"type":"usage_limit_reached",` +
			`"resets_in_seconds":600}}`: 10 * time.Minute,
		`{"error":{"message":"free-models-per-day",` +
			`"metadata":{"headers":{"X-RateLimit-Reset":"1798898400000"}}}}`: 2 * time.Hour,
	} {
		if _, e := diagnosed(429, body); e.Reason != end.UsageLimit || e.Next != end.Wait ||
			e.ResetsAt.Sub(now) != want {
			t.Errorf("%s: %#v", body, e)
		}
	}
}

func TestAMessageHasTheNumbersAndTheAgentsWords(t *testing.T) {
	const ceiling = "input length and `max_tokens` exceed context limit: 70000 + 32000 > 100000"
	for _, c := range []struct {
		name, said string
		caller     llm.Dialect
		want       string
	}{
		{"Anthropic's ceiling", ceiling + ", decrease it", llm.Anthropic, ceiling},
		{"DeepSeek's", "maximum context length is 100000 tokens. However, you requested 102000 tokens " +
			"(70000 in the messages, 32000 in the completion).", llm.Anthropic, ceiling},
		{"vLLM's", "'max_tokens' is too large: 32000. This model's maximum context length is 100000 tokens and " +
			"your request has 70000 input tokens", llm.Anthropic, ceiling},
		{"OpenRouter's", "maximum context length is 100000 tokens. However, you requested about 102000 tokens " +
			"(60000 of text input, 10000 of tool input, 32000 in the output).", llm.Anthropic, ceiling},
		{"the same to Pi", ceiling, llm.Chat, "exceeds the context window"},
		{"a full context", "The input token count (9) exceeds the maximum number of tokens allowed (8).", llm.Anthropic,
			"prompt is too long: 9 tokens > 8 maximum"},
		{"adaptive thinking", "adaptive thinking is not supported on this model", llm.Anthropic,
			"capability_rejected: thinking_type:adaptive"},
		{"effort", "This model does not support the effort parameter.", llm.Anthropic,
			"capability_rejected: effort_unsupported"},
		{"a beta", "Unexpected value(s) `new-2026-01-02` for the `anthropic-beta` header.", llm.Anthropic,
			"Unexpected value(s) `new-2026-01-02` for the `anthropic-beta` header"},
		{"credit", "Your credit balance is too low", llm.Anthropic, "Your credit balance is too low"},
		{"an image", "image exceeds 5 MB maximum", llm.Anthropic, "image exceeds 5 MB maximum"},
		{"nothing known", "no", llm.Chat, "Invalid request (from the provider: status 400, request id req_1)"},
	} {
		t.Run(c.name, func(t *testing.T) {
			fault, e := diagnosed(400, said("CANARY "+c.said+" CANARY"))
			f := Failure{Ending: e, Status: http.StatusBadRequest, Diagnosis: fault.Diagnosis, RequestID: "req_1"}
			got := f.Message(c.caller)
			falselyTooLong := c.want == ceiling && strings.Contains(got, "too long")
			if !strings.Contains(got, c.want) || strings.Contains(strings.ToUpper(got), "CANARY") || falselyTooLong {
				t.Error(got)
			}
		})
	}
}

func FuzzAMessageQuotesNothing(f *testing.F) {
	f.Add("Unknown parameter: 'store' ", " Supported values are: 'low'")
	f.Add("image exceeds 5 MB maximum", "")
	f.Add("Unexpected value(s) `", "` for the `anthropic-beta` header")
	f.Fuzz(func(t *testing.T, before, after string) {
		fault := Fault{Message: before + " CANARY words " + after}
		failure := Failure{Ending: fault.Ending(400, nil, now)}
		failure.Diagnosis = fault.Diagnosis
		if got := failure.Message(llm.Anthropic); strings.Contains(strings.ToLower(got), "canary words") {
			t.Fatal(got)
		}
	})
}
