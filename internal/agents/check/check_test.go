package check

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestRun(t *testing.T) {
	for name, c := range map[string]struct {
		command string
		exit    int
		output  string
	}{
		"both streams, in order": {"echo a; echo b >&2; echo c", 0, "a\nb\nc\n"},
		"it has no input":        {"cat; exit 7", 7, ""},
		"a missing program":      {"./nothing", 127, "nothing"},
		"bad syntax":             {"if", 2, "rror"},
		"a server left behind":   {"sleep 600 & echo ok", 0, "ok"},
		"a flood":                {"echo first; head -c 9000000 /dev/zero; echo last", 0, "finis left out 7951435 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			r := Run(t.Context(), Spec{Command: c.command, Dir: t.TempDir(), Env: []string{"PATH=/usr/bin:/bin"}, Timeout: time.Minute})
			if r.Exit != c.exit || r.Passed() != (c.exit == 0) || !strings.Contains(r.Output, c.output) {
				t.Errorf("exit %d, with %.200q", r.Exit, r.Output)
			}
		})
	}
}

func TestNamedFiles(t *testing.T) {
	dir := t.TempDir()
	write := func(text string, names ...string) {
		for _, name := range names {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	const command = `sh "my test.sh"&&lint --config=lint.toml same new`
	write("a", "my test.sh", "lint.toml", "same", "other")
	before := NamedFiles(command, dir)
	write("a", "same")
	write("b", "my test.sh", "lint.toml", "new", "other")
	if got := before.Differ(NamedFiles(command, dir)); !slices.Equal(got, []string{"lint.toml", "my test.sh", "new"}) {
		t.Errorf("got %q", got)
	}
}
