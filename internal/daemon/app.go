// Package daemon puts finis together, and takes it apart in the right order.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strings"

	"github.com/finis/finis/internal/agents/schedule"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/config"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/ui/cli"
	"github.com/finis/finis/internal/ui/demo"
)

// Main runs this process's command line, and returns its exit status.
func Main() int {
	p := cli.Process{
		Args: os.Args[1:], Getenv: os.Getenv, Environ: os.Environ, Stdin: os.Stdin, Stdout: os.Stdout,
		Stderr: os.Stderr,
	}
	return cli.Run(context.Background(), p,
		backend{getenv: p.Getenv, log: slog.New(slog.NewTextHandler(p.Stderr, nil))})
}

type backend struct {
	getenv func(string) string
	log    *slog.Logger
	demo   *demo.Stage // nil outside finis demo
}

// load reads the configuration that was named, or else the usual one, which need not exist.
func (b backend) load(named, usual string) (*config.Config, error) {
	c, err := config.Load(cmp.Or(named, usual))
	if err == nil {
		return c, c.ExpandDatabase(b.getenv)
	}
	if named != "" || !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	misnamed := strings.TrimSuffix(usual, "yaml") + "yml"
	if _, err := os.Stat(misnamed); err == nil {
		return nil, fmt.Errorf("%s would not be read; name it finis.yaml", misnamed)
	}
	return config.Default(), nil
}

// Check implements [cli.Backend].
func (b backend) Check(named string) (control.Setup, error) {
	h, err := home.Find(b.getenv)
	if err != nil {
		return control.Setup{}, err
	}
	c, err := b.load(named, h.LastConfig())
	if err != nil {
		return control.Setup{}, err
	}
	p, err := b.plan(h, c, false)
	if err != nil {
		return control.Setup{}, err
	}
	return p.setup, nil
}

// Open implements [cli.Backend].
func (b backend) Open(ctx context.Context, named string) (*control.Service, func(), error) {
	h, err := home.Find(b.getenv)
	if err != nil {
		return nil, nil, err
	}
	c, err := b.load(named, h.LastConfig())
	if err != nil {
		return nil, nil, err
	}
	if err := h.Create(); err != nil {
		return nil, nil, err
	}
	db, err := b.openDatabase(ctx, cmp.Or(c.DatabaseURL, h.Database()))
	if err != nil {
		return nil, nil, err
	}
	supervision := agentStorage(h, db)
	hooks := automate(&supervision, c, listeners(c), "") // for the turns that recovery ends
	agents, err := viewAgents(ctx, h, supervision)
	if err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}
	routes := func() (*route.Table, error) {
		p, err := b.plan(h, c, false)
		if err != nil {
			return nil, err
		}
		return p.routes, nil
	}
	s := &control.Service{
		Mode: control.Offline, Home: h, DB: db, Keys: keys.NewStore(db), Records: usage.NewReader(db),
		Agents: agents, Hooks: hooks, Routes: routes, Hosts: control.SoleHost{},
	}
	s.StopOffline = func(ctx context.Context, id, by string) error { return stopAtRest(ctx, h, supervision, id, by) }
	s.Schedules = schedule.View(b.scheduling(h, db, agents))
	return s, func() { _ = db.Close() }, nil // every write has been committed
}
