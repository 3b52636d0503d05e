package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
)

func (s *session) plans() *cobra.Command {
	return s.withJSON(s.command(&cobra.Command{
		Use:   "plans",
		Short: "Show how much of each subscription is used",
		Long: `Show how much of each subscription is used, and when it resets, as the agents last
reported it. finis asks no provider, and never sees a login.`,
		Example: "  finis plans",
	}, func(ctx context.Context, _ []string) error {
		return show(ctx, s, api.ListPlans, control.None{}, s.showPlans)
	}))
}

func (s *session) showPlans(plans []supervisor.Plan) {
	if len(plans) == 0 {
		s.out.say("No agent has reported on a plan yet. Claude Code and Codex do, in each turn on a subscription.")
		return
	}
	t, now := newTable("AGENT", "WINDOW", ">USED", "RESETS", "REPORTED"), time.Now()
	for _, plan := range plans {
		for _, w := range plan.Windows {
			resets := nothing
			if !w.ResetsAt.IsZero() {
				resets = plain.of(when(w.ResetsAt, now))
			}
			t.add(plain.of(plan.Kind), plain.of(w.Name), plain.f("%.0f%%", w.UsedPercent), resets,
				dim.of(when(plan.ReportedAt, now)))
		}
	}
	s.out.table(t)
}
