package gateway

import (
	"errors"
	"net/http"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/wire"
)

// ownFailure returns a failure whose source is finis.
func ownFailure(reason end.Reason, code end.Code, detail string) *wire.Failure {
	return &wire.Failure{Ending: end.Ending{Reason: reason, Source: end.FromFinis, Code: code}.Fill(), Detail: detail}
}

// asFailure takes an error from a dialect or from translation.
func asFailure(err error) *wire.Failure {
	if f, ok := errors.AsType[*wire.Failure](err); ok {
		return f
	}
	return ownFailure(end.Error, end.InternalRouting, "")
}

func unknownModel(table *route.Table) *wire.Failure {
	advice := "GET /v1/models lists the names"
	if !table.OnlyListed() {
		advice += "; PROVIDER/MODEL reaches any model of a configured provider"
	}
	return wire.Refuse(end.UnknownModel, "model", advice)
}

// writeFailure answers with an error in the caller's dialect.
func writeFailure(w http.ResponseWriter, d wire.Caller, f *wire.Failure, noRetry bool) {
	w.Header().Set(wire.HeaderReason, string(f.Ending.Reason))
	setRetryAdvice(w.Header(), f, noRetry)
	writeJSON(w, d.Status(f), d.AppendError(nil, f))
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	setBodyHeaders(w.Header(), len(body))
	w.WriteHeader(status)
	_, _ = w.Write(body) // a caller that has left needs no telling
}
