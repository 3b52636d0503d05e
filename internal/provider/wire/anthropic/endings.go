package anthropic

import "github.com/finis/finis/end"

// stopReasons is read both ways. A reason is written as its first value.
var stopReasons = [...]struct {
	native string
	reason end.Reason
}{
	{"end_turn", end.EndTurn},
	{"stop_sequence", end.StopSequence},
	{"tool_use", end.ToolUse},
	{"max_tokens", end.MaxTokens},
	{"model_context_window_exceeded", end.ContextWindow},
	{"refusal", end.Refusal},
	{"pause_turn", end.Paused},
	{"compaction", end.Paused},
}

func reasonOf(native []byte) end.Reason {
	for _, s := range stopReasons {
		if s.native == string(native) {
			return s.reason
		}
	}
	return end.Unknown
}

// stopReason returns the finish value for e, or nothing if the provider gave none.
func stopReason(e end.Ending) string {
	for _, s := range stopReasons {
		if s.reason == e.Reason {
			return s.native
		}
	}
	if e.Reason == end.Unknown && e.Native == "" {
		return ""
	}
	return "max_tokens" // not pause_turn, on which callers send the request again unasked
}

// Says implements [wire.Caller].
func (Dialect) Says(r end.Reason) bool { return r == end.ContextWindow }
