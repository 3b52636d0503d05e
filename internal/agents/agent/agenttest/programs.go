package agenttest

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/sim"
)

// Each function here returns a real agent under adapter a, with an empty home. Given
// a url, its user has a login of their own there, under [Key]; otherwise none.

func writing(tool, path string) func(string) (string, string) {
	return func(file string) (string, string) { return tool, fmt.Sprintf(`{%q:%q,"content":"x"}`, path, file) }
}

func running(tool, format string) func(string) (string, string) {
	return func(command string) (string, string) { return tool, fmt.Sprintf(format, command) }
}

// editing takes pairs of a tool and its arguments, in which PATH stands for the file.
func editing(calls ...string) func(string) []sim.Reply {
	return func(path string) (replies []sim.Reply) {
		for call := range slices.Chunk(calls, 2) {
			replies = append(replies, Calling(call[0], strings.ReplaceAll(call[1], "PATH", path)))
		}
		return replies
	}
}

// Claude returns Claude Code. Its login is a plan's, since only with that does
// it tell a usage limit from a rate limit, and it tries a failed call again so many times.
func Claude(t testing.TB, a agent.Adapter, url string, retries int) Subject {
	t.Helper()
	s := installed(t, a, "claude", "claude", "")
	s.Model, s.Touch = "claude-sonnet-4-6", writing("Write", "file_path")
	s.Shell, s.Question = running("Bash", `{"command":%q}`), "AskUserQuestion"
	s.RemoveLine = editing("Read", `{"file_path":"PATH"}`,
		"Edit", `{"file_path":"PATH","old_string":"two","new_string":""}`)
	s.Env = append(s.Env, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1")
	if url != "" {
		s.Env = append(
			s.Env,
			"ANTHROPIC_BASE_URL="+url,
			"CLAUDE_CODE_OAUTH_TOKEN="+Key,
			fmt.Sprint("CLAUDE_CODE_MAX_RETRIES=", retries),
		)
	}
	return s
}

const codexLogin = `model_provider = "acme"
web_search = "disabled"

[model_providers.acme]
name = "Acme"
base_url = "%s/v1"
env_key = "ACME_KEY"
request_max_retries = %d
stream_max_retries = %[2]d
`

// Codex returns Codex, with a model that it does not know, for which it offers plain function tools.
func Codex(t testing.TB, a agent.Adapter, url string, retries int) Subject {
	t.Helper()
	s := installed(t, a, "codex", "codex", "node")
	s.Model = "acme-small"
	s.Shell = running("exec_command", `{"cmd":%q,"sandbox_permissions":"require_escalated","justification":"To test."}`)
	s.Touch = func(path string) (string, string) { return s.Shell("touch " + path) }
	s.RemoveLine = editing("exec_command",
		`{"cmd":"apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: PATH\n@@\n one\n-two\n*** End Patch\nEOF"}`)
	if url != "" {
		s.Env = append(s.Env, "ACME_KEY="+Key)
		s.WriteHome(t, ".codex/config.toml", fmt.Sprintf(codexLogin, url, retries))
	}
	return s
}

// Gemini returns Gemini CLI.
func Gemini(t testing.TB, a agent.Adapter, url string) Subject {
	t.Helper()
	s := installed(t, a, "gemini", "gemini", "node")
	s.Model, s.Touch = "gemini-2.5-flash", writing("write_file", "file_path")
	s.Shell, s.HidesStatus = running("run_shell_command", `{"command":%q}`), true
	s.RemoveLine = editing("replace",
		`{"file_path":"PATH","instruction":"Shorten.","old_string":"two\n","new_string":""}`)
	settings := `{"privacy":{"usageStatisticsEnabled":false}`
	if url != "" {
		settings += `,"security":{"auth":{"selectedType":"gemini-api-key"}}`
		s.Env = append(s.Env, "GOOGLE_GEMINI_BASE_URL="+url, "GEMINI_API_KEY="+Key)
	}
	s.HomeFile(t, ".gemini/settings.json", settings+"}")
	return s
}

const openCodeLogin = `,"model":"own/test-model","agent":{"general":{"model":"own/test-model"}},` +
	`"provider":{"own":{"npm":"@ai-sdk/anthropic","options":{"baseURL":"%s/v1","apiKey":%q},` +
	`"models":{"test-model":{"limit":{"context":200000,"output":8000},"cost":{"input":2,"output":10}}}}}`

// OpenCode returns OpenCode of version 1 or 2. Its login makes "own/test-model" the default model.
func OpenCode(t testing.TB, a agent.Adapter, version int, url string) Subject {
	t.Helper()
	folder, shell := "opencode", "bash"
	file := `"filePath":"PATH"`
	if version == 2 {
		folder, shell = "opencode2", "shell"
		file = `"path":"PATH"`
	}
	s := installed(t, a, folder, "opencode", "")
	s.Env = append(s.Env, "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_FREE_MODELS=1",
		"OPENCODE_DISABLE_DEFAULT_PLUGINS=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1")
	s.Model, s.Question = "test-model", "question"
	s.Shell = running(shell, `{"command":%q,"description":"Run it"}`)
	s.Touch = func(path string) (string, string) { return s.Shell("touch " + path) }
	s.RemoveLine = editing("read", "{"+file+"}", "edit", "{"+file+`,"oldString":"two\n","newString":""}`)
	settings := `{"$schema":"https://opencode.ai/config.json"`
	if url != "" {
		s.Model, settings = "own/test-model", settings+fmt.Sprintf(openCodeLogin, url, Key)
	}
	s.HomeFile(t, ".config/opencode/opencode.json", settings+"}")
	return s
}

// Pi returns Pi. With its login it tries a failed call again once, and quickly.
func Pi(t testing.TB, a agent.Adapter, url string) Subject {
	t.Helper()
	s := installed(t, a, "pi", "pi", "node")
	s.Env = append(s.Env, "PI_OFFLINE=1", "PI_TELEMETRY=0")
	s.RemoveLine = editing("edit", `{"path":"PATH","edits":[{"oldText":"two\n","newText":""}]}`)
	return s.piLogin(t, url, "models.json", "settings.json", "")
}

// OMP returns OMP, set up as [Pi] is.
func OMP(t testing.TB, a agent.Adapter, url string) Subject {
	t.Helper()
	s := installed(t, a, "omp", "omp", "bun")
	// An edit names lines by number, in a file with the hash of ThreeLines.
	s.RemoveLine = editing("read", `{"path":"PATH"}`, "edit", `{"input":"[PATH#2543]\nCUT 2.=2\n"}`)
	return s.piLogin(t, url, "models.yml", "config.yml", `"auth":"apiKey",`)
}

func (s Subject) piLogin(t testing.TB, url, models, settings, auth string) Subject {
	const provider = `{"providers":{"mine":{"baseUrl":%q,"api":"anthropic-messages","apiKey":%q,%s"models":[{"id":"own",` +
		`"contextWindow":200000,"maxTokens":8000,"cost":{"input":2,"output":10,"cacheRead":0,"cacheWrite":0}}]}}}`
	s.Model, s.Touch = "acme/small", writing("write", "path")
	s.Shell = running("bash", `{"command":%q}`)
	if url != "" {
		s.Model = "mine/own"
		s.PiFile(t, models, fmt.Sprintf(provider, url, Key, auth))
		s.PiFile(t, settings, `{"retry":{"maxRetries":1,"baseDelayMs":10}}`)
	}
	return s
}

// PiFile writes a file into the user's own folder of [Pi] or [OMP].
func (s Subject) PiFile(t testing.TB, name, text string) {
	t.Helper()
	s.HomeFile(t, filepath.Join("."+filepath.Base(s.Command[0]), "agent", name), text)
}
