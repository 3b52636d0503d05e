package gemini

import "github.com/finis/finis/end"

const (
	finishStop      = "STOP"
	finishMaxTokens = "MAX_TOKENS"
	finishOther     = "OTHER"
	finishUnset     = "FINISH_REASON_UNSPECIFIED"
)

// finishes is every finishReason. The first for a reason is the one that finis writes.
var finishes = []struct {
	native string
	reason end.Reason
}{
	{finishStop, end.EndTurn},
	{finishMaxTokens, end.MaxTokens},
	{"CONTINUATION", end.Paused},
	{"TOO_MANY_TOOL_CALLS", end.MaxTurns},
	{"SAFETY", end.Refusal},
	{"RECITATION", end.Refusal},
	{"LANGUAGE", end.Refusal},
	{"BLOCKLIST", end.Refusal},
	{"PROHIBITED_CONTENT", end.Refusal},
	{"SPII", end.Refusal},
	{"IMAGE_SAFETY", end.Refusal},
	{"IMAGE_PROHIBITED_CONTENT", end.Refusal},
	{"IMAGE_RECITATION", end.Refusal},
	{"ESCALATION", end.Refusal},
	{"MODEL_ARMOR", end.Refusal},
	{"PUP_LIMITED_DISABLED", end.Auth},
	{"MISSING_THOUGHT_SIGNATURE", end.InvalidRequest},
	{finishOther, end.Error},
	{"MALFORMED_FUNCTION_CALL", end.Error},
	{"MALFORMED_RESPONSE", end.Error},
	{"UNEXPECTED_TOOL_CALL", end.Error},
	{"NO_IMAGE", end.Error},
	{"IMAGE_OTHER", end.Error},
}

func reasonOf(native string) end.Reason {
	for _, f := range finishes {
		if f.native == native {
			return f.reason
		}
	}
	return end.Unknown
}

// finishOf returns the finishReason for an ending, or nothing if the provider gave none.
func finishOf(e end.Ending) string {
	switch {
	case e.Finished():
		return finishStop
	case e.Reason == end.ContextWindow, e.Reason == end.Budget:
		return finishMaxTokens
	case e.Reason == end.Unknown && e.Native == "":
		return ""
	case e.Reason != end.Unknown && reasonOf(e.Native) == e.Reason:
		return e.Native
	}
	for _, f := range finishes {
		if f.reason == e.Reason {
			return f.native
		}
	}
	return finishOther
}

// Says implements [wire.Caller]. Gemini has finish values for failures, but its
// SDKs raise on none and Gemini CLI takes most for success, so finis writes an error.
func (Dialect) Says(r end.Reason) bool {
	g := r.Group()
	return r == end.ContextWindow || g != end.Failed && g != end.Stopped
}
