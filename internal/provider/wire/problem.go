package wire

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
)

// A Problem is a kind of provider's error that finis recognises, however the provider words it.
type Problem uint8

// The problems. [signs] says how each is recognised, and [meanings] what it means.
const (
	Unrecognized Problem = iota

	// These are no more than their reasons.
	throttled
	overloaded
	badCredential
	timedOut
	transientFailure
	filtered
	badInput

	// The account or the route cannot serve the call.
	noCredit
	creditTooLowForRequest
	quotaSpent
	noSuchModel
	unsupportedLocation
	modelLacksFeature
	wantsResponses
	requestOverAllowance
	firewall

	// The model's output could not be used.
	outputBlocked
	unparsedToolCall

	// The request is too large for the model.
	promptTooLong
	ceilingOverWindow
	ceilingTooHigh

	// The server wants the same request in another form.
	unknownField
	wantsMaxTokens
	wantsMaxCompletionTokens
	cannotReason
	noAdaptiveThinking
	noThinkingBudget
	alwaysReasons
	badEffort
	noEncryptedReasoning
	wantsReasoningBack
	noDeveloperRole
	systemNotFirst
	noSystemRole
	rolesMustAlternate
	wantsPrefix
	wantsShortCallIDs
	wantsTextContent
	wantsSignedCalls
	wantsThinkingBlock
	staleReasoning
	noNamedTool
	forcedToolWhileReasoning
	strictToolsTooComplex
	unknownBeta
)

// A meaning is the ending that a problem gives, and finis's own sentence for it.
type meaning struct {
	reason   end.Reason
	code     end.Code
	sentence string
}

func invalid(sentence string) meaning { return meaning{reason: end.InvalidRequest, sentence: sentence} }

func unavailable(sentence string) meaning {
	return meaning{end.InvalidRequest, end.ModelUnavailable, sentence}
}

var meanings = [...]meaning{
	throttled:        {reason: end.RateLimit},
	overloaded:       {reason: end.Overloaded},
	badCredential:    {reason: end.Auth},
	timedOut:         {reason: end.Timeout},
	transientFailure: {reason: end.Error},
	filtered:         {reason: end.Refusal},
	badInput:         {reason: end.InvalidRequest},

	noCredit: {reason: end.UsageLimit, sentence: "the account at the provider has no credit left"},
	creditTooLowForRequest: {
		reason: end.UsageLimit, sentence: "the account's credit does not cover a request this large",
	},
	quotaSpent:           {reason: end.UsageLimit, sentence: "a quota at the provider is used up"},
	noSuchModel:          unavailable("the provider has no such model, or not for this account"),
	unsupportedLocation:  unavailable("the provider does not serve this location"),
	modelLacksFeature:    unavailable("the model does not take this request's tools or media"),
	wantsResponses:       unavailable("the provider serves this request only in the responses dialect"),
	requestOverAllowance: unavailable("the request is larger than the provider allows this account"),
	firewall:             {reason: end.Unreachable, sentence: "a firewall or a proxy answered with a web page"},

	outputBlocked:    {reason: end.Refusal, sentence: "the provider's filter blocked the answer"},
	unparsedToolCall: {end.Error, end.MalformedToolCall, "the provider could not read the model's tool call"},

	promptTooLong:     {reason: end.ContextWindow},
	ceilingOverWindow: {reason: end.ContextWindow, sentence: "the input leaves too little room for the output ceiling"},
	ceilingTooHigh:    invalid("the output ceiling is above the model's"),

	unknownField:             invalid("the provider does not take a field of the request"),
	wantsMaxTokens:           invalid("the provider takes max_tokens, not max_completion_tokens"),
	wantsMaxCompletionTokens: invalid("the model takes max_completion_tokens, not max_tokens"),
	cannotReason:             invalid("the model cannot be asked to reason"),
	noAdaptiveThinking:       invalid("the model takes a thinking budget, not adaptive thinking"),
	noThinkingBudget:         invalid("the model takes adaptive thinking, not a budget"),
	alwaysReasons:            invalid("the model's reasoning cannot be turned off"),
	badEffort:                invalid("the model does not take this level of effort"),
	noEncryptedReasoning:     invalid("the model has no encrypted reasoning to include"),
	wantsReasoningBack:       invalid("the model wants reasoning_content on its earlier messages"),
	noDeveloperRole:          invalid("the provider does not know the developer role"),
	systemNotFirst:           invalid("the model takes one system message, and only at the start"),
	noSystemRole:             invalid("the model takes no system message"),
	rolesMustAlternate:       invalid("the model wants the user's and the assistant's messages to alternate"),
	wantsPrefix:              invalid("the provider wants a last assistant message marked as a prefix"),
	wantsShortCallIDs:        invalid("the provider wants tool call ids of nine letters or digits"),
	wantsTextContent:         invalid("the provider wants each message's content as a string"),
	wantsSignedCalls:         invalid("the model wants a signature on each earlier tool call"),
	wantsThinkingBlock:       invalid("the model wants its thinking back, or turned off"),
	staleReasoning:           invalid("the provider cannot verify the reasoning of an earlier answer"),
	noNamedTool:              invalid("the provider cannot be made to call one tool by name"),
	forcedToolWhileReasoning: invalid("the model cannot be made to call a tool while it reasons"),
	strictToolsTooComplex:    invalid("the strict tools are too many or too complex for the provider to enforce"),
	unknownBeta:              invalid("the provider does not know a beta that the request names"),
}

// A Diagnosis is a provider's error as finis understands it. It holds numbers, and names and phrases from finis's own
// tables, but none of the provider's free text, so it may go to any caller.
type Diagnosis struct {
	Problem Problem
	// Fields are the fields at fault, of those in [optionalFields].
	Fields []string
	// Input and Output are the request's tokens, and Limit what they passed, where the provider gives them.
	Input, Output, Limit int64
	// Efforts are the levels that the provider says it takes.
	Efforts []llm.Effort
	// Betas are the beta flags that it rejected.
	Betas []string
	// Phrases are the [stockPhrases] in its message.
	Phrases []string
}

// Sentence says what is wrong in finis's own words, or nothing if the ending says it all.
func (d *Diagnosis) Sentence() string {
	var facts []string
	note := func(applies bool, format string, value any) {
		if applies {
			facts = append(facts, fmt.Sprintf(format, value))
		}
	}
	note(len(d.Fields) > 0, "%s", strings.Join(d.Fields, ", "))
	note(d.Input > 0, "%d tokens of input", d.Input)
	note(d.Output > 0, "a ceiling of %d", d.Output)
	note(d.Limit > 0, "a limit of %d", d.Limit)
	note(len(d.Efforts) > 0, "it takes %v", d.Efforts)
	sentence := meanings[d.Problem].sentence
	if sentence == "" || len(facts) == 0 {
		return cmp.Or(sentence, strings.Join(facts, ", "))
	}
	return sentence + ": " + strings.Join(facts, ", ")
}
