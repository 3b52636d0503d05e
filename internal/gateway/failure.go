package gateway

import (
	"errors"
	"net/http"
	"strconv"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/retry"
	"github.com/finis/finis/internal/provider/wire"
)

var jsonType = []string{"application/json"}

// own returns a failure of finis's own.
func own(reason end.Reason, code end.Code, detail string) *wire.Failure {
	return &wire.Failure{Ending: end.Ending{Reason: reason, Source: end.FromFinis, Code: code}.Fill(), Detail: detail}
}

// asFailure takes an error from a dialect or from translation.
func asFailure(err error) *wire.Failure {
	if f, ok := errors.AsType[*wire.Failure](err); ok {
		return f
	}
	return own(end.Error, end.InternalRouting, "")
}

// writeFailure answers with an error. Final says that another try is not
// wanted, even if it might help.
func writeFailure(w http.ResponseWriter, d wire.Caller, f *wire.Failure, final bool) {
	h := w.Header()
	h.Set(wire.HeaderReason, string(f.Ending.Reason))
	futile := retry.Futile(retry.Attempt{Ending: f.Ending, Status: f.Status})
	if futile || final {
		h.Set("X-Should-Retry", "false")
	}
	if ms := f.Ending.RetryAfterMS; ms > 0 && !futile {
		h.Set("Retry-After", strconv.FormatInt((ms+999)/1000, 10))
		h.Set("Retry-After-Ms", strconv.FormatInt(ms, 10))
	}
	writeJSON(w, d.Status(f), d.AppendError(nil, f))
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	h := w.Header()
	h["Content-Type"] = jsonType
	if len(body) > 1<<10 { // net/http works out the length of a short one
		h["Content-Length"] = []string{strconv.Itoa(len(body))}
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) // a caller that has left needs no telling
}
