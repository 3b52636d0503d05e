package end

// A Code is finis's own machine code. It narrows a reason.
type Code string

// Codes for a call that finis refused without asking a provider.
const (
	TooManyStopSequences Code = "too_many_stop_sequences"
	UnsupportedParameter Code = "unsupported_parameter"
	MissingParameter     Code = "missing_parameter"
	UnknownModel         Code = "unknown_model"
	UnknownPath          Code = "unknown_path"
	RequestTooLarge      Code = "request_too_large"
	RequestTooDeep       Code = "request_too_deep"
	MalformedRequest     Code = "malformed_request"
	UnpricedModel        Code = "unpriced_model"
	InvalidKey           Code = "invalid_key"
	ModelNotAllowed      Code = "model_not_allowed"
	RequestsPerMinute    Code = "requests_per_minute"
	TooManyCalls         Code = "too_many_calls"
	BudgetSpent          Code = "budget_spent"
	BudgetHeld           Code = "budget_held"
	KeyExpired           Code = "key_expired"
	TokensPerMinute      Code = "tokens_per_minute"
	GatewayBusy          Code = "gateway_busy"
	InternalAuthority    Code = "internal_authority"
	InternalAccounting   Code = "internal_accounting"
	InternalRouting      Code = "internal_routing"
)

// Codes for a call that went wrong on the way.
const (
	ConnectTimeout    Code = "connect_timeout"
	FirstByteTimeout  Code = "first_byte_timeout"
	FirstTokenTimeout Code = "first_token_timeout"
	IdleTimeout       Code = "idle_timeout"
	BufferedTimeout   Code = "buffered_timeout"
	NoCredentials     Code = "no_credentials"
	BadCertificate    Code = "bad_certificate"
	SlowCaller        Code = "slow_caller"
	ResponseTooLarge  Code = "response_too_large"
	MalformedResponse Code = "malformed_response"
	WrongDialect      Code = "wrong_dialect"
	MalformedToolCall Code = "malformed_tool_call"
	EmptyAnswer       Code = "empty_answer"
	ModelUnavailable  Code = "model_unavailable"
	InternalError     Code = "internal_error"
)

// Codes for an agent's turn.
const (
	AgentMissing    Code = "agent_missing"
	AgentSignedOut  Code = "agent_signed_out"
	AgentNotStarted Code = "agent_not_started"
	TurnTimeout     Code = "turn_timeout"
	DaemonCrashed   Code = "daemon_crashed"
	OutputLost      Code = "output_lost"
	SetupFailed     Code = "setup_failed"
	RepeatedCall    Code = "repeated_call"
	NoProgress      Code = "no_progress"
)

// Codes for an answer that a user of the Go client rejected.
const (
	CheckFailed   Code = "check_failed"
	InvalidOutput Code = "invalid_output"
)

var codeSummaries = map[Code]string{
	CheckFailed:          "Rejected by the caller's check",
	InvalidOutput:        "Invalid output",
	NoCredentials:        "No credentials for the provider",
	AgentMissing:         "The agent is not installed",
	AgentSignedOut:       "The agent is signed out",
	AgentNotStarted:      "The agent did not start",
	TurnTimeout:          "Timed out: the turn ran past its limit",
	OutputLost:           "finis could not keep what the agent wrote",
	SetupFailed:          "The set-up command failed",
	RepeatedCall:         "Stuck: the same tool call kept failing",
	NoProgress:           "Stuck: no progress",
	UnsupportedParameter: "Unsupported parameter",
	MissingParameter:     "Missing parameter",
	UnknownModel:         "Unknown model",
	UnknownPath:          "Unknown path",
	RequestTooLarge:      "Request too large",
	RequestTooDeep:       "Request nested too deeply",
	MalformedRequest:     "Malformed request",
	UnpricedModel:        "The model has no price, and the key has a budget",
	InvalidKey:           "Missing, unknown or revoked finis key",
	ModelNotAllowed:      "The key may not use this model",
	RequestsPerMinute:    "The key's requests a minute are used up",
	TooManyCalls:         "The key has too many calls at once",
	KeyExpired:           "The finis key has expired",
	TokensPerMinute:      "The key's tokens a minute are used up",
	GatewayBusy:          "finis has no memory free for this call",
	BudgetHeld:           "Budget held by calls in flight",
	InternalAuthority:    "finis could not check the key",
	InternalAccounting:   "finis could not write its ledger",
	InternalRouting:      "finis could not route the call",
	ConnectTimeout:       "Timed out connecting to the provider",
	FirstByteTimeout:     "Timed out waiting for the first byte",
	FirstTokenTimeout:    "Timed out waiting for the first token",
	IdleTimeout:          "Timed out: the answer stalled",
	BufferedTimeout:      "Timed out waiting for the whole answer",
	BadCertificate:       "The provider's TLS certificate is not trusted",
	SlowCaller:           "Timed out: the caller was too slow",
	ResponseTooLarge:     "The provider's answer is too large",
	MalformedResponse:    "The provider's answer is malformed",
	WrongDialect:         "The provider answered in another dialect",
	MalformedToolCall:    "The model wrote a malformed tool call",
	EmptyAnswer:          "The provider's answer is empty",
	ModelUnavailable:     "This route cannot serve the model, or a request of this size",
	InternalError:        "finis failed inside",
}
