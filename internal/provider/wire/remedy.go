package wire

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/finis/finis/llm"
)

// A Remedy is a change to what finis assumes of a model, after which a request that was rejected may be taken. It
// never changes what the request means.
type Remedy struct {
	Traits llm.Traits
	// MaxOutputTokens, if set, is a lower limit on the output.
	MaxOutputTokens int64
	// UsualDialect is set if a provider of two dialects must be asked in its usual one, whatever the caller's.
	UsualDialect bool
	// Scope says which later requests it holds for.
	Scope Scope
}

// A Scope says how far a remedy that worked can be trusted.
type Scope uint8

// The scopes.
const (
	// ThisCall is for a remedy that depends on the size or the tools of one request.
	ThisCall Scope = iota
	// SameSettings is for one that may depend on the values that were sent: a model can take one level of effort and
	// not another.
	SameSettings
	// AnyRequest is for one that is about the form of requests.
	AnyRequest
)

// Apply returns a model with the remedy applied.
func (r *Remedy) Apply(m llm.Model) llm.Model {
	m.Traits = r.Traits.Over(m.Traits)
	if r.MaxOutputTokens > 0 {
		m.MaxOutputTokens = min(r.MaxOutputTokens, cmp.Or(m.MaxOutputTokens, r.MaxOutputTokens))
	}
	return m
}

// Equal reports whether two remedies are the same.
func (r *Remedy) Equal(other *Remedy) bool { return reflect.DeepEqual(r, other) }

// KeepDropped narrows the rejected fields to those that a request was seen to lose, by its notes.
func (r *Remedy) KeepDropped(notes llm.Notes) {
	r.Traits.RejectedFields = slices.DeleteFunc(slices.Clone(r.Traits.RejectedFields), func(path string) bool {
		return !slices.Contains(notes, llm.Note{Code: llm.Dropped, Param: path})
	})
}

// AboutFinisOwnFields reports whether the remedy touches only what finis adds to a translated request unasked.
func (r *Remedy) AboutFinisOwnFields() bool {
	rest := *r
	rest.Traits.MaxCompletionTokens = false
	rest.Traits.LegacyMaxTokens = false
	rest.Traits.RejectedFields = nil
	callersField := func(path string) bool {
		return !slices.Contains([]string{IncludedReasoning, "include", "store", "stream_options"}, path)
	}
	return rest.Equal(&Remedy{Scope: AnyRequest}) && !slices.ContainsFunc(r.Traits.RejectedFields, callersField)
}

// IncludedReasoning is the path, among a model's rejected fields, of one value in the include list of Responses.
const IncludedReasoning = "include.reasoning.encrypted_content"

// formRemedies are those that follow from the problem alone.
var formRemedies = map[Problem]Remedy{
	wantsMaxTokens:           {Scope: AnyRequest, Traits: llm.Traits{LegacyMaxTokens: true}},
	wantsMaxCompletionTokens: {Scope: AnyRequest, Traits: llm.Traits{MaxCompletionTokens: true}},
	wantsReasoningBack:       {Scope: AnyRequest, Traits: llm.Traits{ReasoningContent: true}},
	wantsPrefix:              {Scope: AnyRequest, Traits: llm.Traits{PrefillPrefix: true}},
	wantsShortCallIDs:        {Scope: AnyRequest, Traits: llm.Traits{ShortCallIDs: true}},
	noDeveloperRole:          {Scope: AnyRequest, Traits: llm.Traits{NoDeveloperRole: true}},
	systemNotFirst:           {Scope: AnyRequest, Traits: llm.Traits{SystemFirst: true}},
	noSystemRole:             {Scope: AnyRequest, Traits: llm.Traits{NoSystemRole: true}},
	rolesMustAlternate:       {Scope: AnyRequest, Traits: llm.Traits{AlternatingRoles: true}},
	noEncryptedReasoning:     {Scope: AnyRequest, Traits: llm.Traits{RejectedFields: []string{IncludedReasoning}}},
	noSuchModel:              {Scope: AnyRequest, UsualDialect: true},
	wantsResponses:           {Scope: SameSettings, UsualDialect: true},
	cannotReason:             {Scope: SameSettings, Traits: llm.Traits{Reasoning: llm.NoReasoning}},
	noAdaptiveThinking:       {Scope: SameSettings, Traits: llm.Traits{Reasoning: llm.ByBudget}},
	noThinkingBudget:         {Scope: SameSettings, Traits: llm.Traits{Reasoning: llm.ByEffort}},
	wantsTextContent:         {Scope: AnyRequest, Traits: llm.Traits{TextContent: true}},
	wantsSignedCalls:         {Scope: AnyRequest, Traits: llm.Traits{SignedCalls: true}},
	wantsThinkingBlock:       {Scope: ThisCall, Traits: llm.Traits{Reasoning: llm.NoReasoning}},
	staleReasoning:           {Scope: ThisCall, Traits: llm.Traits{NoPastReasoning: true}},
	noNamedTool:              {Scope: AnyRequest, Traits: llm.Traits{NoNamedTool: true}},
	forcedToolWhileReasoning: {Scope: AnyRequest, Traits: llm.Traits{ForcedToolStopsReasoning: true}},
	strictToolsTooComplex: {
		Scope: ThisCall, Traits: llm.Traits{RejectedFields: []string{"tools.strict", "tools.function.strict"}},
	},
}

var effortFields = []string{"reasoning_effort", "reasoning", "output_config.effort"}

// Remedies returns what may get the request that was sent to t accepted, the least change first.
func (d *Diagnosis) Remedies(t *Target) []Remedy {
	if r, ok := formRemedies[d.Problem]; ok {
		return []Remedy{r}
	}
	switch d.Problem {
	case unknownField:
		return d.fieldRemedies()
	case badEffort:
		return d.effortRemedies()
	case alwaysReasons:
		return []Remedy{{Scope: SameSettings, Traits: llm.Traits{Efforts: allEfforts[2:]}}}
	case ceilingTooHigh:
		if d.Limit > 0 {
			return []Remedy{{Scope: AnyRequest, MaxOutputTokens: d.Limit}}
		}
	case ceilingOverWindow:
		room := d.Limit - d.Input
		if d.Input == 0 { // vLLM stops counting once it knows that the two do not fit
			room = min(d.Output, d.Limit) / 2
		}
		if room >= leastUsefulCeiling && room < t.Ceiling {
			return []Remedy{{Scope: ThisCall, MaxOutputTokens: room}}
		}
	}
	return nil
}

func (d *Diagnosis) fieldRemedies() []Remedy {
	r := Remedy{Scope: AnyRequest}
	for _, path := range d.Fields {
		switch path {
		case "max_completion_tokens":
			r.Traits.LegacyMaxTokens = true
			continue
		case "temperature", "top_p", "top_k", "reasoning_effort", "reasoning", "thinking":
			r.Scope = SameSettings
		}
		r.Traits.RejectedFields = append(r.Traits.RejectedFields, path)
	}
	return []Remedy{r}
}

// effortRemedies tries the levels that the provider lists, or else the three that nearly every model has, and last
// leaves the level to the provider.
func (d *Diagnosis) effortRemedies() []Remedy {
	unset := Remedy{Scope: SameSettings, Traits: llm.Traits{RejectedFields: effortFields}}
	efforts := d.Efforts
	switch {
	case slices.Equal(efforts, []llm.Effort{llm.EffortNone}):
		return []Remedy{unset}
	case len(efforts) == 0:
		efforts = []llm.Effort{llm.EffortLow, llm.EffortMedium, llm.EffortHigh}
	}
	return []Remedy{{Scope: SameSettings, Traits: llm.Traits{Efforts: efforts}}, unset}
}
