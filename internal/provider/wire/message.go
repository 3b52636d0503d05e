package wire

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
)

// Error is free of content.
func (f *Failure) Error() string { return f.text("") }

// Message is the text of the error that a caller of a dialect gets.
func (f *Failure) Message(caller llm.Dialect) string {
	text := f.text(caller)
	if f.Relayed != "" {
		return text + ". The provider said: " + f.Relayed
	}
	if f.CallID != "" {
		text += ". The owner of this gateway can read the provider's own message with: finis why " + f.CallID +
			" --said"
	}
	return text
}

// text is the summary, then the words on which agents act, then finis's own details.
func (f *Failure) text(caller llm.Dialect) string {
	text := f.Ending.Summary
	if cues := f.cues(caller); len(cues) > 0 {
		text += ": " + strings.Join(cues, "; ")
	}
	// Claude Code finds the block at fault by the path with which Anthropic begins a message.
	if f.Dialect == llm.Anthropic && len(f.Diagnosis.Phrases) > 0 && strings.Contains(f.Ending.Param, ".") {
		text = f.Ending.Param + ": " + strings.Join(f.Diagnosis.Phrases, "; ") + ". " + f.Ending.Summary
	}
	details := []string{f.Diagnosis.Sentence(), f.Detail, f.origin()}
	details = slices.DeleteFunc(details, func(s string) bool { return s == "" })
	if len(details) > 0 {
		text += " (" + strings.Join(details, "; ") + ")"
	}
	return text
}

// origin says what the provider's support would ask for.
func (f *Failure) origin() string {
	var facts []string
	if f.Status != 0 {
		facts = append(facts, fmt.Sprint("status ", f.Status))
	}
	if f.Status != 0 && f.Ending.Native != "" && f.Ending.Native != fmt.Sprint(f.Status) {
		facts = append(facts, "code "+f.Ending.Native)
	}
	if f.RequestID != "" {
		facts = append(facts, "request id "+f.RequestID)
	}
	if len(facts) == 0 {
		return ""
	}
	return "from the provider: " + strings.Join(facts, ", ")
}

// cues returns the words by which agents recognise the failure, and recover from it or stop trying. They are the
// agents' own, and a test looks for each in the installed programs.
func (f *Failure) cues(caller llm.Dialect) []string {
	d := &f.Diagnosis
	cues := slices.Clone(d.Phrases)
	if caller == llm.Anthropic {
		if cue := d.claudeCodeCue(); cue != "" {
			return append(cues, cue)
		}
	}
	if cue := f.retryCue(); cue != "" {
		return append(cues, cue)
	}
	if f.Ending.Reason != end.ContextWindow {
		return cues
	}
	// Every agent compacts on one of these three phrases. Claude Code takes from the numbers how much must go.
	tooLong := "prompt is too long"
	if total := d.Input + d.Output; d.Limit > 0 && total > d.Limit {
		tooLong += fmt.Sprintf(": %d tokens > %d maximum", total, d.Limit)
	}
	return append(cues, tooLong+", and exceeds the context window (maximum context length)")
}

// capabilityTokens are what Claude Code asks a gateway to say when it does not pass Anthropic's own message on.
var capabilityTokens = map[Problem]string{
	noAdaptiveThinking: "thinking_type:adaptive",
	noThinkingBudget:   "thinking_type:enabled",
	alwaysReasons:      "thinking_disabled_unsupported",
	badEffort:          "effort_unsupported",
	systemNotFirst:     "mid_conv_system",
}

var fieldTokens = map[string]string{
	"reasoning_effort": "effort_unsupported",
	"temperature":      "temperature_unsupported",
	"cache_control":    "cache_control_field",
}

func (d *Diagnosis) claudeCodeCue() string {
	token := capabilityTokens[d.Problem]
	for _, field := range d.Fields {
		token = cmp.Or(token, fieldTokens[field])
	}
	switch {
	case token != "":
		return "capability_rejected: " + token
	case d.Problem == ceilingOverWindow && d.Input > 0:
		return fmt.Sprintf("input length and `max_tokens` exceed context limit: %d + %d > %d", d.Input, d.Output,
			d.Limit)
	case d.Problem == ceilingTooHigh && d.Output > d.Limit:
		const form = "max_tokens: %d > %d, which is the maximum allowed number of output tokens for this model"
		return fmt.Sprintf(form, d.Output, d.Limit)
	case d.Problem == unknownBeta && len(d.Betas) > 0:
		return "Unexpected value(s) `" + strings.Join(d.Betas, "`, `") + "` for the `anthropic-beta` header"
	case d.Problem == noCredit:
		return "Your credit balance is too low"
	case d.Problem == outputBlocked:
		return "Output blocked by content filtering policy"
	}
	return ""
}

// retryCue is for a failure that passes. An error inside a stream has no status, so OpenCode
// and Pi go by these words to decide whether to ask again.
func (f *Failure) retryCue() string {
	e := &f.Ending
	switch {
	case e.Reason == end.Disconnected:
		return "connection lost"
	case e.Reason == end.Unreachable && e.Code == "":
		return "connection error"
	case e.Reason == end.Timeout && e.Code != end.TurnTimeout:
		return "request timed out"
	case e.Reason == end.Error && e.Source == end.FromProvider && e.Code == "" && f.Status == 0:
		return "server error"
	}
	return ""
}
