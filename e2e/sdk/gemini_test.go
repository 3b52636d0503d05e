package sdk

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"google.golang.org/genai"
)

func google(ctx context.Context, q question) *genai.Client {
	client, err := genai.NewClient(ctx, &genai.ClientConfig{APIKey: q.key, Backend: genai.BackendGeminiAPI, HTTPOptions: genai.HTTPOptions{BaseURL: q.url}})
	if err != nil {
		panic(err)
	}
	return client
}

func askGemini(ctx context.Context, q question) seen {
	chat, err := google(ctx, q).Chats.Create(ctx, q.model, &genai.GenerateContentConfig{
		MaxOutputTokens: ceiling,
		Tools:           []*genai.Tool{{FunctionDeclarations: []*genai.FunctionDeclaration{{Name: tool}}}},
	}, nil)
	if err != nil {
		return seen{Err: err}
	}
	return sendGemini(ctx, q, chat, genai.NewPartFromText(prompt))
}

func sendGemini(ctx context.Context, q question, chat *genai.Chat, parts ...*genai.Part) (s seen) {
	var results []*genai.Part
	read := func(chunk *genai.GenerateContentResponse, err error) bool {
		if s.Err = err; err != nil {
			return false
		}
		for _, c := range s.addGemini(chunk) {
			results = append(results, &genai.Part{FunctionResponse: &genai.FunctionResponse{ID: c.ID, Name: c.Name, Response: map[string]any{"output": result}}})
		}
		return true
	}
	if q.stream {
		chat.SendStream(ctx, parts...)(read)
	} else {
		read(chat.Send(ctx, parts...))
	}
	if q.runTools && len(results) > 0 {
		return sendGemini(ctx, q, chat, results...)
	}
	// The SDK forgets a whole exchange if it takes one part of the answer for invalid.
	if kept := chat.History(true); q.runTools && s.Err == nil && !slices.ContainsFunc(kept[max(len(kept)-1, 0):], hasText) {
		s.Err = errors.New("the SDK left the last answer out of its history")
	}
	return s
}

func (s *seen) addGemini(chunk *genai.GenerateContentResponse) (calls []*genai.FunctionCall) {
	if u := chunk.UsageMetadata; u != nil {
		s.Usage = usage{int64(u.PromptTokenCount + u.ToolUsePromptTokenCount), int64(u.CachedContentTokenCount), int64(u.CandidatesTokenCount + u.ThoughtsTokenCount)}
	}
	for _, candidate := range chunk.Candidates {
		if candidate.FinishReason != "" {
			s.Finish = string(candidate.FinishReason)
		}
		if candidate.Content == nil {
			continue
		}
		for _, part := range candidate.Content.Parts {
			if c := part.FunctionCall; c != nil {
				args := []byte("{}")
				if c.Args != nil {
					args, _ = json.Marshal(c.Args) // it came from JSON
				}
				s.Calls, calls = append(s.Calls, newCall(c.Name, args)), append(calls, c)
			} else if part.Thought {
				s.Thought += part.Text
			} else {
				s.Text += part.Text
			}
		}
	}
	return calls
}

func hasText(c *genai.Content) bool {
	return slices.ContainsFunc(c.Parts, func(p *genai.Part) bool { return p.Text != "" })
}
