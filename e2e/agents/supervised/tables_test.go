package supervised

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/finis/finis/end"
)

const (
	matrixPage = "../../../docs/testing.md"
	nightPage  = "../../../docs/overnight.md"
	notRun     = "?"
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
	sectionOf(t, docFile, name, rewrite)
}

func sectionOf(t *testing.T, docFile, name string, rewrite func(old string) string) {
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

// record puts what a run showed into its table, and leaves the other cells as they are.
func record(t *testing.T, s *stage, played scenario, cell string) {
	t.Helper()
	section(t, matrixPage, tableName(s.gateway), func(old string) string {
		head := []string{"scenario", "true reason"}
		for _, p := range programs {
			head = append(head, p.title)
		}
		text := row(head) + "|" + strings.Repeat("---|", len(head)) + "\n"
		for _, sc := range scenarios {
			if sc.truth == end.Budget && !s.gateway {
				continue
			}
			cells := append([]string{sc.name, "`" + string(sc.truth) + "`"}, slices.Repeat([]string{notRun}, len(programs))...)
			for line := range strings.Lines(old) {
				if strings.HasPrefix(line, "| "+sc.name+" |") {
					copy(cells[2:], strings.Split(strings.Trim(line, "| \n"), " | ")[2:])
				}
			}
			if sc.name == played.name {
				cells[slices.Index(head, s.title)] = cell
			}
			text += row(cells)
		}
		return text
	})
}

func row(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func TestEachLimitIsExplained(t *testing.T) {
	section(t, matrixPage, "limits", func(string) (text string) {
		for i, l := range limits {
			text += fmt.Sprintf("%d. %s\n", i+1, l.why)
		}
		return text
	})
}
