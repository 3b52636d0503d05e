// Package format puts figures and endings into words, alike for the commands
// and the dashboard.
package format

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
)

// Count writes n with commas between its thousands.
func Count(n int64) string {
	s := strconv.FormatInt(n, 10)
	for i := len(s) - 3; i > 0 && s[i-1] != '-'; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// Counted writes "1 call" or "2 calls".
func Counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// Took writes a duration.
func Took(ms int64) string {
	switch {
	case ms < 1000:
		return fmt.Sprintf("%dms", ms)
	case ms < 60_000:
		return fmt.Sprintf("%.1fs", float64(ms)/1000)
	}
	return (time.Duration(ms) * time.Millisecond).Round(time.Second).String()
}

// When writes t in now's zone, with no more of the date than it needs.
func When(t, now time.Time) string {
	t = t.In(now.Location())
	switch {
	case t.Year() != now.Year():
		return t.Format("Jan 2 2006 15:04")
	case t.YearDay() != now.YearDay():
		return t.Format("Jan 2 15:04")
	}
	return t.Format(time.TimeOnly)
}

// Witness says whose word decided an ending, and what that word was.
func Witness(e end.Ending) string {
	text := string(e.Source)
	if e.Source != end.FromFinis {
		text = "the " + text
	}
	if words := MachineWords(e); words != "" {
		text += ": " + words
	}
	if e.Inferred {
		text += " (the evidence overruled the provider's own word)"
	}
	return text
}

// MachineWords lists an ending's machine values.
func MachineWords(e end.Ending) string {
	var words []string
	for _, word := range []string{e.Native, string(e.Code)} {
		if word != "" {
			words = append(words, word)
		}
	}
	if e.Param != "" {
		words = append(words, "about "+e.Param)
	}
	if e.Limit != 0 {
		words = append(words, "limit "+Count(e.Limit))
	}
	return strings.Join(words, ", ")
}

// UsageInWords writes what follows a cost: " for 10 in, 5 out".
func UsageInWords(u llm.Usage) string {
	if u.Source == llm.Absent {
		return ""
	}
	text := " for " + Count(u.Input) + " in"
	if u.CacheRead > 0 {
		text += ", " + Count(u.CacheRead) + " read from cache"
	}
	if u.CacheWrite > 0 {
		text += ", " + Count(u.CacheWrite) + " written to cache"
	}
	text += ", " + Count(u.Output) + " out"
	if u.Reasoning > 0 {
		text += " (" + Count(u.Reasoning) + " reasoning)"
	}
	if u.Searches > 0 {
		text += ", web searches: " + Count(u.Searches)
	}
	if u.Source == llm.Estimated {
		text += "; estimated"
	}
	return text
}

// Remedy is a call's next step, as exactly as its ending allows.
func Remedy(e end.Ending, now time.Time) string {
	text := e.Next.Advice()
	switch {
	case e.Code == end.UnknownModel:
		text = "Name a model that `finis models` lists."
	case e.Code == end.MissingParameter && strings.Contains(strings.ToLower(e.Param), "tokens"):
		text = "Set " + e.Param + " in the request, or max_output_tokens on the route."
	case e.Code == end.InvalidKey:
		text = "Use a key that `finis keys create` made and that is not revoked."
	case e.Code == end.UnpricedModel:
		text = "Give the route a price in the configuration, or run `finis models update`."
	case e.Next == end.Wait && !e.ResetsAt.IsZero():
		text = "Send it again after " + When(e.ResetsAt, now) + "."
	case e.Next == end.Wait && e.RetryAfterMS > 0:
		text = "Wait " + Took(e.RetryAfterMS) + ", then send it again."
	case e.Next != end.Fix:
	case e.Reason == end.Budget && e.Limit > 0:
		text = fmt.Sprintf("Set %s to %d or less, or use a key with more budget.", e.Param, e.Limit)
	case e.Reason == end.Budget:
		text = "Use a key with more budget."
	case e.Reason == end.UsageLimit:
		text = "Add credit or raise the limit at the provider, or use another route."
	case e.Reason == end.Auth && e.Source == end.FromProvider:
		text = "Check the provider's key in the daemon's environment."
	case e.Param != "":
		text = "Change " + e.Param + " in the request."
	}
	return text
}
