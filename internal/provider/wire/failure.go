package wire

import (
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/llm"
)

// A Failure is an ending that the caller gets as an error.
type Failure struct {
	Ending end.Ending
	// Status is the provider's HTTP status, or zero if it gave none.
	Status int
	// Detail says more than the summary, in finis's own words.
	Detail string
	// Relayed is the provider's own message, if the provider is set to relay it.
	// Only [Failure.Message] shows it.
	Relayed string
	// Dialect is that of the provider that gave Ending.Native, or empty.
	Dialect llm.Dialect
}

// Refuse returns finis's own refusal of a request that must change.
func Refuse(code end.Code, param, detail string) *Failure {
	e := end.Ending{Reason: end.InvalidRequest, Source: end.FromFinis, Code: code, Param: param}
	return &Failure{Ending: e.Fill(), Detail: detail}
}

// Unsupported refuses a parameter that cannot be honoured, nor dropped without
// changing the meaning.
func Unsupported(param, why string) *Failure { return Refuse(end.UnsupportedParameter, param, why) }

// Malformed refuses a request that is not valid in its own dialect.
func Malformed(param, why string) *Failure { return Refuse(end.MalformedRequest, param, why) }

// Error is free of content.
func (f *Failure) Error() string {
	text := f.Ending.Summary
	if f.Ending.Reason == end.ContextWindow {
		// Agents compact when they read one of these phrases.
		text += ": prompt is too long, and exceeds the context window (maximum context length)"
	}
	if f.Detail != "" {
		text += " (" + f.Detail + ")"
	}
	return text
}

// Message is the text of the error that the caller gets.
func (f *Failure) Message() string {
	if f.Relayed != "" {
		return f.Error() + ". The provider said: " + f.Relayed
	}
	return f.Error()
}

// statusClientClosed is nginx's status for a caller that hung up.
const statusClientClosed = 499

// DefaultStatus is the status for a dialect whose SDKs and agents need no
// other: the provider's own 4xx, or else one that fits the reason.
func (f *Failure) DefaultStatus() int {
	if f.Status >= 400 && f.Status < 500 {
		return f.Status
	}
	switch f.Ending.Code {
	case end.UnknownModel, end.UnknownPath:
		return http.StatusNotFound
	case end.RequestTooLarge:
		return http.StatusRequestEntityTooLarge
	case end.ModelNotAllowed:
		return http.StatusForbidden
	case end.SlowCaller:
		return http.StatusRequestTimeout
	case end.BudgetHeld:
		return http.StatusTooManyRequests
	case end.InternalAuthority, end.InternalAccounting:
		return http.StatusServiceUnavailable
	case end.InternalRouting, end.InternalError:
		return http.StatusInternalServerError
	}
	switch f.Ending.Reason {
	case end.InvalidRequest, end.ContextWindow, end.Refusal, end.MaxTokens:
		return http.StatusBadRequest
	case end.Auth:
		return http.StatusUnauthorized
	case end.Budget, end.UsageLimit, end.MaxTurns: // every agent but Codex gives up on it at once
		return http.StatusPaymentRequired
	case end.RateLimit:
		return http.StatusTooManyRequests
	case end.Overloaded, end.Shutdown:
		return http.StatusServiceUnavailable
	case end.Timeout:
		return http.StatusGatewayTimeout
	case end.User:
		return statusClientClosed
	default:
		return http.StatusBadGateway
	}
}

// Code is the most exact machine code that the failure has: the provider's, or
// finis's, or the reason.
func (f *Failure) Code() string {
	switch {
	case f.Ending.Native != "":
		return f.Ending.Native
	case f.Ending.Code != "":
		return string(f.Ending.Code)
	}
	return string(f.Ending.Reason)
}

// EndingJSON returns e as the value of a "finis" member.
func EndingJSON(e end.Ending) []byte {
	b, err := json.Marshal(e)
	if err != nil { // a year beyond 9999, or a name that is not UTF-8
		b, _ = json.Marshal(end.New(e.Reason, e.Source))
	}
	return b
}

// PutEnding writes the "finis" member, unless every dialect can say e without it.
func PutEnding(w *jsonx.Writer, e end.Ending) {
	if e.Reason != end.EndTurn && e.Reason != end.ToolUse {
		w.PutRaw("finis", EndingJSON(e))
	}
}

// readEnding reads a "finis" member. It trusts no text in it.
func readEnding(raw []byte) (e end.Ending) {
	if json.Unmarshal(raw, &e) != nil || e.Reason == "" {
		return end.Ending{}
	}
	if !e.Reason.Known() {
		e.Reason, e.Native = end.Unknown, string(e.Reason)
	}
	word := func(s string) string { return Word([]byte(s)) }
	e.Native, e.Param, e.By = word(e.Native), word(e.Param), word(e.By)
	e.Code, e.Source = end.Code(word(string(e.Code))), end.Source(word(string(e.Source)))
	return e.Fill()
}
