package codex

import "github.com/go-json-experiment/json/jsontext"

type initializeParams struct {
	Client struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	} `json:"clientInfo"`
}

type threadParams struct {
	Thread    string `json:"threadId,omitzero"`
	NoHistory bool   `json:"excludeTurns,omitzero"`
	Model     string `json:"model,omitzero"`
	Provider  string `json:"modelProvider,omitzero"`
	Approval  string `json:"approvalPolicy"`
	Reviewer  string `json:"approvalsReviewer"`
	Sandbox   string `json:"sandbox"`
	// Config is by dotted path. Unlike -c, it keeps tokens out of the command line.
	Config map[string]mcpServer `json:"config"`
}

type mcpServer struct {
	Command     string            `json:"command"`
	Args        []string          `json:"args"`
	Env         map[string]string `json:"env"`
	Approval    string            `json:"default_tools_approval_mode"`
	ToolSeconds int               `json:"tool_timeout_sec"`
}

type turnParams struct {
	Thread string `json:"threadId"`
	Turn   string `json:"turnId,omitzero"`
	Before string `json:"beforeTurnId,omitzero"`
	Input  []text `json:"input,omitzero"`
}

type text struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// A notification holds the parameters of any that is read. Its method says which it has.
type notification struct {
	Thread    string         `json:"threadId"`
	TurnID    string         `json:"turnId"`
	Turn      turnState      `json:"turn"`
	Item      item           `json:"item"`
	ItemID    string         `json:"itemId"`
	Delta     string         `json:"delta"`
	Error     turnError      `json:"error"`
	WillRetry bool           `json:"willRetry"`
	Message   string         `json:"message"`
	RequestID jsontext.Value `json:"requestId"`
	Usage     struct {
		Total tokens `json:"total"`
		Last  tokens `json:"last"`
	} `json:"tokenUsage"`
	Limits struct {
		Primary   window `json:"primary"`
		Secondary window `json:"secondary"`
	} `json:"rateLimits"`
}

type turnState struct {
	ID     string     `json:"id"`
	Status string     `json:"status"`
	Error  *turnError `json:"error"`
}

type turnError struct {
	Message string `json:"message"`
	Details string `json:"additionalDetails"`
	// Info is a name, or an object with one name and an HTTP status under it.
	Info jsontext.Value `json:"codexErrorInfo"`
}

// tokens counts cached input inside Input.
type tokens struct {
	Input      int64 `json:"inputTokens"`
	CacheRead  int64 `json:"cachedInputTokens"`
	CacheWrite int64 `json:"cacheWriteInputTokens"`
	Output     int64 `json:"outputTokens"`
	Reasoning  int64 `json:"reasoningOutputTokens"`
}

// A window is the state of one of a plan's limits.
type window struct {
	UsedPercent float64 `json:"usedPercent"`
	ResetsAt    int64   `json:"resetsAt"`
}

// An item is a message, a thought or a tool call.
type item struct {
	Type      string         `json:"type"`
	ID        string         `json:"id"`
	Status    string         `json:"status"`
	Text      string         `json:"text"`
	Command   string         `json:"command"`
	Output    string         `json:"aggregatedOutput"`
	Server    string         `json:"server"`
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
	Query     string         `json:"query"`
	Path      string         `json:"path"`
	Prompt    string         `json:"prompt"`
	Changes   []struct {
		Path string `json:"path"`
		Diff string `json:"diff"`
	} `json:"changes"`
	// Result has another shape for each type.
	Result jsontext.Value `json:"result"`
	Error  struct {
		Message string `json:"message"`
	} `json:"error"`
}

// An approval holds the parameters of any request for permission.
type approval struct {
	ItemID      string         `json:"itemId"`
	Reason      string         `json:"reason"`
	Command     string         `json:"command"`
	GrantRoot   string         `json:"grantRoot"`
	Network     jsontext.Value `json:"networkApprovalContext"`
	Permissions jsontext.Value `json:"permissions"`
	Server      string         `json:"serverName"`
	Message     string         `json:"message"`
	Meta        struct {
		Kind      string         `json:"codex_approval_kind"`
		Arguments jsontext.Value `json:"tool_params"`
	} `json:"_meta"`
}

// An answer is the reply to any of them.
type answer struct {
	Decision    string         `json:"decision,omitzero"`
	Action      string         `json:"action,omitzero"`
	Meta        jsontext.Value `json:"_meta,omitzero"`
	Permissions jsontext.Value `json:"permissions,omitzero"`
	Scope       string         `json:"scope,omitzero"`
}
