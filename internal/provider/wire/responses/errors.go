package responses

import (
	"net/http"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/openai"
)

const (
	noQuota     = "insufficient_quota"
	rateLimited = "rate_limit_exceeded"
)

// spent reports whether another try cannot help until a limit resets or is raised.
func spent(e *end.Ending) bool {
	return e.Reason == end.UsageLimit || e.Reason == end.Budget && e.Code != end.BudgetHeld
}

// classify gives the words that Codex acts on. It retries any that it does not know.
func classify(f *wire.Failure) openai.Class {
	c := openai.Classify(f)
	e := &f.Ending
	switch {
	case spent(e) && (!e.ResetsAt.IsZero() || e.Reason == end.Budget):
		// Codex shows a server's own words only with this type, and only from a header.
		c.Type, c.Code = "usage_limit_reached", noQuota
	case spent(e):
		c.Type, c.Code = noQuota, noQuota
	case e.Reason == end.RateLimit, e.Reason == end.Budget:
		c.Type, c.Code = "rate_limit_error", rateLimited
	case e.Reason == end.Overloaded:
		c.Code = "server_is_overloaded"
	}
	return c
}

// Status implements [wire.Caller]. Codex tries a 402 six times, but stops at
// once on a 429 that says that the quota is spent.
func (Dialect) Status(f *wire.Failure) int {
	if spent(&f.Ending) {
		return http.StatusTooManyRequests
	}
	return f.DefaultStatus()
}

// AppendError implements [wire.Caller].
func (Dialect) AppendError(dst []byte, f *wire.Failure) []byte {
	return jsonx.AppendObject(dst, func(w *jsonx.Writer) { openai.PutError(w, f, classify(f)) })
}

// AppendErrorEvent implements [wire.Caller]. The error comes twice: the SDKs
// raise only on one at the top, and Codex reads only the one in the response.
func (Dialect) AppendErrorEvent(dst []byte, f *wire.Failure) []byte {
	return appendLast(dst, "response.failed", func(w *jsonx.Writer) {
		c := classify(f)
		openai.PutError(w, f, c)
		w.PutObject("response", func() {
			putStub(w, failed)
			openai.PutError(w, f, c)
		})
	})
}

// appendLast writes the last event of a stream whose ids and numbering are not known.
func appendLast(dst []byte, event string, members func(w *jsonx.Writer)) []byte {
	return sse.Close(jsonx.Append(sse.Open(dst, event), func(w *jsonx.Writer) {
		w.Object(func() {
			w.Put("type", event)
			w.PutInt("sequence_number", lastSequence)
			members(w)
		})
	}))
}

// lastSequence sorts after every event that came before.
const lastSequence = 1<<31 - 1

func putStub(w *jsonx.Writer, status string) {
	w.Put("id", "resp_"+idMark)
	w.Put("object", "response")
	w.Put("status", status)
	w.PutArray("output", func() {})
}
