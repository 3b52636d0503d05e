package sdk

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
)

func claude(q question) *anthropic.Client {
	return new(anthropic.NewClient(option.WithBaseURL(q.url), option.WithAPIKey(q.key), option.WithMaxRetries(0)))
}

var claudePrompt = []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(prompt))}

func askAnthropic(ctx context.Context, q question) seen {
	return sendAnthropic(ctx, q, anthropic.MessageNewParams{
		Model: q.model, MaxTokens: ceiling, Messages: claudePrompt,
		Tools: []anthropic.ToolUnionParam{{OfTool: &anthropic.ToolParam{Name: tool, InputSchema: anthropic.ToolInputSchemaParam{Properties: map[string]any{}}}}},
	})
}

func sendAnthropic(ctx context.Context, q question, params anthropic.MessageNewParams) (s seen) {
	answer, lastUsage := &anthropic.Message{}, ""
	if q.stream {
		stream := claude(q).Messages.NewStreaming(ctx, params)
		defer stream.Close()
		for stream.Next() {
			if err := answer.Accumulate(stream.Current()); err != nil {
				return seen{Err: err}
			}
			lastUsage = cmp.Or(stream.Current().Usage.RawJSON(), lastUsage)
		}
		s.Err = stream.Err()
	} else if answer, s.Err = claude(q).Messages.New(ctx, params); s.Err != nil {
		return s
	}
	var results []anthropic.ContentBlockParamUnion
	for _, block := range answer.Content {
		switch block.Type {
		case "text":
			s.Text += block.Text
		case "thinking":
			s.Thought += block.Thinking
		case "tool_use":
			s.Calls = append(s.Calls, newCall(block.Name, block.Input))
			results = append(results, anthropic.NewToolResultBlock(block.ID, result, false))
		}
	}
	if q.runTools && len(results) > 0 {
		params.Messages = append(params.Messages, answer.ToParam(), anthropic.NewUserMessage(results...))
		return sendAnthropic(ctx, q, params)
	}
	s.Finish = string(answer.StopReason)
	// What compaction and advisors used is in the iterations alone.
	var billed struct{ Iterations []anthropic.Usage }
	if json.Unmarshal([]byte(cmp.Or(lastUsage, answer.Usage.RawJSON())), &billed) != nil || len(billed.Iterations) == 0 {
		billed.Iterations = []anthropic.Usage{answer.Usage}
	}
	for _, u := range billed.Iterations {
		s.Usage.Prompt += u.InputTokens + u.CacheReadInputTokens + u.CacheCreationInputTokens
		s.Usage.Cached += u.CacheReadInputTokens
		s.Usage.Output += u.OutputTokens
	}
	return s
}
