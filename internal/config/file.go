package config

import (
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// File is the configuration as it is written. The decoder and the JSON Schema
// both follow its tags: a member without omitzero is required.
type File struct {
	Listen           Address             `json:"listen,omitzero" jsonschema:"The address to serve on. The default is 127.0.0.1:7878."`
	Database         Template            `json:"database,omitzero" jsonschema:"A postgres:// URL, in which ${NAME} is a variable. The default is SQLite in FINIS_HOME."`
	Retention        Days                `json:"retention,omitzero" jsonschema:"How long the records of calls are kept, like 90d. Their totals stay. The default is for ever."`
	TLS              *TLS                `json:"tls,omitzero" jsonschema:"Serve HTTPS with this certificate."`
	PublicURL        URL                 `json:"public_url,omitzero" jsonschema:"Where people reach the dashboard, for the links in hooks' events. The default is the daemon's own address."`
	Hosts            []string            `json:"hosts,omitzero" jsonschema:"Host names under which the API is reached, beside localhost, addresses and the names in the certificate."`
	Drain            time.Duration       `json:"drain,omitzero" jsonschema:"How long a shutdown waits for calls in flight. The default is 25s."`
	Limits           Limits              `json:"limits,omitzero"`
	Retry            Retry               `json:"retry,omitzero"`
	Providers        map[string]Provider `json:"providers,omitzero" jsonschema:"Providers by name, beside those that the usual variables give."`
	Models           map[string]Model    `json:"models,omitzero" jsonschema:"Models by the name that callers use. One * in a name stands for any text."`
	OnlyListedModels bool                `json:"only_listed_models,omitzero" jsonschema:"Callers reach nothing but the names and patterns under models."`
	Agents           map[string]Agent    `json:"agents,omitzero" jsonschema:"Agents by name, beside or in place of the built-in ones."`
	Hooks            []Hook              `json:"hooks,omitzero"`
}

// TLS names PEM files. A relative path starts at the configuration's folder.
type TLS struct {
	Cert string `json:"cert"`
	Key  string `json:"key"`
}

// Limits bound what callers send, and trees of agents.
type Limits struct {
	MaxBody Size `json:"max_body,omitzero" jsonschema:"The largest request. The default is 100MiB."`

	AgentDepth    Positive `json:"agent_depth,omitzero" jsonschema:"The most levels in a tree of agents. The default is 5."`
	AgentChildren Positive `json:"agent_children,omitzero" jsonschema:"The most children of one agent, apart from archived ones. The default is 256."`
	AgentsRunning Positive `json:"agents_running,omitzero" jsonschema:"The most agents in a turn at once; others wait. The default is 256."`
	AgentsIdle    Positive `json:"agents_idle,omitzero" jsonschema:"The most agents that keep a process between turns. The default is 32, or agents_running if that is less."`
	NoticeTurns   Positive `json:"notice_turns,omitzero" jsonschema:"The most turns that children may wake a parent for, since a person last prompted it. The default is 100."`

	AgentRetries time.Duration `json:"agent_retries,omitzero" jsonschema:"How long an agent on its own login may keep retrying a passing failure. The default is 1h."`
}

// Retry bounds the tries of one call.
type Retry struct {
	Attempts Positive `json:"attempts,omitzero" jsonschema:"The most upstream requests for one call, over all its routes. The default is 3."`
}

// A Provider is a server that speaks one dialect.
type Provider struct {
	Preset          string              `json:"preset,omitzero" jsonschema:"A provider that finis knows. The default is the one of this provider's name."`
	Dialect         llm.Dialect         `json:"dialect,omitzero"`
	BaseURL         BaseURL             `json:"base_url,omitzero" jsonschema:"As the vendor's SDK takes it. ${NAME} is a variable."`
	APIKeyEnv       Variable            `json:"api_key_env,omitzero" jsonschema:"The environment variable that holds the key."`
	APIKeyFile      string              `json:"api_key_file,omitzero" jsonschema:"A file that holds the key. It is read again after a 401."`
	APIKeyCommand   Command             `json:"api_key_command,omitzero" jsonschema:"A program that prints the key. It runs again after a 401."`
	Region          Template            `json:"region,omitzero" jsonschema:"For Bedrock and Vertex."`
	Profile         Template            `json:"profile,omitzero" jsonschema:"For Bedrock: a profile in AWS's shared files."`
	RoleARN         Template            `json:"role_arn,omitzero" jsonschema:"For Bedrock: a role to assume."`
	Project         Template            `json:"project,omitzero" jsonschema:"For Vertex: the project's id."`
	CredentialsFile Template            `json:"credentials_file,omitzero" jsonschema:"For Vertex: a file in place of Google's default credentials."`
	AllowStoredData bool                `json:"allow_stored_data,omitzero" jsonschema:"For Vertex: let every caller name Cloud Storage objects and data stores, which are read with the project's rights."`
	Auth            Auth                `json:"auth,omitzero" jsonschema:"For Azure: entra signs in as Azure's SDK does, in place of a key."`
	APIVersion      Template            `json:"api_version,omitzero" jsonschema:"For Azure: a dated version, whose addresses name the deployment."`
	KeyHeader       string              `json:"key_header,omitzero" jsonschema:"A header that carries the key bare, in place of the dialect's own."`
	Headers         map[string]Template `json:"headers,omitzero" jsonschema:"Added to every request. ${NAME} is a variable."`
	Proxy           Template            `json:"proxy,omitzero" jsonschema:"An http, https or socks5 proxy for this provider, in place of the environment's."`
	CAFile          string              `json:"ca_file,omitzero" jsonschema:"PEM certificates that are trusted for this provider, beside the system's."`
	Timeouts        Timeouts            `json:"timeouts,omitzero"`
	RelayErrorText  bool                `json:"relay_error_text,omitzero" jsonschema:"Show the provider's own error message to the caller, secrets removed."`
}

// Timeouts bound the waits of one attempt.
type Timeouts struct {
	Connect    Timeout `json:"connect,omitzero" jsonschema:"For the TCP and TLS handshakes."`
	FirstByte  Timeout `json:"first_byte,omitzero" jsonschema:"For a stream's headers."`
	FirstToken Timeout `json:"first_token,omitzero" jsonschema:"For a stream's first content."`
	Idle       Timeout `json:"idle,omitzero" jsonschema:"For a silence after that."`
	Buffered   Timeout `json:"buffered,omitzero" jsonschema:"For an answer that is not streamed. There is no default."`
}

// A Model is a name that callers use.
type Model struct {
	Routes []Route `json:"routes" jsonschema:"Tried in order."`
}

// A Route is one model at one provider. What it leaves out is the catalog's.
type Route struct {
	Provider         string   `json:"provider"`
	Model            string   `json:"model,omitzero" jsonschema:"The provider's name for the model. The default is the name that callers use. A * is the text that the name's own * stands for."`
	Like             string   `json:"like,omitzero" jsonschema:"The catalog model whose limits, traits and prices apply."`
	Params           Params   `json:"params,omitzero" jsonschema:"Defaults for a request's fields, in the route's own dialect. The caller's values win."`
	Weight           Positive `json:"weight,omitzero" jsonschema:"Shares conversations among the routes that have one."`
	ContextWindow    Positive `json:"context_window,omitzero"`
	MaxOutputTokens  Positive `json:"max_output_tokens,omitzero"`
	MaxStopSequences *int64   `json:"max_stop_sequences,omitzero"`
	Price            *Price   `json:"price,omitzero" jsonschema:"In dollars for a million tokens."`
	Traits           Traits   `json:"traits,omitzero" jsonschema:"How the model differs from others of its dialect."`
}

// Rates are dollars for a million tokens.
type Rates struct {
	Input          money.USD  `json:"input"`
	Output         money.USD  `json:"output"`
	CacheRead      *money.USD `json:"cache_read,omitzero" jsonschema:"The default is the input price."`
	CacheWrite     *money.USD `json:"cache_write,omitzero" jsonschema:"The default is the input price."`
	CacheWriteLong *money.USD `json:"cache_write_long,omitzero" jsonschema:"A write that is kept for an hour. The default is twice the input price."`
}

// A Price is what a route costs.
type Price struct {
	Rates
	LongContext []LongRates `json:"long_context,omitzero" jsonschema:"The price of a whole call whose prompt is long."`
	Search      *money.USD  `json:"search,omitzero" jsonschema:"Dollars for one web search."`
	Audio       *Rates      `json:"audio,omitzero" jsonschema:"The price of audio tokens, if it is not that of text."`
	Image       *Rates      `json:"image,omitzero" jsonschema:"The price of image tokens, if it is not that of text."`

	PerImage      money.USD `json:"per_image,omitzero" jsonschema:"Dollars for one image that is made."`
	PerMinute     money.USD `json:"per_minute,omitzero" jsonschema:"Dollars for a minute of transcribed audio."`
	PerCharacters money.USD `json:"per_million_characters,omitzero" jsonschema:"Dollars for so much speech."`
	PerQuery      money.USD `json:"per_query,omitzero" jsonschema:"Dollars for reranking up to 100 documents."`
}

// LongRates apply above a length of prompt.
type LongRates struct {
	Above Positive `json:"above" jsonschema:"Tokens of prompt."`
	Rates
}

// Traits override [llm.Traits] one by one.
type Traits struct {
	Reasoning                llm.ReasoningStyle `json:"reasoning,omitzero"`
	Efforts                  []llm.Effort       `json:"efforts,omitzero"`
	FixedSampling            *bool              `json:"fixed_sampling,omitzero"`
	NoForcedTool             *bool              `json:"no_forced_tool,omitzero"`
	NoPrefill                *bool              `json:"no_prefill,omitzero"`
	MaxCompletionTokens      *bool              `json:"max_completion_tokens,omitzero"`
	NoStreamOptions          *bool              `json:"no_stream_options,omitzero"`
	ShortCallIDs             *bool              `json:"short_call_ids,omitzero"`
	ReasoningContent         *bool              `json:"reasoning_content,omitzero"`
	AlsoByBudget             *bool              `json:"also_by_budget,omitzero"`
	LegacyMaxTokens          *bool              `json:"legacy_max_tokens,omitzero"`
	PrefillPrefix            *bool              `json:"prefill_prefix,omitzero"`
	NoDeveloperRole          *bool              `json:"no_developer_role,omitzero"`
	SystemFirst              *bool              `json:"system_first,omitzero"`
	NoSystemRole             *bool              `json:"no_system_role,omitzero"`
	AlternatingRoles         *bool              `json:"alternating_roles,omitzero"`
	TextContent              *bool              `json:"text_content,omitzero"`
	SignedCalls              *bool              `json:"signed_calls,omitzero"`
	NoPastReasoning          *bool              `json:"no_past_reasoning,omitzero"`
	NoNamedTool              *bool              `json:"no_named_tool,omitzero"`
	ForcedToolStopsReasoning *bool              `json:"forced_tool_stops_reasoning,omitzero"`
	RejectedFields           []string           `json:"rejected_fields,omitzero"`
}

// An Agent is a program that finis can supervise.
type Agent struct {
	Protocol Protocol          `json:"protocol"`
	Command  Command           `json:"command" jsonschema:"The program and its arguments. No shell reads them."`
	Env      map[string]string `json:"env,omitzero" config:"verbatim" jsonschema:"Added to the agent's environment."`
}

// A Protocol is how finis talks to an agent.
type Protocol string

// A Hook hands events to a command or to a URL.
type Hook struct {
	On        []Event      `json:"on"`
	Command   Command      `json:"command,omitzero" jsonschema:"Gets the event as JSON on standard input."`
	URL       URL          `json:"url,omitzero" jsonschema:"Gets the event as a signed POST."`
	SecretEnv Variable     `json:"secret_env,omitzero" jsonschema:"The environment variable that holds the signing secret. The default is the file webhook.secret in FINIS_HOME."`
	Reasons   []end.Reason `json:"reasons,omitzero" jsonschema:"Only endings with one of these reasons, or in one of the groups."`
	Groups    []end.Group  `json:"groups,omitzero"`
}

// An Event is what a hook can hear of.
type Event string

// The events.
const (
	TurnEnded     Event = "turn_ended"
	NeedsInput    Event = "needs_input"
	ToolSlow      Event = "tool_slow"
	BudgetLow     Event = "budget_low"
	BudgetReached Event = "budget_reached"
)
