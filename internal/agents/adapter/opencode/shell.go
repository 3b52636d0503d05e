package opencode

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/base/proc"
)

// OpenCode asks only about the programs that a command starts. So it runs
// `> notes.md` or `cd . > notes.md` unasked, whatever its rules say, and the file
// is emptied. finis therefore gives it a shell that refuses such a command.
const guardScript = `#!/bin/sh
SHELL=%s
for command; do :; done
case $command in *'>'*)
	if ! printf '%%s\n' "$command" | tr ';&|(){}' '\n' | grep -Eqv %s; then
		echo 'Not run: nobody can be asked to allow a redirection with no program. Put true before it.' >&2
		exit 126
	fi
esac
exec "$SHELL" "$@"
`

// These match a piece of a command about which each version asks nothing.
const (
	changesFolder = `(cd|chdir|pushd|popd)([[:space:]>]|$)`
	v2Unasked     = `^[[:space:]]*([0-9]*[[:space:]]*$|#|` + changesFolder + `)`
	v1Unasked     = v2Unasked + `|^[[:space:]]*([0-9]*[<>]|\[|` +
		`(export|declare|local|readonly|typeset|unset)[[:space:]]|` +
		`([[:alnum:]_]+=[^[:space:]]*[[:space:]]*)+([0-9]*[<>]|$))`
)

// A guard is that shell. The zero guard is none.
type guard struct{ file, shell string }

// newGuard returns the guard for the shell that OpenCode would choose, under the same name.
func newGuard(h *agent.Host) guard {
	if h.Mode == agent.ModeFull || h.StateDir == "" || runtime.GOOS == "windows" {
		return guard{}
	}
	shell := h.Getenv("SHELL")
	if !slices.Contains([]string{"sh", "bash", "zsh", "dash", "ksh"}, filepath.Base(shell)) {
		bash, _ := proc.Spec{Command: []string{"bash"}, Env: h.Env}.Find() // it may have none
		shell = cmp.Or(bash, "/bin/sh")
	}
	return guard{filepath.Join(h.StateDir, "shell", filepath.Base(shell)), shell}
}

func (g guard) env() []string {
	if g.file == "" {
		return nil
	}
	return []string{"SHELL=" + g.file}
}

// write makes the guard refuse a redirection if every piece of its command matches unasked.
func (g guard) write(unasked string) error {
	if g.file == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(g.file), 0o700); err != nil {
		return err
	}
	return os.WriteFile(g.file, fmt.Appendf(nil, guardScript, quote(g.shell), quote(unasked)), 0o700)
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
