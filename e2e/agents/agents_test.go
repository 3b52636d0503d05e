package agents

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/e2e/clouds"
	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/e2e/strict"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/internal/testenv/tlstest"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

func TestMain(m *testing.M) { daemon.Main(m) }

// An agent is how one program is pointed at finis, and how it reads a file.
type agent struct {
	name string
	// model is a name that the program knows, so that it sends what it really would.
	model string
	// setUp returns the arguments and variables for one turn.
	setUp func(t *testing.T, url, key string) (args, env []string)
	// tool matches the name under which the provider is offered the tool.
	tool   string
	args   func(file string) map[string]string
	result func(stdout []byte) string
}

const prompt = "Read the three files."

var words = []string{"word-apple", "word-birch", "word-cedar"}

func TestAgentsFinishATurnOnEveryDialect(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	for _, a := range []agent{claude, codex, codexUnknownModel, gemini} {
		for _, route := range llm.Dialects() {
			t.Run(fmt.Sprintf("%s,%s,%s", a.name, a.model, route), func(t *testing.T) {
				a.finishATurn(t, func(provider http.Handler) *daemon.Daemon {
					return daemon.Start(t, fmt.Sprintf(config, route, tlstest.Start(t, provider).URL, a.model))
				})
			})
		}
	}
}

const config = `
providers:
  strict: {dialect: %s, base_url: %q}
models:
  %s:
    routes:
      - {provider: strict, model: strict-1, max_output_tokens: 64000, traits: {reasoning_content: true}}
`

func TestAgentsFinishATurnInEveryCloud(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	const onBedrock, byConverse = "aws/global.anthropic.claude-opus-5-5", "aws/us.amazon.nova-2-lite-v1:0"
	for _, c := range []struct {
		agent
		routes []string
	}{
		{claude, []string{onBedrock, byConverse, "gcp/claude-opus-5-5", "entra/claude-opus-5-5"}},
		{codex, []string{onBedrock, byConverse, "mantle/openai.gpt-5.4", "gcp/gemini-3.1-pro-preview", "entra/gpt-5.4"}},
	} {
		for _, route := range c.routes {
			t.Run(c.name+","+route, func(t *testing.T) {
				var all clouds.All
				c.finishATurn(t, func(provider http.Handler) *daemon.Daemon {
					all = clouds.StartAll(t, provider)
					name, model, _ := strings.Cut(route, "/")
					models := fmt.Sprintf("models:\n  %s: {routes: [{provider: %s, model: %q}]}\n", c.model, name, model)
					return daemon.Start(t, all.Providers()+models, all.Env()...)
				})
				if refusals := all.Refusals(); len(refusals) > 0 {
					t.Errorf("the cloud refused: %q", refusals)
				}
			})
		}
	}
}

// finishATurn has serve put a daemon between the agent and a strict provider.
func (a agent) finishATurn(t *testing.T, serve func(provider http.Handler) *daemon.Daemon) {
	dir := t.TempDir()
	for i, word := range words {
		write(t, filepath.Join(dir, fmt.Sprint(i, ".txt")), word+"\n")
	}
	provider := &strict.Provider{Script: a.script(t, dir)}
	d := serve(provider)

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	args, env := a.setUp(t, d.URL, d.Key(t, a.name))
	cmd := exec.CommandContext(ctx, testenv.Tool(t, a.name+"/node_modules/.bin/"+a.name), args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = dir, &stderr, time.Second
	cmd.Env = append(agenttest.Env(t, testenv.Tool(t, "node/node_modules/.bin")), env...)
	out, err := cmd.Output()

	if refusals := provider.Refusals(); len(refusals) > 0 {
		t.Fatalf("the provider refused: %q", refusals)
	}
	if got, want := a.result(out), "Found "+strings.Join(words, ", "); err != nil || got != want {
		t.Errorf("the result is %q, want %q: %v\n%.2000s\n%.2000s", got, want, err, out, &stderr)
	}
	var endings []end.Reason
	for _, c := range d.Calls(t) {
		endings = append(endings, c.Ending.Reason)
	}
	if got, want := fmt.Sprint(endings), "[end_turn tool_use tool_use]"; got != want {
		t.Errorf("the calls ended %s, want %s", got, want)
	}
}

// script reads two files at once and then a third, and says what came back.
func (a agent) script(t *testing.T, dir string) func(*strict.Conversation, *sim.Call) []llm.Part {
	return func(c *strict.Conversation, call *sim.Call) []llm.Part {
		read := func(i int) llm.Part {
			args, _ := json.Marshal(a.args(filepath.Join(dir, fmt.Sprint(i, ".txt"))))
			return llm.Part{Kind: llm.CallPart, Call: &llm.ToolCall{ID: fmt.Sprint("call_", i), Name: a.toolName(t, call), Args: args}}
		}
		switch c.Answers() {
		case 0:
			return []llm.Part{llm.Text("I will read two at once."), read(0), read(1)}
		case 1:
			return []llm.Part{read(2)}
		}
		found := c.Results()
		for i, result := range found {
			if word := regexp.MustCompile(`word-\w+`).FindString(result); word != "" {
				found[i] = word
			}
		}
		return []llm.Part{llm.Text("Found " + strings.Join(found, ", "))}
	}
}

func (a agent) toolName(t *testing.T, call *sim.Call) string {
	var names []string
	for _, tool := range call.Tools {
		if names = append(names, tool.Name); regexp.MustCompile(a.tool).MatchString(tool.Name) {
			return tool.Name
		}
	}
	t.Errorf("no tool matches %s among %q", a.tool, names)
	return "missing"
}

func write(t *testing.T, file, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}
