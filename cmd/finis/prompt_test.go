//go:build unix

package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/finis/finis/internal/agents/supervisor"
)

func TestTheLargestPromptIsTakenAsItIs(t *testing.T) {
	r := newAgentRig(t)
	prompt := strings.Repeat("\"\r", supervisor.MaxPrompt/2-1) + "\"."
	run := exec.Command(binary(t), "run", "--agent", "fake", "--json")
	run.Env = r.env
	run.Stdin = strings.NewReader(prompt)
	out, err := run.Output()
	// The fake agent says it back, which JSON writes with backslashes.
	if err != nil || strings.Count(string(out), `\"\r`) != supervisor.MaxPrompt/2-1 {
		t.Errorf("%v: %.300s", err, out)
	}
}
