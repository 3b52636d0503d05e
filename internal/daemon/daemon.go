package daemon

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/gateway"
	"github.com/finis/finis/internal/gateway/memory"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/gateway/stored"
	"github.com/finis/finis/internal/ui/api"
	"github.com/finis/finis/internal/ui/cli"
)

const (
	ledgerCloseTimeout = 10 * time.Second
	shutdownWriteGrace = 2 * time.Second
)

// A daemon is one run of serve. It implements [control.Daemon].
type daemon struct {
	// Fixed before the first request.
	backend
	options cli.ServeOptions
	home    home.Home
	first   *plan
	claim   *home.Claim
	ledger  *ledger.Ledger
	agents  *supervisor.Supervisor
	gateway *gateway.Gateway
	service *control.Service

	watchers watchers

	reloading sync.Mutex // orders the writes to current
	current   atomic.Pointer[plan]

	// draining ends when the daemon is told to stop.
	draining   context.Context
	beginDrain context.CancelFunc
	// waiting ends when it is told not to wait for calls in flight.
	waiting     context.Context
	stopWaiting context.CancelFunc
}

// Serve implements [cli.Backend]. It closes what it opens in reverse order:
// the agents, the listeners and their calls, the ledger, the database, the home.
func (b backend) Serve(ctx context.Context, o cli.ServeOptions) (err error) {
	d := &daemon{backend: b, options: o}
	d.draining, d.beginDrain = context.WithCancel(ctx)
	d.waiting, d.stopWaiting = context.WithCancel(context.WithoutCancel(ctx))
	defer d.beginDrain()
	defer d.stopWaiting()

	d.home, err = home.Find(b.getenv)
	if err != nil {
		return err
	}
	d.first, err = d.readPlan(o.Config)
	if err != nil {
		return err
	}
	d.current.Store(d.first)
	d.claim, err = d.home.Claim(ctx)
	if err != nil {
		return err
	}
	defer d.claim.Release()
	if err := d.watch(); err != nil {
		return err
	}
	defer d.watchers.close()
	ports, err := d.listen()
	if err != nil {
		return err
	}
	defer ports.close()
	db, err := b.openDatabase(ctx, cmp.Or(d.first.config.DatabaseURL, d.home.Database()))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if err := beSoleHost(ctx, d.home, db); err != nil {
		return err
	}
	d.ledger, err = ledger.Open(ctx, db)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, closeLedger(d.ledger)) }()
	defer d.retain(db)()

	store := keys.NewStore(db)
	supervision := d.supervision(db, store, ports.localURL)
	hooks := automate(&supervision, d.first.config, d.first.hooks, ports.publicURL)
	d.agents, err = d.openAgents(ctx, supervision)
	if err != nil {
		return err
	}
	defer d.agents.Close()
	objects := stored.New(db, b.log)
	defer objects.Close()
	said := new(gateway.SaidLog)
	d.gateway = gateway.New(gateway.Options{
		Said:   said,
		Memory: memory.ForProcess(), Stored: objects,
		Keys: store, Ledger: d.ledger, Records: usage.NewReader(db), Routes: d.first.routes,
		MaxBody: int64(d.first.config.Limits.MaxBody), Log: b.log, Observers: d.watchers.observers(d.observers(hooks)),
	})
	d.service = &control.Service{
		Home: d.home, Token: d.claim.Token, Keys: store, Records: usage.NewReader(db), Agents: d.agents, Hooks: hooks,
		Daemon: d, Said: said,
		Routes: func() (*route.Table, error) { return d.current.Load().routes, nil },
		Mode:   d.mode(), DB: db, Hosts: control.SoleHost{},
	}
	d.service.Schedules, err = d.openSchedules(ctx, b.scheduling(d.home, db, d.agents))
	if err != nil {
		return err
	}
	defer d.service.Schedules.Close()
	leave, err := d.joinHosts(supervision)
	if err != nil {
		return err
	}
	defer leave()
	return d.run(ports)
}

// closeLedger gives a database that is away some time to come back. What it
// could not write, the next process closes.
func closeLedger(l *ledger.Ledger) error {
	ctx, cancel := context.WithTimeout(context.Background(), ledgerCloseTimeout)
	defer cancel()
	return l.Close(ctx)
}

// run serves until the daemon is told to stop or a listener fails, then drains.
func (d *daemon) run(ports ports) error {
	file, err := filepath.Abs(cmp.Or(d.options.Config, d.home.Config()))
	if err != nil {
		return err
	}
	defer d.handleSignals()()
	if err := d.claim.Announce(ports.localURL, ports.publicURL, file); err != nil {
		return err
	}
	server := d.server()
	failed := ports.serve(server)
	defer d.service.Hooks.Start()() // only now, since a hook may call back
	d.options.Ready(cli.Started{
		URL: ports.url, LocalURL: ports.localURL, Home: string(d.home), First: d.claim.First,
		Setup: d.first.setup, Model: d.first.starter, Client: api.Local(d.service),
	})
	select {
	case err = <-failed:
	case <-d.draining.Done():
	}
	d.Shutdown(false)
	d.service.Schedules.Close()
	d.agents.Close() // first, or agents would take the gateway's end for a provider's fault

	wait := d.current.Load().config.Drain
	d.log.Info("stopping: calls in flight may finish, unless a second signal comes", "for", wait)
	drain, cancel := context.WithTimeout(d.waiting, wait)
	defer cancel()
	_ = server.Shutdown(drain) // fails if calls are left, which Stop ends
	d.gateway.Stop()
	// The calls that were ended still have their error to send.
	finalShutdown, cancel := context.WithTimeout(context.Background(), shutdownWriteGrace)
	defer cancel()
	_ = server.Shutdown(finalShutdown)
	_ = server.Close()
	return err
}

func (d *daemon) handleSignals() (stop func()) {
	signals, done := make(chan os.Signal, 4), make(chan struct{})
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A log's reader that goes away must not take the calls in flight with it.
	pipes := make(chan os.Signal, 1)
	signal.Notify(pipes, syscall.SIGPIPE)
	go func() {
		for {
			select {
			case <-done:
				return
			case s := <-signals:
				if s == syscall.SIGHUP {
					_, _ = d.Reload() // it logs what happened
				} else {
					d.Shutdown(d.draining.Err() != nil)
				}
			}
		}
	}()
	return func() {
		signal.Stop(signals)
		signal.Stop(pipes)
		close(done)
	}
}

// Shutdown implements [control.Daemon].
func (d *daemon) Shutdown(now bool) {
	d.claim.Withdraw()
	d.beginDrain()
	if now {
		d.stopWaiting()
	}
}

func (d *daemon) readPlan(named string) (*plan, error) {
	c, err := d.load(named, d.home.Config())
	if err != nil {
		return nil, err
	}
	c.Listen = cmp.Or(d.options.Listen, c.Listen)
	return d.plan(d.home, c, d.options.Sim)
}

// Reload implements [control.Daemon].
func (d *daemon) Reload() (control.Setup, error) {
	// A file that was there must still be: its loss is no wish for the defaults.
	p, err := d.swap(func() (*plan, error) { return d.readPlan(d.current.Load().config.Path) })
	if err != nil {
		d.log.Error("reload refused; nothing was changed", "error", err)
		return control.Setup{}, err
	}
	setup := p.setup
	setup.NeedsRestart = needsRestart(d.first.config, p.config)
	if len(setup.NeedsRestart) > 0 {
		d.log.Warn("reloaded, but some settings change only with a restart", "settings", setup.NeedsRestart)
	} else {
		d.log.Info("reloaded")
	}
	return setup, nil
}

// Reroute implements [control.Daemon].
func (d *daemon) Reroute() error {
	_, err := d.swap(func() (*plan, error) { return d.plan(d.home, d.current.Load().config, d.options.Sim) })
	return err
}

// swap makes a plan and serves by it. Calls in flight keep the routes that they began with.
func (d *daemon) swap(build func() (*plan, error)) (*plan, error) {
	d.reloading.Lock()
	defer d.reloading.Unlock()
	p, err := build()
	if err == nil {
		d.gateway.SetRoutes(p.routes) // first, since it writes to the table
		d.current.Store(p)
		d.agents.SetKinds(d.kinds(p.config))
		d.service.Hooks.SetHooks(p.hooks)
	}
	return p, err
}
