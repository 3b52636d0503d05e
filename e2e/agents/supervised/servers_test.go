package supervised

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/e2e/llama"
	"github.com/finis/finis/e2e/standin"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/testenv/tlstest"
	"github.com/finis/finis/llm"
)

// quickServers are the pairs that run without -all: one of translation, and one that passes through.
var quickServers = map[string]string{"claude": "mistral", "pi": "groq"}

// The configuration names no preset and no traits, so finis must learn each server's ways from its errors.
func TestEachAgentWorksOnEachServer(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	for _, p := range programs {
		all := os.Getenv(allVar) != ""
		if !all && quickServers[p.name] == "" {
			continue
		}
		t.Run(p.name, func(t *testing.T) {
			dir := t.TempDir()
			handlers := map[string]*standin.Handler{}
			providers := "providers:\n"
			models := "models:\n"
			for _, server := range standin.Servers {
				h := &standin.Handler{Server: server, Script: threeReads(t, p, dir)}
				handlers[server.Name] = h
				providers += fmt.Sprintf("  own-%s: {dialect: chat, base_url: %q}\n", server.Name,
					tlstest.Start(t, h).URL)
				models += fmt.Sprintf("  on-%s: {routes: [{provider: own-%[1]s, model: m}]}\n", server.Name)
			}
			d := daemon.Start(t, providers+models, shell(p.install(t, ""))...)
			for _, server := range standin.Servers {
				if !all && quickServers[p.name] != server.Name {
					continue
				}
				t.Run(server.Name, func(t *testing.T) {
					o := runOnce(t, d, p, dir, "on-"+server.Name)
					rejections := handlers[server.Name].Rejections()
					if o.Ending.Reason != end.EndTurn || !strings.HasSuffix(o.Text, "Found word0 word1 word2") {
						t.Errorf("it ended %s with %q: %.300s\nthe server said %q", o.Ending.Reason, o.Text, o.Detail,
							rejections)
					}
					for _, call := range d.Calls(t, "--key", o.Agent) {
						if call.Ending.Finished() && call.Usage.Source == llm.Estimated {
							t.Errorf("the server's usage was not read: %+v", call)
						}
					}
					if server.Name == "openrouter" && p.name == "claude" && len(rejections) > 0 {
						t.Errorf("a signature did not go back: %q", rejections)
					}
					t.Logf("%d requests were rejected and sent again", len(rejections))
				})
			}
		})
	}
}

func runOnce(t *testing.T, d *daemon.Daemon, p program, dir, model string) (o outcome) {
	t.Helper()
	d.JSON(t, &o, "run", "--agent", p.kind, "--gateway", "--model", model, "--cwd", dir, "--mode", "full",
		"--max-turns", "8", "--timeout", "4m", "Read the three files.")
	d.Run(t, "archive", o.Agent)
	return o
}

// threeReads is a model that reads two files at once and then a third, and says what came back.
func threeReads(t *testing.T, p program, dir string) func(*standin.Request) standin.Answer {
	var calls []standin.Call
	for i := range 3 {
		file := filepath.Join(dir, fmt.Sprint(i, ".txt"))
		check(t, os.WriteFile(file, fmt.Appendf(nil, "word%d\n", i), 0o600))
		args := fmt.Sprintf(`{%q:%q}`, p.arg, p.before+file)
		calls = append(calls, standin.Call{ID: fmt.Sprint("Ab3Def67", i), Name: p.tool, Args: args})
	}
	return func(r *standin.Request) standin.Answer {
		switch results := r.Results(); {
		case len(r.Tools) == 0:
			return standin.Answer{Text: "An aside."}
		case len(results) == 0:
			return standin.Answer{Text: "I will read two at once.", Calls: calls[:2]}
		case len(results) == 2:
			return standin.Answer{Calls: calls[2:]}
		default:
			words := regexp.MustCompile(`word\d`).FindAllString(strings.Join(results, " "), -1)
			slices.Sort(words) // an agent may send results as they finish
			return standin.Answer{Text: "Found " + strings.Join(words, " ")}
		}
	}
}

func TestClaudeCodeAndCodexRunOnLlamaWithAQwenTemplate(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	config := daemon.EveryDialect(llama.StartQwen(t))
	for _, p := range programs[:2] {
		d := daemon.Start(t, config, shell(p.install(t, ""))...)
		for _, dialect := range []llm.Dialect{llm.Chat, p.dialect} {
			if os.Getenv(allVar) == "" && (p.name == "claude") != (dialect == llm.Chat) {
				continue
			}
			t.Run(p.name+","+string(dialect), func(t *testing.T) {
				o := runOnce(t, d, p, t.TempDir(), "on-"+string(dialect)+"/tiny")
				if o.Ending.Reason != end.EndTurn || o.Text == "" {
					t.Errorf("it ended %s with %q: %.300s", o.Ending.Reason, o.Text, o.Detail)
				}
				t.Logf("%v", d.Calls(t, "--key", o.Agent)[0].Notes)
			})
		}
	}
}
