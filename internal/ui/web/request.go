package web

import "strings"

// maxRequest is the longest permission request that a page shows. Nothing of a
// request may be left out, so a longer one can be allowed only where it is shown whole.
const maxRequest = 1 << 20

func fitsCard(detail string) bool { return len(detail) <= maxRequest }

// A diffRun is neighbouring lines of a diff that were all added, all removed, or neither.
type diffRun struct {
	Added, Removed bool
	Text           string
}

// diffRuns splits a unified diff for colouring. It returns nil for any other text.
// The runs always add up to the whole text, so a command that looks like a diff hides nothing.
func diffRuns(text string) []diffRun {
	if !strings.Contains(text, "\n+++ ") || !strings.Contains(text, "\n@@ ") {
		return nil
	}
	var runs []diffRun
	var start, end int
	for line := range strings.Lines(text) {
		isHeader := strings.HasPrefix(line, "+++ ") || strings.HasPrefix(line, "--- ")
		run := diffRun{Added: line[0] == '+' && !isHeader, Removed: line[0] == '-' && !isHeader}
		if n := len(runs); n == 0 || runs[n-1].Added != run.Added || runs[n-1].Removed != run.Removed {
			runs = append(runs, run)
			start = end
		}
		end += len(line)
		runs[len(runs)-1].Text = text[start:end]
	}
	return runs
}
