// Finis is an LLM gateway and a supervisor for coding agents. It says why each
// call and each turn ended, what it cost and what to do next.
package main

import (
	"os"

	"github.com/finis/finis/internal/daemon"
)

func main() { os.Exit(daemon.Main()) }
