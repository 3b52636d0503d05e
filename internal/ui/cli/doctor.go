package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/finis/finis/internal/setup/doctor"
)

var findingStyles = map[doctor.Status]style{
	doctor.OK:      green,
	doctor.Absent:  dim,
	doctor.Warning: yellow,
	doctor.Failed:  red,
}

func (s *session) doctor() *cobra.Command {
	return s.withJSON(s.command(&cobra.Command{
		Use:   "doctor",
		Short: "Check the configuration, the database, the providers and the agents",
		Long: `Check the configuration, the home, the database, the daemon, each provider's key and
each agent's install, and say how to mend what is wrong. Providers get only requests
that cost nothing. The exit status is 1 if a check failed.`,
		Example: `  finis doctor
  finis doctor --json`,
	}, func(ctx context.Context, _ []string) error {
		findings := s.backend.Examine(ctx, s.config)
		if err := present(s, findings, s.showFindings); err != nil {
			return err
		}
		failed := 0
		for _, f := range findings {
			if f.Status == doctor.Failed {
				failed++
			}
		}
		if failed > 0 {
			return fmt.Errorf("%d of %d checks failed", failed, len(findings))
		}
		return nil
	}))
}

func (s *session) showFindings(findings []doctor.Finding) {
	t := &table{}
	for _, f := range findings {
		t.add(findingStyles[f.Status].of(string(f.Status)), plain.of(f.Subject()), plain.of(f.Detail))
		if f.Fix != "" {
			t.add(span{}, span{}, dim.of("→ "+f.Fix))
		}
	}
	s.out.table(t)
}
