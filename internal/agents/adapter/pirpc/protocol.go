package pirpc

import (
	"math"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// A command is a line to the agent.
type command struct {
	ID      string  `json:"id,omitzero"`
	Type    string  `json:"type"`
	Message string  `json:"message,omitzero"`
	EntryID string  `json:"entryId,omitzero"`
	Images  []image `json:"images,omitzero"`

	// The answers to a dialog.
	Value     string `json:"value,omitzero"`
	Confirmed bool   `json:"confirmed,omitzero"`
	Cancelled bool   `json:"cancelled,omitzero"`
}

type image struct {
	Type      string `json:"type"`
	MediaType string `json:"mimeType"`
	Data      string `json:"data"`
}

// A frame is a line from the agent. Members whose shape depends on Type stay raw.
type frame struct {
	Type    string         `json:"type"`
	ID      string         `json:"id"`
	Message jsontext.Value `json:"message"`
	Text    string         `json:"text"`

	// The response to a command.
	Success bool           `json:"success"`
	Error   jsontext.Value `json:"error"`
	Data    jsontext.Value `json:"data"`

	// The course of a run.
	Update struct {
		Type  string `json:"type"`
		Delta string `json:"delta"`
	} `json:"assistantMessageEvent"`
	Aborted      bool    `json:"aborted"`
	Terminal     *bool   `json:"isTerminal"`
	ErrorMessage string  `json:"errorMessage"`
	DelayMS      float64 `json:"delayMs"`
	outcome

	// A tool's execution; Result is also a compaction's.
	ToolID  string         `json:"toolCallId"`
	Tool    string         `json:"toolName"`
	Args    jsontext.Value `json:"args"`
	Result  jsontext.Value `json:"result"`
	IsError bool           `json:"isError"`
	Preview jsontext.Value `json:"update"`

	// A request to the user interface.
	Method     string   `json:"method"`
	Title      string   `json:"title"`
	Options    []string `json:"options"`
	TargetID   string   `json:"targetId"`
	StatusKey  string   `json:"statusKey"`
	StatusText string   `json:"statusText"`
}

// An outcome says what became of a prompt, in Pi's way or in OMP's.
type outcome struct {
	Disposition string `json:"disposition"`
	Invoked     *bool  `json:"agentInvoked"`
}

// local reports whether the prompt was dealt with, and no run will follow.
func (o outcome) local() bool { return o.Disposition == "handled" || o.Invoked != nil && !*o.Invoked }

// A message is one of the conversation. A tool's result has the same Content.
type message struct {
	Role    string         `json:"role"`
	Content jsontext.Value `json:"content"`
	Model   string         `json:"model"`
	Usage   usage          `json:"usage"`

	StopReason    string `json:"stopReason"`
	RawStopReason string `json:"rawStopReason"` // Pi
	StopDetails   struct {
		Type string `json:"type"`
	} `json:"stopDetails"` // OMP
	ErrorMessage string `json:"errorMessage"`
	ErrorStatus  int    `json:"errorStatus"` // OMP
	ErrorFlags   int64  `json:"errorId"`     // OMP
}

func (m message) text() string {
	type part struct {
		Text string `json:"text"`
	}
	var b strings.Builder
	for _, p := range jsonrpc.Decode[[]jsontext.Value](m.Content) {
		b.WriteString(jsonrpc.Decode[part](p).Text)
	}
	return b.String()
}

// A preview is what OMP has worked out so far of an edit.
type preview struct {
	Partial bool          `json:"streaming"`
	Files   []FilePreview `json:"files"`
}

type usage struct {
	Input        int64 `json:"input"`
	Output       int64 `json:"output"`
	CacheRead    int64 `json:"cacheRead"`
	CacheWrite   int64 `json:"cacheWrite"`
	Reasoning    int64 `json:"reasoning"`       // Pi
	OMPReasoning int64 `json:"reasoningTokens"` // OMP
	Cost         struct {
		Total float64 `json:"total"`
	} `json:"cost"`
}

// report leaves out zeros, which both agents give for what they do not know.
func (u usage) report(t *agent.Turn, model string) {
	if u == (usage{}) {
		return
	}
	e := agent.Usage{Model: model, Tokens: llm.Usage{
		Input: u.Input, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite,
		Reasoning: max(u.Reasoning, u.OMPReasoning), Source: llm.Reported,
	}}
	if cost := math.Round(u.Cost.Total * float64(money.Dollar)); cost > 0 && cost < float64(money.Max) {
		e.Cost = new(money.USD(cost))
	}
	t.Emit(e)
}

// A note comes from extension.js, with what the protocol leaves out.
type note struct {
	// Entry is the id of a prompt in the conversation that is kept in File.
	Entry string `json:"entry"`
	File  string `json:"file"`
	// Status and Headers are those of a provider's answer.
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
	// Approval is about to be asked for.
	Approval *Approval `json:"approval"`
}
