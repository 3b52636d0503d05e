package codex

import "github.com/go-json-experiment/json/jsontext"

type initializeParams struct {
	Client struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	} `json:"clientInfo"`
	Can struct {
		Experimental bool `json:"experimentalApi"`
	} `json:"capabilities"`
}

type threadParams struct {
	Thread    string       `json:"threadId,omitzero"`
	NoHistory bool         `json:"excludeTurns,omitzero"`
	Model     string       `json:"model,omitzero"`
	Provider  string       `json:"modelProvider,omitzero"`
	Approval  string       `json:"approvalPolicy"`
	Reviewer  string       `json:"approvalsReviewer"`
	Sandbox   string       `json:"sandbox,omitzero"`
	Profile   string       `json:"permissions,omitzero"`
	Config    threadConfig `json:"config"`
}

// A threadConfig is laid over the user's settings. Unlike -c, it keeps tokens out of the command line.
type threadConfig struct {
	Profile *profile             `json:"permissions.finis_worktree,omitzero"`
	Servers map[string]mcpServer `json:"mcp_servers,omitempty"`
}

type mcpServer struct {
	Command     string            `json:"command"`
	Args        []string          `json:"args"`
	Env         map[string]string `json:"env"`
	Approval    string            `json:"default_tools_approval_mode"`
	ToolSeconds int               `json:"tool_timeout_sec"`
}

type turnParams struct {
	Thread string            `json:"threadId"`
	Turn   string            `json:"turnId,omitzero"`
	Before string            `json:"beforeTurnId,omitzero"`
	Joins  string            `json:"expectedTurnId,omitzero"`
	Input  []input           `json:"input,omitzero"`
	Effort string            `json:"effort,omitzero"`
	Mode   collaborationMode `json:"collaborationMode,omitzero"`
}

// A collaborationMode is "plan" or "default". Its settings outrank the thread's.
type collaborationMode struct {
	Mode     string `json:"mode"`
	Settings struct {
		Model  string `json:"model"`
		Effort string `json:"reasoning_effort,omitzero"`
	} `json:"settings"`
}

// An input is a text, or an image in a file.
type input struct {
	Type string `json:"type"`
	Text string `json:"text,omitzero"`
	Path string `json:"path,omitzero"`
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
	Limits limits `json:"rateLimits"`
}

// limits are those of a plan. An update is sparse: what it leaves out stands.
type limits struct {
	ID        string `json:"limitId"`
	Primary   window `json:"primary"`
	Secondary window `json:"secondary"`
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
	Minutes     int64   `json:"windowDurationMins"`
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
	Changes   []fileChange   `json:"changes"`
	// Result has another shape for each type.
	Result jsontext.Value `json:"result"`
	Error  struct {
		Message string `json:"message"`
	} `json:"error"`
}

type fileChange struct {
	Path string `json:"path"`
	Diff string `json:"diff"`
	Kind struct {
		Type    string `json:"type"`
		MovedTo string `json:"move_path"`
	} `json:"kind"`
}

// An approval holds the parameters of any request.
type approval struct {
	ItemID          string         `json:"itemId"`
	Reason          string         `json:"reason"`
	Command         string         `json:"command"`
	Dir             string         `json:"cwd"`
	MorePermissions jsontext.Value `json:"additionalPermissions"`
	GrantRoot       string         `json:"grantRoot"`
	Network         jsontext.Value `json:"networkApprovalContext"`
	Permissions     jsontext.Value `json:"permissions"`
	Server          string         `json:"serverName"`
	Message         string         `json:"message"`
	Meta            struct {
		Kind      string         `json:"codex_approval_kind"`
		Arguments jsontext.Value `json:"tool_params"`
	} `json:"_meta"`
	Questions []struct {
		ID      string `json:"id"`
		Text    string `json:"question"`
		Options []struct {
			Label string `json:"label"`
		} `json:"options"`
	} `json:"questions"`
}

// An answer is the reply to any of them.
type answer struct {
	Decision    string             `json:"decision,omitzero"`
	Action      string             `json:"action,omitzero"`
	Permissions jsontext.Value     `json:"permissions,omitzero"`
	Scope       string             `json:"scope,omitzero"`
	Answers     map[string]answers `json:"answers,omitzero"`
}

type answers struct {
	Answers []string `json:"answers"`
}
