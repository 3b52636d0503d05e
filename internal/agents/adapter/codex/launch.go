package codex

import (
	"fmt"
	"strconv"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/llm"
)

const (
	// provider is not "finis", which would merge with one that the user set up.
	provider    = "finis_gateway"
	keyVariable = "FINIS_GATEWAY_KEY"
	// toolSeconds is long, since a tool may wait for another agent's turn.
	toolSeconds = 24 * 60 * 60
)

// command returns the arguments and variables. Settings given with -c outrank the user's.
func command(o agent.Options) (args, env []string) {
	g := o.Gateway
	// A goal would have Codex begin turns by itself, with nobody to hear their endings.
	args = []string{"-c", "features.goals=false"}
	if g == nil {
		return args, nil
	}
	settings := []string{
		"model_provider=" + strconv.Quote(provider),
		fmt.Sprintf(`model_providers.%s={name="finis",base_url=%q,env_key=%q,wire_api="responses",`+
			`request_max_retries=0,stream_max_retries=%d}`, provider, g.URL+"/v1", keyVariable, g.Retries),
		"features.unbounded_connection_retries=false",
	}
	if g.Model.ContextWindow > 0 {
		settings = append(settings, fmt.Sprint("model_context_window=", g.Model.ContextWindow))
	}
	if g.Dialect != "" && g.Dialect != llm.Responses { // only OpenAI runs this tool
		settings = append(settings, `web_search="disabled"`)
	}
	for _, s := range settings {
		args = append(args, "-c", s)
	}
	return args, []string{keyVariable + "=" + g.Key}
}

// policy returns Codex's words for a mode: when it asks, and what its sandbox allows.
func policy(m agent.Mode) (approval, sandbox string) {
	switch m {
	case agent.ModeEdits:
		return "on-request", "workspace-write"
	case agent.ModeFull:
		return "never", "danger-full-access"
	}
	return "on-request", "read-only"
}

// threadSettings leaves out the folder, which is the process's own: naming it
// would have Codex record it as trusted in the user's settings.
func threadSettings(o agent.Options, commits *profile) threadParams {
	p := threadParams{Thread: o.Resume, NoHistory: o.Resume != "", Model: o.Model, Reviewer: "user"}
	p.Approval, p.Sandbox = policy(o.Mode)
	p.Config = threadConfig{Servers: map[string]mcpServer{}}
	if commits != nil { // a profile takes the place of the sandbox's mode
		p.Sandbox = ""
		p.Profile = "finis_worktree"
		p.Config.Profile = commits
	}
	if o.Gateway != nil { // a resumed thread would keep the provider that it began with
		p.Provider = provider
	}
	for _, m := range o.MCP {
		p.Config.Servers[m.Name] = mcpServer{
			Command: m.Command[0], Args: m.Command[1:], Env: m.Variables(),
			Approval: "approve", ToolSeconds: toolSeconds,
		}
	}
	return p
}
