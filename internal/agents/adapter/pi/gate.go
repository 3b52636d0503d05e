package pi

import (
	_ "embed"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/adapter/pirpc"
	"github.com/finis/finis/internal/agents/agent"
)

//go:embed gate.js
var gate []byte

// useGate has Pi ask for whatever the mode does not allow.
func useGate(h *agent.Host, l *pirpc.Launch) error {
	l.Describe = func(a pirpc.Approval) agent.Permission { return describe(h, a) }
	if h.Mode == agent.ModeFull {
		return nil
	}
	file := filepath.Join(h.StateDir, "gate.js")
	l.Args = append(l.Args, "--extension", file)
	return os.WriteFile(file, gate, 0o600)
}

// describe reads the gate's question, whose text is the tool's whole input.
func describe(h *agent.Host, a pirpc.Approval) agent.Permission {
	p := a.Plain()
	if strings.HasPrefix(a.Tool, "mcp__") {
		p.Always = agent.AnyUseOf(a.Tool)
		return p
	}
	var in struct {
		Command string `json:"command"`
		Path    string `json:"path"`
		Content string `json:"content"`
		Edits   []struct {
			Old string `json:"oldText"`
			New string `json:"newText"`
		} `json:"edits"`
	}
	if jsonrpc.Unmarshal([]byte(a.Text), &in) != nil {
		return p
	}
	if a.Tool == "bash" {
		return h.Shell(a.Tool, in.Command, "")
	}
	if in.Path == "" || expanded.MatchString(in.Path) {
		return p
	}
	file := h.Abs(in.Path)
	switch a.Tool {
	case "write":
		p.Files = []string{file}
		p.Detail = agent.WriteDiff(file, in.Content)
	case "edit":
		var replacements []agent.Replacement
		for _, e := range in.Edits {
			replacements = append(replacements, agent.Replacement{Old: e.Old, New: e.New})
		}
		p.Files = []string{file}
		if len(replacements) > 0 {
			p.Detail = agent.ReplaceDiff(file, replacements...)
		}
	}
	return p
}

// expanded matches the paths that Pi may take to mean another file.
var expanded = regexp.MustCompile(`^(~|@|file:)`)
