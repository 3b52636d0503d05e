package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/llm"
)

// A Func is a tool that [Client.Run] can run.
type Func struct {
	llm.Tool
	// Run gets whole arguments. The model is told of its error, and may try something else.
	Run func(ctx context.Context, args json.RawMessage) (string, error)
}

// NewFunc makes a tool whose arguments are a T, as [Object] would read it. It
// panics if T has no schema, which is a mistake in the program.
func NewFunc[T any](name, description string, run func(context.Context, T) (string, error)) Func {
	s, err := schemaOf[T]()
	if err != nil {
		panic(fmt.Sprintf("client: tool %s: %v", name, err))
	}
	return Func{
		Tool: llm.Tool{Name: name, Description: description, Schema: s.text},
		Run: func(ctx context.Context, raw json.RawMessage) (string, error) {
			args, err := decode[T](s, raw)
			if err != nil {
				return "", errors.Unwrap(err) // the model needs to know what it got wrong
			}
			return run(ctx, args)
		},
	}
}

const defaultMaxTurns = 20

// A Loop configures [Client.Run].
type Loop struct {
	Funcs []Func
	// MaxTurns is the most answers to ask for. The default is 20.
	MaxTurns int
}

// Run answers the model's tool calls, in order, and resumes it when it pauses,
// until it is done. At the limit it ends as max_turns, with the last calls
// answered, so that appending Result.Added to the conversation lets it go on.
//
// The result is the last answer's, with the attempts and cost of them all. A
// required tool choice holds for the first answer, and checks see only the last.
// A call of one of req.Tools, which has no Func, ends the loop as tool_use.
func (c *Client) Run(ctx context.Context, req *llm.Request, loop Loop, opts ...Option) (*Result, error) {
	call := newCall(req, opts)
	call.Messages = slices.Clip(req.Messages)
	call.Tools = slices.Clip(req.Tools)
	for _, f := range loop.Funcs {
		call.Tools = append(call.Tools, f.Tool)
	}
	call.Accept = append(call.Accept, end.Paused)
	for i, check := range call.Checks {
		call.Checks[i] = func(res *Result) error {
			if goesOn(res, req.Tools) {
				return nil
			}
			return check(res)
		}
	}

	var earlier *Result
	for turn := 1; ; turn++ {
		res, err := call.through(ctx, c.provider)
		res.follow(earlier)
		if len(res.Message.Parts) > 0 {
			call.Messages = append(call.Messages, res.Message)
		}
		more := err == nil && goesOn(res, req.Tools)
		if more {
			call.Messages = append(call.Messages, loop.answer(ctx, res.ToolCalls()))
		}
		res.Added = call.Messages[len(req.Messages):]
		earlier = res
		switch {
		case !more:
			return res, err
		case ctx.Err() != nil:
			res.Ending = exchange.Cause(ctx)
			return res, res.failure(context.Cause(ctx))
		case turn >= cmp.Or(loop.MaxTurns, defaultMaxTurns):
			res.Ending = end.Ending{Reason: end.MaxTurns, Source: end.FromCaller, Limit: int64(turn)}.Fill()
			return call.conclude(res, nil)
		}
		if call.ToolChoice.Mode == llm.ToolsRequired {
			call.ToolChoice = llm.ToolChoice{}
		}
	}
}

// goesOn reports whether the loop can answer res itself. It cannot run the caller's own tools.
func goesOn(res *Result, callersTools []llm.Tool) bool {
	if res.Ending.Reason != end.ToolUse {
		return res.Ending.Reason == end.Paused
	}
	isCallers := func(c llm.ToolCall) bool {
		return slices.ContainsFunc(callersTools, func(t llm.Tool) bool { return t.Name == c.Name })
	}
	calls := res.ToolCalls()
	return len(calls) > 0 && !slices.ContainsFunc(calls, isCallers)
}

func (l Loop) answer(ctx context.Context, calls []llm.ToolCall) llm.Message {
	if len(calls) == 0 {
		return goOn
	}
	reply := llm.Message{Role: llm.User}
	for _, call := range calls {
		text, err := l.run(ctx, call)
		if err != nil {
			text = err.Error()
		}
		part := llm.Result(call.ID, text)
		part.Result.IsError = err != nil
		reply.Parts = append(reply.Parts, part)
	}
	return reply
}

func (l Loop) run(ctx context.Context, call llm.ToolCall) (string, error) {
	i := slices.IndexFunc(l.Funcs, func(f Func) bool { return f.Name == call.Name })
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case i < 0:
		return "", fmt.Errorf("there is no tool named %q", call.Name)
	}
	return l.Funcs[i].Run(ctx, call.Args)
}
