package claude

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
)

// A header is what any line can be read as, whatever its type.
type header struct {
	Type    string `json:"type"`
	Subtype string `json:"subtype"`
	// Parent is set on what a sub-agent says.
	Parent string `json:"parent_tool_use_id"`
}

// A message is a line from Claude Code. Its type says which members it has.
type message struct {
	UUID    string `json:"uuid"`
	Session string `json:"session_id"`

	// user, assistant and stream_event
	Message chatMessage `json:"message"`
	Replay  bool        `json:"isReplay"`
	Aborted bool        `json:"aborted"`
	Event   streamEvent `json:"event"`
	// LocalOutput is what one of Claude Code's own commands printed, in a tag that names the stream.
	LocalOutput string `json:"local_command_source"`

	// command_lifecycle
	Command string `json:"command_uuid"`
	State   string `json:"state"`

	// control_request, control_cancel_request and control_response
	RequestID string  `json:"request_id"`
	Request   request `json:"request"`
	Response  struct {
		RequestID string `json:"request_id"`
		Error     string `json:"error"`
		Response  struct {
			Account account `json:"account"`
		} `json:"response"`
	} `json:"response"`

	// system and rate_limit_event
	RetryDelayMS  float64 `json:"retry_delay_ms"`
	RetryStatus   int     `json:"error_status"`
	CompactResult string  `json:"compact_result"`
	CompactError  string  `json:"compact_error"`
	UsageLimit    *struct {
		ResetsAt float64 `json:"resets_at"`
	} `json:"usage_limit"`
	RateLimit window `json:"rate_limit_info"`

	fault
	result
}

// A fault is a failed call, as an assistant message tells it. A result repeats part of it.
type fault struct {
	Kind   string `json:"error"`
	Cause  string `json:"api_error"`
	Status int    `json:"api_error_status"`
	Class  string `json:"api_error_type"`
	Params struct {
		Cut            string `json:"cut"`
		ConnectionCode string `json:"connection_code"`
		RateLimit      window `json:"rate_limit_info"`
	} `json:"api_error_params"`
}

// A window is the state of a plan's limit.
type window struct {
	Status   string  `json:"status"`
	ResetsAt float64 `json:"resetsAt"`
	Overage  bool    `json:"isUsingOverage"`
	Windows  struct {
		FiveHours *utilization `json:"five_hour"`
		Week      *utilization `json:"seven_day"`
	} `json:"unifiedWindows"`
}

type utilization struct {
	Used     float64 `json:"utilization"`
	ResetsAt float64 `json:"resetsAt"`
}

type result struct {
	Prompts        []string              `json:"user_message_uuids"`
	IsError        bool                  `json:"is_error"`
	Terminal       string                `json:"terminal_reason"`
	Stop           string                `json:"stop_reason"`
	Text           string                `json:"result"`
	Errors         []string              `json:"errors"`
	LocalCommand   string                `json:"local_command"`
	StartupFailure string                `json:"startup_failure_reason"`
	Usage          map[string]modelUsage `json:"model_usage_since_last_result"`
}

type modelUsage struct {
	Input          int64    `json:"inputTokens"`
	Output         int64    `json:"outputTokens"`
	Thinking       int64    `json:"thinkingTokens"`
	CacheRead      int64    `json:"cacheReadInputTokens"`
	CacheWrite     int64    `json:"cacheCreationInputTokens"`
	CacheWriteLong int64    `json:"cacheCreationEphemeral1hInputTokens"`
	Searches       int64    `json:"webSearchRequests"`
	Cost           *float64 `json:"costUSD"`
	CostBasis      string   `json:"costBasis"`
}

type chatMessage struct {
	ID      string  `json:"id"`
	Model   string  `json:"model"`
	Content content `json:"content"`
}

// synthetic is the model of the messages that Claude Code writes itself.
const synthetic = "<synthetic>"

// content is a list of blocks, for which a string may stand.
type content []block

func (c *content) UnmarshalJSON(b []byte) error {
	if jsontext.Value(b).Kind() != '"' {
		return jsonrpc.Unmarshal(b, (*[]block)(c))
	}
	*c = content{{Type: "text"}}
	return jsonrpc.Unmarshal(b, &(*c)[0].Text)
}

func (c content) text() string {
	var texts []string
	for _, b := range c {
		if b.Type == "text" {
			texts = append(texts, b.Text)
		}
	}
	return strings.Join(texts, "\n")
}

type block struct {
	Type     string         `json:"type"`
	Text     string         `json:"text"`
	Thinking string         `json:"thinking"`
	ID       string         `json:"id"`
	Name     string         `json:"name"`
	Input    jsontext.Value `json:"input"`
	CallID   string         `json:"tool_use_id"`
	Content  jsontext.Value `json:"content"`
	IsError  bool           `json:"is_error"`
}

type streamEvent struct {
	Type    string      `json:"type"`
	Message chatMessage `json:"message"`
	Delta   struct {
		Text     string `json:"text"`
		Thinking string `json:"thinking"`
		Stop     string `json:"stop_reason"`
	} `json:"delta"`
}

// A request is a control request, in either direction.
type request struct {
	Subtype      string         `json:"subtype"`
	CancelQueued bool           `json:"cancel_queued,omitzero"`
	Tool         string         `json:"tool_name,omitzero"`
	Input        jsontext.Value `json:"input,omitzero"`
}

// A modeChange sets the permission mode along with a decision.
type modeChange struct {
	Type        string `json:"type"`
	Destination string `json:"destination"`
	Mode        string `json:"mode"`
}

// An order is a line to Claude Code.
type order struct {
	Type      string   `json:"type"`
	UUID      string   `json:"uuid,omitzero"`
	Message   prompt   `json:"message,omitzero"`
	RequestID string   `json:"request_id,omitzero"`
	Request   request  `json:"request,omitzero"`
	Response  response `json:"response,omitzero"`
}

// An account says where Claude Code has found a login, and not what that is.
type account struct {
	TokenSource string `json:"tokenSource"`
	KeySource   string `json:"apiKeySource"`
	Provider    string `json:"apiProvider"`
}

var noAccount = account{TokenSource: "none", Provider: "firstParty"}

type prompt struct {
	Role    string `json:"role"`
	Content []part `json:"content"`
}

type part struct {
	Type   string      `json:"type"`
	Text   string      `json:"text,omitzero"`
	Source imageSource `json:"source,omitzero"`
}

type imageSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      string `json:"data"`
}

type response struct {
	Subtype   string   `json:"subtype"`
	RequestID string   `json:"request_id"`
	Error     string   `json:"error,omitzero"`
	Decision  decision `json:"response,omitzero"`
}

type decision struct {
	Behavior string         `json:"behavior"`
	Message  string         `json:"message,omitzero"`
	Input    jsontext.Value `json:"updatedInput,omitzero"`
	Changes  []modeChange   `json:"updatedPermissions,omitzero"`
}
