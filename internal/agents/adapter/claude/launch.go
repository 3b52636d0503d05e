package claude

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/finis/finis/internal/agents/agent"
)

// These files in the state folder hold secrets, and last as long as the process.
const (
	settingsFile = "claude-settings.json"
	mcpFile      = "claude-mcp.json"
)

// settings outrank the user's own, whose env in turn outranks the environment.
type settings struct {
	Env       map[string]string `json:"env"`
	KeyHelper *string           `json:"apiKeyHelper,omitzero"`
	// AutoInPlan would have a classifier, and not a person, decide on commands in plan mode.
	AutoInPlan  bool `json:"useAutoModeDuringPlan"`
	Permissions struct {
		Allow []string `json:"allow"`
		Deny  []string `json:"deny"`
	} `json:"permissions"`

	interactive bool // a person is at its terminal
}

type mcpConfig struct {
	Servers map[string]mcpServer `json:"mcpServers"`
}

type mcpServer struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
}

// protocolArgs have Claude Code speak stream-json, and ask finis for permission.
var protocolArgs = []string{
	"--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json",
	"--include-partial-messages", "--replay-user-messages", "--permission-prompt-tool=stdio",
}

// workingMode is Claude Code's name for a mode, once any plan is approved. It
// refuses bypassPermissions to root, so in the full mode finis allows each request.
func workingMode(m agent.Mode) string {
	if m.Looser(agent.ModeDefault) {
		return "acceptEdits"
	}
	return "default"
}

// supervised returns the settings for a process that no person watches.
func supervised(o agent.Options) settings {
	s := settings{Env: map[string]string{
		// Work that outlived its turn would have no ending, and nobody to stop it.
		"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
		"CLAUDE_CODE_DISABLE_CRON":             "1",
		// A turn is on disk before it is reported, and so survives a kill.
		"CLAUDE_CODE_EAGER_FLUSH": "1",
	}}
	s.Permissions.Deny = []string{"ScheduleWakeup"}
	if o.Mode == agent.ModeFull { // nobody would read a plan, and an agent that fails to leave plan mode does no work
		s.Permissions.Deny = append(s.Permissions.Deny, "EnterPlanMode")
	}
	return s
}

// prepare completes the settings s and writes them. It returns the agent's arguments and environment.
func prepare(o agent.Options, s settings) (args, env []string, err error) {
	mode := workingMode(o.Mode)
	if o.Mode == agent.ModePlan {
		mode = "plan"
	}
	settingsPath := filepath.Join(o.StateDir, settingsFile)
	mcpPath := filepath.Join(o.StateDir, mcpFile)
	args = []string{"--permission-mode=" + mode, "--settings=" + settingsPath, "--mcp-config=" + mcpPath}
	chosen := readChosen(o)
	if model := chosen.Model.over(o.Model); model != "" {
		args = append(args, "--model="+model)
	}
	if effort := chosen.Effort.over(o.Effort); effort != "" {
		args = append(args, "--effort="+effort)
	}

	if o.Gateway != nil {
		s.KeyHelper = new("")
		route(s.Env, o.Gateway, o.Model)
		if s.interactive { // it would ask whether to use an API key, and advise against it
			s.Env["ANTHROPIC_API_KEY"], s.Env["ANTHROPIC_AUTH_TOKEN"] = "", o.Gateway.Key
		}
	}
	mcp := mcpConfig{Servers: map[string]mcpServer{}}
	for _, m := range o.MCP {
		mcp.Servers[m.Name] = mcpServer{m.Command[0], m.Command[1:], m.Variables()}
		s.Permissions.Allow = append(s.Permissions.Allow, "mcp__"+m.Name)
	}
	for name, value := range s.Env {
		env = append(env, name+"="+value)
	}
	if err := agent.WriteJSON(settingsPath, s); err != nil {
		return nil, nil, err
	}
	return args, env, agent.WriteJSON(mcpPath, mcp)
}

// Detours would send calls elsewhere, or under another credential.
var Detours = []string{
	"ANTHROPIC_AUTH_TOKEN",
	"ANTHROPIC_CUSTOM_HEADERS",
	"ANTHROPIC_PROFILE",
	"ANTHROPIC_UNIX_SOCKET",
	"CLAUDE_CODE_OAUTH_TOKEN",
	"CLAUDE_CODE_USE_ANTHROPIC_AWS",
	"CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
	"CLAUDE_CODE_USE_BEDROCK",
	"CLAUDE_CODE_USE_FOUNDRY",
	"CLAUDE_CODE_USE_GATEWAY",
	"CLAUDE_CODE_USE_MANTLE",
	"CLAUDE_CODE_USE_VERTEX",
}

// route sets the variables that send every call to the gateway.
func route(env map[string]string, g *agent.Gateway, model string) {
	for _, name := range Detours {
		env[name] = ""
	}
	env["ANTHROPIC_BASE_URL"], env["ANTHROPIC_API_KEY"] = g.URL, g.Key
	env["CLAUDE_CODE_MAX_RETRIES"] = strconv.Itoa(g.Retries)
	env["CLAUDE_CODE_RETRY_WATCHDOG"] = ""
	if g.Retries == 0 { // which is how it recovers from some broken streams
		env["CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK"] = "1"
	}
	DescribeModel(env, g, model)
}

// DescribeModel sets the variables that a model needs if it is not one of Claude's.
func DescribeModel(env map[string]string, g *agent.Gateway, model string) {
	if model == "" || g.Model.Name == "" || strings.HasPrefix(model, "claude-") {
		return
	}
	// The gateway may have none of the models that sub-agents and side calls
	// ask for, and Claude Code does not know this one's limits.
	for _, family := range []string{"HAIKU", "SONNET", "OPUS", "FABLE"} {
		env["ANTHROPIC_DEFAULT_"+family+"_MODEL"] = model
	}
	if n := g.Model.ContextWindow; n > 0 {
		env["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = strconv.FormatInt(n, 10)
	}
	if n := g.Model.MaxOutputTokens; n > 0 {
		env["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = strconv.FormatInt(n, 10)
	}
}

func removeSecrets(dir string) {
	for _, name := range []string{settingsFile, mcpFile} {
		_ = os.Remove(filepath.Join(dir, name)) // the next start replaces both, and their secrets
	}
}
