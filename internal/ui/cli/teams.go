package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
)

func (s *session) teams() *cobra.Command {
	return parent(&cobra.Command{
		Use:   "teams",
		Short: "Group keys under shared budgets and limits",
		Example: `  finis teams create pay --budget 2000 --period month
  finis keys create alice --team pay --budget 50 --period day`,
	}, s.teamsCreate(), s.teamsList(), s.teamsSet(), s.teamsDelete())
}

func (s *session) teamsCreate() *cobra.Command {
	var in control.KeyLimits
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:   "create NAME",
		Short: "Make a team",
		Long:  "Make a team. A call counts against its key and every team above it.",
		Example: `  finis teams create pay --budget 2000 --period month
  finis teams create fraud --team pay --budget 500 --period month`,
	}, func(ctx context.Context, args []string) error {
		return show(ctx, s, api.CreateTeam, control.KeySettings{Name: args[0], Limits: in.Limits}, s.showTeam)
	}))
	limitFlags(cmd, &in)
	return cmd
}

func (s *session) teamsSet() *cobra.Command {
	var in control.KeyLimits
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:     "set NAME",
		Short:   "Change a team's limits, or move it",
		Long:    "Change a team's limits, or move it. The value none takes a limit away.",
		Example: "  finis teams set pay --budget 2500 --rpm none",
	}, func(ctx context.Context, args []string) error {
		in.Name = args[0]
		return show(ctx, s, api.SetTeam, in, s.showTeam)
	}))
	limitFlags(cmd, &in)
	return cmd
}

func (s *session) teamsList() *cobra.Command {
	return s.withJSON(s.command(&cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the teams, with what each has spent",
		Example: "  finis teams ls",
	}, func(ctx context.Context, _ []string) error {
		return show(ctx, s, api.ListTeams, control.None{}, s.showTeams)
	}))
}

func (s *session) showTeam(team control.Key) { s.showTeams([]control.Key{team}) }

func (s *session) showTeams(all []control.Key) {
	if len(all) == 0 {
		s.out.say("No teams. Make one with `finis teams create NAME`.")
		return
	}
	s.out.table(accountTable("TEAM", "UNDER", all))
}

func (s *session) teamsDelete() *cobra.Command {
	return s.withJSON(s.command(&cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete an empty team and its tokens; its records stay",
		Example: "  finis teams delete fraud",
	}, func(ctx context.Context, args []string) error {
		return show(ctx, s, api.DeleteTeam, control.KeyName{Name: args[0]}, func(team control.KeyName) {
			s.out.say("Deleted %s.", team.Name)
		})
	}))
}

// teamNames is for completions, which do without if the teams cannot be read.
func teamNames(ctx context.Context, c *api.Client) []string {
	all, _ := api.ListTeams.Call(ctx, c, control.None{})
	return accountNames(all)
}
