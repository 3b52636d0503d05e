package supervised

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/finis/finis/internal/agents/adapter/acp"
	claudeadapter "github.com/finis/finis/internal/agents/adapter/claude"
	codexadapter "github.com/finis/finis/internal/agents/adapter/codex"
	ompadapter "github.com/finis/finis/internal/agents/adapter/omp"
	"github.com/finis/finis/internal/agents/adapter/opencode"
	piadapter "github.com/finis/finis/internal/agents/adapter/pi"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/base/proc"
	"github.com/finis/finis/llm"
)

// A program is a real agent.
type program struct {
	name, title string
	kind        string // for --agent
	dialect     llm.Dialect
	// tool reads the file that its argument arg names, after the words before.
	tool, arg, before string
	// install sets it up for a user with a login of their own at url, or with none if that is empty.
	install func(t testing.TB, url string) agenttest.Subject
	adapter agent.Adapter
}

var programs = []program{
	{"claude", "Claude Code", "claude", llm.Anthropic, "Read", "file_path", "", claude, claudeadapter.Adapter{}},
	{"codex", "Codex", "codex", llm.Responses, "exec_command", "cmd", "cat ", codex, codexadapter.Adapter{}},
	{"gemini", "Gemini CLI", "gemini", llm.Gemini, "read_file", "file_path", "", gemini, acp.Gemini{}},
	{"opencode1", "OpenCode v1", "opencode", llm.Anthropic, "read", "filePath", "", openCode(1), opencode.Adapter{}},
	{"opencode2", "OpenCode v2", "opencode", llm.Anthropic, "read", "path", "", openCode(2), opencode.Adapter{}},
	{"pi", "Pi", "pi", llm.Anthropic, "read", "path", "", pi, piadapter.Adapter{}},
	{"omp", "OMP", "omp", llm.Anthropic, "read", "path", "", omp, ompadapter.Adapter{}},
}

// shell is the environment of a user who has s on their PATH.
func shell(s agenttest.Subject) []string {
	return append(slices.Clone(s.Env), "PATH="+filepath.Dir(s.Command[0])+":"+proc.Getenv(s.Env, "PATH"))
}

func claude(t testing.TB, url string) agenttest.Subject { return agenttest.Claude(t, nil, url, 1) }
func codex(t testing.TB, url string) agenttest.Subject  { return agenttest.Codex(t, nil, url, 1) }
func gemini(t testing.TB, url string) agenttest.Subject { return agenttest.Gemini(t, nil, url) }
func pi(t testing.TB, url string) agenttest.Subject     { return agenttest.Pi(t, nil, url) }
func omp(t testing.TB, url string) agenttest.Subject    { return agenttest.OMP(t, nil, url) }

func openCode(version int) func(testing.TB, string) agenttest.Subject {
	return func(t testing.TB, url string) agenttest.Subject { return agenttest.OpenCode(t, nil, version, url) }
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
