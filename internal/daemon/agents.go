package daemon

import (
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/finis/finis/internal/agents/adapter/acp"
	"github.com/finis/finis/internal/agents/adapter/claude"
	"github.com/finis/finis/internal/agents/adapter/codex"
	"github.com/finis/finis/internal/agents/adapter/omp"
	"github.com/finis/finis/internal/agents/adapter/opencode"
	"github.com/finis/finis/internal/agents/adapter/pi"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/config"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/llm"
)

// builtIn are the agents that need no configuration. Each but gemini is also a protocol.
var builtIn = map[string]agent.Adapter{
	"claude":   claude.Adapter{},
	"codex":    codex.Adapter{},
	"opencode": opencode.Adapter{},
	"pi":       pi.Adapter{},
	"omp":      omp.Adapter{},
	"gemini":   acp.Gemini{},
}

// kinds returns the built-in agents under the configured ones.
func kinds(c *config.Config) map[string]supervisor.Kind {
	all := map[string]supervisor.Kind{}
	for name, adapter := range builtIn {
		all[name] = supervisor.Kind{Adapter: adapter}
	}
	for name, a := range c.Agents {
		k := supervisor.Kind{Adapter: builtIn[string(a.Protocol)], Command: a.Command}
		switch {
		case a.Protocol != "acp":
		case name == "gemini": // only its own adapter keeps it behind the gateway
			k.Adapter = builtIn[name]
		default:
			k.Adapter = acp.Adapter{Name: name}
		}
		for _, variable := range slices.Sorted(maps.Keys(a.Env)) {
			k.Env = append(k.Env, variable+"="+a.Env[variable])
		}
		all[name] = k
	}
	return all
}

// agentStorage says where a home's agents are kept.
func agentStorage(h home.Home, db *sqldb.DB) supervisor.Config {
	return supervisor.Config{
		DB: db, Keys: keys.NewStore(db), Ledger: usage.NewReader(db), Dir: string(h), Host: h.Name(), Env: os.Environ(),
	}
}

func (d *daemon) supervision(db *sqldb.DB, store *keys.Store, url string) supervisor.Config {
	c := agentStorage(d.home, db)
	c.Keys = store
	c.URL = url
	c.Kinds = d.kinds(d.first.config)
	c.Log = d.log
	c.TurnEnded = d.watchers.turnEnded
	// A variable that a reload has dropped still holds its key.
	c.ProviderKeys = func() []string {
		return append(d.first.config.KeyVariables(), d.current.Load().config.KeyVariables()...)
	}
	c.Secrets = func() []string { return append(d.secrets(d.first.config), d.secrets(d.current.Load().config)...) }
	c.Catalog = func() catalog.Catalog { return d.current.Load().models }
	c.Route = func(model string) (llm.Dialect, llm.Model) {
		if routes := d.current.Load().routes.Resolve(model, ""); len(routes) > 0 {
			return routes[0].Upstream.Dialect, routes[0].Model
		}
		return "", llm.Model{}
	}
	c.Unroutable = func(k supervisor.Kind, spec supervisor.Spec) string { return d.current.Load().unroutable(k, spec) }
	return c
}

// secrets returns the variables that are the daemon's own under c, as NAME=value.
func (b backend) secrets(c *config.Config) (all []string) {
	for _, name := range c.OwnVariables() {
		all = append(all, name+"="+b.getenv(name))
	}
	return all
}

// viewAgents is for a command that works on the home itself. It first ends the
// calls, the turns and the processes that a crashed daemon left.
func viewAgents(ctx context.Context, h home.Home, c supervisor.Config) (*supervisor.Supervisor, error) {
	err := h.Borrow(func() error {
		if err := beSoleHost(ctx, h, c.DB); err != nil {
			return err
		}
		if err := endOpenCalls(ctx, c.DB); err != nil {
			return err
		}
		c.Grace = time.Second // a daemon that starts meanwhile waits only briefly for the home
		return supervisor.Recover(ctx, c)
	})
	if err != nil {
		return nil, err
	}
	return supervisor.View(c)
}

// stopAtRest lets a command that works on the home itself end an agent's queued turns.
func stopAtRest(ctx context.Context, h home.Home, c supervisor.Config, id, by string) error {
	return alone(h, "nothing was stopped, since finis is starting or stopping; try again", func() error {
		return supervisor.StopAtRest(ctx, c, id, by)
	})
}
