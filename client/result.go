package client

import (
	"errors"
	"slices"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// A Result is what a call gave and what it cost, whether or not it succeeded.
type Result struct {
	Ending end.Ending
	// Message is the answer so far. Append it to the conversation as it is: its
	// parts carry the provider's signatures.
	Message llm.Message
	// Partial holds the tool calls that were cut off.
	Partial []PartialCall
	// Added, from [Client.Run], holds every message that the loop added, the last answer included.
	Added []llm.Message

	// Usage and Cost are summed over Attempts. Cost is nil if tokens were used at no known price.
	Usage llm.Usage
	Cost  *money.USD
	// Attempts has one entry for each request that was sent.
	Attempts []Attempt
	// Notes lists what was defaulted, clamped, moved or dropped on the way.
	Notes llm.Notes

	checked bool
}

// Text returns the answer's text.
func (r *Result) Text() string { return r.Message.Text() }

// ToolCalls returns the calls that are whole.
func (r *Result) ToolCalls() (calls []llm.ToolCall) {
	for _, p := range r.Message.Parts {
		if p.Call != nil {
			calls = append(calls, *p.Call)
		}
	}
	return calls
}

// A PartialCall is a tool call that must not be run. Its arguments may even be
// valid JSON, with members missing.
type PartialCall struct {
	ID, Name string
	// Raw is as much of the arguments as arrived.
	Raw string
}

// An Attempt is one request to a provider. It holds nothing of the prompt or the answer.
type Attempt struct {
	Provider string     `json:"provider"`
	Model    string     `json:"model"`
	Ending   end.Ending `json:"ending"`
	// Status is the HTTP status, or zero if none came.
	Status int `json:"status,omitzero"`
	// RequestID is the provider's, or a finis gateway's id for the call.
	RequestID string `json:"request_id,omitzero"`

	Usage llm.Usage `json:"usage"`
	// Cost is nil if the price is unknown.
	Cost     *money.USD        `json:"cost_usd"`
	Duration time.Duration     `json:"duration_ns"`
	Labels   map[string]string `json:"labels,omitzero"`
	// Err is the transport's error, or that of the check that rejected the answer.
	Err error `json:"-"`

	logged bool
}

// follow puts the attempts of an earlier result, which may be nil, before r's own.
func (r *Result) follow(earlier *Result) {
	if earlier == nil {
		return
	}
	r.Attempts = slices.Concat(earlier.Attempts, r.Attempts)
	for _, n := range earlier.Notes {
		r.Notes.Add(n.Code, n.Param)
	}
	r.sum()
}

func (r *Result) sum() {
	var total wire.Total
	for _, a := range r.Attempts {
		total.Add(a.Usage, a.Cost)
	}
	r.Usage = total.Usage
	r.Cost = total.Cost()
}

// reject ends r as the caller's own refusal of it.
func (r *Result) reject(why error) {
	code := end.CheckFailed
	if _, ok := errors.AsType[*OutputError](why); ok {
		code = end.InvalidOutput
	}
	r.Ending = end.Ending{Reason: end.FailedCheck, Source: end.FromCaller, Code: code, Native: r.Ending.Native}.Fill()
	if n := len(r.Attempts); n > 0 {
		r.Attempts[n-1].Ending = r.Ending
		r.Attempts[n-1].Err = why
	}
}

func (r *Result) failure(cause error) *Error {
	e := &Error{Ending: r.Ending, Result: r, Err: cause}
	if n := len(r.Attempts); n > 0 {
		e.Status, e.RequestID = r.Attempts[n-1].Status, r.Attempts[n-1].RequestID
	}
	return e
}
