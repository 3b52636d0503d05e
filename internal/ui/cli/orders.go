package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
	"github.com/finis/finis/internal/ui/format"
)

// showLive is [show] for an operation that only a daemon can do, and starts one if need be.
func showLive[In, Out any](ctx context.Context, s *session, op api.Op[In, Out], in In, render func(Out)) error {
	if _, _, err := s.ensureDaemon(ctx); err != nil {
		return err
	}
	return show(ctx, s, op, in, render)
}

// standing says what an agent is doing after a command.
func (s *session) standing(did string) func(supervisor.Agent) {
	return func(a supervisor.Agent) {
		line := []span{plain.f("%s %sis %s.", a.Label(), did, a.State)}
		if a.Ending != nil {
			line = append(line, plain.of(" Last turn: "), summary(*a.Ending))
		}
		s.out.line(line...)
	}
}

func (s *session) stop() *cobra.Command {
	return s.withJSON(s.command(&cobra.Command{
		Use:     "stop ID",
		Short:   "End an agent's running turn and its queued ones",
		Example: "  finis stop k3x",
	}, func(ctx context.Context, args []string) error {
		return show(ctx, s, api.Stop, control.Ref{ID: args[0]}, s.standing(""))
	}))
}

func (s *session) reload() *cobra.Command {
	return s.withJSON(s.command(&cobra.Command{
		Use:   "reload ID",
		Short: "End an agent's running turn and its process, and keep its conversation",
		Long: `End an agent's running turn and its process. The next turn starts a new process, with the
agent's settings read again, in the same conversation. For finis's own settings, see
` + "`finis config reload`.",
		Example: "  finis reload k3x",
	}, func(ctx context.Context, args []string) error {
		in := control.Reloading{Ref: control.Ref{ID: args[0]}}
		if _, d, err := s.daemon(); err == nil {
			in.Shell = s.shell(d)
		}
		return show(ctx, s, api.ReloadAgent, in, s.standing("was reloaded, and "))
	}))
}

func (s *session) rewind() *cobra.Command {
	var in control.Rewinding
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:   "rewind ID",
		Short: "Make an agent forget its last turns",
		Long: `Take an agent's conversation back to before its last turn, ending that if it still runs.
Without --files, its files are left as they are. If the agent cannot rewind, nothing is stopped.`,
		Example: `  finis rewind k3x
  finis rewind k3x --to turn_7fq`,
	}, func(ctx context.Context, args []string) error {
		in.ID = args[0]
		return showLive(ctx, s, api.Rewind, in, func(r control.Rewound) {
			s.standing("was rewound, and ")(r.Agent)
			if r.Undone != nil {
				s.out.say("%s", format.Undone(*r.Undone))
			}
		})
	}))
	cmd.Flags().Func("to", "go back to just before this `turn`", required(&in.To, "must name a turn"))
	cmd.Flags().BoolVar(&in.Files, "files", false, "also take what those turns changed out of its folder")
	return cmd
}

func (s *session) permit() *cobra.Command {
	var in control.Answer
	var deny, always bool
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:   "permit ID",
		Short: "Allow or deny what an agent asks to do",
		Long:  "Allow or deny what an agent asks to do. `finis inspect ID` shows what that is.",
		Example: `  finis permit k3x
  finis permit k3x --deny`,
	}, func(ctx context.Context, args []string) error {
		in.ID, in.Decision = args[0], agent.Allow
		switch {
		case deny:
			in.Decision = agent.Deny
		case always:
			in.Decision = agent.AllowAlways
		}
		return show(ctx, s, api.Permit, in, func(a control.Answered) {
			s.out.line(
				plain.of(decided(a.Decision)+": "),
				bold.of(a.Request.Tool),
				dim.of(" "+glimpse(a.Request.Detail)),
			)
		})
	}))
	cmd.Flags().BoolVar(&deny, "deny", false, "refuse it")
	cmd.Flags().BoolVar(&always, "always", false, "allow it, and from now on what the request says")
	cmd.Flags().Func("reason", "with --deny, the `text` that tells the agent why", once(&in.Reason))
	cmd.Flags().Func("request", "the request's `id`, needed if several are waiting", once(&in.Request))
	cmd.MarkFlagsMutuallyExclusive("deny", "always")
	return cmd
}

func (s *session) archive() *cobra.Command {
	var in control.Archiving
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:   "archive ID...",
		Short: "Stop agents for good, and take them off the list",
		Example: `  finis archive k3x
  finis archive auth docs --discard
  finis archive k3x --delete`,
	}, func(ctx context.Context, args []string) error {
		if _, _, err := s.daemon(); errors.Is(err, home.ErrNoDaemon) {
			// A new daemon would begin their queued turns first. Archive meets any lasting error again.
			for _, id := range args {
				_, _ = call(ctx, s, api.Stop, control.Ref{ID: id})
			}
		}
		return s.eachAgent(args, func(id string) error {
			in.ID = id
			return showLive(ctx, s, api.Archive, in, s.showArchived)
		})
	}))
	cmd.Flags().
		BoolVar(&in.Delete, "delete", false, "also delete its turns and its transcript; its calls stay in the ledger")
	cmd.Flags().
		BoolVar(&in.Discard, "discard", false, "also delete its worktree and its branch, with all the work in them")
	return cmd
}

func (s *session) showArchived(a control.Archived) {
	label := a.ID
	if a.Name != "" {
		label += " (" + a.Name + ")"
	}
	if a.Delete {
		s.out.say("Deleted %s and its transcript.", label)
	} else {
		s.out.say("Archived %s. `finis ls --all` still lists it.", label)
	}
	if a.Discard && a.Worktree == nil {
		s.out.line(yellow.of("It had no worktree, so its changes are still in its folder."))
	}
	if a.Delete { // no command can name it any more
		a.ID = ""
	}
	s.showRemains(a.ID, a.Worktree)
}
