package sdk

import (
	"context"
	"errors"
	"strconv"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
)

func openAI(q question) *openai.Client {
	return new(openai.NewClient(option.WithBaseURL(q.url+"/v1"), option.WithAPIKey(q.key), option.WithMaxRetries(0)))
}

func askChat(ctx context.Context, q question) seen {
	return sendChat(ctx, q, openai.ChatCompletionNewParams{
		Model: q.model, MaxCompletionTokens: openai.Int(ceiling),
		Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(prompt)},
		Tools:    []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: tool})},
	})
}

func sendChat(ctx context.Context, q question, params openai.ChatCompletionNewParams) (s seen) {
	var answer *openai.ChatCompletion
	if q.stream {
		params.StreamOptions.IncludeUsage = openai.Bool(true)
		var sum openai.ChatCompletionAccumulator
		stream := openAI(q).Chat.Completions.NewStreaming(ctx, params)
		defer stream.Close()
		for stream.Next() {
			if !sum.AddChunk(stream.Current()) {
				return seen{Err: errors.New("the accumulator refused a chunk")}
			}
		}
		answer, s.Err = &sum.ChatCompletion, stream.Err()
	} else if answer, s.Err = openAI(q).Chat.Completions.New(ctx, params); s.Err != nil {
		return s
	}
	for _, choice := range answer.Choices {
		s.Text, s.Finish = choice.Message.Content, choice.FinishReason
		for _, c := range choice.Message.ToolCalls {
			s.Calls = append(s.Calls, newCall(c.Function.Name, []byte(c.Function.Arguments)))
		}
	}
	if q.runTools && len(s.Calls) > 0 {
		message := answer.Choices[0].Message
		params.Messages = append(params.Messages, message.ToParam())
		for _, c := range message.ToolCalls {
			params.Messages = append(params.Messages, openai.ToolMessage(result, c.ID))
		}
		return sendChat(ctx, q, params)
	}
	// Mistral has its own name for cached tokens, and xAI counts reasoning in the total alone.
	u := answer.Usage
	mistral, _ := strconv.ParseInt(u.JSON.ExtraFields["num_cached_tokens"].Raw(), 10, 64)
	s.Usage = usage{u.PromptTokens, max(u.PromptTokensDetails.CachedTokens, mistral), max(u.CompletionTokens, u.TotalTokens-u.PromptTokens)}
	return s
}

func askResponses(ctx context.Context, q question) seen {
	return sendResponses(ctx, q, responses.ResponseNewParams{
		Model: q.model, MaxOutputTokens: openai.Int(ceiling),
		Store: openai.Bool(false), Include: []responses.ResponseIncludable{"reasoning.encrypted_content"},
		Input: responses.ResponseNewParamsInputUnion{OfInputItemList: responses.ResponseInputParam{responses.ResponseInputItemParamOfMessage(prompt, "user")}},
		Tools: []responses.ToolUnionParam{responses.ToolParamOfFunction(tool, map[string]any{"type": "object"}, false)},
	})
}

func sendResponses(ctx context.Context, q question, params responses.ResponseNewParams) (s seen) {
	answer, deltas := &responses.Response{}, ""
	if q.stream {
		stream := openAI(q).Responses.NewStreaming(ctx, params)
		defer stream.Close()
		for stream.Next() {
			switch event := stream.Current(); event.Type {
			case "response.output_text.delta":
				deltas += event.AsResponseOutputTextDelta().Delta
			case "response.completed", "response.incomplete", "response.failed":
				answer = &event.Response
			}
		}
		if s.Err = stream.Err(); s.Err != nil {
			s.Text = deltas
			return s
		}
	} else if answer, s.Err = openAI(q).Responses.New(ctx, params); s.Err != nil {
		return s
	}
	s.Text, s.Finish = answer.OutputText(), string(answer.Status)
	if q.stream && deltas != s.Text {
		s.Err = errors.New("the deltas do not add up to the last event's text")
	}
	if why := answer.IncompleteDetails.Reason; why != "" {
		s.Finish += "." + why
	}
	for _, item := range answer.Output {
		if item.Type == "reasoning" {
			for _, part := range item.AsReasoning().Summary {
				s.Thought += part.Text
			}
		}
		if item.Type == "function_call" {
			c := item.AsFunctionCall()
			s.Calls = append(s.Calls, newCall(c.Name, []byte(c.Arguments)))
		}
	}
	if q.runTools && len(s.Calls) > 0 {
		params.Input.OfInputItemList = append(params.Input.OfInputItemList, withResults(answer.Output)...)
		return sendResponses(ctx, q, params)
	}
	s.Usage = usage{answer.Usage.InputTokens, answer.Usage.InputTokensDetails.CachedTokens, answer.Usage.OutputTokens}
	return s
}

func withResults(output []responses.ResponseOutputItemUnion) responses.ResponseInputParam {
	var items, results responses.ResponseInputParam
	for _, item := range output {
		switch v := item.AsAny().(type) {
		case responses.ResponseReasoningItem:
			items = append(items, responses.ResponseInputItemUnionParam{OfReasoning: new(v.ToParam())})
		case responses.ResponseOutputMessage:
			items = append(items, responses.ResponseInputItemUnionParam{OfOutputMessage: new(v.ToParam())})
		case responses.ResponseFunctionToolCall:
			out := responses.ResponseInputItemParamOfFunctionCallOutput(result)
			out.OfFunctionCallOutput.CallID = openai.String(v.CallID)
			items, results = append(items, responses.ResponseInputItemUnionParam{OfFunctionCall: new(v.ToParam())}), append(results, out)
		}
	}
	return append(items, results...)
}
