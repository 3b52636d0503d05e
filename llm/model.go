package llm

// A Model is what is known of one model at one provider. A zero field is
// unknown, and an unknown limit is not enforced.
type Model struct {
	// Name is the provider's name for the model.
	Name            string `json:"name"`
	ContextWindow   int64  `json:"context_window,omitzero"`
	MaxOutputTokens int64  `json:"max_output_tokens,omitzero"`
	// ImageTokens is the most input tokens that one image can take.
	ImageTokens int64 `json:"image_tokens,omitzero"`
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
// dialect. They shape the requests that finis writes, never those it passes through.
type Traits struct {
	Reasoning ReasoningStyle `json:"reasoning,omitzero"`
	// Efforts lists the levels that a [ByEffort] model takes. Empty takes any.
	Efforts []Effort `json:"efforts,omitzero"`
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
	// NoStreamOptions is set if Chat's stream_options is rejected and usage comes unasked.
	NoStreamOptions bool `json:"no_stream_options,omitzero"`
	// ShortCallIDs is set if a tool call's id must be nine letters or digits.
	ShortCallIDs bool `json:"short_call_ids,omitzero"`
	// ReasoningContent is set if Chat's assistant turns must all carry reasoning_content.
	ReasoningContent bool `json:"reasoning_content,omitzero"`
}

// A ReasoningStyle says how a model's reasoning is controlled.
type ReasoningStyle string

// The reasoning styles. With the zero value, each dialect uses its newest form.
const (
	NoReasoning ReasoningStyle = "none"
	ByEffort    ReasoningStyle = "effort"
	ByBudget    ReasoningStyle = "budget"
)
