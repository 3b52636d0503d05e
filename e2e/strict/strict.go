// Package strict is a provider for tests that refuses what real providers refuse.
// It reads requests with encoding/json alone, so it shares none of finis's
// mistakes there, and answers through the simulator.
//
// It signs its reasoning over all that came before, and demands the signature back.
package strict

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

// A Provider is an [http.Handler] for all four dialects.
type Provider struct {
	// Script returns the text and calls of the answer to a lawful request.
	Script func(*Conversation, *sim.Call) []llm.Part

	mu       sync.Mutex
	refusals []string
}

// Refusals lists the rules that requests have broken.
func (p *Provider) Refusals() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.refusals
}

var readers = map[string]func(*Conversation, []byte){
	"/chat/completions": readChat, "/responses": readResponses, "/messages": readAnthropic,
	":generateContent": readGemini, ":streamGenerateContent": readGemini,
}

// ServeHTTP implements [http.Handler].
func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	c := &Conversation{}
	for suffix, read := range readers {
		if strings.HasSuffix(r.URL.Path, suffix) {
			read(c, body)
			c.check()
		}
	}
	if len(c.faults) > 0 {
		p.refuse(w, fmt.Sprintf("%s: %s", c.dialect, strings.Join(c.faults, "; ")))
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	script := func(_ context.Context, call *sim.Call) sim.Reply { return c.reply(p.Script(c, call)) }
	(&sim.Provider{Script: script}).ServeHTTP(w, r)
}

func (p *Provider) refuse(w http.ResponseWriter, why string) {
	p.mu.Lock()
	p.refusals = append(p.refusals, why)
	p.mu.Unlock()
	message, _ := json.Marshal(why) // a string cannot fail
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadRequest)
	fmt.Fprintf(
		w,
		`{"type":"error","error":{"type":"invalid_request_error","status":"INVALID_ARGUMENT","message":%s}}`,
		message,
	)
}

// thought is all the reasoning that the provider does.
const thought = "Let me think about this."

// reply adds reasoning, and signs it where the dialect's providers do.
func (c *Conversation) reply(parts []llm.Part) sim.Reply {
	signed := &llm.State{Data: c.signature(len(c.turns))}
	reasoning := llm.Part{Kind: llm.ReasoningPart, Text: thought}
	r := sim.Reply{Reason: end.EndTurn}
	for i := range parts {
		if parts[i].Kind == llm.CallPart && r.Reason != end.ToolUse {
			r.Reason = end.ToolUse
			if c.dialect == llm.Gemini {
				parts[i].State = signed
			}
		}
	}
	switch {
	case c.dialect == llm.Anthropic, c.dialect == llm.Responses:
		reasoning.State = signed
	case c.dialect == llm.Gemini && r.Reason == end.EndTurn: // on an empty part, last of all
		parts = append(parts, llm.Part{Kind: llm.ReasoningPart, State: signed})
	}
	r.Parts = append([]llm.Part{reasoning}, parts...)
	return r
}
