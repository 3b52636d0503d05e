package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/config"
	"github.com/finis/finis/internal/observe/hooks"
	"github.com/finis/finis/internal/ui/mcp"
)

// secretFile signs for the webhooks that name no secret of their own.
const secretFile = "webhook.secret"

// automate gives c its limits, its MCP server and an outbox, which it returns.
// address is the daemon's own, if one runs.
func automate(c *supervisor.Config, file *config.Config, list []hooks.Hook, address string) *hooks.Outbox {
	o := hooks.New(hooks.Config{
		DB: c.DB, Keys: c.Keys, Host: c.Host, Hooks: list, Log: c.Log,
		Dashboard: cmp.Or(string(file.PublicURL), address),
	})
	c.Outbox, c.Committed = o.TurnEnded, o.Committed
	c.Asked, c.ToolSlow = o.Asked, o.ToolSlow
	c.Limits = supervisor.Limits{
		Depth:         int(file.Limits.AgentDepth),
		Children:      int(file.Limits.AgentChildren),
		Running:       int(file.Limits.AgentsRunning),
		IdleProcesses: int(file.Limits.AgentsIdle),
		NoticeTurns:   int(file.Limits.NoticeTurns),
		OwnRetries:    file.Limits.AgentRetries,
	}
	if self, err := os.Executable(); err == nil { // without it, agents still have the API
		c.MCP = func(env []string) []agent.MCPServer {
			return []agent.MCPServer{{Name: mcp.Name, Command: []string{self, "mcp"}, Env: env}}
		}
	}
	return o
}

// listeners returns c's hooks for a process that stores events and delivers none.
func listeners(c *config.Config) (list []hooks.Hook) {
	for _, h := range c.Hooks {
		list = append(list, hooks.NewHook(h))
	}
	return list
}

// hooks returns c's hooks, ready to be called.
func (b backend) hooks(h home.Home, c *config.Config) ([]hooks.Hook, error) {
	dir, err := filepath.Abs(filepath.Dir(c.Path))
	list, env := listeners(c), hookEnv(h, c)
	for i := range list {
		switch hook := &list[i]; {
		case err != nil:
		case hook.URL == "":
			hook.RunIn(dir, env)
		case hook.SecretEnv != "":
			err = hook.SignWith(b.getenv(string(hook.SecretEnv)))
		default:
			err = signWithOwn(h, hook)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: hooks.%d: %w", c.Path, i+1, err)
		}
	}
	return list, nil
}

func signWithOwn(h home.Home, hook *hooks.Hook) error {
	secret, err := os.ReadFile(h.Path(secretFile))
	if errors.Is(err, fs.ErrNotExist) {
		secret = []byte(hooks.NewSecret() + "\n")
		err = h.Create()
		if err == nil {
			err = h.WriteFile(secretFile, secret)
		}
	}
	if err != nil {
		return err
	}
	return hook.SignWith(string(secret))
}

// hookEnv lets a command reach this daemon as its owner, and holds no provider's
// key and no signing secret.
func hookEnv(h home.Home, c *config.Config) []string {
	withheld := slices.Concat(c.KeyVariables(), supervisor.UsualKeys)
	for _, hook := range c.Hooks {
		withheld = append(withheld, string(hook.SecretEnv))
	}
	env := slices.DeleteFunc(os.Environ(), func(kv string) bool {
		name, _, _ := strings.Cut(kv, "=")
		isWithheld := slices.ContainsFunc(withheld, func(w string) bool { return strings.EqualFold(w, name) })
		return isWithheld || strings.HasPrefix(name, "FINIS_")
	})
	return append(env, "FINIS_HOME="+string(h))
}
