package llm

import "slices"

// A Model is what is known of one model at one provider. A zero field is
// unknown, and an unknown limit is not enforced.
type Model struct {
	// Name is the provider's name for the model.
	Name            string `json:"name"`
	ContextWindow   int64  `json:"context_window,omitzero"`
	MaxOutputTokens int64  `json:"max_output_tokens,omitzero"`
	// ImageTokens is the most input tokens that one image can take.
	ImageTokens int64 `json:"image_tokens,omitzero"`
	// DefaultOutputTokens, if set, is sent in place of MaxOutputTokens when a ceiling is needed and none is given.
	DefaultOutputTokens int64 `json:"-"`
	// MaxStopSequences is nil when no limit is declared.
	MaxStopSequences *int64 `json:"max_stop_sequences,omitzero"`
	// Price is nil when it is unknown, which is not the same as free.
	Price *Price `json:"price,omitzero"`
	// StatesCost is set if the provider's answers say what they cost, and that
	// figure is charged. Price then serves for holds and estimates.
	StatesCost bool   `json:"states_cost,omitzero"`
	Traits     Traits `json:"traits,omitzero"`
}

// Traits are the ways in which a model or its server differs from others of its
// dialect. They shape the requests that finis writes, and those that it passes through.
type Traits struct {
	Reasoning ReasoningStyle `json:"reasoning,omitzero"`
	// Efforts lists the levels that a [ByEffort] model takes. Empty takes any.
	Efforts []Effort `json:"efforts,omitzero"`
	// AlsoByBudget is set if a [ByEffort] model takes a budget too.
	AlsoByBudget bool `json:"also_by_budget,omitzero"`
	// FixedSampling is set if temperature, top_p and top_k are rejected.
	FixedSampling bool `json:"fixed_sampling,omitzero"`
	// NoForcedTool is set if a required tool choice is rejected.
	NoForcedTool bool `json:"no_forced_tool,omitzero"`
	// NoPrefill is set if a conversation may not end on an assistant message.
	NoPrefill bool `json:"no_prefill,omitzero"`
	// MaxCompletionTokens is set if Chat's ceiling goes by that name, not max_tokens.
	MaxCompletionTokens bool `json:"max_completion_tokens,omitzero"`
	// ReasoningBeyondCeiling is set if the output ceiling does not cover reasoning.
	ReasoningBeyondCeiling bool `json:"reasoning_beyond_ceiling,omitzero"`
	// LegacyMaxTokens is set if it goes by max_tokens only.
	LegacyMaxTokens bool `json:"legacy_max_tokens,omitzero"`
	// NoStreamOptions is set if Chat's stream_options is rejected and usage comes unasked.
	NoStreamOptions bool `json:"no_stream_options,omitzero"`
	// ShortCallIDs is set if a tool call's id must be nine letters or digits.
	ShortCallIDs bool `json:"short_call_ids,omitzero"`
	// ReasoningContent is set if Chat's assistant turns must all carry reasoning_content.
	ReasoningContent bool `json:"reasoning_content,omitzero"`
	// PrefillPrefix is set if a last assistant message must be marked with Chat's prefix field.
	PrefillPrefix bool `json:"prefill_prefix,omitzero"`
	// NoDeveloperRole is set if a developer's message must come as a system message.
	NoDeveloperRole bool `json:"no_developer_role,omitzero"`
	// SystemFirst is set if there may be only one system message, at the start.
	SystemFirst bool `json:"system_first,omitzero"`
	// NoSystemRole is set if there may be none.
	NoSystemRole bool `json:"no_system_role,omitzero"`
	// AlternatingRoles is set if, after that message, the user's and the assistant's must alternate.
	AlternatingRoles bool `json:"alternating_roles,omitzero"`
	// TextContent is set if a Chat message's content must be a string, not null or a list of texts.
	TextContent bool `json:"text_content,omitzero"`
	// SignedCalls is set if every earlier tool call needs a signature, as at Gemini.
	SignedCalls bool `json:"signed_calls,omitzero"`
	// NoPastReasoning is set if the reasoning of earlier answers must not be sent back.
	NoPastReasoning bool `json:"no_past_reasoning,omitzero"`
	// NoNamedTool is set if a call can be required, but not of a tool by name.
	NoNamedTool bool `json:"no_named_tool,omitzero"`
	// ForcedToolStopsReasoning is set if reasoning must be off while a call is required.
	ForcedToolStopsReasoning bool `json:"forced_tool_stops_reasoning,omitzero"`
	// RejectedFields are left out of every request. Each is a path, such as "store" or "messages.name".
	RejectedFields []string `json:"rejected_fields,omitzero"`
}

// Over returns the traits of both t and base. Where they cannot both hold, t's do.
func (t Traits) Over(base Traits) Traits {
	if t.Reasoning == "" {
		t.Reasoning = base.Reasoning
		t.AlsoByBudget = base.AlsoByBudget
	}
	if t.Efforts == nil && t.Reasoning == base.Reasoning {
		t.Efforts = base.Efforts
	}
	if !t.MaxCompletionTokens && !t.LegacyMaxTokens {
		t.MaxCompletionTokens = base.MaxCompletionTokens
		t.LegacyMaxTokens = base.LegacyMaxTokens
	}
	t.FixedSampling = t.FixedSampling || base.FixedSampling
	t.NoForcedTool = t.NoForcedTool || base.NoForcedTool
	t.NoPrefill = t.NoPrefill || base.NoPrefill
	t.NoStreamOptions = t.NoStreamOptions || base.NoStreamOptions
	t.ShortCallIDs = t.ShortCallIDs || base.ShortCallIDs
	t.ReasoningContent = t.ReasoningContent || base.ReasoningContent
	t.ReasoningBeyondCeiling = t.ReasoningBeyondCeiling || base.ReasoningBeyondCeiling
	t.PrefillPrefix = t.PrefillPrefix || base.PrefillPrefix
	t.NoDeveloperRole = t.NoDeveloperRole || base.NoDeveloperRole
	t.SystemFirst = t.SystemFirst || base.SystemFirst
	t.NoSystemRole = t.NoSystemRole || base.NoSystemRole
	t.AlternatingRoles = t.AlternatingRoles || base.AlternatingRoles
	t.TextContent = t.TextContent || base.TextContent
	t.SignedCalls = t.SignedCalls || base.SignedCalls
	t.NoPastReasoning = t.NoPastReasoning || base.NoPastReasoning
	t.NoNamedTool = t.NoNamedTool || base.NoNamedTool
	t.ForcedToolStopsReasoning = t.ForcedToolStopsReasoning || base.ForcedToolStopsReasoning
	t.RejectedFields = slices.Concat(t.RejectedFields, base.RejectedFields)
	slices.Sort(t.RejectedFields)
	t.RejectedFields = slices.Compact(t.RejectedFields)
	return t
}

// A ReasoningStyle says how a model's reasoning is controlled.
type ReasoningStyle string

// The reasoning styles. With the zero value, each dialect uses its newest form.
const (
	NoReasoning ReasoningStyle = "none"
	ByEffort    ReasoningStyle = "effort"
	ByBudget    ReasoningStyle = "budget"
)
