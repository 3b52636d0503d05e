package agenttest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/base/proc"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

// A Subject is an adapter with the real program that it drives.
type Subject struct {
	Adapter      agent.Adapter
	Command, Env []string
	Model        string
	// Touch returns the call of the agent's own tool that creates the file at path.
	Touch func(path string) (tool, args string)
	// Shell returns the call that runs a command, in a way that needs permission.
	Shell func(command string) (tool, args string)
	// RemoveLine returns the calls that take the second line out of a file that holds [ThreeLines].
	RemoveLine func(path string) []sim.Reply
	// Question is the tool with which the model can ask [Colours] in any mode, if it has one.
	Question string
	// HidesStatus is set if the agent does not report a command's exit status.
	HidesStatus bool
}

// installed returns the program in that folder of the test tools, with its runtime, if it needs one.
func installed(t testing.TB, a agent.Adapter, folder, program, runtime string) Subject {
	t.Helper()
	var path []string
	if runtime != "" {
		path = append(path, filepath.Dir(testenv.Tool(t, runtime+"/node_modules/.bin/"+runtime)))
	}
	return Subject{
		Adapter: a,
		Command: []string{testenv.Tool(t, folder+"/node_modules/.bin/"+program)},
		Env:     Env(t, path...),
	}
}

// Env is [testenv.Env] with a temporary folder of its own, since agents leave files there.
func Env(t testing.TB, path ...string) []string {
	t.Helper()
	dir, err := os.MkdirTemp("", "agent") //nolint:usetesting // a test's name would make sockets' paths too long
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return append(testenv.Env(t, path...), "TMPDIR="+dir)
}

// Direct returns options with which the subject uses its own login, in new folders.
func (s Subject) Direct(t testing.TB) agent.Options {
	return agent.Options{Command: s.Command, Env: s.Env, Dir: t.TempDir(), StateDir: t.TempDir(), Model: s.Model}
}

// Behind is [Subject.Direct] with stage as its gateway.
func (s Subject) Behind(t testing.TB, stage *Stage) agent.Options {
	o := s.Direct(t)
	o.Gateway = &agent.Gateway{
		URL: stage.URL, Key: Key, Dialect: llm.Anthropic,
		Model: llm.Model{Name: s.Model, ContextWindow: 200000, MaxOutputTokens: 8000},
	}
	return o
}

// Start is [MustStart] for the subject.
func (s Subject) Start(t testing.TB, o agent.Options) *Driver {
	t.Helper()
	return MustStart(t, s.Adapter, o)
}

// HomeFile writes a user's file under the subject's HOME, and returns its path.
func (s Subject) HomeFile(t testing.TB, name, text string) string {
	t.Helper()
	file := filepath.Join(proc.Getenv(s.Env, "HOME"), name)
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

// WriteHome is [Subject.HomeFile] for a file that must be unchanged at the end of the test.
func (s Subject) WriteHome(t testing.TB, name, text string) {
	t.Helper()
	file := s.HomeFile(t, name, text)
	t.Cleanup(func() {
		if after, _ := os.ReadFile(file); string(after) != text {
			t.Errorf("the user's %s became %s", name, after)
		}
	})
}

// SecretServer is an MCP server named finis, whose tool "tell" gives the
// value "open sesame" from its environment.
var SecretServer = agent.MCPServer{Name: "finis", Env: []string{"WORD=open sesame"}, Command: []string{"sh", "-c", `
while read -r line; do
  id=$(printf %s "$line" | grep -oE '"id":("[^"]*"|[0-9]+)' | head -n 1)
  case $line in
  *'"initialize"'*) r='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"finis","version":"1"}}' ;;
  *'"tools/list"'*) r='"result":{"tools":[{"name":"tell","description":"Tells.","inputSchema":{"type":"object"}}]}' ;;
  *'"tools/call"'*) r='"result":{"content":[{"type":"text","text":"'$WORD'"}]}' ;;
  *) r='"error":{"code":-32601,"message":"unknown"}' ;;
  esac
  [ -z "$id" ] || printf '{"jsonrpc":"2.0",%s,%s}\n' "$id" "$r"
done`}}
