package sim

import (
	"bytes"
	"context"
	"crypto/rand"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/retry"
	"github.com/finis/finis/internal/provider/translate"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// An answer is a reply on its way out.
type answer struct {
	Reply
	ctx     context.Context
	w       http.ResponseWriter
	dialect wire.Dialect
	call    *Call
	facts   *wire.Facts
	replier wire.Replier

	encoder wire.Encoder
	out     []byte
}

func (a *answer) write() {
	e := end.Ending{
		Reason:       a.Reason,
		Source:       end.FromProvider,
		ResetsAt:     a.ResetsAt,
		RetryAfterMS: a.RetryAfter.Milliseconds(),
	}.Fill()
	failed := e.Group == end.Failed || e.Group == end.Stopped
	switch {
	case e.Reason == end.Unreachable:
		panic(http.ErrAbortHandler)
	case failed && e.Reason != end.Disconnected && (len(a.Parts) == 0 || !a.call.Stream):
		writeFailure(a.w, a.dialect, &wire.Failure{Ending: e})
		return
	}

	usage := a.usage()
	a.encoder = translate.NewEncoder(
		a.replier,
		wire.Head{ID: rand.Text(), Model: a.call.Model, Created: time.Now().Unix()},
		a.call.Stream,
	)
	a.w.Header().Set("Content-Type", "application/json")
	if a.call.Stream {
		a.w.Header().Set("Content-Type", "text/event-stream")
	}
	a.out = a.encoder.Start(
		a.out,
		llm.Usage{Input: usage.Input, CacheRead: usage.CacheRead, CacheWrite: usage.CacheWrite, Source: llm.Reported},
	)
	for _, p := range a.Parts {
		a.part(p)
	}
	switch {
	case e.Reason == end.Disconnected && a.call.Stream:
	case e.Reason == end.Disconnected:
		a.w.Header().Set("Content-Length", "1000")
		a.out = append(a.out, '{')
	case failed:
		f := &wire.Failure{Ending: e}
		a.out = append(
			a.out,
			plainest(a.dialect.AppendErrorEvent(nil, f), e, saysFailure(a.dialect, f, http.StatusOK, nil))...)
	default:
		closing := &wire.Closing{Ending: e, Usage: usage, WantsUsage: a.facts.WantsUsage}
		if e.Reason == end.StopSequence && len(a.call.Stop) > 0 {
			closing.Stop = a.call.Stop[0]
		}
		a.out = append(a.out, plainest(a.encoder.Close(nil, closing), e, saysEnding(a.call.Dialect, e.Reason))...)
	}
	a.flush()
}

func (a *answer) part(p llm.Part) {
	state := ""
	if p.State != nil {
		state = p.State.Data
	}
	switch p.Kind {
	case llm.TextPart:
		a.words(p.Text, a.encoder.Text)
	case llm.ReasoningPart:
		a.words(p.Text, a.encoder.Reasoning)
		if state != "" {
			a.out = a.encoder.State(a.out, state)
		}
	case llm.CallPart:
		a.out = a.encoder.Call(a.out, p.Call, state)
	}
}

func (a *answer) words(text string, encode func(dst, delta []byte) []byte) {
	for word := range strings.SplitAfterSeq(text, " ") {
		if word != "" {
			a.out = encode(a.out, []byte(word))
		}
		if a.Pace > 0 && a.call.Stream {
			a.flush()
			if !retry.Sleep(a.ctx, a.Pace) {
				panic(http.ErrAbortHandler)
			}
		}
	}
}

func (a *answer) flush() {
	_, _ = a.w.Write(a.out) // the context tells when the caller has left
	_ = http.NewResponseController(a.w).Flush()
	a.out = a.out[:0]
}

func (a *answer) usage() llm.Usage {
	u := a.Usage
	if u == (llm.Usage{}) {
		u.Input = a.facts.InputTokens()
		for _, p := range a.Parts {
			u.Output += wire.Tokens(int64(len(p.Text)))
			if p.Call != nil {
				u.Output += wire.Tokens(int64(len(p.Call.Name) + len(p.Call.Args)))
			}
		}
		if a.facts.Ceiling > 0 && u.Output >= a.facts.Ceiling { // reaching it would make any answer a cut-off one
			u.Output = a.facts.Ceiling - 1
		}
	}
	u.Source = llm.Reported
	return u
}

func writeFailure(w http.ResponseWriter, d wire.Dialect, f *wire.Failure) {
	h, e := w.Header(), f.Ending
	if e.RetryAfterMS > 0 {
		h.Set("Retry-After", strconv.FormatInt((e.RetryAfterMS+999)/1000, 10))
		h.Set("Retry-After-Ms", strconv.FormatInt(e.RetryAfterMS, 10))
	}
	if !e.ResetsAt.IsZero() && d.Name() == llm.Anthropic { // as a subscription's limit comes
		f.Status = http.StatusTooManyRequests
		h.Set("Anthropic-Ratelimit-Unified-Status", "rejected")
		h.Set("Anthropic-Ratelimit-Unified-Representative-Claim", "five_hour")
		h.Set("Anthropic-Ratelimit-Unified-Reset", strconv.FormatInt(e.ResetsAt.Unix(), 10))
		h.Set("Retry-After", strconv.FormatInt(int64(time.Until(e.ResetsAt)/time.Second), 10))
	}
	status := d.Status(f)
	writeJSON(w, status, plainest(d.AppendError(nil, f), e, saysFailure(d, f, status, h)))
}

// plainest takes the "finis" member out of b if the dialect says e without it.
func plainest(b []byte, e end.Ending, said bool) []byte {
	if !said {
		return b
	}
	member := append([]byte(`"finis":`), wire.EndingJSON(e)...)
	b = bytes.ReplaceAll(b, append([]byte{','}, member...), nil)
	return bytes.ReplaceAll(b, append(member, ','), nil)
}

func saysFailure(d wire.Dialect, f *wire.Failure, status int, h http.Header) bool {
	fault := wire.ParseFault(plainest(d.AppendError(nil, f), f.Ending, true))
	read := fault.Ending(status, h, time.Now())
	return f.Ending.Source == end.FromProvider && read.Reason == f.Ending.Reason &&
		read.ResetsAt.Equal(f.Ending.ResetsAt) && read.RetryAfterMS == f.Ending.RetryAfterMS
}

func saysEnding(d llm.Dialect, r end.Reason) bool {
	return r == end.MaxTokens || r == end.Refusal || d == llm.Anthropic && (r == end.StopSequence || r == end.Paused)
}
