package pi

import (
	_ "embed"
	"os"
	"path/filepath"
	"strings"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/adapter/pirpc"
	"github.com/finis/finis/internal/agents/agent"
)

//go:embed gate.js
var gate []byte

// useGate has Pi ask for whatever the mode does not allow.
func useGate(h *agent.Host, l *pirpc.Launch) error {
	if h.Mode == agent.ModeFull {
		return nil
	}
	file := filepath.Join(h.StateDir, "gate.js")
	l.Args = append(l.Args, "--extension", file)
	l.Allowed = func(title string, _ []agent.ToolCall) bool {
		return h.Mode == agent.ModeEdits && editsWithin(h.Dir, title)
	}
	return os.WriteFile(file, gate, 0o600)
}

// editsWithin reports whether the gate's question is about an edit of a file in dir.
func editsWithin(dir, title string) bool {
	question, input, _ := strings.Cut(title, "\n")
	var args struct {
		Path string `json:"path"`
	}
	if question != "Allow tool: write" && question != "Allow tool: edit" || jsonrpc.Unmarshal([]byte(input), &args) != nil {
		return false
	}
	path := args.Path
	if strings.HasPrefix(path, "~") || strings.HasPrefix(path, "@") || strings.HasPrefix(path, "file:") { // Pi may expand these
		return false
	}
	if filepath.IsLocal(path) {
		path = filepath.Join(dir, path)
	}
	return agent.Inside(dir, []string{path})
}
