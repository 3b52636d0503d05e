// Package control holds every operation that a user can ask for, once. The API,
// the commands, the MCP tools and the pages are renderings of it.
//
// An operation is an [Op]: a declaration of who may call it, what it needs and
// which host carries it out, above the method that does the work. Those methods
// are not exported, so [Op.Do] is the only way in.
//
// To add one, declare it, give it a row in access_test.go, and give it a route in package api.
package control

import (
	"context"
	"runtime/debug"
	"strings"

	"github.com/finis/finis/internal/agents/schedule"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/gateway"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/observe/hooks"
)

// A Mode says how much of finis this process runs.
type Mode int

// The modes.
const (
	// Offline is a command that works on the home itself, because no daemon is running.
	Offline Mode = iota
	// GatewayOnly is a daemon that serves calls, and only reads agents and schedules.
	GatewayOnly
	// Supervising is a daemon that also runs agents and fires schedules.
	Supervising
)

// A Service is one home's finis. Its exported fields do not change once it is in use.
type Service struct {
	Mode Mode
	Home home.Home
	// Token is the owner's. With none, no token is the owner's.
	Token     string
	DB        *sqldb.DB
	Keys      *keys.Store
	Records   *usage.Reader
	Agents    *supervisor.Supervisor
	Schedules *schedule.Scheduler
	Hooks     *hooks.Outbox
	// Said has the providers' recent error messages. It is nil in the mode Offline.
	Said *gateway.SaidLog
	// Routes returns the present routing table.
	Routes func() (*route.Table, error)
	// Hosts reaches the other daemons on the database. It is [SoleHost] where there can be none.
	Hosts Hosts

	// Daemon is the running process, in every mode but Offline.
	Daemon Daemon
	// StopOffline ends an agent's queued turns in the mode Offline.
	StopOffline func(ctx context.Context, id, by string) error

	ownerSessions ownerSessions
}

// None is the input or output of an operation that has none.
type None struct{}

// A Ref names one thing.
type Ref struct {
	ID string `json:"id" jsonschema:"An id, or a beginning that only one id has."`
}

// Version is the version of the module that this binary was built from.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "devel"
}
