package format

import (
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/agents/turn"
)

// Doing says what an agent is asking, retrying or running, with at most width
// characters of its own words. It is empty if there is nothing to say.
func Doing(a supervisor.Agent, now time.Time, width int) string {
	switch {
	case a.Question != "":
		return `"` + lineStart(a.Question, width) + `"`
	case a.Retrying != nil:
		return fmt.Sprintf("Retrying: %s, for %s", a.Retrying.Cause.Describe(now), age(now.Sub(a.Retrying.Since)))
	case a.Activity != nil:
		call := a.Activity.Tool
		if input := mainArgument(a.Activity.Input); input != "" {
			call += ": " + input
		}
		return lineStart(call, width) + ", for " + age(now.Sub(a.Activity.Since))
	}
	return ""
}

// mainArgument returns the command or the path in a tool's input, or else the input.
func mainArgument(input string) string {
	var args map[string]any
	if json.Unmarshal([]byte(input), &args) != nil {
		return input
	}
	for _, name := range []string{"command", "cmd", "file_path", "filePath", "path", "url", "description"} {
		if text, ok := args[name].(string); ok {
			return text
		}
	}
	return input
}

func age(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(d/time.Second, 0))
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
}

func oneLine(text string) []rune { return []rune(strings.Join(strings.Fields(text), " ")) }

func lineStart(text string, width int) string {
	line := oneLine(text)
	if len(line) > width {
		return string(line[:width-1]) + "…"
	}
	return string(line)
}

// LineEnd returns the last width characters of text, on one line.
func LineEnd(text string, width int) string {
	line := oneLine(text)
	if len(line) > width {
		return "…" + string(line[len(line)-width+1:])
	}
	return string(line)
}

// WithCheck adds what a turn's check found, if one ran, to the summary of its ending.
func WithCheck(summary string, e end.Ending, check *turn.Check) string {
	switch {
	case check == nil:
	case e.Finished() && check.Edited != "":
		return summary + ", check passed, but edited " + check.Edited
	case e.Finished():
		return summary + ", check passed"
	case e.Reason == end.FailedCheck && check.Failures > 1:
		return fmt.Sprintf("%s %d times", summary, check.Failures)
	}
	return summary
}

// Plan reads "claude: 5h 83%, resets 19:27 · week 41%". It gives the reset of the fullest window.
func Plan(p supervisor.Plan, now time.Time) string {
	fullest := 0
	for i, w := range p.Windows {
		if w.UsedPercent > p.Windows[fullest].UsedPercent {
			fullest = i
		}
	}
	var parts []string
	for i, w := range p.Windows {
		part := fmt.Sprintf("%s %.0f%%", w.Name, w.UsedPercent)
		if i == fullest && !w.ResetsAt.IsZero() {
			layout := "15:04"
			if w.ResetsAt.Sub(now) >= 24*time.Hour {
				layout = "Jan 2 15:04"
			}
			part += ", resets " + w.ResetsAt.In(now.Location()).Format(layout)
		}
		parts = append(parts, part)
	}
	return p.Kind + ": " + strings.Join(parts, " · ")
}
