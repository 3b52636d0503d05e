package client

import (
	"context"
	"errors"
	"slices"

	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
)

// goOn is a message of its own, since many models reject a conversation that ends on theirs.
var goOn = llm.Say(llm.User, "Your answer was interrupted. "+
	"Go on from exactly where it stopped, without repeating anything or remarking on it.")

// Continue asks the model to go on, up to most times, when its text is cut off
// at max_tokens, and joins the pieces. Checks see only the whole. An answer that
// was cut off in a tool call, or before any text, is not continued.
//
// Each piece is retried on its own, by the policy of the [Retry] around it.
func Continue(most int) Middleware {
	return func(next Provider) Provider {
		return ProviderFunc(func(ctx context.Context, call *Call) (*Result, error) {
			// A fault in a later piece must not cost the earlier ones.
			res, err := gatherPieces(ctx, call, Retry(call.policy)(next), most)
			res.checked = false
			if e, ok := errors.AsType[*Error](err); ok {
				return res, e
			}
			return call.conclude(res, nil)
		})
	}
}

func gatherPieces(ctx context.Context, call *Call, p Provider, most int) (*Result, error) {
	piece := *call
	piece.Checks = nil
	piece.Messages = slices.Clip(call.Messages)
	var whole *Result
	for n := 0; ; n++ {
		res, err := piece.through(ctx, p)
		more := n < most && canContinue(res)
		piece.Messages = append(piece.Messages, res.Message, goOn)
		if whole != nil {
			res.follow(whole)
			res.Message = join(whole.Message, res.Message)
		}
		if !more {
			return res, err
		}
		whole = res
	}
}

func canContinue(res *Result) bool {
	hasCalls := len(res.Partial) > 0 || len(res.ToolCalls()) > 0
	return res.Ending.Reason == end.MaxTokens && res.Text() != "" && !hasCalls
}

// join leaves out later reasoning, whose signatures cover a conversation that the caller never sees.
func join(first, rest llm.Message) llm.Message {
	later := slices.DeleteFunc(slices.Clone(rest.Parts), func(p llm.Part) bool { return p.Kind == llm.ReasoningPart })
	return llm.Message{Role: llm.Assistant, Parts: slices.Concat(first.Parts, later)}
}
