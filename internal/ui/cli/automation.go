package cli

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/observe/hooks"
	"github.com/finis/finis/internal/ui/api"
	"github.com/finis/finis/internal/ui/mcp"
)

// followSteps follows a turn, and then each in which finis takes the next step.
func (w *watch) followSteps(ctx context.Context, c *api.Client) (control.Outcome, error) {
	for {
		o, err := w.follow(ctx, c)
		if err != nil || w.single || w.whole || o.ResumedAs == "" {
			return o, err
		}
		w.asker.abandon()
		w.story.endLine()
		if !o.Ending.Finished() { // a parent that waits for its children is not done, whatever it says
			w.errOut.line(summary(o.Ending), dim.f("  %s · finis goes on", o.Ending.Reason))
		}
		if err := errors.Join(w.out.flush(), w.errOut.flush()); err != nil {
			return o, err
		}
		w.Turn, w.next = o.ResumedAs, 0
	}
}

func (s *session) mcp() *cobra.Command {
	return s.command(&cobra.Command{
		Use:   "mcp",
		Short: "Serve the commands on agents as MCP tools, over standard input and output",
		Example: `  claude mcp add finis -- finis mcp
  codex mcp add finis -- finis mcp`,
	}, func(ctx context.Context, _ []string) error {
		dir, err := os.Getwd()
		if err != nil {
			return err
		}
		connect := func() (*api.Client, error) {
			c, _, err := s.daemon()
			return c, err
		}
		return mcp.Server{
			Connect:    connect,
			Dir:        dir,
			Supervised: s.Getenv("FINIS_AGENT_ID") != "",
		}.Serve(
			ctx,
			s.Stdin,
			s.Stdout,
		)
	})
}

func (s *session) hooks() *cobra.Command {
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:   "hooks",
		Short: "List the events that hooks have not taken, and why",
		Example: `  finis hooks
  finis hooks retry`,
	}, func(ctx context.Context, _ []string) error {
		return show(ctx, s, api.ListDeliveries, control.None{}, s.deliveries)
	}))
	cmd.AddCommand(
		s.changeDeliveries(
			"retry",
			"Try each failed delivery again now",
			"Deliveries to be tried again",
			api.RetryDeliveries,
		),
		s.changeDeliveries(
			"clear",
			"Delete the deliveries that were given up",
			"Deliveries deleted",
			api.ClearDeliveries,
		),
	)
	return cmd
}

func (s *session) changeDeliveries(
	name, short, done string,
	op api.Op[control.None, control.Deliveries],
) *cobra.Command {
	return s.withJSON(s.command(&cobra.Command{Use: name, Short: short, Example: "  finis hooks " + name},
		func(ctx context.Context, _ []string) error {
			return show(ctx, s, op, control.None{}, func(d control.Deliveries) { s.out.say("%s: %d.", done, d.Count) })
		}))
}

func (s *session) deliveries(all []hooks.Delivery) {
	if len(all) == 0 {
		s.out.say("No hook is owed an event.")
		return
	}
	t := newTable("HOOK", "EVENT", "ABOUT", ">TRIES", "NEXT", "FAILURE")
	for _, d := range all {
		about := d.Event.Turn
		next := red.of("given up")
		failure := nothing
		if d.Event.Key != "" {
			about = d.Event.Key
		}
		if !d.NextAt.IsZero() {
			next = plain.of(d.NextAt.Local().Format(time.TimeOnly))
		}
		if d.Failure != "" {
			failure = plain.of(d.Failure)
		}
		t.add(
			plain.of(d.Hook),
			plain.of(string(d.Event.Event)),
			plain.of(about),
			plain.of(count(int64(d.Attempts))),
			next,
			failure,
		)
	}
	s.out.table(t)
}
