package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
	"github.com/finis/finis/internal/ui/format"
)

func (s *session) keys() *cobra.Command {
	return parent(&cobra.Command{
		Use:   "keys",
		Short: "Make, list, change, rotate and revoke the keys that callers use",
		Example: `  finis keys create ci --budget 5 --period day
  finis keys ls`,
	}, s.keysCreate(), s.keysList(), s.keysSet(), s.keysRotate(), s.keysRevoke())
}

func (s *session) keysCreate() *cobra.Command {
	var in control.KeyLimits
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:   "create NAME",
		Short: "Make a key, and print it once",
		Example: `  KEY=$(finis keys create laptop)
  finis keys create ci --budget 5 --period day --models 'claude-*' --rpm 60
  finis keys create alice --team pay --tpm 200000 --expires 90d`,
	}, func(ctx context.Context, args []string) error {
		settings := control.KeySettings{Name: args[0], Limits: in.Limits}
		return show(ctx, s, api.CreateKey, settings, func(k control.NewKey) {
			budget := "no budget of its own"
			if in.Budget != nil { // shown, since a shell reads an unquoted $2.50 as .50
				budget = "a budget of " + in.Budget.Display()
			}
			s.showSecret(k.Key, "This is the key "+k.Name+", with "+budget)
		})
	}))
	limitFlags(cmd, &in)
	return cmd
}

// showSecret prints nothing but the secret into a pipe.
func (s *session) showSecret(secret, what string) {
	s.out.line(bold.of(secret))
	if s.out.terminal {
		s.out.line(dim.f("%s. Keep it now: finis stores only its hash.", what))
	}
}

var limitHelp = map[string]string{
	"team":       "put it under this `team`, whose limits then bind it too",
	"budget":     "the most that it may spend, in `USD`",
	"period":     "start the budget again each `period`: day, week or month, at midnight UTC",
	"models":     "the only `models` that it may ask for, with commas between; * stands for any text",
	"rpm":        "at most `N` requests a minute",
	"tpm":        "at most `N` tokens a minute",
	"concurrent": "at most `N` calls at once",
	"expires":    "stop working after this `time`: 90d, or 2027-06-30",
}

// limitFlags adds the flags that keys and teams share.
func limitFlags(cmd *cobra.Command, in *control.KeyLimits) {
	flags := cmd.Flags()
	for _, field := range format.LimitFields {
		flags.Func(field.Name, limitHelp[field.Name], func(text string) error {
			if flags.Changed(field.Name) && (field.Name == "team" || field.Name == "period") {
				return errors.New("may be given only once")
			}
			return field.Parse(in, text, time.Now())
		})
	}
}

func (s *session) keysSet() *cobra.Command {
	var in control.KeyLimits
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:   "set NAME",
		Short: "Change a key's limits, or move it to another team",
		Long: `Change a key's limits, or move it to another team. The value none takes a limit away.
Its secret and what it has spent stay.`,
		Example: `  finis keys set ci --budget 20
  finis keys set alice --period week --rpm none --team fraud`,
	}, func(ctx context.Context, args []string) error {
		in.Name = args[0]
		return show(ctx, s, api.SetKey, in, func(k control.Key) { s.showKeys([]control.Key{k}) })
	}))
	limitFlags(cmd, &in)
	return cmd
}

func (s *session) keysRotate() *cobra.Command {
	var grace time.Duration
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:     "rotate NAME",
		Short:   "Give a key a new secret, and print it once",
		Long:    "Give a key a new secret, and print it once. Its limits and what it has spent stay.",
		Example: "  finis keys rotate alice --grace 24h",
	}, func(ctx context.Context, args []string) error {
		in := control.Rotation{Name: args[0], GraceMS: grace.Milliseconds()}
		return show(ctx, s, api.RotateKey, in, func(k control.NewKey) {
			old := "no longer works"
			if grace > 0 {
				old = "works for " + format.Duration(grace) + " more"
			}
			s.showSecret(k.Key, "This is the new secret of "+k.Name+". The old one "+old)
		})
	}))
	const help = "let the old secret work for this `duration` more, such as 24h (default: it ends at once)"
	cmd.Flags().Func("grace", help, func(text string) (err error) {
		grace, err = format.ParseDuration(text)
		return err
	})
	return cmd
}

func (s *session) keysList() *cobra.Command {
	return s.withJSON(s.command(&cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the keys, with what each has spent",
		Example: "  finis keys ls",
	}, func(ctx context.Context, _ []string) error {
		return show(ctx, s, api.ListKeys, control.None{}, s.showKeys)
	}))
}

func (s *session) showKeys(all []control.Key) {
	if len(all) == 0 {
		s.out.say("No keys. Make one with `finis keys create NAME`.")
		return
	}
	s.out.table(accountTable("KEY", "TEAM", all))
}

// accountTable lists keys or teams. It has a column for the team above only if one of them is in a team.
func accountTable(nameHeading, teamHeading string, all []control.Key) *table {
	t, now := newTable(nameHeading, ">SPENT", ">HELD", ">LEFT", "BUDGET", "LIMITS"), time.Now()
	hasTeams := slices.ContainsFunc(all, func(k control.Key) bool { return k.Team != "" })
	if hasTeams {
		t.headings = slices.Insert(t.headings, 1, teamHeading)
	}
	for _, k := range all {
		cells := []span{plain.of(k.Name)}
		if hasTeams {
			cells = append(cells, orNothing(k.Team))
		}
		left, budget := budgetCells(k.Budget, k.Period)
		limits := orNothing(format.Limits(k, now))
		t.add(append(cells, cost(&k.Budget.Spent), cost(&k.Budget.Held), left, budget, limits)...)
	}
	return t
}

func orNothing(text string) span {
	if text == "" {
		return nothing
	}
	return plain.of(text)
}

// keyNames is for hints, which do without if the keys cannot be read.
func keyNames(ctx context.Context, c *api.Client) []string {
	all, _ := api.ListKeys.Call(ctx, c, control.None{})
	return accountNames(all)
}

func accountNames(all []control.Key) (names []string) {
	for _, k := range all {
		names = append(names, k.Name)
	}
	return names
}

func budgetCells(b ledger.Budget, period keys.Period) (left, budget span) {
	if b.Limit == nil {
		return nothing, nothing
	}
	rest := b.Left()
	left = cost(&rest)
	if rest == 0 {
		left.style = red
	}
	budget = cost(b.Limit)
	if period != keys.Life {
		budget.text += " a " + string(period)
	}
	return left, budget
}

func (s *session) keysRevoke() *cobra.Command {
	return s.withJSON(s.command(&cobra.Command{
		Use:     "revoke NAME",
		Short:   "End a key; its records stay",
		Example: "  finis keys revoke ci",
	}, func(ctx context.Context, args []string) error {
		return show(ctx, s, api.RevokeKey, control.KeyName{Name: args[0]}, s.sayRevoked)
	}))
}

func (s *session) sayRevoked(k control.KeyName) { s.out.say("Revoked %s.", k.Name) }
