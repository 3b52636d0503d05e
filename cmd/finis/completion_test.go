//go:build unix

package main

import (
	"os"
	"strings"
	"testing"

	"github.com/finis/finis/internal/testenv"
)

const bashCompletion = "/usr/share/bash-completion/bash_completion"

func TestCompletionInBash(t *testing.T) {
	if _, err := os.Stat(bashCompletion); err != nil {
		testenv.Missing(t, "bash-completion")
	}
	r := newRig(t)
	r.start("")
	r.run(binary(t), "keys", "create", "te$(false)")
	script := "source " + bashCompletion + `
source <(finis completion bash)
tab() {
	COMP_LINE=$1 COMP_POINT=${#1} COMP_TYPE=37
	read -ra COMP_WORDS <<<"$1"
	COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
	__start_finis 2>/dev/null # compopt objects to there being no terminal
	echo "${COMPREPLY[*]}"
}
`
	want := ""
	for line, words := range map[string]string{
		"finis ke": "keys", "finis keys create ci --bu": "--budget", "finis calls --reason max_": "max_tokens max_turns",
		"finis keys revoke te": "test", "finis ask --model fa": "fast", "finis connect cl": "claude", "finis usage --by k": "key",
	} {
		script, want = script+"tab '"+line+"'\n", want+words+"\n"
	}
	if got := r.run(testenv.System(t, "bash"), "--norc", "-c", script); got != strings.TrimSpace(want) {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
