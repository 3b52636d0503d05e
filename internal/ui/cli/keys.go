package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
)

func (s *session) keys() *cobra.Command {
	return parent(&cobra.Command{
		Use:   "keys",
		Short: "Make, list, change and revoke the keys that callers use",
		Example: `  finis keys create ci --budget 5 --period day
  finis keys ls`,
	}, s.keysCreate(), s.keysList(), s.keysSet(), s.keysRevoke())
}

func (s *session) keysCreate() *cobra.Command {
	var l control.KeyLimits
	var period string
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:   "create NAME",
		Short: "Make a key, and print it once",
		Example: `  KEY=$(finis keys create laptop)
  finis keys create ci --budget 5 --period day --models 'claude-*' --rpm 60`,
	}, func(ctx context.Context, args []string) error {
		in := control.KeySettings{Name: args[0], Budget: l.Budget, Period: period, Models: l.Models, RPM: l.RPM, Concurrent: l.Concurrent}
		return show(ctx, s, api.CreateKey, in, func(k control.NewKey) {
			s.out.line(bold.of(k.Key))
			if s.out.terminal {
				budget := "no budget"
				if l.Budget != nil { // shown, since a shell reads an unquoted $2.50 as .50
					budget = "a budget of " + l.Budget.Display()
				}
				s.out.line(dim.f("This is the key %s, with %s. Keep it now: finis stores only its hash.", k.Name, budget))
			}
		})
	}))
	limitFlags(cmd, &l)
	cmd.Flags().Func("period", "start the budget again each `period`: day, week or month, at midnight UTC", once(&period))
	return cmd
}

func limitFlags(cmd *cobra.Command, l *control.KeyLimits) {
	flags := cmd.Flags()
	flags.Func("budget", "the most that the key may spend, in `USD`", dollars(&l.Budget))
	flags.Func("models", "the only `models` that it may ask for, with commas between; * stands for any text", func(text string) error {
		for pattern := range strings.SplitSeq(strings.TrimRight(text, ", "), ",") {
			if len(strings.Fields(pattern)) > 1 {
				return errors.New("put commas between models; for a space inside a name, write ?")
			}
			l.Models = append(l.Models, pattern)
		}
		return nil
	})
	flags.Func("rpm", "at most `N` requests a minute", positive(&l.RPM))
	flags.Func("concurrent", "at most `N` calls at once", positive(&l.Concurrent))
}

func (s *session) keysSet() *cobra.Command {
	var in control.KeyLimits
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:   "set NAME",
		Short: "Change a key's budget or limits",
		Long:  "Change a key's budget or limits. Its secret, its period and what it has spent stay.",
		Example: `  finis keys set ci --budget 20
  finis keys set ci --models '*' --rpm 600`,
	}, func(ctx context.Context, args []string) error {
		in.Name = args[0]
		return show(ctx, s, api.SetKey, in, func(k control.Key) { s.showKeys([]control.Key{k}) })
	}))
	limitFlags(cmd, &in)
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
	t := newTable("KEY", ">SPENT", ">HELD", ">LEFT", "BUDGET", "LIMITS")
	for _, k := range all {
		left, budget := budgetCells(k.Budget, k.Period)
		t.add(plain.of(k.Name), cost(&k.Budget.Spent), cost(&k.Budget.Held), left, budget, limits(k))
	}
	s.out.table(t)
}

// keyNames is for hints, which do without if the keys cannot be read.
func keyNames(ctx context.Context, c *api.Client) (names []string) {
	all, _ := api.ListKeys.Call(ctx, c, control.None{})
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
	if left = cost(&rest); rest == 0 {
		left.style = red
	}
	if budget = cost(b.Limit); period != keys.Life {
		budget.text += " a " + string(period)
	}
	return left, budget
}

func limits(k control.Key) span {
	var parts []string
	if k.RPM > 0 {
		parts = append(parts, count(int64(k.RPM))+" a minute")
	}
	if k.Concurrent > 0 {
		parts = append(parts, count(int64(k.Concurrent))+" at once")
	}
	if parts = append(parts, k.Models...); len(parts) == 0 {
		return nothing
	}
	return plain.of(strings.Join(parts, ", "))
}

func (s *session) keysRevoke() *cobra.Command {
	return s.withJSON(s.command(&cobra.Command{
		Use:     "revoke NAME",
		Short:   "End a key; its records stay",
		Example: "  finis keys revoke ci",
	}, func(ctx context.Context, args []string) error {
		return show(ctx, s, api.RevokeKey, control.KeyName{Name: args[0]}, func(k control.KeyName) { s.out.say("Revoked %s.", k.Name) })
	}))
}
