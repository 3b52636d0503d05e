package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/finis/finis/internal/setup/autostart"
)

// surroundings are the variables that a service gets beside those that the configuration reads.
var surroundings = []string{
	"PATH",
	"LANG",
	"TZ",
	"HTTP_PROXY",
	"HTTPS_PROXY",
	"NO_PROXY",
	"http_proxy",
	"https_proxy",
	"no_proxy",
	"SSL_CERT_FILE",
	"SSL_CERT_DIR",
}

func (s *session) service() *cobra.Command {
	return parent(&cobra.Command{
		Use:     "service",
		Short:   "Keep the daemon running under systemd or launchd",
		Example: "  finis service install",
	}, s.serviceInstall(), s.serviceUninstall())
}

func (s *session) serviceInstall() *cobra.Command {
	var extra []string
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:   "install",
		Short: "Write a user unit, and print the commands that start it",
		Long: `Write a systemd or launchd user unit for ` + "`finis serve`" + `, and print the commands that start it.

PATH and the provider keys of this shell are copied into service.env in FINIS_HOME, which
only you can read. The unit holds none of them. Run this again when they change.`,
		Example: `  finis service install
  finis service install --config ./finis.yaml --env GH_TOKEN`,
	}, func(context.Context, []string) error {
		change, err := s.install(extra)
		if err != nil {
			return err
		}
		return present(s, change, func(c autostart.Change) {
			s.out.say("Wrote %s.", c.Unit)
			s.out.say("%s, which only you can read, gives it %s.", c.EnvFile, strings.Join(c.Variables, ", "))
			s.commands(
				"To start it and keep it running after a logout, stop any daemon with `finis shutdown`, then run:",
				c.Commands,
			)
		})
	}))
	cmd.Flags().StringSliceVar(&extra, "env", nil, "also copy the variables of these `names` from this shell")
	return cmd
}

func (s *session) install(extra []string) (autostart.Change, error) {
	unit, err := autostart.Find(runtime.GOOS, s.Getenv)
	if err != nil {
		return autostart.Change{}, err
	}
	config, needed, err := s.backend.Needs(s.config)
	if err != nil {
		return autostart.Change{}, err
	}
	env := map[string]string{}
	for _, name := range slices.Concat(needed, surroundings, extra) {
		value := s.Getenv(name)
		if value == "" && slices.Contains(extra, name) {
			name, _, _ = strings.Cut(name, "=") // what follows may be a secret
			return autostart.Change{}, fmt.Errorf(
				"--env takes the name of a variable that is exported in this shell, not its value; check %.60q",
				name,
			)
		}
		if value != "" && name != "FINIS_HOME" && name != "HOME" { // the unit and its manager set those
			env[name] = value
		}
	}
	program, err := lastingPath()
	command := []string{program, "serve"}
	if err == nil && config != "" {
		config, err = filepath.Abs(config)
		command = append(command, "--config", config)
	}
	if err != nil {
		return autostart.Change{}, err
	}
	return unit.Install(command, env)
}

// lastingPath prefers this program's link on PATH to its target, which an upgrade may remove.
func lastingPath() (string, error) {
	program, err := os.Executable()
	link, _ := exec.LookPath("finis")
	self, _ := os.Stat(program)
	if found, _ := os.Stat(link); os.SameFile(self, found) {
		return filepath.Abs(link)
	}
	return program, err
}

func (s *session) serviceUninstall() *cobra.Command {
	return s.withJSON(s.command(&cobra.Command{
		Use:     "uninstall",
		Short:   "Remove the unit and its copy of your keys",
		Example: "  finis service uninstall",
	}, func(context.Context, []string) error {
		unit, err := autostart.Find(runtime.GOOS, s.Getenv)
		if err != nil {
			return err
		}
		change, err := unit.Uninstall()
		if err != nil {
			return err
		}
		return present(s, change, func(c autostart.Change) {
			s.out.say("Removed %s and %s.", c.Unit, c.EnvFile)
			s.commands("To stop the daemon if it is still running:", c.Commands)
		})
	}))
}

// commands prints lines for the user to run.
func (s *session) commands(purpose string, lines []string) {
	s.out.line()
	s.out.say("%s", purpose)
	s.out.line()
	for _, line := range lines {
		s.out.line(blue.of("  " + line))
	}
}
