package chat

import (
	"github.com/finis/finis/end"
)

// An origin says how a finish value is used.
type origin uint8

const (
	standard  origin = iota // in OpenAI's enum: read and written
	dialectal               // a compatible server's own: only read
	aborting                // the same, and the answer failed
)

type finish struct {
	value  string
	reason end.Reason
	origin origin
}

// cutOff is the one value that says "not whole" and blames no filter.
const cutOff = "length"

var finishes = []finish{
	{"stop", end.EndTurn, standard},
	{"tool_calls", end.ToolUse, standard},
	{"function_call", end.ToolUse, standard},
	{cutOff, end.MaxTokens, standard},
	{"content_filter", end.Refusal, standard},

	{"eos", end.EndTurn, dialectal},                                 // Together
	{"eos_token", end.EndTurn, dialectal},                           // Hugging Face
	{"stop_sequence", end.StopSequence, dialectal},                  // Hugging Face
	{"model_length", end.ContextWindow, dialectal},                  // Mistral
	{"model_context_window_exceeded", end.ContextWindow, dialectal}, // Z.ai
	{"end_turn", end.EndTurn, dialectal},                            // relays of Claude
	{"tool_use", end.ToolUse, dialectal},
	{"max_tokens", end.MaxTokens, dialectal},
	{"sensitive", end.Refusal, dialectal}, // Z.ai

	{"error", end.Error, aborting},                             // vLLM, Mistral, OpenRouter
	{"network_error", end.Error, aborting},                     // Z.ai
	{"abort", end.Error, aborting},                             // vLLM
	{"repetition", end.Error, aborting},                        // vLLM
	{"insufficient_system_resource", end.Overloaded, aborting}, // DeepSeek
}

func readFinish(value []byte) finish {
	for _, f := range finishes {
		if f.value == string(value) {
			return f
		}
	}
	return finish{string(value), end.Unknown, dialectal}
}

// finishValue is empty if the provider gave no value either.
func finishValue(e end.Ending) string {
	switch {
	case e.Reason == end.Unknown && e.Native == "":
		return ""
	case e.Reason == end.StopSequence:
		e.Reason = end.EndTurn
	}
	for _, f := range finishes {
		if f.reason == e.Reason && f.origin == standard {
			return f.value
		}
	}
	return cutOff
}

// Says implements [wire.Caller]. OpenAI itself says "length" for a context that fills up.
func (Dialect) Says(r end.Reason) bool { return r == end.ContextWindow }
