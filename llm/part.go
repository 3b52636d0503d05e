package llm

import (
	"encoding/base64"
	"encoding/json"
)

// A Part is one piece of a message. Kind says which fields are in use.
type Part struct {
	Kind Kind `json:"kind"`
	// Text belongs to [TextPart] and [ReasoningPart].
	Text   string      `json:"text,omitzero"`
	Media  *Media      `json:"media,omitzero"`
	Call   *ToolCall   `json:"call,omitzero"`
	Result *ToolResult `json:"result,omitzero"`
	// State belongs to [ReasoningPart] and [CallPart]. Send it back unchanged.
	State *State `json:"state,omitzero"`
	// Cache marks the end of a prefix that the provider should cache.
	Cache Cache `json:"cache,omitzero"`
}

// A Kind is a type of [Part].
type Kind string

// The kinds of part.
const (
	TextPart      Kind = "text"
	MediaPart     Kind = "media"
	ReasoningPart Kind = "reasoning"
	CallPart      Kind = "call"
	ResultPart    Kind = "result"
)

// Text returns a text part.
func Text(s string) Part { return Part{Kind: TextPart, Text: s} }

// File returns a part that holds an image or a PDF.
func File(mediaType string, data []byte) Part {
	return Part{Kind: MediaPart, Media: &Media{Type: mediaType, Base64: base64.StdEncoding.EncodeToString(data)}}
}

// Result returns the part that answers a tool call with text.
func Result(callID, text string) Part {
	return Part{Kind: ResultPart, Result: &ToolResult{CallID: callID, Parts: []Part{Text(text)}}}
}

// Media is an image or a document, given inline or by URL.
type Media struct {
	// Type is a media type. For a URL it may be as vague as "image/*".
	Type   string `json:"type"`
	Base64 string `json:"base64,omitzero"`
	URL    string `json:"url,omitzero"`
	Name   string `json:"name,omitzero"`
}

// A ToolCall is a whole call of a tool.
type ToolCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Args is what the model wrote: a JSON object, unless the model erred.
	Args json.RawMessage `json:"args"`
}

// A ToolResult answers a [ToolCall].
type ToolResult struct {
	CallID string `json:"call_id"`
	// Parts holds text and media.
	Parts   []Part `json:"parts"`
	IsError bool   `json:"is_error,omitzero"`
	// Quoted, if set, stands for Parts: a text that is not blank, as a JSON
	// string. It spares the gateway decoding what it would only encode again.
	Quoted json.RawMessage `json:"quoted,omitzero"`
}

// State is a signature or encrypted reasoning. It goes back to the provider
// that made it, and to no other.
type State struct {
	Provider string  `json:"provider"`
	Dialect  Dialect `json:"dialect"`
	// Data means something only to the dialect. It may be empty for
	// reasoning that the provider did not sign.
	Data string `json:"data,omitzero"`
}

// Cache is how long a marked prefix should stay cached.
type Cache string

// The cache lifetimes.
const (
	NoCache    Cache = ""
	CacheShort Cache = "5m"
	CacheLong  Cache = "1h"
)

// A Note records one thing that finis clamped, defaulted, moved, emulated or dropped,
// or why a cost is not the usage at the route's rates.
type Note struct {
	Code  NoteCode `json:"code"`
	Param string   `json:"param,omitzero"`
}

// A NoteCode says what was done to a [Note]'s parameter.
type NoteCode string

// The note codes.
const (
	MaxTokensClamped   NoteCode = "max_tokens_clamped"   // lowered to the route's ceiling
	MaxTokensDefaulted NoteCode = "max_tokens_defaulted" // none was given, so the route's was sent
	CeilingLowered     NoteCode = "ceiling_lowered"      // the output ceiling was lowered to fit a budget
	Clamped            NoteCode = "clamped"              // brought into the provider's range
	Dropped            NoteCode = "dropped"              // left out; the meaning stays
	Emulated           NoteCode = "emulated"             // done by finis, or by other means
	Renamed            NoteCode = "renamed"              // sent under a name that the provider takes
	SystemMoved        NoteCode = "system_moved"         // system text was sent in another place or role
	CacheMarked        NoteCode = "cache_marked"         // cache markers were added
	StateDropped       NoteCode = "state_dropped"        // reasoning from another provider, or unsigned, was left out
	ToolCallWithheld   NoteCode = "tool_call_withheld"   // a cut-off tool call was not passed on
	// The provider rejected the request, and it was sent again in another form.
	Retried        NoteCode = "retried"
	EndingInferred NoteCode = "ending_inferred" // the evidence overruled the provider's finish value
	// The cost includes something that is not at the route's rates for text.
	ExtraCharge NoteCode = "extra_charge"
	CostStated  NoteCode = "cost_stated" // the cost is the provider's own figure
	NotBilled   NoteCode = "not_billed"  // the provider counts these tokens, and does not bill them
)

// Notes is a list of notes without repeats.
type Notes []Note

// Add records a note, unless it is there already.
func (ns *Notes) Add(code NoteCode, param string) {
	const most = 64 // a request's unknown members must not grow a record without bound
	n := Note{code, param}
	for _, have := range *ns {
		if have == n {
			return
		}
	}
	if len(*ns) < most {
		*ns = append(*ns, n)
	}
}
