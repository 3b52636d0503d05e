// Package llm is the provider-neutral form of a model call: the request, the
// parts of a message, usage, prices and a model's limits.
package llm

import (
	"encoding/json"
	"strings"
)

// A Dialect is a wire protocol.
type Dialect string

// The dialects.
const (
	Chat      Dialect = "chat"      // OpenAI Chat Completions, and the servers compatible with it
	Responses Dialect = "responses" // OpenAI Responses
	Anthropic Dialect = "anthropic" // Anthropic Messages
	Gemini    Dialect = "gemini"    // Google generateContent
)

// Converse is Amazon Bedrock's dialect. finis speaks it to providers, and serves no caller in it.
const Converse Dialect = "converse"

// Dialects lists every dialect that a caller may speak.
func Dialects() []Dialect { return []Dialect{Chat, Responses, Anthropic, Gemini} }

// A Request is what is asked of a model. A zero field leaves the choice to the provider.
type Request struct {
	Model string
	// Messages is the conversation. [System] messages that lead it are the system prompt.
	Messages []Message

	Tools      []Tool
	ToolChoice ToolChoice
	// SerialTools asks for at most one tool call in an answer.
	SerialTools bool

	// MaxTokens caps the output, reasoning included. Zero is as much as the model allows.
	MaxTokens   int64
	Stop        []string
	Temperature *float64
	TopP        *float64
	TopK        *int64
	Seed        *int64

	Reasoning Reasoning
	// Format, if set, asks for JSON.
	Format *Format
	// CacheKey helps providers that take one to find the conversation's cache.
	CacheKey string
}

// A Role says who wrote a message.
type Role string

// The roles. Tool results are parts of a [User] message.
const (
	System    Role = "system"
	User      Role = "user"
	Assistant Role = "assistant"
)

// A Message is one entry in a conversation.
type Message struct {
	Role  Role   `json:"role"`
	Parts []Part `json:"parts"`
}

// Say returns a message of plain text.
func Say(role Role, text string) Message { return Message{Role: role, Parts: []Part{Text(text)}} }

// Text returns the message's text parts, joined.
func (m Message) Text() string {
	var b strings.Builder
	for _, p := range m.Parts {
		if p.Kind == TextPart {
			b.WriteString(p.Text)
		}
	}
	return b.String()
}

// A Tool is a function that the model may call.
type Tool struct {
	Name        string
	Description string
	// Schema is the JSON Schema of the arguments. Nil takes none.
	Schema json.RawMessage
	// Strict asks the provider to enforce Schema.
	Strict bool
	Cache  Cache
}

// A ToolChoice limits which tools the model calls.
type ToolChoice struct {
	Mode ToolMode
	// Name, with [ToolsRequired], is the one tool to call.
	Name string
}

// A ToolMode says whether the model calls tools.
type ToolMode string

// The tool modes.
const (
	ToolsAuto     ToolMode = ""
	ToolsNone     ToolMode = "none"
	ToolsRequired ToolMode = "required"
)

// A Format asks for an answer in JSON.
type Format struct {
	Name string
	// Schema is the JSON Schema of the answer. Nil takes any object.
	Schema json.RawMessage
	// Strict asks the provider to enforce Schema.
	Strict bool
}

// Reasoning says how much the model thinks. Give an effort or a budget: each
// provider gets the one that it takes.
type Reasoning struct {
	Effort       Effort
	BudgetTokens int64
	// Show asks for the reasoning's text, or a summary of it, in the answer.
	Show bool
}

// An Effort is a level of reasoning.
type Effort string

// The efforts, from least to most.
const (
	EffortNone    Effort = "none"
	EffortMinimal Effort = "minimal"
	EffortLow     Effort = "low"
	EffortMedium  Effort = "medium"
	EffortHigh    Effort = "high"
	EffortXHigh   Effort = "xhigh"
	EffortMax     Effort = "max"
)

var effortBudgets = []struct {
	effort Effort
	tokens int64
}{
	{EffortMinimal, 1024}, {EffortLow, 4096}, {EffortMedium, 10240},
	{EffortHigh, 24576}, {EffortXHigh, 32768}, {EffortMax, 65536},
}

// Level returns the effort, or the one nearest to the budget up to [EffortHigh],
// which every reasoning model takes. It is empty if neither is set.
func (r Reasoning) Level() Effort {
	if r.Effort != "" || r.BudgetTokens <= 0 {
		return r.Effort
	}
	for _, e := range effortBudgets[1:3] {
		if r.BudgetTokens <= e.tokens {
			return e.effort
		}
	}
	return EffortHigh
}

// Budget returns the budget, or the one that stands for the effort. It is zero
// if neither is set, and for [EffortNone].
func (r Reasoning) Budget() int64 {
	if r.BudgetTokens > 0 {
		return r.BudgetTokens
	}
	for _, e := range effortBudgets {
		if e.effort == r.Effort {
			return e.tokens
		}
	}
	return 0
}
