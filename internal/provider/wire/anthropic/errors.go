package anthropic

import (
	"net/http"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

const statusOverloaded = 529

var errorTypes = map[int]string{
	http.StatusUnauthorized:          "authentication_error",
	http.StatusPaymentRequired:       "billing_error",
	http.StatusForbidden:             "permission_error",
	http.StatusNotFound:              "not_found_error",
	http.StatusRequestTimeout:        "timeout_error",
	http.StatusConflict:              "conflict_error",
	http.StatusRequestEntityTooLarge: "request_too_large",
	http.StatusTooManyRequests:       "rate_limit_error",
	http.StatusGatewayTimeout:        "timeout_error",
	statusOverloaded:                 "overloaded_error",
}

// Status implements [wire.Caller].
func (Dialect) Status(f *wire.Failure) int {
	switch f.Ending.Reason {
	case end.Overloaded:
		return statusOverloaded
	case end.ContextWindow: // a 413 is about bytes here, and does not lead to compaction
		return http.StatusBadRequest
	}
	return f.DefaultStatus()
}

func errorType(status int) string {
	if kind, ok := errorTypes[status]; ok {
		return kind
	}
	if status < http.StatusInternalServerError {
		return "invalid_request_error"
	}
	return "api_error"
}

// AppendError implements [wire.Caller].
func (d Dialect) AppendError(dst []byte, f *wire.Failure) []byte {
	return jsonx.AppendObject(dst, func(w *jsonx.Writer) {
		w.Put("type", "error")
		d.putError(w, f)
	})
}

// AppendErrorEvent implements [wire.Caller].
func (d Dialect) AppendErrorEvent(dst []byte, f *wire.Failure) []byte {
	return appendEvent(dst, "error", func(w *jsonx.Writer) { d.putError(w, f) })
}

func (d Dialect) putError(w *jsonx.Writer, f *wire.Failure) {
	kind := errorType(d.Status(f))
	w.PutObject("error", func() {
		w.Put("type", kind)
		w.Put("message", f.Message(llm.Anthropic))
		if code := f.Code(); code != kind {
			w.PutObject("details", func() { w.Put("error_code", code) })
		}
		w.PutRaw("finis", wire.EndingJSON(f.Ending))
	})
}

// AppendKeepAlive implements [wire.Caller]. The SDKs skip a ping wherever it comes.
func (Dialect) AppendKeepAlive(dst []byte, _ bool) []byte {
	return append(dst, "event: ping\ndata: {\"type\":\"ping\"}\n\n"...)
}
