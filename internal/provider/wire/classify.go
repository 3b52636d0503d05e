package wire

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/finis/finis/end"
)

// exactCodes name their cause, whatever the status and the message.
var exactCodes = byReason(map[end.Reason][]string{
	end.UsageLimit: {
		"insufficient_quota", "usage_limit_reached", "usage_not_included", "credit_balance_exhausted", "billing_not_active",
		"billing_hard_limit_reached", "organization_spend_limit_exceeded", "project_spend_limit_exceeded",
		"organization_usage_limit_exceeded", "enforced_spend_limit_reached", "contract_spend_limit_reached",
		"linked_organization_spend_limit_reached", "billing_error", "ServiceQuotaExceededException",
	},
	end.RateLimit: {"slow_down", "ramp_limit_exceeded"},
	end.Overloaded: {
		"overloaded_error", "server_is_overloaded", "capacity_exceeded", "UNAVAILABLE", "unavailable_error",
		"ServiceUnavailableException", "ModelNotReadyException",
	},
	end.ContextWindow: {"context_length_exceeded", "exceed_context_size_error"},
	end.Auth:          {"authentication_error", "invalid_api_key", "API_KEY_INVALID", "UNAUTHENTICATED"},
	end.Refusal: {
		"invalid_prompt", "bio_policy", "cyber_policy", "misalignment_policy_violation",
		"image_content_policy_violation", "content_policy_violation", "content_filter",
	},
	end.Timeout: {"timeout_error", "DEADLINE_EXCEEDED", "vector_store_timeout"},
	end.InvalidRequest: {
		"data_residency_mismatch", "invalid_image", "invalid_image_format", "invalid_base64_image", "invalid_image_url",
		"image_too_large", "image_too_small", "image_parse_error", "invalid_image_mode", "image_file_too_large",
		"unsupported_image_media_type", "empty_image_file", "failed_to_download_image", "image_file_not_found",
	},
})

func byReason(lists map[end.Reason][]string) map[string]end.Reason {
	m := map[string]end.Reason{}
	for reason, codes := range lists {
		for _, code := range codes {
			m[code] = reason
		}
	}
	return m
}

// broadCodes say no more than a status does. They stand in for one inside a stream.
var broadCodes = map[string]int{
	"invalid_request_error": 400, "INVALID_ARGUMENT": 400, "FAILED_PRECONDITION": 400,
	"permission_error": 403, "PERMISSION_DENIED": 403, "not_found_error": 404, "NOT_FOUND": 404, "request_too_large": 413,
	"rate_limit_error": 429, "rate_limit_exceeded": 429, "RESOURCE_EXHAUSTED": 429, "ThrottlingException": 429,
	"api_error": 500, "server_error": 500, "INTERNAL": 500,
}

// Phrases, in lower case, for causes that some provider gives no code for.
var (
	overflowPhrases = []string{
		"exceeds the context window", "prompt is too long", "input is too long", "prompt too long", "maximum context length",
		"context length is only", "reduce the length of the messages", "too large for model", "maximum prompt length",
		"longer than the model's context length", "exceeds the available context size", "context size has been exceeded",
		"exceed context limit", "exceeds the maximum number of tokens",
	}
	creditPhrases = []string{
		"reached your specified", "credit balance is too low", "prepayment credits are depleted", "insufficient balance",
		"all available credits", "any credits", "out of credits", "insufficient credits", "spending limit",
	}
	dailyPhrases = []string{"tokens per day", "requests per day", "per-day", "daily limit", "daily quota"}
	keyPhrases   = []string{"api key not valid", "incorrect api key", "api key expired"}
)

// Ending classifies the fault: by machine code, then by the messages known for
// its status, then by the status alone. Status is that of the HTTP answer, which
// may be 200, or zero if unknown. The header may be nil.
func (f *Fault) Ending(status int, h http.Header, now time.Time) end.Ending {
	if f.Stated.Reason != "" && !f.Stated.Finished() {
		return f.Stated
	}
	e := end.Ending{Reason: f.reason(f.EffectiveStatus(status), h), Source: end.FromProvider, Native: f.Native(), Param: f.param()}
	if e.Native == "" && f.Status != 0 {
		e.Native = strconv.Itoa(f.Status)
	}
	f.addTimes(&e, h, now)
	return e.Fill()
}

// EffectiveStatus is status if that is an error, or else the one that the body
// gives or implies, or zero.
func (f *Fault) EffectiveStatus(status int) int {
	if status >= 300 {
		return status
	}
	return cmp.Or(f.Status, broadCodes[f.Code], broadCodes[f.State], broadCodes[f.Type])
}

func (f *Fault) reason(status int, h http.Header) end.Reason {
	for _, code := range [...]string{f.Detail, f.Code, f.Type, f.State} {
		if reason, ok := exactCodes[code]; ok {
			return reason
		}
	}
	message := strings.ToLower(f.Message)
	says := func(phrases ...string) bool { return hasAny(message, phrases) }
	switch {
	case strings.Contains(f.Quota, "openrouter_in_flight_budget"):
		return end.RateLimit
	case status == http.StatusPaymentRequired:
		return end.UsageLimit
	case status == http.StatusTooManyRequests:
		return f.throttled(h, says)
	case status == http.StatusUnauthorized:
		return end.Auth
	case says(overflowPhrases...), says("input token count") && says("exceeds the maximum"):
		return end.ContextWindow
	case status < 500 && hasAny(quoted.ReplaceAllString(message, ""), creditPhrases):
		return end.UsageLimit
	case status == http.StatusForbidden && f.Moderated:
		return end.Refusal
	case status == http.StatusForbidden, status == http.StatusBadRequest && says(keyPhrases...):
		return end.Auth
	}
	return reasonOfStatus(status, f.Status == http.StatusBadGateway)
}

// quoted matches where a provider may echo the request. One caller's words must
// not set a route aside for everyone.
var quoted = regexp.MustCompile(`(^|[\s:=(\[])('[^']*'|"[^"]*")`)

func hasAny(message string, phrases []string) bool {
	return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(message, p) })
}

// throttled tells apart the four things that a 429 can mean.
func (f *Fault) throttled(h http.Header, says func(...string) bool) end.Reason {
	switch {
	case strings.Contains(f.Quota, "PerDay"):
		return end.UsageLimit
	case strings.Contains(f.Quota, "PerMinute"):
		return end.RateLimit
	case h.Get("Anthropic-Ratelimit-Unified-Status") == "rejected", says(creditPhrases...), says(dailyPhrases...):
		return end.UsageLimit
	case says("request too large"): // larger than a whole minute's allowance, so waiting cannot help
		return end.InvalidRequest
	case says("high demand"):
		return end.Overloaded
	}
	return end.RateLimit
}

// reasonOfStatus is the last resort. OpenRouter says that a model is down by a
// 502 that its body repeats; a proxy's bare 502 says nothing.
func reasonOfStatus(status int, modelDown bool) end.Reason {
	const groqCapacity, anthropicOverloaded, cloudflareTimeout = 498, 529, 524
	switch {
	case status == http.StatusServiceUnavailable, status == groqCapacity, status == anthropicOverloaded, modelDown:
		return end.Overloaded
	case status == http.StatusRequestTimeout, status == http.StatusGatewayTimeout, status == cloudflareTimeout:
		return end.Timeout
	case status >= 400 && status < 500 && status != http.StatusConflict:
		return end.InvalidRequest
	}
	return end.Error
}
