package gateway

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/provider/retry"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// Header values that every answer shares.
var (
	jsonType            = []string{"application/json"}
	streamType          = []string{"text/event-stream"}
	noCache             = []string{"no-cache"}
	unbuffered          = []string{"no"}
	trailers            = []string{wire.HeaderReason, wire.HeaderCost}
	trailersWithAccount = []string{wire.HeaderReason, wire.HeaderCost, wire.HeaderAccount}
)

func setBodyHeaders(h http.Header, size int) {
	h["Content-Type"] = jsonType
	if size > 1<<10 { // net/http works out the length of a short one
		h["Content-Length"] = []string{strconv.Itoa(size)}
	}
}

// setRawType passes on only types that a browser does not run, since the dashboard has the same origin.
func setRawType(h http.Header, mediaType string) {
	switch {
	case strings.HasPrefix(mediaType, "audio/") && !strings.Contains(mediaType, "xml"):
	case strings.HasPrefix(mediaType, "text/"), mediaType == "application/x-subrip":
		mediaType = "text/plain; charset=utf-8"
	default:
		mediaType = "application/octet-stream"
	}
	h.Set("Content-Type", mediaType)
	h.Set("X-Content-Type-Options", "nosniff")
}

func setStreamHeaders(h http.Header, withAccount bool) {
	h["Content-Type"] = streamType
	h["Cache-Control"] = noCache
	h["X-Accel-Buffering"] = unbuffered
	h["Trailer"] = trailers
	if withAccount {
		h["Trailer"] = trailersWithAccount
	}
}

// setOutcome says how a call ended and what it cost: in headers, or in a stream's trailers.
func setOutcome(h http.Header, e end.Ending, r *ledger.Call, withAccount bool) {
	if withAccount {
		h.Set(wire.HeaderAccount, accountOf(e, r).String())
	}
	h[wire.HeaderReason] = []string{string(e.Reason)}
	if r.Cost != nil {
		h[wire.HeaderCost] = []string{r.Cost.String()}
	}
}

func setNotes(h http.Header, notes llm.Notes) {
	if len(notes) == 0 {
		return
	}
	words := make([]string, len(notes))
	for i, n := range notes {
		words[i] = strings.TrimSuffix(string(n.Code)+"="+n.Param, "=")
	}
	h[wire.HeaderNotes] = []string{strings.Join(words, ", ")}
}

// setRetryAdvice tells an SDK whether and when to try again. NoRetry says that
// another try is not wanted, even if it might help.
func setRetryAdvice(h http.Header, f *wire.Failure, noRetry bool) {
	setCodexMessage(h, f)
	futile := retry.Futile(retry.Attempt{Ending: f.Ending, Status: f.Status})
	if futile || noRetry {
		h.Set("X-Should-Retry", "false")
	}
	if ms := f.Ending.RetryAfterMS; ms > 0 && !futile {
		h.Set("Retry-After", strconv.FormatInt((ms+999)/1000, 10))
		h.Set("Retry-After-Ms", strconv.FormatInt(ms, 10))
	}
}

func accountOf(e end.Ending, r *ledger.Call) wire.Account {
	return wire.Account{Ending: e, Usage: r.Usage, Cost: r.Cost}
}

// setCodexMessage repeats a budget's refusal where Codex looks for it. Of the body it would show nothing.
func setCodexMessage(h http.Header, f *wire.Failure) {
	if f.Ending.Code != end.BudgetSpent {
		return
	}
	printable := strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' { // Codex drops a header that is not ASCII
			return '?'
		}
		return r
	}, f.Detail)
	h.Set("X-Codex-Promo-Message", "finis: "+printable)
}
