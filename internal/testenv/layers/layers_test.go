// Package layers holds the test that keeps imports flowing one way.
package layers

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/finis/finis/"

// A package may import from its own folder and from the rows above it. Folders
// that share a row stay apart, so the gateway and the agents never meet.
var rows = [][]string{
	{"end"},
	{"money"},
	{"llm"},
	{"base"},
	{"provider"},
	{"billing", "client", "sim"},
	{"gateway", "agents"},
	{"config"},
	{"observe", "setup"},
	{"control"},
	{"ui"},
	{"daemon"},
	{"cmd", "testenv"},
}

func top(path string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(path, module), "internal/"), "/")
	return name
}

func row(path string) int {
	return slices.IndexFunc(rows, func(r []string) bool { return slices.Contains(r, top(path)) })
}

// list returns a field of go list for each package of the module.
func list(t *testing.T, field string) map[string][]string {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	all := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(line)
		all[words[0]] = words[1:]
	}
	return all
}

func TestImportsFlowOneWay(t *testing.T) {
	for pkg, imports := range list(t, "Imports") {
		if row(pkg) < 0 {
			t.Errorf("%s has no row", pkg)
			continue
		}
		for _, imported := range imports {
			if !strings.HasPrefix(imported, module) || strings.HasSuffix(pkg, "test") { // helpers for tests serve every row
				continue
			}
			if top(imported) != top(pkg) && row(imported) >= row(pkg) {
				t.Errorf("%s must not import %s", pkg, imported)
			}
		}
	}
}

func TestPublicPackagesStayLight(t *testing.T) {
	heavy := []string{"sql", "pgx", "goose", "cobra", "yaml", "prometheus", "opentelemetry", "/aws/", "Azure", "oauth2"}
	for pkg, deps := range list(t, "Deps") {
		if strings.Contains(pkg, "/internal/") || top(pkg) == "cmd" || pkg == module+"client/cloud" {
			continue
		}
		for _, dep := range deps {
			if slices.ContainsFunc(heavy, func(word string) bool { return strings.Contains(dep, word) }) {
				t.Errorf("%s compiles %s", pkg, dep)
			}
		}
	}
}
