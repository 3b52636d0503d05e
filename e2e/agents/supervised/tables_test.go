package supervised

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
)

const (
	testingPage = "../../../docs/testing.md"
	notRun      = "?"
)

var docLock sync.Mutex

func tableName(gateway bool) string {
	if gateway {
		return "gateway"
	}
	return "direct"
}

// section rewrites the text between a pair of the page's marks, or without -update fails if that would change it.
func section(t *testing.T, docFile, name string, rewrite func(old string) string) {
	t.Helper()
	docLock.Lock()
	defer docLock.Unlock()
	page, err := os.ReadFile(docFile)
	check(t, err)
	open, shut := "<!-- generated: "+name+" -->\n", "<!-- end -->"
	before, rest, _ := strings.Cut(string(page), open)
	old, after, found := strings.Cut(rest, shut)
	switch text := rewrite(old); {
	case !found:
		t.Fatalf("%s has no section %s", docFile, name)
	case text == old:
	case os.Getenv(updateVar) != "":
		check(t, os.WriteFile(docFile, []byte(before+open+text+shut+after), 0o644))
	default:
		t.Errorf("%s is out of date; run this with -update. It should have:\n%s", docFile, text)
	}
}

func row(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func TestTheManualListsTheScenarios(t *testing.T) {
	section(t, testingPage, "scenarios", func(string) string {
		var names []string
		for _, sc := range scenarios {
			names = append(names, fmt.Sprintf("%s (`%s`)", sc.name, sc.truth))
		}
		return strings.Join(names, ", ") + ".\n"
	})
	section(t, testingPage, "limits", func(string) (text string) {
		for _, l := range limits {
			text += fmt.Sprintf("- %s, %s: %s\n", programNamed(l.program).title, l.scenario, l.why)
		}
		return text
	})
}
