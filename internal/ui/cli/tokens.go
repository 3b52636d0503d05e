package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
	"github.com/finis/finis/internal/ui/format"
)

func (s *session) tokens() *cobra.Command {
	return parent(&cobra.Command{
		Use:   "tokens",
		Short: "Let a team's lead manage its keys, or finance read the spend",
		Example: `  finis tokens create lead --role admin --team pay
  finis tokens create finance --role viewer`,
	}, s.tokensCreate(), s.tokensList(), s.tokensRevoke())
}

func (s *session) tokensCreate() *cobra.Command {
	var in control.TokenSettings
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:   "create NAME",
		Short: "Make a token, and print it once",
		Long: `Make a token, and print it once. It works as FINIS_TOKEN on any replica.
It reaches no agent, schedule, hook or configuration, and makes no model call.`,
		Example: "  finis tokens create lead --role admin --team pay --expires 90d",
	}, func(ctx context.Context, args []string) error {
		if in.Role == "" {
			return control.Errorf(control.Invalid, "give --role viewer or --role admin")
		}
		in.Name = args[0]
		return show(ctx, s, api.CreateToken, in, func(t control.NewToken) {
			s.showSecret(t.Token, "This is the token "+t.Name)
		})
	}))
	flags := cmd.Flags()
	flags.Func("role", "its `role`: a viewer reads calls, usage, keys and teams; an admin also manages keys and teams",
		once((*string)(&in.Role)))
	flags.Func("team", "reach only what is under this `team`", once(&in.Team))
	flags.Func("expires", "stop working after this `time`: 90d, or 2027-06-30", func(text string) (err error) {
		in.ExpiresAt, err = format.ParseExpiry(text, time.Now())
		return err
	})
	return cmd
}

func (s *session) tokensList() *cobra.Command {
	return s.withJSON(s.command(&cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the tokens",
		Example: "  finis tokens ls",
	}, func(ctx context.Context, _ []string) error {
		return show(ctx, s, api.ListTokens, control.None{}, s.showTokens)
	}))
}

func (s *session) showTokens(all []control.Token) {
	if len(all) == 0 {
		s.out.say("No tokens. Make one with `finis tokens create NAME --role viewer`.")
		return
	}
	t, now := newTable("TOKEN", "ROLE", "TEAM", "CREATED", ""), time.Now()
	for _, token := range all {
		t.add(plain.of(token.Name), plain.of(string(token.Role)), orNothing(token.Team),
			plain.of(when(token.CreatedAt, now)), dim.of(format.Expiry(token.ExpiresAt, now)))
	}
	s.out.table(t)
}

func (s *session) tokensRevoke() *cobra.Command {
	return s.withJSON(s.command(&cobra.Command{
		Use:     "revoke NAME",
		Short:   "End a token, and its sessions in the dashboard",
		Example: "  finis tokens revoke lead",
	}, func(ctx context.Context, args []string) error {
		return show(ctx, s, api.RevokeToken, control.KeyName{Name: args[0]}, s.sayRevoked)
	}))
}

func (s *session) audit() *cobra.Command {
	var in control.AuditQuery
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:     "audit",
		Short:   "List who changed which key, team or token, newest first",
		Example: "  finis audit --team pay --limit 100",
	}, func(ctx context.Context, _ []string) error {
		return show(ctx, s, api.Audit, in, s.showChanges)
	}))
	flags := cmd.Flags()
	flags.Func("team", "only changes to this `team` and what is under it", once(&in.Team))
	flags.FuncP("limit", "n", "list at most `N` changes (default 20)", positive(&in.Limit))
	flags.Int64Var(&in.Before, "before", 0, "only changes before the one with this `number`")
	return cmd
}

func (s *session) showChanges(all []keys.Change) {
	if len(all) == 0 {
		s.out.say("No changes.")
		return
	}
	t, now := newTable(">NO", "WHEN", "BY", "CHANGE", ""), time.Now()
	for _, c := range all {
		t.add(dim.f("%d", c.Seq), plain.of(when(c.At, now)), plain.of(c.By),
			plain.f("%s %s %s", c.Action, c.Kind, c.Name), dim.of(c.Detail))
	}
	s.out.table(t)
}
