package demo

import (
	"cmp"
	"context"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
	"github.com/finis/finis/money"
)

// A director gives the orders that a person would.
type director struct {
	client *api.Client
	dir    string
}

// Prologue returns once an agent is at work, for the daemon's end to interrupt.
func (s *Stage) Prologue(ctx context.Context, c *api.Client) error {
	return director{c, string(s.home)}.direct(ctx, scenes[0])
}

// Play starts the other agents and a schedule, calls ready, and then makes
// calls until ctx ends or the daemon at url stops.
func (s *Stage) Play(ctx context.Context, c *api.Client, url string, ready func() error) error {
	d := director{c, string(s.home)}
	var cast errgroup.Group
	for _, sc := range scenes[1:] {
		if sc.prompt != reviewStorage && sc.prompt != reviewHandler { // their parent starts them
			cast.Go(func() error { return d.direct(ctx, sc) })
		}
	}
	in := control.NewSchedule{Prompt: "Update the dependencies, and run the tests"}
	in.Name = "sim-nightly"
	in.Cron = "0 3 * * *"
	in.Start = new(d.launch(scene{}).Spec())
	_, err := api.CreateSchedule.Call(ctx, c, in)
	err = cmp.Or(err, cast.Wait())
	if err == nil {
		err = ready()
	}
	if err == nil {
		s.trickle(ctx, url)
	}
	return cmp.Or(ctx.Err(), err)
}

func (d director) launch(sc scene) control.Launch {
	in := control.Launch{Kind: Kind, Prompt: sc.prompt, Dir: d.dir, Model: large, Budget: new(5 * money.Dollar)}
	in.Check = sc.check
	if sc.edits {
		in.Dir = filepath.Join(d.dir, projectFolder)
		in.Worktree = true
	}
	if sc.handOver {
		in.Kind = Kind + "," + BasicKind
		in.Auto = true
		in.Budget = nil // each on its own login, as with subscriptions
		return in
	}
	switch sc.ends {
	case end.Budget:
		in.Budget = new(money.Cent)
	case end.MaxTurns:
		in.MaxTurns = 1
	case end.UsageLimit:
		in.Model = plan
	}
	return in
}

// direct starts a scene, and interrupts it if that is how it ends.
func (d director) direct(ctx context.Context, sc scene) error {
	in := d.launch(sc)
	if sc.edits && createProject(ctx, in.Dir) != nil {
		return nil //nolint:nilerr // without git, the demo does without this scene
	}
	started, err := api.Run.Call(ctx, d.client, in)
	if err != nil {
		return err
	}
	if err := d.awaitWork(ctx, started.Turn); err != nil || !sc.endless {
		return err
	}
	switch ref := (control.Ref{ID: started.Agent}); sc.ends {
	case end.User:
		_, err = api.Stop.Call(ctx, d.client, ref)
	case end.Reload:
		_, err = api.ReloadAgent.Call(ctx, d.client, control.Reloading{Ref: ref})
	case end.Rewind:
		_, err = api.Rewind.Call(ctx, d.client, control.Rewinding{Ref: ref})
	case end.Replace:
		_, err = api.Send.Call(
			ctx,
			d.client,
			control.Message{Ref: ref, Prompt: "Only the breaking changes, please.", Replace: true},
		)
	}
	return err
}

// awaitWork returns once a turn has used a tool, or has ended.
func (d director) awaitWork(ctx context.Context, turn string) error {
	entries, err := api.Logs.Open(ctx, d.client, control.LogQuery{Subject: control.Subject{ID: turn}, Follow: true})
	if err != nil {
		return err
	}
	for e, err := range entries {
		if err != nil || e.Kind == transcript.ToolResult {
			return err
		}
	}
	return ctx.Err()
}
