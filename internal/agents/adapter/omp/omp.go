// Package omp drives OMP (Oh My Pi) in its RPC mode.
package omp

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/finis/finis/internal/agents/adapter/pirpc"
	"github.com/finis/finis/internal/agents/agent"
)

//go:embed noretry.js
var noRetry []byte

// Adapter drives OMP.
type Adapter struct{}

// Info implements [agent.Adapter].
func (Adapter) Info() agent.Info {
	return agent.Info{
		Name: "OMP", Command: []string{"omp"},
		Install:     "install Bun and run `bun install -g @oh-my-pi/pi-coding-agent`",
		SignIn:      "run `omp` and use /login, or set a provider's API key",
		Credentials: append([]string{"OMP_AUTH_BROKER_URL", "OMP_AUTH_BROKER_TOKEN"}, pirpc.Credentials...),
		Rewind:      true, Compact: true, MCP: true, Gateway: true,
		Images: true, Steer: true, Reasons: true, Asks: true, Efforts: pirpc.Efforts,
		ModeArgs:   regexp.MustCompile(`^--(approval-mode|auto-approve|yolo)(=|$)`),
		NeedsModel: true,
	}
}

// Start implements [agent.Adapter].
func (Adapter) Start(ctx context.Context, h *agent.Host) (agent.Session, error) {
	l, err := launch(h)
	if err != nil {
		return nil, err
	}
	return pirpc.Start(ctx, h, l)
}

// Terminal implements [agent.Attacher].
func (Adapter) Terminal(h *agent.Host) (args, env []string, err error) {
	l, err := launch(h)
	return l.TerminalArgs(h), l.Env, err
}

func launch(h *agent.Host) (l pirpc.Launch, err error) {
	// Left to itself OMP asks for nothing, and its mode "write" lets it write anywhere.
	approval := "always-ask"
	if h.Mode == agent.ModeFull {
		approval = "yolo"
	}
	l = pirpc.Launch{
		Describe: func(a pirpc.Approval) agent.Permission { return describe(h, a) },
		Args:     []string{"--approval-mode", approval, "--no-title", "--allow-home"},
		Resume:   "--resume", Fork: "branch", Settled: "agent_end",
	}
	if h.Gateway != nil {
		err = useGateway(h, &l)
	}
	return l, err
}

// Find implements [agent.Finder].
func (Adapter) Find(o agent.Options) error { return pirpc.Find(o) }

// shared is what is taken over from the user's folder: their instructions and
// tools, and none of its databases, which hold logins.
var shared = []string{
	"AGENTS.md",
	"SYSTEM.md",
	"APPEND_SYSTEM.md",
	"RULES.md",
	"agents",
	"commands",
	"extensions",
	"hooks",
	"instructions",
	"mcp.json",
	"prompts",
	"rules",
	"secrets.yml",
	"skills",
	"tools",
}

func useGateway(h *agent.Host, l *pirpc.Launch) error {
	dotDir := cmp.Or(h.Getenv("PI_CONFIG_DIR"), ".omp")
	if profile := cmp.Or(h.Getenv("OMP_PROFILE"), h.Getenv("PI_PROFILE"), "default"); profile != "default" {
		dotDir = filepath.Join(dotDir, "profiles", profile)
	}
	home, err := pirpc.NewHome(h, dotDir, func(name string) bool { return slices.Contains(shared, name) })
	if err != nil {
		return err
	}
	settings, err := home.Read("config.yml")
	if err != nil {
		return err
	}
	overlay, extension := filepath.Join(h.StateDir, "gateway.yml"), filepath.Join(h.StateDir, "noretry.js")
	l.Args = append(l.Args, "--provider", pirpc.Provider, "--config", overlay, "--extension", extension)
	// A profile would outrank the folder.
	l.Env = slices.Concat(home.Env, []string{"FINIS_GATEWAY_URL=" + h.Gateway.URL, "OMP_PROFILE="})
	return errors.Join(
		os.WriteFile(filepath.Join(home.Dir, "config.yml"), settings, 0o600), // a copy, since OMP rewrites it
		os.WriteFile(extension, noRetry, 0o600),
		agent.WriteJSON(overlay, overrides(pirpc.Provider+"/"+h.Model, h.Gateway.Retries)),
		// Without Auth, OMP presents itself as Claude Code.
		home.WriteModels("models.yml", pirpc.Login{APIKey: pirpc.KeyVar, Auth: "apiKey"}),
	)
}

// settings outrank the user's and the project's.
type settings struct {
	Models []string          `json:"enabledModels"`
	Roles  map[string]string `json:"modelRoles"`
	Retry  struct {
		Enabled  bool `json:"enabled"`
		Most     int  `json:"maxRetries"`
		Fallback bool `json:"modelFallback"`
	} `json:"retry"`
	Promotion struct {
		Enabled bool `json:"enabled"`
	} `json:"contextPromotion"`
}

// overrides gives every role to the one model, with so many retries and no change of model.
func overrides(model string, retries int) settings {
	s := settings{Models: []string{model}, Roles: map[string]string{}}
	s.Retry.Enabled, s.Retry.Most = retries > 0, retries
	for _, role := range []string{"default", "smol", "slow", "vision", "plan", "commit", "tiny", "task", "advisor"} {
		s.Roles[role] = model
	}
	return s
}
