package connect

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/agents/adapter/claude"
	"github.com/finis/finis/internal/agents/adapter/opencode"
	"github.com/finis/finis/internal/agents/adapter/pirpc"
	"github.com/finis/finis/llm"
)

type tool struct {
	name string
	// maker is the preset whose models the tool asks for by default.
	maker string
	// keyVariable does not begin with FINIS_, which the supervisor withholds from agents.
	keyVariable string
	plan        func(*draft) error
}

var tools = map[string]tool{
	// Unlike an API key, a token needs no approval at the first start, and beats a login.
	"claude":    {"Claude Code", "anthropic", "ANTHROPIC_AUTH_TOKEN", planClaude},
	"codex":     {"Codex", "openai", "CODEX_FINIS_KEY", planCodex},
	"gemini":    {"Gemini CLI", "google", "GEMINI_API_KEY", planGemini},
	"opencode":  {"OpenCode", "", "OPENCODE_FINIS_KEY", planOpenCode},
	"pi":        {"Pi", "", "PI_FINIS_KEY", planPi},
	"openai":    {"OpenAI's SDKs", "openai", "OPENAI_API_KEY", planOpenAI},
	"anthropic": {"Anthropic's SDKs", "anthropic", "ANTHROPIC_API_KEY", planAnthropic},
}

// provider is the gateway's name in a tool's settings.
const provider = "finis"

func (d *draft) mergeJSON(path string, members any) error {
	text, err := json.Marshal(members, json.Deterministic(true), jsontext.WithIndent("  "))
	d.File = &File{path, "merged with what is there", string(text) + "\n"}
	return err
}

func planClaude(d *draft) error {
	d.Command, d.Env["ANTHROPIC_BASE_URL"] = []string{"claude"}, d.gateway.URL
	if d.Model != "" {
		d.Env["ANTHROPIC_MODEL"] = d.Model
	}
	claude.DescribeModel(d.Env, &d.gateway, d.Model)
	d.unset(claude.Detours...)
	var members []string
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(d.Env)), claude.Detours) {
		members = append(members, "env."+name)
	}
	own := filepath.Join(d.home("CLAUDE_CONFIG_DIR", ".claude"), "settings.json")
	for _, file := range []string{own, d.project(".claude/settings.json"), d.project(".claude/settings.local.json")} {
		d.checkJSON(file, members...)
	}
	return nil
}

func planCodex(d *draft) error {
	// The provider is one line, so that what follows it in the file does not fall into its table.
	text := fmt.Sprintf("model_provider = %q\nmodel_providers.%[1]s = { name = %[1]q, base_url = %[2]q, "+
		"env_key = %[3]q, wire_api = \"responses\" }\n",
		provider, d.gateway.URL+"/v1", d.KeyVariable)
	if d.Model != "" {
		text += fmt.Sprintf("model = %q\n", d.Model)
	}
	if n := d.gateway.Model.ContextWindow; n > 0 {
		text += fmt.Sprintf("model_context_window = %d\n", n)
	}
	if dialect := d.gateway.Dialect; dialect != "" && dialect != llm.Responses { // only OpenAI runs this tool
		text += "web_search = \"disabled\"\n"
	}
	d.Command = []string{"codex"}
	d.File = &File{filepath.Join(d.home("CODEX_HOME", ".codex"), "config.toml"),
		"at the top, in place of lines that set the same names", text}
	d.checkTOML(d.File.Path, "profile")
	if own := d.project(".codex/config.toml"); own != d.File.Path && d.Model != "" {
		d.checkTOML(own, "model")
	}
	return nil
}

func planGemini(d *draft) error {
	d.Command, d.Env["GOOGLE_GEMINI_BASE_URL"] = []string{"gemini"}, d.gateway.URL
	if d.Model != "" {
		d.Env["GEMINI_MODEL"] = d.Model
	}
	d.unset("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA")
	file := filepath.Join(d.home("GEMINI_CLI_HOME", ""), ".gemini", "settings.json")
	if own := d.project(".gemini/settings.json"); own != file {
		d.checkJSON(own, "security.auth.selectedType")
	}
	return d.mergeJSON(file, jsontext.Value(`{"security":{"auth":{"selectedType":"gemini-api-key"}}}`))
}

func planOpenCode(d *draft) error {
	d.Command, d.gateway.Key = []string{"opencode"}, "{env:"+d.KeyVariable+"}"
	file := filepath.Join(d.home("XDG_CONFIG_HOME", ".config"), "opencode", "opencode.json")
	if _, err := os.Stat(file + "c"); err == nil { // it would win
		file += "c"
	}
	d.checkJSON(file, "enabled_providers", "small_model")
	for _, own := range []string{d.project("opencode.json"), d.project("opencode.jsonc"),
		d.request.Getenv("OPENCODE_CONFIG")} {
		if own != file {
			d.checkJSON(own, "model", "enabled_providers", "small_model", "provider."+provider)
		}
	}
	if d.request.Getenv("OPENCODE_CONFIG_CONTENT") != "" {
		d.warn("OPENCODE_CONFIG_CONTENT is set, and beats every file.")
	}
	settings, err := opencode.UserSettings(provider, &d.gateway, d.Model)
	if err != nil {
		return err
	}
	return d.mergeJSON(file, settings)
}

func planPi(d *draft) error {
	d.Command = []string{"pi", "--provider", provider, "--model", d.Model}
	dir := d.home("PI_CODING_AGENT_DIR", ".pi/agent")
	d.checkJSON(filepath.Join(dir, "auth.json"), provider)
	return d.mergeJSON(filepath.Join(dir, "models.json"),
		pirpc.Models(&d.gateway, d.Model, pirpc.Login{APIKey: "$" + d.KeyVariable}))
}

func planOpenAI(d *draft) error {
	d.Env["OPENAI_BASE_URL"] = d.gateway.URL + "/v1"
	return nil
}

func planAnthropic(d *draft) error {
	d.Env["ANTHROPIC_BASE_URL"] = d.gateway.URL
	d.unset("ANTHROPIC_AUTH_TOKEN")
	return nil
}
