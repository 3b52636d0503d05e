package cli

import (
	"context"
	"errors"
	"path/filepath"
	"reflect"

	"github.com/spf13/cobra"

	"github.com/finis/finis/internal/agents/schedule"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
	"github.com/finis/finis/internal/ui/format"
)

func (s *session) schedule() *cobra.Command {
	return parent(
		&cobra.Command{
			Use:   "schedule",
			Short: "Start or prompt agents on a timetable",
			Example: `  finis schedule create --name deps --cron @daily --agent claude --worktree "Update the dependencies"
  finis schedule ls`,
		},
		s.scheduleCreate(),
		s.scheduleList(),
		onSchedule(s, "inspect", "Show a schedule, and how each run ended", show, api.InspectSchedule, s.showSchedule),
		onSchedule(s, "pause", "Keep a schedule from firing", show, api.PauseSchedule, s.showNext),
		onSchedule(
			s,
			"resume",
			"Let a schedule fire again, from its next time on",
			showLive,
			api.ResumeSchedule,
			s.showNext,
		),
		onSchedule(s, "run", "Fire a schedule once, now", showLive, api.RunSchedule, func(r schedule.Run) {
			s.out.say("Run %d has begun. `finis wait %s` says how it ends.", r.Number, r.Turn)
		}),
		onSchedule(
			s,
			"delete",
			"Delete a schedule; its agents stay",
			show,
			api.DeleteSchedule,
			func(c schedule.Schedule) {
				s.out.say("Deleted %s.", c.Label())
			},
		),
	)
}

// onSchedule makes a command that names one schedule. through is [show] or [showLive].
func onSchedule[Out any](
	s *session, verb, short string,
	through func(context.Context, *session, api.Op[control.ScheduleRef, Out], control.ScheduleRef, func(Out)) error,
	op api.Op[control.ScheduleRef, Out], render func(Out),
) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " ID", Short: short, Example: "  finis schedule " + verb + " deps"}
	return s.withJSON(s.command(cmd, func(ctx context.Context, args []string) error {
		return through(ctx, s, op, control.ScheduleRef{ID: args[0]}, render)
	}))
}

func (s *session) scheduleCreate() *cobra.Command {
	var in control.NewSchedule
	var launch control.Launch
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:   "create [PROMPT]",
		Short: "Make a schedule",
		Long: `Make a schedule that starts a new agent each time (--agent), or prompts one that exists
(--to). Without PROMPT, or with -, the prompt is standard input.

Schedules fire while the daemon runs: see ` + "`finis service install`.",
		Example: `  finis schedule create --cron '30 2 * * mon-fri' --timezone Europe/Berlin --agent codex --worktree "Fix flaky tests"
  finis schedule create --every 15m --to k3x "Check the build again"`,
	}, func(ctx context.Context, args []string) (err error) {
		switch spec := launch.Spec(); {
		case (in.Cron == "") == (in.EveryMS == 0):
			return control.Errorf(control.Invalid, "give either --cron or --every")
		case (in.To == "") == (spec.Kind == ""):
			return control.Errorf(
				control.Invalid,
				"give either --agent, to start one each time, or --to, to prompt one that exists",
			)
		case in.To == "":
			in.Start = &spec
			spec.Dir, err = filepath.Abs(spec.Dir)
			if err != nil {
				return err
			}
		case !reflect.DeepEqual(spec, supervisor.Spec{}):
			return control.Errorf(
				control.Invalid,
				"the agent that --to names keeps its own model, folder, mode and limits",
			)
		}
		in.Prompt, err = s.readPrompt(args)
		if err != nil {
			return err
		}
		return showLive(ctx, s, api.CreateSchedule, in, s.showNext)
	}))
	launchFlags(cmd, &launch)
	flags := cmd.Flags()
	flags.Func("name", "a `name` to use in place of its id", once(&in.Name))
	flags.Func("agent-name", "a `name` for the agents that it starts, numbered if it is taken", once(&launch.Name))
	flags.Func("cron", "when it fires: a cron `line` of five fields, or a word such as @daily", once(&in.Cron))
	flags.Func("timezone", "the cron line's `zone`, such as Europe/Berlin (default: the daemon's)", once(&in.Zone))
	flags.Func("every", "fire at this `interval` instead, such as 15m or 7d", interval(&in.EveryMS))
	flags.Func("to", "prompt the agent with this `id` instead of starting one", once(&in.To))
	flags.Func(
		"overlap",
		"while the last run is still going, `skip` (the default) or allow the next",
		once((*string)(&in.Overlap)),
	)
	flags.Func(
		"missed",
		"make up for runs missed while finis was down `once` (the default), or skip them",
		once((*string)(&in.Missed)),
	)
	return cmd
}

// interval reads a flag's duration, or its whole days.
func interval(ms *int64) func(string) error {
	return func(text string) error {
		d, err := format.ParseDuration(text)
		*ms = d.Milliseconds()
		if err == nil && *ms == 0 {
			return errors.New("must be longer than that; write it like 90s, 15m, 1h30m or 7d")
		}
		return err
	}
}

func (s *session) scheduleList() *cobra.Command {
	return s.withJSON(s.command(&cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the schedules, with how each last ended",
		Example: "  finis schedule ls",
	}, func(ctx context.Context, _ []string) error {
		return show(ctx, s, api.ListSchedules, control.None{}, s.showSchedules)
	}))
}
