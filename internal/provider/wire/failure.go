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
	// Diagnosis is the provider's error as finis understands it.
	Diagnosis Diagnosis
	// RequestID is the provider's id for the request, if it gave one.
	RequestID string
	// CallID is set if the provider's own message is kept under it for the owner to read.
	CallID string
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

// statusClientClosed is nginx's status for a caller that hung up.
const statusClientClosed = 499

// DefaultStatus is the status for a dialect whose SDKs and agents need no
// other: the provider's own 4xx, or else one that fits the reason.
func (f *Failure) DefaultStatus() int {
	// Agents ask their user to sign in again on these two, whatever the body says.
	misleading := (f.Status == http.StatusUnauthorized || f.Status == http.StatusForbidden) &&
		(f.Ending.Reason == end.UsageLimit || f.Ending.Reason == end.Unreachable)
	if f.Status >= 400 && f.Status < 500 && !misleading {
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
		e.Native = string(e.Reason)
		e.Reason = end.Unknown
	}
	for _, text := range [...]*string{&e.Native, &e.Param, &e.By, (*string)(&e.Code), (*string)(&e.Source)} {
		*text = SafeToken([]byte(*text))
	}
	return e.Fill()
}
