package gemini

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// states are google.rpc.Code's names for HTTP statuses.
var states = map[int]string{
	http.StatusUnauthorized:       "UNAUTHENTICATED",
	http.StatusPaymentRequired:    "RESOURCE_EXHAUSTED",
	http.StatusForbidden:          "PERMISSION_DENIED",
	http.StatusNotFound:           "NOT_FOUND",
	http.StatusRequestTimeout:     "DEADLINE_EXCEEDED",
	http.StatusConflict:           "ABORTED",
	http.StatusTooManyRequests:    "RESOURCE_EXHAUSTED",
	499:                           "CANCELLED",
	http.StatusBadGateway:         "UNKNOWN",
	http.StatusServiceUnavailable: "UNAVAILABLE",
	http.StatusGatewayTimeout:     "DEADLINE_EXCEEDED",
}

// longQuota names any limit that waiting a moment will not lift. Gemini CLI
// retries every 429 unless a quota's id has "PerDay" in it.
const longQuota = "UsagePerDayOrLonger"

// Status implements [wire.Caller].
func (Dialect) Status(f *wire.Failure) int { return f.DefaultStatus() }

// AppendError implements [wire.Caller].
func (d Dialect) AppendError(dst []byte, f *wire.Failure) []byte {
	status, fallback := d.Status(f), "INVALID_ARGUMENT"
	if status >= http.StatusInternalServerError {
		fallback = "INTERNAL"
	}
	return jsonx.AppendObject(dst, func(w *jsonx.Writer) {
		w.PutObject("error", func() {
			w.PutInt("code", int64(status))
			w.Put("message", f.Message(llm.Gemini))
			w.Put("status", cmp.Or(states[status], fallback))
			w.PutArray("details", func() { writeDetails(w, f) })
			w.PutRaw("finis", wire.EndingJSON(f.Ending))
		})
	})
}

func writeDetails(w *jsonx.Writer, f *wire.Failure) {
	e := &f.Ending
	detail := func(kind string, members func()) {
		w.Object(func() {
			w.Put("@type", "type.googleapis.com/google.rpc."+kind)
			members()
		})
	}
	violation := func(kind, list, name, value string) {
		detail(kind, func() { w.PutArray(list, func() { w.Object(func() { w.Put(name, value) }) }) })
	}
	// The Go SDK keeps an error's details and loses its other members.
	detail("ErrorInfo", func() {
		w.Put("reason", f.Code())
		w.Put("domain", "finis")
		w.PutObject("metadata", func() {
			w.Put("ending", string(e.Reason))
			w.PutSome("next", string(e.Next))
		})
	})
	if e.Param != "" {
		violation("BadRequest", "fieldViolations", "field", e.Param)
	}
	switch {
	case e.Reason == end.UsageLimit, e.Reason == end.Budget && e.Code != end.BudgetHeld:
		violation("QuotaFailure", "violations", "quotaId", longQuota)
	case e.RetryAfterMS > 0:
		detail("RetryInfo", func() {
			w.Put("retryDelay", strconv.FormatFloat(e.RetryAfter().Seconds(), 'f', -1, 64)+"s")
		})
	}
}

// AppendErrorEvent implements [wire.Caller]. As Google's own, the error is bare
// JSON with no blank line after it. The JavaScript SDK ignores an error inside
// "data:". It raises this one if it comes in a read of its own, and otherwise
// raises because the stream ends on text that is no event.
func (d Dialect) AppendErrorEvent(dst []byte, f *wire.Failure) []byte {
	return append(d.AppendError(dst, f), '\n')
}
