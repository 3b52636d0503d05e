// Package manual reads the README and the pages under docs, for the tests that keep them true.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// Root is the repository, from a package that is two folders below it.
const Root = "../.."

var fence = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")

// Pages returns the paths of the README and the pages under docs.
func Pages() []string {
	pages, _ := filepath.Glob(Root + "/docs/*.md") // the pattern is valid
	return append(pages, Root+"/README.md")
}

// Read returns the text of a file.
func Read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// An Example is a fenced block.
type Example struct{ Language, Text string }

// Examples returns a page's examples in order.
func Examples(t testing.TB, page string) (examples []Example) {
	t.Helper()
	for _, m := range fence.FindAllStringSubmatch(Read(t, page), -1) {
		examples = append(examples, Example{Language: m[1], Text: m[2]})
	}
	return examples
}

// Prose returns a page without its examples, in which a comment would look like a heading.
func Prose(t testing.TB, page string) string {
	t.Helper()
	return fence.ReplaceAllString(Read(t, page), "")
}
