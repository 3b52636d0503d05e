//go:build unix

package main

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/config"
	"github.com/finis/finis/internal/testenv"
)

// The examples in the README and the manual are checked by their fence:
//
//   - sh: a page's blocks run in order, in one bash, beside a daemon on the simulator. See example.
//   - none: a line that begins "$ finis" is parsed.
//   - go: the block is a quotation from a Go file here, so it compiles.
//   - yaml: the block is a configuration, unless it is Prometheus's.
var fence = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")

const repository = "../.."

// manual returns the paths of the README and the pages under docs.
func manual() []string {
	pages, _ := filepath.Glob(repository + "/docs/*.md") // the pattern is valid
	return append(pages, repository+"/README.md")
}

// examples returns the blocks of a language, by page.
func examples(t *testing.T, language string) map[string][]string {
	found := map[string][]string{}
	for _, page := range manual() {
		for _, m := range fence.FindAllStringSubmatch(readFile(t, page), -1) {
			if name := filepath.Base(page); m[1] == language {
				found[name] = append(found[name], m[2])
			}
		}
	}
	if len(found) == 0 {
		t.Fatalf("no examples in %q", language)
	}
	return found
}

func readFile(t *testing.T, name string) string {
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// prelude lets an example run only finis, cat, and a curl whose every connection goes to
// the test's daemon. PATH is empty, and a command that begins with a path is passed over.
const prelude = `set -e
finis() { "$EXAMPLE" "$@"; }
go() { if [[ $1 == run && $2 == ./cmd/finis ]]; then finis "${@:3}"; fi; }
cat() { "$CAT" "$@"; }
curl() { "$CURL" -q --noproxy '*' --connect-to "::$DAEMON" --fail --show-error "$@"; }
command_not_found_handle() { :; }
shopt -s extdebug
trap '! [[ $BASH_COMMAND == [./~]* ]]' DEBUG
`

const exampleConfig = `models:
  fast: &model {routes: {provider: sim, model: end_turn, price: {input: 2, output: 10}}}
  claude-haiku-4-5: *model
`

// bash runs a script in a folder of its own, with nothing of the test's environment but env.
func (r *rig) bash(script string, env ...string) string {
	r.Helper()
	bash := testenv.System(r, "bash")
	if exec.Command(bash, "-c", "((BASH_VERSINFO[0] >= 4))").Run() != nil {
		testenv.Missing(r, "bash 4 or later")
	}
	cmd := exec.Command(bash, "--norc", "-c", script)
	cmd.Dir, cmd.Env = r.TempDir(), slices.Concat(r.env, env)
	out, err := cmd.CombinedOutput()
	if err != nil || strings.Contains(string(out), badExample) {
		r.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

func TestShellExamples(t *testing.T) {
	scripts := examples(t, "sh")
	for page, blocks := range examples(t, "") {
		for _, m := range regexp.MustCompile(`(?m)^\$ (finis .*)`).FindAllStringSubmatch(strings.Join(blocks, ""), -1) {
			scripts[page] = append(scripts[page], "ONLY_PARSE=1 "+m[1]+"\n")
		}
	}
	for page, blocks := range scripts {
		t.Run(page, func(t *testing.T) {
			r, user := newRig(t), t.TempDir()
			r.home = filepath.Join(user, ".local/state/finis")
			r.env = []string{"HOME=" + user, "FINIS_HOME=" + r.home, "PATH=" + t.TempDir()}
			r.check(os.MkdirAll(r.home, 0o700))
			r.write("finis.yaml", exampleConfig)
			r.serve(&r.output)
			r.run(binary(t), "ask", "--model", "fast", "Hello")
			var calls []ledger.Call
			r.json(&calls, "calls")
			r.bash(prelude+strings.Join(blocks, ""), "EXAMPLE="+filepath.Join(filepath.Dir(binary(t)), "example"),
				"EXAMPLE_HOME="+r.home, "EXAMPLE_CALL="+calls[0].ID.String(), "DAEMON="+strings.TrimPrefix(r.url, "http://"),
				"CAT="+testenv.System(t, "cat"), "CURL="+testenv.System(t, "curl"))
		})
	}
}

func TestGoExamples(t *testing.T) {
	words := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var source strings.Builder
	err := filepath.WalkDir(repository, func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".go") {
			fmt.Fprintln(&source, words(readFile(t, name)))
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

// prose returns a page without its examples, in which a comment would look like a heading.
func prose(t *testing.T, page string) string {
	return fence.ReplaceAllString(readFile(t, page), "")
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(t *testing.T, page string) []string {
	var names []string
	for _, m := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(m[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

func TestLinksResolve(t *testing.T) {
	for _, page := range append(manual(), repository+"/CHANGELOG.md", repository+"/bench/README.md") {
		for _, m := range link.FindAllStringSubmatch(prose(t, page), -1) {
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
	readme := readFile(t, repository+"/README.md")
	for _, page := range manual() {
		if name := filepath.Base(page); name != "README.md" && !strings.Contains(readme, "](docs/"+name+")") {
			t.Errorf("the README does not list docs/%s", name)
		}
	}
}
