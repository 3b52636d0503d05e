package wire

import (
	"regexp"
	"strings"
	"sync"
)

// This file is what providers say when they fail. It draws on the vendors' documentation, on the lists that Pi,
// OpenCode and LiteLLM keep, and on public bug reports.

// A sign is one way of telling a problem: by any of some machine codes, or by a pattern in the message.
type sign struct {
	problem Problem
	// codes are separated by spaces.
	codes string
	// pattern is matched against the message in lower case, with single spaces.
	pattern string
	scope   scope
}

// A scope says which errors a sign's pattern is looked for in.
type scope uint8

const (
	// rejections are errors that may be about the request: any but a 401, 402 or 429. Some servers reject with a 500.
	rejections scope = iota
	// accounts are any error, less what its message quotes. These problems set a route aside for everyone, so a
	// caller must not be able to cause one by having its own words echoed.
	accounts
	// throttles are errors with status 429 or 413.
	throttles
)

// signs is in order: the first that fits decides. Codes come before wording, except where a provider is known to
// give a misleading code.
var signs = []sign{
	// Alibaba gives OpenAI's code for a spent balance to its limit on tokens a minute.
	{problem: throttled, scope: throttles, pattern: `(^|[^e] )allocated quota exceeded|error-code#token-limit`},
	// OpenAI and Groq give the code of a rate limit to a request that a whole minute's allowance cannot cover.
	{problem: requestOverAllowance, scope: throttles, pattern: `request too large for`},
	// Groq gives the code of a full context to a ceiling that is too high.
	{problem: ceilingTooHigh, pattern: "tokens`? must be less than or equal to `?\\d"},

	{problem: noCredit, codes: `insufficient_quota credit_balance_exhausted billing_not_active billing_error
		billing_hard_limit_reached exceeded_current_quota_error insufficient_balance_error insufficient_user_quota
		Arrearage PrepaidBillOverdue PostpaidBillOverdue 1008 1113`},
	{problem: quotaSpent, codes: `usage_limit_reached usage_not_included organization_spend_limit_exceeded
		project_spend_limit_exceeded organization_usage_limit_exceeded enforced_spend_limit_reached
		contract_spend_limit_reached linked_organization_spend_limit_reached ServiceQuotaExceededException
		access_terminated_error AllocationQuota.FreeTierOnly GoUsageLimitError FreeUsageLimitError
		1304 1308 1309 1310 1316 1317 1318 1319 1320 1321 2056`},
	{problem: throttled, codes: `slow_down ramp_limit_exceeded limit_requests limit_burst_rate 1302 1303`},
	{problem: overloaded, codes: `overloaded_error server_is_overloaded capacity_exceeded UNAVAILABLE unavailable_error
		ServiceUnavailableException ModelNotReadyException engine_overloaded_error service_tier_capacity_exceeded
		1305 1312`},
	{problem: badCredential, codes: `authentication_error invalid_api_key API_KEY_INVALID UNAUTHENTICATED
		UnrecognizedClientException ExpiredTokenException`},
	{problem: filtered, codes: `invalid_prompt bio_policy cyber_policy misalignment_policy_violation content_filter
		image_content_policy_violation content_policy_violation data_inspection_failed DataInspectionFailed
		1026 1027 1301`},
	{problem: timedOut, codes: `timeout_error DEADLINE_EXCEEDED vector_store_timeout ModelTimeoutException`},
	{problem: transientFailure, codes: `ModelErrorException ModelStreamErrorException InternalServerException`},
	{problem: noSuchModel, codes: `model_not_found model_decommissioned model_not_available invalid_model
		unknown_model DeploymentNotFound ResourceNotFoundException model_terms_required Model.AccessDenied 1211 1311`},
	{problem: unsupportedLocation, codes: `unsupported_country_region_territory`},
	{problem: unparsedToolCall, codes: `tool_use_failed`},
	{problem: badInput, codes: `data_residency_mismatch invalid_image invalid_image_format invalid_base64_image
		invalid_image_url image_too_large image_too_small image_parse_error invalid_image_mode image_file_too_large
		unsupported_image_media_type empty_image_file failed_to_download_image image_file_not_found
		previous_response_not_found`},

	{problem: promptTooLong,
		codes: `context_length_exceeded exceed_context_size_error model_context_window_exceeded 1261`,
		pattern: either(
			`exceeds? (the )?context (window|limit)`,                            // OpenAI, Anthropic
			`(prompt|input) (is )?too long`,                                     // Anthropic, Bedrock, Ollama, Z.ai
			`maximum (context|prompt) length|context length is only`,            // vLLM, DeepSeek, OpenRouter, xAI
			`longer than the (model's context|maximum model) length`,            // Together, vLLM
			`reduce the length of the messages`,                                 // Groq
			`input tokens exceeds maximum length`,                               // Nova
			`too large for model`,                                               // Mistral
			`exceeds the available context size|context size has been exceeded`, // llama.cpp
			`greater than the context length|context length of only`,            // LM Studio
			`input length.* exceeds.* context length`,                           // Ollama, Hugging Face
			`exceeded model token limit`,                                        // Kimi
			`prompt exceeds max length`,                                         // Z.ai
			`tokens in request more than max tokens allowed`,                    // Z.ai
			`range of input length should be`,                                   // Qwen
			`context window exceed|context[_ ]length[_ ]exceeded`,               // MiniMax, LiteLLM
			`exceeds the maximum number of tokens`,                              // Google
			`input token count.* exceeds the maximum`,                           // Google
			`exceeds (the )?maximum allowed input length|but the configured context size is`,
			`prompt token count of \d+ exceeds the limit`, // GitHub Copilot
			`messages have \d+ tokens, which exceeds`,     // Perplexity
		)},

	{problem: creditTooLowForRequest, scope: accounts, pattern: `can only afford \d|prompt tokens limit exceeded`},
	{problem: noCredit, scope: accounts, pattern: either(
		`credit balance is too low|prepayment credits are depleted|insufficient (account )?(balance|credits)|余额不足`,
		`all available credits|any credits|out of credits|payment is past due|account is in good standing`,
	)},
	{problem: quotaSpent, scope: accounts, pattern: either(
		`reached your specified|spending limit|key limit exceeded|free allocated quota exceeded`,
		`reached your (\w+ )?usage limit|usage limit (reached|exceeded)`, // Ollama's cloud, Kimi, Z.ai, MiniMax
	)},
	{problem: quotaSpent, scope: throttles, pattern: `(tokens|requests) per day|per-day|daily (limit|quota)|\btpd\b`},
	{problem: overloaded, scope: throttles, pattern: either(
		`high demand|currently overloaded|capacity exceeded`,
		`^resource exhausted\. please try again later`, // Vertex's shared capacity
	)},
	{problem: badCredential, pattern: `api key not valid|incorrect api key|api key expired`},
	{problem: unsupportedLocation, scope: accounts, pattern: either(
		`user location is not supported|country, region, or territory not supported`,
		`not available in your region|not allowed from unsupported countries`,
	)},
	{problem: noSuchModel, scope: accounts, pattern: either(
		`^model: \S+$|^(the )?model \S* ?(was |is )?(not found|does not exist)|^models/\S+ is not found`,
		`^invalid model\b|^unknown model|^model not exist|^not found the model|is not a valid model id`,
		`no models loaded|failed to load model`,                       // LM Studio
		`no (allowed providers|endpoints found) (are available )?for`, // OpenRouter
		`has been decommissioned|model identifier is invalid|on-demand throughput isn`,
		`don't have access to the model|invalid params, unknown model`,
	)},
	{problem: wantsResponses, pattern: either(
		// The path alone says nothing: agents and proxies name the address of any call that failed.
		`\b((supported|available) (only )?(in|on|via)|use) (the )?\W{0,2}v1/responses`,
		`is not a chat model|chatcompletion operation does not work`,
	)},
	{problem: modelLacksFeature, pattern: either(
		`does not support (tools|images|vision)|no endpoints found that support|is not a multimodal model`,
		`tool choice requires --enable-auto-tool-choice|tool calling\W* is not supported|image input is not supported`,
	)},
	{problem: outputBlocked, pattern: `output blocked by content filtering policy`},
	{problem: filtered, pattern: either(
		`content exists risk`, // DeepSeek
		`considered high risk|may contain inappropriate content|(in|out)put new_sensitive`, // Kimi, Qwen, MiniMax
		`content violates usage guidelines`,                                                // xAI
	)},
	{problem: unparsedToolCall, pattern: `error parsing tool call|failed to call a function`}, // Ollama, Groq

	{problem: ceilingTooHigh, pattern: either(
		`range of max_\w*tokens|maximum allowed number of output tokens|supports at most \d+ completion tokens`,
		`maximum tokens you requested exceeds the model limit|tokens=\d+ cannot be greater than max_model_len`,
	)},
	{problem: wantsMaxCompletionTokens, pattern: `use \W?max_completion_tokens\W? instead`},
	{problem: forcedToolWhileReasoning, pattern: either(
		`tool_choice.{0,80}(in thinking mode|incompatible with thinking)`, // Qwen, Kimi
		`thinking mode does not support this tool_choice|thinking may not be enabled when tool_choice`,
	)},
	{problem: noNamedTool, pattern: `invalid tool_choice type`}, // LM Studio
	{problem: wantsSignedCalls, pattern: `missing a thought_signature`},
	{problem: wantsThinkingBlock, pattern: `expected \Wthinking\W or \Wredacted_thinking`},
	{problem: staleReasoning, codes: `invalid_encrypted_content`, pattern: either(
		`encrypted content.{0,80} could not be verified|(corrupted|invalid) thought signature`,
		`invalid \W?(signature|data)\W? in \W?(redacted_)?thinking`,
	)},
	{problem: wantsTextContent, pattern: either(
		`content\W? (field )?must be a string|invalid message content type|content\W+expected a string`,
		`content\W+(str\W+)?input should be a valid string|content: invalid type: (sequence|null), expected a string`,
	)},
	{problem: noAdaptiveThinking, pattern: either(
		`adaptive thinking is not supported|thinking.type.adaptive\W* is not supported`,
		`thinking\S*: input (tag \Wadaptive|should be \Wenabled\W or \Wdisabled)`,
	)},
	{problem: noThinkingBudget, pattern: `thinking.type.enabled\W* is not supported`},
	{problem: alwaysReasons, pattern: either(
		`thinking.type.disabled\W* is not supported|reasoning is mandatory|only works in thinking mode`,
	)},
	{problem: cannotReason, pattern: either(
		`does not support (thinking|reasoning)\b|thinking is not (supported|enabled) (by|for)`,
	)},
	{problem: noEncryptedReasoning, pattern: `encrypted.content\W* is not supported`},
	{problem: wantsReasoningBack, pattern: either(
		`reasoning_content.{0,40}(must be passed back|is missing)|missing \W?reasoning_content`,
	)},
	{problem: noDeveloperRole, pattern: either(
		`(role|variant|tag)\W{1,4}developer|developer\W{0,2} is not one of|does not support \Wdeveloper`,
		`unexpected message role|incorrect role information`, // Qwen's template, Z.ai
	)},
	{problem: noSystemRole, pattern: either(
		`system role not supported|developer instruction is not enabled`, // Gemma
		`role\W? does not support \Wsystem|only user and assistant roles are supported`,
	)},
	{problem: rolesMustAlternate, pattern: either(
		`(roles|message\(s\)) (must|should) alternate|roles should be alternating`, // templates, Perplexity
		`unexpected role \W(user|system)\W after role \W(tool|assistant)`,          // Mistral
		`does not support successive user or assistant messages`,                   // DeepSeek
	)},
	{problem: systemNotFirst, pattern: either(
		`system message must be at the beginning|roles are supported, got system`, // Qwen's and Mistral's templates
		`invalid chat setting|invalid message role: system`,                       // MiniMax
		`unexpected role \Wsystem|role \Wsystem\W is not supported|role\W+input should be \Wuser\W or \Wassistant`,
	)},
	{problem: wantsPrefix, pattern: `assistant with prefix true|prefix mode on`},
	{problem: wantsShortCallIDs, pattern: either(
		`tool call id.* length of 9|call ids should be alphanumeric strings with length 9`,
	)},
	{problem: strictToolsTooComplex, pattern: either(
		`compiled grammar is too large|too complex for compilation|too many strict tools`,
		`too many (optional parameters|parameters with union types)`,
	)},
	{problem: unknownBeta, pattern: `for the \Wanthropic.beta\W header`},
	{problem: badEffort, pattern: either(
		`(effort|think value|thinking.level).{0,160}(supported (values|levels)|must be|should be|one of)`,
		`does not support effort level|invalid (reasoning.)?effort|invalid reasoning value`,
		`thinking level \w+ is not supported`,
		`effort\W? does not support \W\w+\W with|\W(none|minimal|xhigh|max)\W is not supported with`,
	)},
	{problem: unknownField, pattern: either(
		`(unsupported|unknown|unrecognized|unexpected) (request )?(parameter|field|argument|name|key|propert)`,
		`extra (inputs|fields|parameters)|extra_forbidden|additional properties|is unsupported|is deprecated`,
		`not supported|does not support|doesn't support|not permitted|only \S+ is allowed|cannot both be specified`,
	)},
}

func either(patterns ...string) string { return strings.Join(patterns, "|") }

// broadCodes say no more than a status does. They stand in for one inside a stream.
var broadCodes = map[string]int{
	"invalid_request_error": 400, "INVALID_ARGUMENT": 400, "FAILED_PRECONDITION": 400, "ValidationException": 400,
	"permission_error": 403, "PERMISSION_DENIED": 403, "AccessDeniedException": 403,
	"not_found_error": 404, "NOT_FOUND": 404, "request_too_large": 413,
	"rate_limit_error": 429, "rate_limit_exceeded": 429, "RESOURCE_EXHAUSTED": 429, "ThrottlingException": 429,
	"api_error": 500, "server_error": 500, "INTERNAL": 500,
	// MiniMax gives these inside a 200.
	"1002": 429, "1039": 429, "1004": 401, "2049": 401, "2013": 400,
}

// sizePatterns find the token counts in a message. The first that fits is taken.
var sizePatterns = compileLazily(
	`exceed context limit: (?P<input>\d+) \+ (?P<output>\d+) > (?P<limit>\d+)`,
	`too long: (?P<input>\d+) tokens > (?P<limit>\d+)`,
	`max_tokens: (?P<output>\d+) > (?P<limit>\d+)`,
	`length is (?P<limit>\d+) tokens.*\((?P<input>\d+) in (the messages|your prompt)[,;] (?P<output>\d+) (in|for) the`,
	`length is (?P<limit>\d+) tokens.*about (?P<total>\d+) tokens \(.*?(?P<output>\d+) in the output`,
	`too large: (?P<output>\d+)\..*length is (?P<limit>\d+) tokens and your request has (?P<input>\d+)`,
	`length is (?P<limit>\d+) tokens.*requested (?P<output>\d+) output .* contains (?P<input>\d+) input`,
	`length is (?P<limit>\d+) tokens.*requested (?P<output>\d+) output tokens`,
	`length of (?P<limit>\d+) tokens.*: (?P<input>\d+) tokens from the input messages and (?P<output>\d+) tokens`,
	`(context|prompt) length is (?P<limit>\d+).*?(resulted in|request has|request contains) (?P<input>\d+)`,
	`input token count \((?P<input>\d+)\).* allowed \((?P<limit>\d+)`,
	`request \((?P<input>\d+) tokens\) exceeds the available context size \((?P<limit>\d+)`,
	`contains (?P<input>\d+) tokens.*too large for model with (?P<limit>\d+)`,
	`model token limit: (?P<limit>\d+) \(requested: (?P<input>\d+)`,
	`tokens limit exceeded: (?P<input>\d+) > (?P<limit>\d+)`,
	`limit:? (?P<limit>\d+), requested:? (?P<input>\d+)`,
	"(\\[1, ?|equal to `?|at most |model limit of |max_total_tokens=|max_model_len=|can only afford )(?P<limit>\\d+)",
)

// stockPhrases are fixed sentences by which agents know how to recover: they drop an image, mend their history or
// stop trying. A provider's error that has one gets it back in finis's message. They admit no text but digits.
var stockPhrases = compileLazily(
	// Claude Code
	"(?i)invalid `?(signature|data)`? in `?(redacted_)?thinking`? block",
	"(?i)`?thinking`? or `?redacted_thinking`? blocks in the latest assistant message cannot be modified",
	`(?i)bound to a different conversation|not created in this conversation`,
	`(?i)image exceeds \d+ MB maximum(: \d+ bytes > \d+ bytes)?|could not process image`,
	`(?i)at least one of the image dimensions exceed max allowed size( for many-image requests)?: \d+ pixels`,
	`(?i)a maximum of \d+ PDF pages may be provided|the PDF specified (is password protected|was not valid)`,
	`(?i)too much media`,
	"(?i)`tool_use` ids (were found without `tool_result` blocks immediately after|must be unique)",
	"(?i)unexpected `tool_use_id` found in `tool_result` blocks",
	`(?i)text content blocks must (be non-empty|contain non-whitespace text)`,
	`(?i)(extra usage is|usage credits are) required for long context`,
	`(?i)this organization has been disabled|web search is not enabled for this organization`,
	`(?i)input_schema does not support oneOf, allOf, or anyOf at the top level`,
	`(?i)extra inputs are not permitted|does not support assistant message prefill`,
	// Codex
	`(?i)the image data you provided does not represent a valid image`,
	// Gemini CLI
	`(?i)request contains an invalid argument|maximum schema depth exceeded`,
)

// compileLazily spares a program that meets no error the time and the memory.
func compileLazily(patterns ...string) func() []*regexp.Regexp {
	return sync.OnceValue(func() []*regexp.Regexp {
		compiled := make([]*regexp.Regexp, len(patterns))
		for i, p := range patterns {
			if p != "" {
				compiled[i] = regexp.MustCompile(p)
			}
		}
		return compiled
	})
}
