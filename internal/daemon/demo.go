package daemon

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/config"
	"github.com/finis/finis/internal/ui/cli"
	"github.com/finis/finis/internal/ui/demo"
)

// Demo implements [cli.Backend]. It serves twice, so that a real restart ends a turn.
func (b backend) Demo(ctx context.Context, ready func(cli.Started) error) (err error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	defer func() {
		if ctx.Err() != nil && errors.Is(err, context.Canceled) {
			err = nil
		}
	}()
	stage, err := demo.Set(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stage.Close()) }()
	b.getenv = stage.Getenv
	b.log = slog.New(slog.DiscardHandler)
	b.demo = stage

	serve := func(act func(ctx context.Context, st cli.Started) error) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var failed error
		err := b.Serve(ctx, cli.ServeOptions{Ready: func(st cli.Started) {
			failed = act(ctx, st)
			cancel()
		}})
		return errors.Join(failed, err)
	}
	prologue := func(ctx context.Context, st cli.Started) error { return stage.Prologue(ctx, st.Client) }
	if err := serve(prologue); err != nil {
		return err
	}
	return serve(func(ctx context.Context, st cli.Started) error {
		return stage.Play(ctx, st.Client, st.LocalURL, func() error { return ready(st) })
	})
}

// kinds returns the agents that can be run. The demo starts no real one.
func (b backend) kinds(c *config.Config) map[string]supervisor.Kind {
	if b.demo != nil {
		return map[string]supervisor.Kind{
			demo.Kind:      {Adapter: demo.Adapter{}},
			demo.BasicKind: {Adapter: demo.Adapter{Basic: true}},
		}
	}
	return kinds(c)
}
