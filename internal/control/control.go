// Package control holds every operation that a user can ask for, once. The API
// and the commands are renderings of it.
//
// An operation is a method of [Service] that takes a context, a [Principal]
// and one struct, and returns one value. Each checks its own principal.
package control

import (
	"context"
	"runtime/debug"
	"strings"

	"github.com/finis/finis/internal/agents/schedule"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/control/relay"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/observe/hooks"
)

// A Service is one home's finis. Its exported fields do not change once it is in use.
type Service struct {
	Home home.Home
	// Token is the owner's. With none, nobody authenticates.
	Token   string
	Keys    *keys.Store
	Records *ledger.Reader
	// Agents is closed, and only reads, where Daemon is nil.
	Agents    *supervisor.Supervisor
	Schedules *schedule.Scheduler
	Hooks     *hooks.Outbox
	// StopAtRest stands in for the Stop of Agents, where Daemon is nil.
	StopAtRest func(ctx context.Context, id, by string) error
	// Routes returns the present routing table.
	Routes func() (*route.Table, error)
	// Daemon is nil in a command that works on the home itself.
	Daemon Daemon
	// Relay reaches the other daemons. It is nil on SQLite, and where Daemon is.
	Relay *relay.Relay
	// GatewayOnly is set for a daemon whose Agents and Schedules only read.
	GatewayOnly bool

	visitors visitors
}

// A Daemon is the running process.
type Daemon interface {
	// Reload reads the configuration again. On an error nothing changes.
	Reload() (Setup, error)
	// Reroute builds the routes again from the configuration in use and the home's catalog.
	Reroute() error
	// Shutdown begins to stop, and returns at once.
	Shutdown(now bool)
}

// None is the input or output of an operation that has none.
type None struct{}

// A Setup sums up a configuration.
type Setup struct {
	Config       string   `json:"config,omitzero" jsonschema:"The file, if there is one."`
	Providers    []string `json:"providers"`
	Models       []string `json:"models" jsonschema:"The models that the file names."`
	Warnings     []string `json:"warnings,omitempty" jsonschema:"What is valid, but may not be what was meant."`
	NeedsRestart []string `json:"needs_restart,omitempty" jsonschema:"Settings whose new value only a restart applies."`
}

// Reload makes the daemon read its configuration again.
func (s *Service) Reload(_ context.Context, p Principal, _ None) (Setup, error) {
	if err := s.mustRun(p); err != nil {
		return Setup{}, err
	}
	setup, err := s.Daemon.Reload()
	if err != nil {
		return setup, Errorf(Conflict, "%v (nothing was changed)", err)
	}
	return setup, nil
}

// Shutdown says how to stop.
type Shutdown struct {
	Now bool `json:"now,omitzero" jsonschema:"End calls in flight at once."`
}

// Shutdown makes the daemon begin to stop.
func (s *Service) Shutdown(_ context.Context, p Principal, in Shutdown) (None, error) {
	if err := s.mustRun(p); err != nil {
		return None{}, err
	}
	s.Daemon.Shutdown(in.Now)
	return None{}, nil
}

func (s *Service) mustRun(p Principal) error {
	if err := p.mustOwn(); err != nil || s.Daemon != nil {
		return err
	}
	return Errorf(Conflict, "%v", home.ErrNoDaemon)
}

// Version is the version of the module that this binary was built from.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "devel"
}
