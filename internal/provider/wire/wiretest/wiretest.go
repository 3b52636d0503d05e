// Package wiretest reads answers as the gateway does, for the dialects' tests.
package wiretest

import (
	"bytes"
	"io"
	"net/http"
	"time"

	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// An Answer is the verdict on an answer, with its content.
type Answer struct {
	wire.Outcome
	Parts []llm.Part
	// Passed is the stream as it would pass through.
	Passed []byte
	// Tail is what a stream that passes through holds back.
	Tail []sse.Frame
}

// Target returns a target of which nothing is known.
func Target(stream bool) *wire.Target {
	return &wire.Target{Provider: "acme", Model: &llm.Model{Name: "acme-small"}, Stream: stream}
}

// Read reads a successful HTTP answer to t.
func Read(p wire.Provider, t *wire.Target, body []byte) Answer {
	return ReadFrom(p, t, bytes.NewReader(body))
}

// ReadFrom is [Read] for a body that comes in pieces.
func ReadFrom(p wire.Provider, t *wire.Target, body io.Reader) (a Answer) {
	parts := wire.Parts{Origin: llm.State{Provider: t.Provider, Dialect: p.Name()}}
	r := wire.Reading{Listener: &parts}
	parts.Notes = &r.Notes
	d := t.Op.NewDecoder(p, &r)
	if t.Stream {
		for f, err := range sse.Frames(body) {
			if err != nil || r.Over() {
				break
			}
			stage := r.Frame(d, f)
			f = r.Passable(f)
			a.Passed = f.Append(a.Passed)
			if stage == wire.Tail {
				a.Tail = append(a.Tail, f.Clone())
			}
		}
	} else {
		whole, _ := io.ReadAll(body)
		r.Body(d, whole)
	}
	a.Outcome = r.Judge(wire.Circumstances{Target: t, InputTokens: 1, Header: http.Header{}, Now: time.Now()})
	a.Parts = parts.All()
	return a
}
