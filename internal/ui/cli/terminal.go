package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/base/proc"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
)

func (s *session) attachTerminal() *cobra.Command {
	return s.command(&cobra.Command{
		Use:   "attach ID",
		Short: "Open an agent's own terminal interface on its conversation",
		Long: `Open an idle agent's own terminal interface on its conversation, in its folder. When you
leave that, finis takes the conversation back, with all that was said. Prompts that are
sent meanwhile wait.`,
		Example: "  finis attach k3x",
	}, func(ctx context.Context, args []string) error {
		if !isTerminal(s.Stdin) {
			return control.Errorf(control.Invalid, "attach needs a terminal")
		}
		c, d, err := s.ensureDaemon(ctx)
		if err != nil {
			return err
		}
		if d.Home == "" {
			return control.Errorf(control.Invalid, "attach works only on the agent's host, not through FINIS_URL")
		}
		lockDir, err := os.MkdirTemp(string(d.Home), "attached-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(lockDir)
		lock := flock.New(filepath.Join(lockDir, "lock"))
		if err := lock.Lock(); err != nil {
			return err
		}
		defer lock.Close()
		in := control.Attachment{Ref: control.Ref{ID: args[0]}, Lock: lock.Path(), Shell: s.shell(d)}
		terminal, err := api.Attach.Call(ctx, c, in)
		if err != nil {
			return err
		}
		if err := s.openTerminal(terminal); err != nil {
			return err
		}
		// No turn has counted what was changed there. If this fails, the next one does.
		_, _ = api.Diff.Call(ctx, c, control.DiffQuery{Ref: in.Ref, Stat: true})
		s.errOut.line(dim.f("finis has the conversation again: `finis send %s` goes on with it.", args[0]))
		return nil
	})
}

// openTerminal runs the agent's interface to its end, and takes over its exit status.
func (s *session) openTerminal(t agent.Terminal) error {
	program, err := proc.Spec{Command: t.Command, Env: t.Env}.Find()
	if err != nil {
		return fmt.Errorf("%s: %w", t.Command[0], err)
	}
	cmd := exec.Command(program, t.Command[1:]...)
	cmd.Dir, cmd.Env = t.Dir, t.Env
	cmd.Stdin = s.Stdin
	cmd.Stdout, cmd.Stderr = s.Stdout, s.Stderr
	// Ctrl-C is for the agent. If it ended this process too, the lock would go while the agent still ran.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		s.status = max(exit.ExitCode(), statusFailed) // it is -1 after a signal
		return nil
	}
	return err
}
