package strict

import (
	"regexp"
	"strings"

	"github.com/finis/finis/llm"
)

var (
	anthropicName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,128}$`)
	anthropicID   = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
)

type anthropicBlock struct {
	Type, Text, Thinking, Signature, ID, Name string
	Input                                     map[string]any
	ToolUseID                                 string `json:"tool_use_id"`
	Content                                   content[anthropicBlock]
}

type anthropicRequest struct {
	Model     string
	Stream    bool
	MaxTokens *int64 `json:"max_tokens"`
	System    content[anthropicBlock]
	Messages  []struct {
		Role         string
		Content      content[anthropicBlock]
		OutputConfig any `json:"output_config"`
	}
	Tools []struct {
		Type, Name, Description string
		Strict                  bool
		DeferLoading            bool           `json:"defer_loading"`
		InputSchema             map[string]any `json:"input_schema"`
		CacheControl            any            `json:"cache_control"`
	}
	Thinking struct {
		Type, Display string
		BudgetTokens  int64 `json:"budget_tokens"`
	}
	Temperature       *float64
	TopP              *float64       `json:"top_p"`
	TopK              *int64         `json:"top_k"`
	StopSequences     []string       `json:"stop_sequences"`
	ToolChoice        map[string]any `json:"tool_choice"`
	Metadata          any
	OutputConfig      any `json:"output_config"`
	ContextManagement any `json:"context_management"`
}

func readAnthropic(c *Conversation, body []byte) {
	var req anthropicRequest
	c.dialect = llm.Anthropic
	c.decode(body, &req)
	req.checkSettings(c)
	c.demand(strings.Count(string(body), `"cache_control":`) <= 4, "more than 4 cache markers")
	for _, t := range req.Tools {
		c.addTool(t.Name, anthropicName, t.Description, t.InputSchema)
		c.demand(t.Type != "" || t.InputSchema["type"] == "object", "%s: input_schema must be an object", t.Name)
	}
	for _, b := range anthropicBlocks(req.System) {
		c.head = append(c.head, c.anthropicBlock(b).Text)
	}
	for _, m := range req.Messages {
		c.demand(m.Role == "user" || m.Role == "assistant" || m.Role == "system", "the role %q", m.Role)
		c.demand(len(anthropicBlocks(m.Content)) > 0 || m.OutputConfig != nil, "an empty message")
		for _, b := range anthropicBlocks(m.Content) {
			c.add(m.Role == "assistant", c.anthropicBlock(b))
		}
	}
}

func (req *anthropicRequest) checkSettings(c *Conversation) {
	c.demand(req.MaxTokens != nil, "max_tokens is required")
	if req.MaxTokens != nil && req.Thinking.Type == "enabled" {
		budget := req.Thinking.BudgetTokens
		c.demand(budget >= 1024 && budget < *req.MaxTokens, "budget_tokens must be from 1024 to below max_tokens")
	}
	c.within("temperature", req.Temperature, 1)
	if req.Thinking.Type == "enabled" || req.Thinking.Type == "adaptive" {
		c.demand(
			(req.Temperature == nil || *req.Temperature == 1) && req.TopK == nil,
			"sampling is fixed while thinking",
		)
		c.demand(
			req.ToolChoice["type"] != "any" && req.ToolChoice["type"] != "tool",
			"no tool can be forced while thinking",
		)
	}
}

func anthropicBlocks(c content[anthropicBlock]) []anthropicBlock {
	if c.text != nil {
		return []anthropicBlock{{Type: "text", Text: *c.text}}
	}
	return c.parts
}

func (c *Conversation) anthropicBlock(b anthropicBlock) block {
	switch b.Type {
	case "text":
		c.demand(strings.TrimSpace(b.Text) != "", "an empty text block")
		return block{Kind: llm.TextPart, Text: b.Text}
	case "thinking":
		c.demand(b.Signature != "", "thinking without a signature")
		return block{Kind: llm.ReasoningPart, Text: b.Thinking, Signature: b.Signature}
	case "tool_use":
		c.demand(anthropicID.MatchString(b.ID) && b.Input != nil, "the call %q", b.ID)
		return block{Kind: llm.CallPart, ID: b.ID, Text: b.Name + canonical(b.Input)}
	case "tool_result":
		result := block{Kind: llm.ResultPart, ID: b.ToolUseID}
		for _, inner := range anthropicBlocks(b.Content) {
			result.Text += c.anthropicBlock(inner).Text
		}
		return result
	}
	c.demand(b.Type == "image" || b.Type == "document", "a block of type %q", b.Type)
	return block{Kind: llm.MediaPart}
}
