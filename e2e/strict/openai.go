package strict

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/finis/finis/llm"
)

var openAIName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// openAISettings are the members that both dialects take.
type openAISettings struct {
	Model             string
	Stream            bool
	Store             *bool
	Temperature       *float64
	TopP              *float64 `json:"top_p"`
	ToolChoice        any      `json:"tool_choice"`
	ParallelToolCalls *bool    `json:"parallel_tool_calls"`
	PromptCacheKey    string   `json:"prompt_cache_key"`
}

func (s *openAISettings) check(c *Conversation) {
	c.within("temperature", s.Temperature, 2)
	c.within("top_p", s.TopP, 1)
	c.demand(len(s.PromptCacheKey) <= 64, "prompt_cache_key is too long")
}

type openAIPart struct{ Type, Text string }

func (c *Conversation) openAIText(from content[openAIPart], types ...string) (text string) {
	if from.text != nil {
		return *from.text
	}
	for _, p := range from.parts {
		c.demand(slices.Contains(types, p.Type), "a part of type %q, where %q are allowed", p.Type, types)
		text += p.Text
	}
	return text
}

type function struct {
	Name, Description string
	Parameters        map[string]any
	Strict            bool
}

func (c *Conversation) addFunction(f function) {
	c.addTool(f.Name, openAIName, f)
	c.demand(f.Parameters == nil || f.Parameters["type"] == "object", "%s: the parameters must be an object", f.Name)
	if properties, _ := f.Parameters["properties"].(map[string]any); f.Strict {
		required, _ := f.Parameters["required"].([]any)
		c.demand(
			len(required) == len(properties) && f.Parameters["additionalProperties"] == false,
			"%s: the schema is not strict",
			f.Name,
		)
	}
}

type chatMessage struct {
	Role             string
	Content          content[openAIPart]
	ReasoningContent *string `json:"reasoning_content"`
	ToolCallID       string  `json:"tool_call_id"`
	ToolCalls        []struct {
		ID, Type string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

func readChat(c *Conversation, body []byte) {
	var req struct {
		openAISettings
		Messages []chatMessage
		Tools    []struct {
			Type     string
			Function function
		}
		Stop                content[string]
		Seed                int64
		MaxTokens           int64  `json:"max_tokens"`
		MaxCompletionTokens int64  `json:"max_completion_tokens"`
		ReasoningEffort     string `json:"reasoning_effort"`
		ResponseFormat      any    `json:"response_format"`
		StreamOptions       any    `json:"stream_options"`
	}
	c.dialect = llm.Chat
	c.decode(body, &req)
	req.check(c)
	c.demand(len(req.Stop.parts) <= 4, "more than 4 stop sequences")
	c.demand(req.Stream || req.StreamOptions == nil, "stream_options without a stream")
	c.demand(
		len(req.Tools) > 0 || req.ToolChoice == nil && req.ParallelToolCalls == nil,
		"a setting for tools, and no tools",
	)
	for _, t := range req.Tools {
		c.demand(t.Type == "function", "a tool of type %q", t.Type)
		c.addFunction(t.Function)
	}
	for i, m := range req.Messages {
		c.demand(
			i == 0 || len(req.Messages[i-1].ToolCalls) == 0 || m.Role == "tool",
			"tool messages must follow tool_calls",
		)
		c.chatMessage(m)
	}
}

func (c *Conversation) chatMessage(m chatMessage) {
	switch m.Role {
	case "user":
		c.add(
			false,
			block{Kind: llm.TextPart, Text: c.openAIText(m.Content, "text", "image_url", "file", "input_audio")},
		)
	case "system", "developer":
		c.add(false, block{Kind: llm.TextPart, Text: c.openAIText(m.Content, "text")})
	case "tool":
		c.add(false, block{Kind: llm.ResultPart, ID: m.ToolCallID, Text: c.openAIText(m.Content, "text")})
	case "assistant":
		if m.ReasoningContent != nil {
			c.add(true, block{Kind: llm.ReasoningPart, Text: *m.ReasoningContent})
		}
		c.add(true, block{Kind: llm.TextPart, Text: c.openAIText(m.Content, "text", "refusal")})
		for _, call := range m.ToolCalls {
			c.demand(call.Type == "function", "a call of type %q", call.Type)
			c.addOpenAICall(call.ID, 40, call.Function.Name, call.Function.Arguments)
		}
	default:
		c.demand(false, "the role %q", m.Role)
	}
}

func (c *Conversation) addOpenAICall(id string, longest int, name, args string) {
	c.demand(id != "" && len(id) <= longest, "the call id %q", id)
	c.demand(openAIName.MatchString(name) && json.Valid([]byte(args)), "the call of %q", name)
	c.add(true, block{Kind: llm.CallPart, ID: id, Text: name + args})
}

type responsesItem struct {
	Type, Role, ID, Name, Arguments, Input string
	CallID                                 string `json:"call_id"`
	Content, Output, Summary               content[openAIPart]
	EncryptedContent                       string `json:"encrypted_content"`
	Tools                                  any
}

func readResponses(c *Conversation, body []byte) {
	var req struct {
		openAISettings
		Instructions    string
		Input           content[responsesItem]
		Tools           []json.RawMessage
		Include         []string
		Reasoning, Text any
		MaxOutputTokens *int64 `json:"max_output_tokens"`
		ClientMetadata  any    `json:"client_metadata"`
	}
	c.dialect = llm.Responses
	c.decode(body, &req)
	req.check(c)
	c.demand(req.Store != nil && !*req.Store, "store must be false, or the provider keeps the conversation")
	c.demand(slices.Contains(req.Include, "reasoning.encrypted_content"), "encrypted reasoning was not asked for")
	c.demand(req.MaxOutputTokens == nil || *req.MaxOutputTokens >= 16, "max_output_tokens is below 16")
	c.head = append(c.head, req.Instructions)
	for _, raw := range req.Tools {
		var t struct {
			function
			Type string
		}
		c.demand(json.Unmarshal(raw, &t) == nil, "a malformed tool")
		if t.Type == "function" {
			c.addFunction(t.function)
		}
	}
	if req.Input.text != nil {
		c.add(false, block{Kind: llm.TextPart, Text: *req.Input.text})
	}
	for _, item := range req.Input.parts {
		c.responsesItem(item)
	}
}

func (c *Conversation) responsesItem(item responsesItem) {
	inputs := []string{"input_text", "input_image", "input_file"}
	switch cmp.Or(item.Type, "message") {
	case "message":
		if item.Role == "assistant" {
			inputs = []string{"output_text", "refusal"}
		}
		c.add(item.Role == "assistant", block{Kind: llm.TextPart, Text: c.openAIText(item.Content, inputs...)})
	case "reasoning":
		c.demand(
			item.EncryptedContent != "" && item.Summary.parts != nil,
			"reasoning needs encrypted_content and a summary",
		)
		c.add(
			true,
			block{
				Kind:      llm.ReasoningPart,
				Text:      c.openAIText(item.Summary, "summary_text"),
				Signature: item.EncryptedContent,
			},
		)
	case "function_call":
		c.addOpenAICall(item.CallID, 64, item.Name, item.Arguments)
	case "custom_tool_call":
		c.addOpenAICall(item.CallID, 64, item.Name, canonical(item.Input))
	case "function_call_output", "custom_tool_call_output":
		c.add(false, block{Kind: llm.ResultPart, ID: item.CallID, Text: c.openAIText(item.Output, inputs...)})
	case "additional_tools":
		c.head = append(c.head, canonical(item.Tools))
	default:
		c.demand(false, "an item of type %q", item.Type)
	}
}
