// Package cli renders the operations of package control as commands.
//
// A command that needs the daemon calls [session.daemon]. One that can also
// work on the home's database calls [session.connect]. All output goes through
// a [screen].
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/finis/finis/client"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/base/suggest"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/setup/doctor"
	"github.com/finis/finis/internal/ui/api"
)

// A Process is what the commands are given of the world.
type Process struct {
	Args           []string
	Getenv         func(string) string
	Environ        func() []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// A Backend puts finis together for the commands that run it in this process.
// An empty config is the usual file.
type Backend interface {
	Data
	// Serve runs the daemon until it is told to stop.
	Serve(ctx context.Context, o ServeOptions) error
	// Demo runs a throwaway daemon until it is told to stop, and calls ready once there is something to see.
	Demo(ctx context.Context, ready func(Started) error) error
	// Open returns the service of a home that has no daemon.
	Open(ctx context.Context, config string) (s *control.Service, close func(), err error)
	// Check validates a configuration as Serve would.
	Check(config string) (control.Setup, error)
	// Direct returns the way to a model that goes through no daemon.
	Direct(config, model string) (client.Provider, error)
	// Examine checks all that finis needs, and changes no setting.
	Examine(ctx context.Context, config string) []doctor.Finding
	// Needs returns the file and the variables that Check reads.
	Needs(config string) (file string, variables []string, err error)
}

// Exit statuses, beside those of [end.Group.ExitStatus].
const (
	statusFailed = 1
	statusUsage  = 2
)

// A session is one run of one command.
type session struct {
	Process
	backend     Backend
	out, errOut *screen
	config      string // the --config flag
	asJSON      bool   // the --json flag
	began       bool   // the command line was accepted
	status      int    // to exit with, unless there is an error
	closers     []func()
}

// Run runs one command line and returns its exit status.
func Run(ctx context.Context, p Process, b Backend) int {
	s := &session{Process: p, backend: b, out: newScreen(p.Stdout, p.Getenv), errOut: newScreen(p.Stderr, p.Getenv)}
	cmd, err := s.root().ExecuteContextC(ctx)
	for _, close := range s.closers {
		close()
	}
	status := s.status
	err = errors.Join(err, s.out.flush())
	if err != nil {
		oneLine := strings.NewReplacer(":\n\t", ": ", "\n\t", "; ", "\n", "; ")
		s.errOut.line(red.of("finis: "), plain.of(oneLine.Replace(err.Error())))
		status = statusFailed
		if !s.began || control.AsError(err).Kind == control.Invalid {
			status = statusUsage
			s.errOut.line(dim.f("See `%s --help`.", cmd.CommandPath()))
		}
	}
	_ = s.errOut.flush() // there is nowhere left to report to
	return status
}

// Groups of commands in the help.
const (
	agentGroup   = "agents"
	gatewayGroup = "gateway"
	daemonGroup  = "daemon"
)

func (s *session) root() *cobra.Command {
	root := parent(&cobra.Command{
		Use:   "finis",
		Short: "An LLM gateway and agent supervisor that says why each call ended, what it cost and what to do next",
		Example: `  finis serve
  finis keys create ci --budget 5
  finis calls --reason failed
  finis run --agent claude "Fix the failing test"`,
		Version:       control.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	})
	root.SetArgs(append([]string{}, s.Args...)) // nil would mean os.Args
	root.SetIn(s.Stdin)
	root.SetOut(s.Stdout)
	root.SetErr(s.Stderr)
	root.SetVersionTemplate("finis {{.Version}}\n")
	root.PersistentFlags().
		StringVar(&s.config, "config", "", "the configuration `file` (default: finis.yaml in FINIS_HOME)")
	section := func(id, title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: id, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = id
			root.AddCommand(cmd)
		}
	}
	section(agentGroup, "Agents:", s.agentCommands()...)
	section(gatewayGroup, "Calls:", s.ask(), s.connectTool(), s.keys(), s.teams(), s.tokens(), s.audit(),
		s.calls(), s.usage(), s.models(), s.why())
	section(daemonGroup, "The daemon:", s.serve(), s.open(), s.demo(), s.shutdown(), s.service(),
		s.configuration(), s.doctor(), s.db(), s.version())
	s.addCompletions(root)
	return root
}

// parent makes cmd a command that only holds others.
func parent(cmd *cobra.Command, children ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(children...)
	cmd.Args = noSubcommand
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	return cmd
}

func noSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, child := range cmd.Commands() {
		names = append(names, child.Name())
	}
	return fmt.Errorf("unknown command %.40q%s", args[0], suggest.Hint(args[0], names))
}

// command makes cmd call run. The words after the name in cmd.Use say what
// arguments it takes: NAME is required, [NAME] is not, and NAME... is one or more.
func (s *session) command(cmd *cobra.Command, run func(ctx context.Context, args []string) error) *cobra.Command {
	words := strings.Fields(cmd.Use)[1:]
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < len(words) && !strings.HasPrefix(words[len(args)], "["):
			return fmt.Errorf("%s is missing", strings.TrimSuffix(words[len(args)], "..."))
		case strings.HasSuffix(cmd.Use, "..."):
		case len(args) > len(words) && cmd.HasSubCommands():
			return noSubcommand(cmd, args)
		case len(args) > len(words) && strings.Contains(cmd.Use, "PROMPT"):
			return fmt.Errorf("too many arguments for `%s`; put the prompt in quotes", cmd.Use)
		case len(args) > len(words):
			return fmt.Errorf("too many arguments for `%s`", cmd.Use)
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s.began = true
		return run(cmd.Context(), args)
	}
	return cmd
}

// withJSON gives cmd the --json flag, which [show] obeys.
func (s *session) withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&s.asJSON, "json", false, "print JSON")
	return cmd
}

// daemon returns a client of the running daemon.
func (s *session) daemon() (*api.Client, home.Daemon, error) {
	d, err := home.FindDaemon(s.Getenv)
	return api.Remote(d.URL, d.Token), d, err
}

// connect returns a client of the running daemon, or else of the home itself.
func (s *session) connect(ctx context.Context) (*api.Client, error) {
	c, _, err := s.daemon()
	if !errors.Is(err, home.ErrNoDaemon) {
		return c, err
	}
	service, close, err := s.backend.Open(ctx, s.config)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, close)
	// A token with a role keeps its rights, and its name in the log, when no daemon happens to run.
	if token := strings.TrimSpace(s.Getenv("FINIS_TOKEN")); control.IsRoleSecret(token) {
		caller, err := service.Authenticate(ctx, token)
		return api.LocalAs(service, caller), err
	}
	return api.Local(service), nil
}

// call runs an operation that works with or without a daemon.
func call[In, Out any](ctx context.Context, s *session, op api.Op[In, Out], in In) (out Out, err error) {
	c, err := s.connect(ctx)
	if err != nil {
		return out, err
	}
	return op.Call(ctx, c, in)
}

// show runs such an operation, and prints its answer as JSON or with render.
func show[In, Out any](ctx context.Context, s *session, op api.Op[In, Out], in In, render func(Out)) error {
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	if s.asJSON {
		text, err := op.JSON(ctx, c, in)
		if err != nil {
			return err
		}
		return s.out.json(text)
	}
	out, err := op.Call(ctx, c, in)
	if err == nil {
		render(out)
	}
	return err
}

func present[T any](s *session, v T, render func(T)) error {
	if s.asJSON {
		return s.out.json(v)
	}
	render(v)
	return nil
}
