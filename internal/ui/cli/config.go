package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/config"
	"github.com/finis/finis/internal/config/litellm"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/internal/ui/api"
)

func (s *session) configuration() *cobra.Command {
	return parent(&cobra.Command{
		Use:     "config",
		Short:   "Check, reload, import or describe the configuration",
		Example: "  finis config check && finis config reload",
	}, s.configCheck(), s.configReload(), s.configImport(), s.configSchema())
}

func (s *session) configCheck() *cobra.Command {
	return s.withJSON(s.command(&cobra.Command{
		Use:   "check [FILE]",
		Short: "Check a configuration against this environment, and change nothing",
		Example: `  finis config check
  finis config check ./finis.yaml`,
	}, func(_ context.Context, args []string) error {
		setup, err := s.backend.Check(cmp.Or(strings.Join(args, ""), s.config))
		if err != nil {
			return err
		}
		return present(s, setup, func(setup control.Setup) { s.showSetup("Valid", setup) })
	}))
}

func (s *session) configReload() *cobra.Command {
	return s.withJSON(s.command(&cobra.Command{
		Use:     "reload",
		Short:   "Make the daemon read its configuration again, dropping no call",
		Example: "  finis config reload",
	}, func(ctx context.Context, _ []string) error {
		c, _, err := s.daemon()
		if err != nil {
			return err
		}
		setup, err := api.Reload.Call(ctx, c, control.None{})
		if err != nil {
			return err
		}
		return present(s, setup, func(setup control.Setup) { s.showSetup("Reloaded", setup) })
	}))
}

func (s *session) showSetup(verdict string, setup control.Setup) {
	s.out.line(green.of(verdict), plain.of(": "+cmp.Or(setup.Config, "the defaults, with no file")))
	t := &table{indent: "  "}
	t.add(dim.of("providers"), plain.of(strings.Join(setup.Providers, ", ")))
	if len(setup.Models) > 0 {
		t.add(dim.of("models"), plain.of(strings.Join(setup.Models, ", ")))
	}
	s.out.table(t)
	s.warn(setup.Warnings)
	if len(setup.NeedsRestart) > 0 {
		s.out.line(yellow.f("Restart finis to change: %s.", strings.Join(setup.NeedsRestart, ", ")))
	}
}

func (s *session) warn(warnings []string) {
	for _, warning := range warnings {
		s.out.line(yellow.of("Warning: "), plain.of(warning))
	}
}

// statusPartlyImported is the exit status of an import that could not carry every setting.
const statusPartlyImported = 3

func (s *session) configImport() *cobra.Command {
	return s.command(&cobra.Command{
		Use:   "import FILE",
		Short: "Print finis's form of a LiteLLM configuration",
		Long: "Print finis's form of a LiteLLM proxy's configuration. No secret is printed.\n" +
			"Each setting that could not be carried is a line on standard error, and the exit status is then 3.",
		Example: "  finis config import litellm.yaml > finis.yaml && finis config check finis.yaml",
	}, func(_ context.Context, args []string) error {
		models := catalog.Builtin()
		if h, err := home.Find(s.Getenv); err == nil {
			models, err = control.Catalog(h)
			if err != nil {
				return err
			}
		}
		result, err := litellm.Import(args[0], s.Getenv, models)
		if err != nil {
			return err
		}
		for _, loss := range result.Losses {
			s.errOut.line(plain.of(loss))
			s.status = statusPartlyImported
		}
		_, err = s.Stdout.Write(result.YAML)
		return err
	})
}

func (s *session) configSchema() *cobra.Command {
	return s.command(&cobra.Command{
		Use:     "schema",
		Short:   "Print the configuration's JSON Schema, for editors",
		Example: "  finis config schema > finis.schema.json",
	}, func(context.Context, []string) error {
		schema, err := config.Schema()
		if err == nil {
			_, err = s.Stdout.Write(schema)
		}
		return err
	})
}
