package daemon

import (
	"context"
	"fmt"

	"github.com/finis/finis/internal/agents/schedule"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/control/relay"
	"github.com/finis/finis/internal/gateway"
)

// beSoleHost comes before recovery, which would end the running turns of another daemon with this host's name.
func beSoleHost(ctx context.Context, h home.Home, db *sqldb.DB) error {
	if !db.Postgres() {
		return nil
	}
	running, err := relay.Running(ctx, db, h.Name())
	if running {
		return fmt.Errorf("another finis on this database is the host %q; if this home is a copy, "+
			"write a new name in %s", h.Name(), h.NameFile())
	}
	return err
}

func (d *daemon) mode() control.Mode {
	if d.options.GatewayOnly {
		return control.GatewayOnly
	}
	return control.Supervising
}

// openAgents returns the supervisor. With --gateway-only it ends what an earlier
// run left, and then only reads.
func (d *daemon) openAgents(ctx context.Context, c supervisor.Config) (*supervisor.Supervisor, error) {
	if !d.options.GatewayOnly {
		return supervisor.Open(ctx, c)
	}
	if err := supervisor.Recover(ctx, c); err != nil {
		return nil, err
	}
	return supervisor.View(c)
}

// observers puts the supervisor, if it runs agents, before the others.
func (d *daemon) observers(others ...gateway.Observer) []gateway.Observer {
	if d.options.GatewayOnly {
		return others
	}
	return append([]gateway.Observer{d.agents}, others...)
}

func (d *daemon) openSchedules(ctx context.Context, c schedule.Config) (*schedule.Scheduler, error) {
	if d.options.GatewayOnly {
		return schedule.View(c), nil
	}
	return schedule.Open(ctx, c)
}

// joinHosts lets this daemon and the others on its database command each other's agents.
func (d *daemon) joinHosts(c supervisor.Config) (leave func(), err error) {
	if !c.DB.Postgres() {
		return func() {}, nil
	}
	r, err := relay.New(c.DB, c.Host, d.log)
	if err != nil {
		return nil, err
	}
	d.service.Hosts = r
	return r.Close, r.Serve(d.service.HandleRemote)
}
