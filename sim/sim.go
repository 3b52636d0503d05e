// Package sim is a model provider for tests. It speaks all four dialects, buffered
// and streamed, and can end a call in every way that package end names, so that
// you can watch your own code meet each one.
//
// With no script, the model's name picks the ending:
//
//	srv := httptest.NewServer(&sim.Provider{})
//	// Point any SDK at srv.URL, and ask for the model "max_tokens" or "usage_limit".
//
// An ending comes as a real provider would send it. Where the dialect has no way
// to say it, the nearest form comes with the ending in a "finis" member, as from
// a finis gateway.
package sim

import (
	"context"
	"errors"
	"io"
	"net/http"
	"path"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/dialects"
	"github.com/finis/finis/llm"
)

// A Provider is an [http.Handler], and also an [http.RoundTripper] that needs no
// socket. The zero value is ready, and takes any key.
type Provider struct {
	// Script, if set, decides each reply. It may be called concurrently, and may
	// block until the context ends.
	Script func(context.Context, *Call) Reply
}

// A Call is a request for a model's answer.
type Call struct {
	llm.Request
	Dialect llm.Dialect
	Stream  bool
	Header  http.Header
	// Body is the request as it came.
	Body []byte
}

// A Reply is what the provider does with a call.
type Reply struct {
	// Reason is how the call ends.
	Reason end.Reason
	// Parts is the answer: text, reasoning and tool calls. Before a failure they
	// are streamed first, and the error comes inside the stream. State.Data is
	// sent as the part's signature.
	Parts []llm.Part
	// Usage is reported as given. If it is zero, it is estimated from the sizes.
	Usage llm.Usage
	// RetryAfter and ResetsAt go with a failure.
	RetryAfter time.Duration
	ResetsAt   time.Time
	// Pace is the pause after each word of a stream.
	Pace time.Duration
}

// Ending returns the reply that a model named for a reason gives to c.
func Ending(reason end.Reason, c *Call) Reply {
	r := Reply{Reason: reason}
	say := func(text string) { r.Parts = []llm.Part{llm.Text(text)} }
	switch reason {
	case end.EndTurn, end.StopSequence, end.Unknown:
		say("This is a simulated answer.")
	case end.ToolUse:
		call := &llm.ToolCall{ID: "call_sim", Name: "get_time", Args: []byte("{}")}
		if len(c.Tools) > 0 {
			call.Name = c.Tools[0].Name
		}
		r.Parts = []llm.Part{{Kind: llm.CallPart, Call: call}}
	case end.MaxTokens, end.MaxTurns, end.Paused, end.Refusal, end.Disconnected:
		say("This simulated answer stops in the middle of a")
	case end.RateLimit:
		r.RetryAfter = time.Second
	case end.UsageLimit:
		r.ResetsAt = time.Now().Add(2 * time.Hour).Truncate(time.Minute)
	}
	return r
}

const maxBody = 256 << 20

// ServeHTTP implements [http.Handler].
func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d, e, err := dialects.Match(r.URL.Path, r.URL.RawQuery)
	if d == nil || r.Method != http.MethodPost {
		http.NotFound(w, r)
		return
	}
	if err == nil {
		err = p.serve(w, r, d, e)
	}
	if f, ok := errors.AsType[*wire.Failure](err); ok {
		writeFailure(w, d, f)
	}
}

func (p *Provider) serve(w http.ResponseWriter, r *http.Request, d wire.Dialect, e wire.Endpoint) error {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody))
	if err != nil {
		return err
	}
	in, err := d.Scan(e, body)
	if err != nil {
		return err
	}
	facts := *in.Facts()
	facts.Size = int64(len(body))
	switch e.Op {
	case wire.Count:
		writeJSON(w, http.StatusOK, d.AppendCount(nil, facts.InputTokens()))
		return nil
	case wire.Embed:
		return wire.Unsupported("model", "the simulator makes no embeddings")
	}
	parsed, err := in.Parse()
	if err != nil {
		return err
	}
	call := &Call{Request: parsed.Request, Dialect: d.Name(), Stream: facts.Stream, Header: r.Header, Body: body}
	call.Model = facts.Model
	for _, m := range call.Messages {
		for i, p := range m.Parts {
			if p.Result != nil {
				m.Parts[i].Result = wire.Unquoted(p.Result)
			}
		}
	}

	var reply Reply
	if reason := end.Reason(path.Base(call.Model)); p.Script != nil {
		reply = p.Script(r.Context(), call)
	} else if reason.Known() {
		reply = Ending(reason, call)
	} else {
		return wire.Refuse(end.UnknownModel, "model", "name a reason, such as end_turn or max_tokens")
	}
	a := answer{Reply: reply, ctx: r.Context(), w: w, dialect: d, call: call, facts: &facts, replier: parsed.Replier}
	a.write()
	return nil
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body) // a caller that has left needs no telling
}
