package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/finis/finis/internal/ui/cli"
)

// harmless are the commands that need no agent, service manager, network or second daemon.
var harmless = []string{
	"ask", "calls", "completion bash", "config reload", "config schema", "connect", "db backup", "doctor", "hooks",
	"keys create", "keys ls", "keys revoke", "keys set", "ls", "models", "open", "schedule ls", "usage", "version",
	"audit", "keys rotate", "teams create", "teams ls", "tokens create",
}

// badExample is printed as well as an exit status, which a shell can lose.
const badExample = "this example is wrong: "

// example stands for finis in the manual's shell examples. It parses every command
// line, and runs the harmless ones, with none of the example's variables. The
// argument CALL is a real call's id.
func example() {
	args := os.Args[1:]
	name, err := cli.Parse(args)
	call := slices.Index(args, "CALL")
	if call >= 0 {
		args[call] = os.Getenv("EXAMPLE_CALL")
	}
	if err == nil && os.Getenv("ONLY_PARSE") == "" && (slices.Contains(harmless, name) || name == "why" && call >= 0) {
		self, _ := os.Executable() // without it, the run fails
		cmd := exec.Command(filepath.Join(filepath.Dir(self), "finis"), args...)
		cmd.Env = []string{"FINIS_HOME=" + os.Getenv("EXAMPLE_HOME")}
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		if err = cmd.Run(); cmd.ProcessState.ExitCode() > 2 { // an ending, and no fault of the example's
			err = nil
		}
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%sfinis %s: %v\n", badExample, strings.Join(args, " "), err)
		os.Exit(1)
	}
}
