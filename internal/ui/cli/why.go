package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/gateway"
	"github.com/finis/finis/internal/ui/api"
	"github.com/finis/finis/internal/ui/format"
)

func (s *session) why() *cobra.Command {
	var said bool
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:   "why ID",
		Short: "Say why a call or a turn ended, who said so, what it cost and what to do",
		Long: `Say why a call or a turn ended, who said so, what it cost and what to do.
ID is an answer's Finis-Call-Id header, a turn, or an agent for its last turn to end.
A beginning that only one id has will do.`,
		Example: "  finis why call_066e1b2c3d400001\n  finis why agent_k3x",
	}, func(ctx context.Context, args []string) error {
		if said {
			return show(ctx, s, api.GetSaid, control.Ref{ID: args[0]}, s.showSaid)
		}
		e, err := call(ctx, s, api.Why, control.Ref{ID: args[0]})
		switch {
		case err != nil:
			return err
		case e.Call != nil:
			return present(s, e.Call, s.explainCall)
		}
		return present(s, e.Turn, func(r *supervisor.Result) { s.explainTurn(e.Agent, r) })
	}))
	cmd.Flags().BoolVar(&said, "said", false, "show the provider's own error message for a recent call")
	return cmd
}

func (s *session) showSaid(all []gateway.Said) {
	for _, said := range all {
		s.out.line(dim.f("%d. %s: ", said.Attempt, said.Provider), plain.of(said.Message))
	}
	if len(all) == 0 {
		s.out.say("No message is kept for this call. Only the daemon that served a call has its providers' errors, "+
			"for %.0f minutes.", gateway.SaidLife.Minutes())
	}
}

func (s *session) explainCall(c *ledger.Call) {
	s.out.line(summary(c.Ending), dim.f("  %s", c.Ending.Reason))
	s.out.line()
	t := &table{indent: "  "}
	row := func(label string, texts ...string) {
		for _, text := range texts {
			t.add(dim.of(label), plain.of(text))
			label = ""
		}
	}
	row("call", fmt.Sprintf("%s at %s, took %s", c.ID, when(c.StartedAt, time.Now()), took(c.DurationMS)))
	row("asked", asked(c))
	for _, fact := range [][2]string{{"team", c.Team}, {"user", c.User}, {"session", c.Session},
		{"tags", format.Tags(c.Tags)}} {
		if fact[1] != "" {
			row(fact[0], fact[1])
		}
	}
	row("said by", witness(c.Ending))
	row("attempts", attempts(c.Attempts)...)
	var notes []string
	for _, n := range c.Notes {
		notes = append(notes, strings.TrimSuffix(string(n.Code)+": "+n.Param, ": "))
	}
	row("notes", notes...)
	row("cost", cost(c.Cost).text+usageInWords(c.Usage))
	row("next", advice(c.Ending))
	s.out.table(t)
}

func asked(c *ledger.Call) string {
	text := fmt.Sprintf("key %s, in %s", c.Key, c.Dialect)
	if c.Model != "" {
		text = clip(c.Model) + " by " + text
	}
	if c.Stream {
		text += ", streamed"
	}
	return text
}

func attempts(all []ledger.Attempt) []string {
	if len(all) == 0 {
		return []string{"none: no provider was called"}
	}
	var lines []string
	for i, a := range all {
		status := ""
		if a.Status != 0 {
			status = fmt.Sprintf("HTTP %d, ", a.Status)
		}
		lines = append(lines, fmt.Sprintf("%d. %s/%s: %s (%s%s, %s)",
			i+1, a.Provider, clip(a.Model), a.Ending.Reason, status, took(a.DurationMS), cost(a.Cost).text))
		if a.RequestID != "" {
			lines = append(lines, "   the provider's request id is "+a.RequestID)
		}
	}
	return lines
}

// advice is the next step, as exactly as the ending allows.
func advice(e end.Ending) string { return string(e.Next) + ": " + remedy(e) }
