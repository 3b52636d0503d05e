package cli

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/finis/finis/internal/config"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
)

// ServeOptions are the flags of serve.
type ServeOptions struct {
	Config string
	Listen config.Address
	Sim    bool
	// GatewayOnly runs no agents and fires no schedules.
	GatewayOnly bool
	// Ready is called once the daemon listens.
	Ready func(Started)
}

// Started describes a daemon that has begun to serve.
type Started struct {
	// URL is where it serves, and LocalURL where this machine reaches it without TLS.
	URL, LocalURL string
	Home          string
	// First is set if the home has never been served before.
	First bool
	Setup control.Setup
	// Model is one to try first.
	Model  string
	Client *api.Client
}

func (s *session) serve() *cobra.Command {
	var o ServeOptions
	cmd := s.command(&cobra.Command{
		Use:   "serve",
		Short: "Run the daemon",
		Long: `Run the daemon. It needs no configuration: providers come from the usual variables,
such as ANTHROPIC_API_KEY, and state goes into FINIS_HOME.

SIGHUP reloads the configuration. SIGTERM or Ctrl-C lets calls in flight finish, and a
second one ends them.`,
		Example: `  finis serve
  finis serve --sim --listen 127.0.0.1:9000
  finis serve --config ./finis.yaml`,
	}, func(ctx context.Context, _ []string) error {
		o.Config, o.Ready = s.config, func(st Started) { s.welcome(ctx, st) }
		return s.backend.Serve(ctx, o)
	})
	cmd.Flags().Func("listen", "the `address` to serve on (default 127.0.0.1:7878)", func(text string) error {
		return o.Listen.UnmarshalText([]byte(strings.TrimSpace(text)))
	})
	cmd.Flags().BoolVar(&o.Sim, "sim", false, "also serve the simulator's models, sim/<reason>")
	cmd.Flags().BoolVar(&o.GatewayOnly, "gateway-only", false, "run no agents and no schedules here")
	return cmd
}

// welcome says where the daemon is. Until there is a key, it also says how to
// make a first call. It shows a secret only to a terminal, never to a log.
func (s *session) welcome(ctx context.Context, st Started) {
	defer s.out.flush() // a daemon whose output is closed still serves
	s.out.line(bold.of("finis "+control.Version()), plain.of(" is serving on "), bold.of(st.URL))
	facts := &table{indent: "  "}
	facts.add(dim.of("home"), plain.of(st.Home))
	if st.Setup.Config != "" {
		facts.add(dim.of("config"), plain.of(st.Setup.Config))
	}
	facts.add(dim.of("providers"), plain.of(strings.Join(st.Setup.Providers, ", ")))
	facts.add(dim.of("dashboard"), s.dashboardHint(ctx, st))
	s.out.table(facts)
	s.warn(st.Setup.Warnings)

	if keys, err := api.ListKeys.Call(ctx, st.Client, control.None{}); err != nil || len(keys) > 0 {
		return
	}
	s.out.line()
	var key control.NewKey
	if st.First && s.out.terminal {
		// Without one, the commands are shown.
		key, _ = api.CreateKey.Call(ctx, st.Client, control.KeySettings{Name: "first"})
	}
	if key.Key != "" {
		s.out.line(plain.of("Your first key, shown only now: "), bold.of(key.Key))
		s.out.line()
		s.out.say("Paste this into another terminal:")
		s.out.line()
	} else {
		key.Key = "$KEY"
		s.out.say("To make a key and a first call:")
		s.out.line()
		s.out.line(blue.f("  KEY=$(%s keys create first)", ownCommand()))
	}
	model, _ := jsontext.AppendQuote(nil, st.Model)
	body := `{"model": ` + string(model) + `, "messages": [{"role": "user", "content": "Hello"}]}`
	s.out.line(blue.f(`  curl %s/v1/chat/completions \`, st.LocalURL))
	s.out.line(blue.f(`    -H "Authorization: Bearer %s" -H 'Content-Type: application/json' \`, key.Key))
	s.out.line(blue.f(`    -d '%s'`, strings.ReplaceAll(body, "'", `'\''`)))
	s.out.line()
	s.out.say("Then `finis calls` shows how it ended and what it cost.")
}

func (s *session) shutdown() *cobra.Command {
	var in control.Shutdown
	cmd := s.command(&cobra.Command{
		Use:   "shutdown",
		Short: "Stop the daemon, once its calls in flight have finished",
		Example: `  finis shutdown
  finis shutdown --idle
  finis shutdown --now`,
	}, func(ctx context.Context, _ []string) error {
		c, d, err := s.daemon()
		if err != nil {
			return err
		}
		if _, err := api.Shutdown.Call(ctx, c, in); err != nil {
			return err
		}
		if in.Idle {
			s.out.say("finis starts no new turn, and stops when the running ones have ended. `finis ls` lists them.")
			_ = s.out.flush() // the last line reports a failure
		}
		if d.Home == "" {
			s.out.say("finis is stopping.")
			return nil
		}
		if err := d.Home.WaitFree(ctx); err != nil {
			return err
		}
		s.out.say("finis has stopped.")
		return nil
	})
	cmd.Flags().BoolVar(&in.Now, "now", false, "end calls in flight at once, as shutdown")
	cmd.Flags().BoolVar(&in.Idle, "idle", false, "start no new turn, and stop when the running ones have ended")
	return cmd
}

func (s *session) version() *cobra.Command {
	type build struct {
		Version  string `json:"version"`
		Go       string `json:"go"`
		Platform string `json:"platform"`
	}
	return s.withJSON(s.command(&cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  finis version",
	}, func(context.Context, []string) error {
		return present(
			s,
			build{control.Version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH},
			func(b build) {
				s.out.line(plain.of("finis "+b.Version), dim.f(" (%s, %s)", b.Go, b.Platform))
			},
		)
	}))
}

// ownProgram is what a shell runs this program by. Under `go run`, or fresh from an archive, it is not on PATH.
func ownProgram() string {
	self, err := os.Executable()
	if _, missing := exec.LookPath("finis"); missing == nil || err != nil {
		return "finis"
	}
	return self
}

// ownCommand is [ownProgram] as a word of a POSIX shell.
func ownCommand() string {
	program := ownProgram()
	if program == "finis" {
		return program
	}
	return "'" + strings.ReplaceAll(program, "'", `'\''`) + "'"
}
