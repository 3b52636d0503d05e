package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/finis/finis/internal/config"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/setup/connect"
	"github.com/finis/finis/internal/ui/api"
)

// A connection is a tool's settings, with the key if one was made.
type connection struct {
	connect.Settings
	Key     string `json:"key,omitzero"`
	keyName string
}

func (s *session) connectTool() *cobra.Command {
	var model, keyName string
	var address config.URL
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:   "connect TOOL",
		Short: "Print the settings that point a tool at the gateway",
		Long: "Print the settings that point a tool at the gateway. No file is changed.\n\n" +
			"TOOL is one of " + strings.Join(
			connect.Tools(),
			", ",
		) + ".",
		ValidArgs: connect.Tools(),
		Example: `  finis connect claude
  finis connect codex --model fast --new-key laptop`,
	}, func(ctx context.Context, args []string) error {
		c, d, err := s.daemon()
		if err != nil {
			return err
		}
		url := strings.TrimSuffix(strings.TrimRight(cmp.Or(string(address), d.PublicURL()), "/"), "/v1")
		r := connect.Request{Tool: args[0], URL: url, Model: model, Getenv: s.Getenv}
		r.Dir, _ = os.Getwd() // without one, the project's files are named relatively
		out, err := planConnection(ctx, c, r, keyName)
		if err != nil {
			return err
		}
		return present(s, out, s.showConnection)
	}))
	cmd.Flags().
		StringVar(&model, "model", "", "the `model` to use (default: the tool's own if the gateway has it, else a configured one)")
	cmd.Flags().StringVar(&keyName, "new-key", "", "make a key with this `name`, and print it in the settings")
	cmd.Flags().
		Func("url", "the `address` at which the tool reaches finis, if not the daemon's own", func(text string) error {
			return address.UnmarshalText([]byte(strings.TrimSpace(text)))
		})
	return cmd
}

// planConnection makes the key last, so that a mistake leaves none behind.
func planConnection(ctx context.Context, c *api.Client, r connect.Request, newKey string) (out connection, err error) {
	r.Models, err = api.ListModels.Call(ctx, c, control.None{})
	if err != nil {
		return out, err
	}
	out.Settings, err = connect.Plan(r)
	if err != nil {
		return out, control.Errorf(control.Invalid, "%v", err)
	}
	if newKey != "" {
		made, err := api.CreateKey.Call(ctx, c, control.KeySettings{Name: newKey})
		out.Key, out.keyName = made.Key, made.Name
		return out, err
	}
	taken, err := api.ListKeys.Call(ctx, c, control.None{})
	out.keyName = out.Tool
	hasName := func(k control.Key) bool { return strings.EqualFold(k.Name, out.keyName) }
	for n := 2; slices.ContainsFunc(taken, hasName); n++ {
		out.keyName = fmt.Sprint(out.Tool, "-", n)
	}
	return out, err
}

func (s *session) showConnection(c connection) {
	s.out.line(bold.f("To point %s at finis:", c.Name))
	steps, shell := 0, connect.ShellOf(runtime.GOOS)
	step := func(heading string, lines ...string) {
		steps++
		s.out.line()
		s.out.say("%d. %s:", steps, heading)
		s.out.line()
		for _, line := range lines {
			s.out.line(blue.of("  " + line))
		}
	}
	step("In your shell", shell.Variables(c.Settings, c.Key, ownProgram(), c.keyName)...)
	if f := c.File; f != nil {
		step("In "+f.Path+", "+f.How, strings.Split(strings.TrimSuffix(f.Text, "\n"), "\n")...)
	}
	if c.Command != nil {
		step("Then run", shell.Command(c.Command))
	}
	s.out.line()
	if c.Command == nil {
		s.out.say(
			"Make the client with no address or key of its own. Its model can be %s.",
			cmp.Or(c.Model, "any of the maker's"),
		)
	}
	if c.Key == "" {
		s.out.line(dim.of("The first line makes a key. For settings to keep, --new-key NAME prints the key itself."))
	} else {
		s.out.line(dim.f("This is the key %s. Keep it now: finis stores only its hash.", c.keyName))
	}
	s.warn(c.Warnings)
}
