// Package client calls language models, and never lets a truncated answer pass
// for a whole one.
//
// It speaks straight to any provider of the four dialects, or to a finis gateway.
// Only an answer that finished comes with a nil error. Any other ending is an
// [*Error] that says why and what to do next. As with a short Read, the [Result]
// comes back either way, with the partial answer and what it cost.
//
// [Open] or [Gateway] gives an endpoint, [New] a client of it, and
// [Client.Complete] or [Client.Stream] makes a call. Requests are in package
// [llm], and endings in package [end].
//
// Endpoints, retry, fallback, metering and your own code all share one
// interface, [Provider].
package client

import (
	"context"
	"iter"
	"maps"

	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
)

// A Client makes calls through a provider. It is safe for concurrent use.
type Client struct{ provider Provider }

// New returns a client of p. The first middleware is the outermost.
//
// Around them all go [Retry] with the default policy and [Log] to the default
// logger. Neither repeats the work of a Retry or a Log that you add.
func New(p Provider, middleware ...Middleware) *Client {
	for i := len(middleware) - 1; i >= 0; i-- {
		p = middleware[i](verified(p))
	}
	return &Client{Log(nil)(Retry(Policy{})(p))}
}

// Complete returns the whole answer. The result is never nil, and the error, if
// any, is an [*Error].
func (c *Client) Complete(ctx context.Context, req *llm.Request, opts ...Option) (*Result, error) {
	return newCall(req, opts).through(ctx, c.provider)
}

// Stream yields the answer as it arrives. The call starts when the loop does.
// The last event is [Done], and comes with what [Client.Complete] would have
// returned; no other event comes with an error. Breaking out of the loop ends
// the call, which is still metered.
func (c *Client) Stream(ctx context.Context, req *llm.Request, opts ...Option) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		call := newCall(req, opts)
		watch, open := call.Emit, true
		call.Emit = func(e Event) bool {
			open = open && (watch == nil || watch(e)) && yield(e, nil)
			return open
		}
		if res, err := call.through(ctx, c.provider); open {
			yield(Event{Kind: Done, Result: res}, err)
		}
	}
}

// An Option adjusts one call.
type Option func(*Call)

func newCall(req *llm.Request, opts []Option) *Call {
	call := &Call{Request: *req}
	for _, opt := range opts {
		opt(call)
	}
	return call
}

// Accept takes these endings for success too. The result's ending still tells the truth.
func Accept(reasons ...end.Reason) Option {
	return func(c *Call) { c.Accept = append(c.Accept, reasons...) }
}

// Label marks each of the call's attempts, for attribution. It is never sent.
func Label(name, value string) Option {
	return func(c *Call) {
		labels := map[string]string{}
		maps.Copy(labels, c.Labels)
		labels[name] = value
		c.Labels = labels
	}
}

// Check runs on each answer that would otherwise succeed. Its error rejects the
// answer, which is still charged; wrap it in [Again] to ask for another attempt.
func Check(check func(*Result) error) Option {
	return func(c *Call) { c.Checks = append(c.Checks, check) }
}

// Watch shows each event but [Done] as it arrives. It is how [Object] and [Client.Run] stream.
func Watch(watch func(Event)) Option {
	return func(c *Call) {
		earlier := c.Emit
		c.Emit = func(e Event) bool {
			watch(e)
			return earlier == nil || earlier(e)
		}
	}
}

// An Event is one step of a streamed answer.
type Event struct {
	Kind EventKind
	// Text belongs to [Text] and [Reasoning].
	Text string
	// Call belongs to [ToolCall].
	Call *llm.ToolCall
	// Result belongs to [Done].
	Result *Result
}

// An EventKind is a type of [Event].
type EventKind string

// The kinds of event.
const (
	Text      EventKind = "text"
	Reasoning EventKind = "reasoning"
	// ToolCall comes once a call is known to be whole.
	ToolCall EventKind = "tool_call"
	// Restart says to discard the answer so far: a check has asked for another.
	Restart EventKind = "restart"
	Done    EventKind = "done"
)
