package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/finis/finis/internal/config"
	"github.com/finis/finis/internal/testenv/manual"
)

// examples returns the manual's blocks of a language, by page. Those for a shell run in e2e/manual.
func examples(t *testing.T, language string) map[string][]string {
	found := map[string][]string{}
	for _, page := range manual.Pages() {
		for _, example := range manual.Examples(t, page) {
			if name := filepath.Base(page); example.Language == language {
				found[name] = append(found[name], example.Text)
			}
		}
	}
	if len(found) == 0 {
		t.Fatalf("no examples in %q", language)
	}
	return found
}

func TestGoExamples(t *testing.T) {
	words := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var source strings.Builder
	err := filepath.WalkDir(manual.Root, func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".go") {
			fmt.Fprintln(&source, words(manual.Read(t, name)))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for page, blocks := range examples(t, "go") {
		for _, block := range blocks {
			if !strings.Contains(source.String(), words(block)) {
				t.Errorf("%s: no Go file has this; copy it into one, such as client/manual_test.go:\n%s", page, block)
			}
		}
	}
}

func TestConfigExamples(t *testing.T) {
	for page, blocks := range examples(t, "yaml") {
		for _, block := range blocks {
			if _, err := config.Parse(page, strings.NewReader(block)); err != nil && !strings.Contains(block, "scrape_configs:") {
				t.Errorf("%v, in:\n%s", err, block)
			}
		}
	}
}

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors returns the names that GitHub gives to a page's headings.
func anchors(t *testing.T, page string) []string {
	var names []string
	for _, m := range heading.FindAllStringSubmatch(manual.Prose(t, page), -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(m[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

func TestLinksResolve(t *testing.T) {
	for _, page := range append(manual.Pages(), manual.Root+"/CHANGELOG.md", manual.Root+"/bench/README.md") {
		for _, m := range link.FindAllStringSubmatch(manual.Prose(t, page), -1) {
			if strings.Contains(m[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(m[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page, m[1], err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s links to %s, which has no such heading", page, m[1])
			}
		}
	}
}

func TestReadmeLinksToEveryPage(t *testing.T) {
	readme := manual.Read(t, manual.Root+"/README.md")
	for _, page := range manual.Pages() {
		if name := filepath.Base(page); name != "README.md" && !strings.Contains(readme, "](docs/"+name+")") {
			t.Errorf("the README does not list docs/%s", name)
		}
	}
}
