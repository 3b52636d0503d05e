package connect

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/llm"
)

func listing(name, provider, model string) route.Listing {
	return route.Listing{Name: name, Routes: []route.Status{{Provider: provider, Dialect: llm.Anthropic, Model: llm.Model{Name: model}}}}
}

func request(t *testing.T, tool string, env map[string]string) Request {
	dir := t.TempDir()
	env["HOME"] = filepath.Join(dir, "home")
	return Request{
		Tool: tool, URL: "http://127.0.0.1:7878", Dir: dir, Getenv: func(name string) string { return env[name] },
		Models: []route.Listing{listing("fast", "acme", "small"), listing("anthropic/claude-x", "anthropic", "claude-x")},
	}
}

func TestChoiceOfModel(t *testing.T) {
	for _, c := range []struct{ tool, model, want string }{
		{"Claude", "", ""}, {"codex", "", "fast"}, {"pi", "claude-x", "claude-x"}, {"pi", "acme/new", "acme/new"},
		{"pi", "fsat", `the gateway lists no model "fsat"`}, {"cursor", "", `cannot connect "cursor"`},
	} {
		r := request(t, c.tool, map[string]string{})
		r.Model = c.model
		if s, err := Plan(r); err == nil && s.Model != c.want || err != nil && (c.want == "" || !strings.HasPrefix(err.Error(), c.want)) {
			t.Errorf("%+v: %q, %v", c, s.Model, err)
		}
	}
}

func TestWarnsOfSettingsThatWouldWin(t *testing.T) {
	for _, c := range []struct{ tool, file, text, want string }{
		{"claude", "home/.claude/settings.json", "\ufeff{\r\n// mine\r\n\"env\": {\"ANTHROPIC_BASE_URL\": \"secret\"},}", "sets env.ANTHROPIC_BASE_URL,"},
		{"claude", ".claude/settings.local.json", `{"env": {"ANTHROPIC_AUTH_TOKEN": "secret"}}`, "sets env.ANTHROPIC_AUTH_TOKEN,"},
		{"claude", ".claude/settings.json", `{"env": {"EDITOR": "vi"}}`, ""},
		{"claude", ".claude/settings.json", `{"secret`, "not valid JSON"},
		{"codex", "home/.codex/config.toml", "\ufeffprofile = 'secret'\r\n", "sets profile,"},
		{"codex", ".codex/config.toml", "[profiles.a]\nmodel = 'x'\n", ""},
		{"gemini", ".gemini/settings.json", `{"security": {"auth": {"selectedType": "oauth-personal"}}}`, "sets security.auth.selectedType,"},
		{"opencode", "opencode.jsonc", `{"model": "secret/x"}`, "sets model,"},
		{"pi", "home/.pi/agent/auth.json", `{"finis": {"key": "secret"}}`, "sets finis,"},
	} {
		r := request(t, c.tool, map[string]string{})
		file := filepath.Join(r.Dir, c.file)
		if os.MkdirAll(filepath.Dir(file), 0o700) != nil || os.WriteFile(file, []byte(c.text), 0o600) != nil {
			t.Fatal("cannot write ", file)
		}
		s, err := Plan(r)
		if got := strings.Join(s.Warnings, "\n"); err != nil || !strings.Contains(got, c.want) || (got == "") != (c.want == "") || strings.Contains(got, "secret") {
			t.Errorf("%s: %q, %v", c.file, got, err)
		}
	}
	s, err := Plan(request(t, "openai", map[string]string{"OPENAI_API_KEY": "made-up", "http_proxy": "set", "no_proxy": ".corp"}))
	if err != nil || len(s.Warnings) != 1 || s.Env["NO_PROXY"] != ".corp,127.0.0.1" || s.Env["no_proxy"] != s.Env["NO_PROXY"] {
		t.Errorf("with a provider's key and a proxy: %q, %v", s.Warnings, err)
	}
}

func TestValuesStayTextInAShell(t *testing.T) {
	const value = `it's "$HOME" $(echo no) ` + "`echo no`" + ` \ !`
	sh := ShellOf("linux")
	lines := sh.Variables(Settings{KeyVariable: "K", Env: map[string]string{"V": value}}, "key", "finis", "")
	cmd := exec.Command(testenv.System(t, "sh"), "-c", strings.Join(append(lines, `printf %s "$V"`, sh.Command([]string{"printf", "%s", value})), "\n"))
	cmd.Env = testenv.Env(t)
	if out, err := cmd.Output(); err != nil || string(out) != value+value {
		t.Errorf("%s, %v", out, err)
	}
}
