package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
	"github.com/finis/finis/money"
)

const exitHelp = `

It exits with 0 if the turn finished, 3 if it was cut off, 4 if it was stopped, 5 if it
failed and 6 if nobody knows.`

// leaveItAlone names the modes that ask less than mode does.
func leaveItAlone(mode agent.Mode) string {
	if mode == agent.ModeEdits {
		return "To leave an agent alone, run it with --mode full."
	}
	return "To leave an agent alone, run it with --mode edits or --mode full."
}

func (s *session) run() *cobra.Command {
	var in control.Launch
	cmd := s.turnCommand(&cobra.Command{
		Use:   "run [PROMPT]",
		Short: "Start an agent and its first turn",
		Long: `Start an agent and its first turn, and the daemon too if none is running. Without
PROMPT, or with -, the prompt is standard input. Ctrl-C stops the turn.` + exitHelp,
		Example: `  finis run --agent claude "Fix the failing test"
  finis run --agent codex --budget 20 --mode edits --detach "Update the docs"
  finis run --agent claude,codex --mode full --auto --check ./test.sh --detach "Make the tests pass"
  git diff | finis run --agent gemini`,
	}, func(args []string) (queue, error) {
		var err error
		if in.Kind == "" {
			return nil, control.Errorf(
				control.Invalid,
				"--agent is missing: claude, codex, gemini, opencode, pi, omp, or one of the configuration's",
			)
		}
		in.Dir, err = filepath.Abs(in.Dir)
		if err != nil {
			return nil, err
		}
		in.Prompt, err = s.readPrompt(args)
		return func(ctx context.Context, c *api.Client, sh control.Shell) (control.Queued, error) {
			in.Shell = sh
			q, err := api.Run.Call(ctx, c, in)
			if err == nil && in.Auto && in.Mode == "" && !s.asJSON {
				s.errOut.line(dim.of("It will wait for `finis permit` before edits and commands. " + leaveItAlone(in.Mode)))
				err = s.errOut.flush()
			}
			return q, err
		}, err
	})
	launchFlags(cmd, &in)
	cmd.Flags().Func("name", "a `name` to use in place of its id, and for its branch (default: from the prompt)",
		required(&in.Name, "must be a name"))
	return cmd
}

func launchFlags(cmd *cobra.Command, in *control.Launch) {
	flags := cmd.Flags()
	flags.Func(
		"agent",
		"the agent's `name`: claude, codex, gemini, opencode, pi, omp, or one of the configuration's;\n"+
			"with --auto, A,B,C gives the task to the next at a usage limit",
		once(&in.Kind),
	)
	flags.Func("model", "the `model` that it uses (default: its own choice)", once(&in.Model))
	flags.Func("cwd", "the `folder` that it works in (default: this one)", once(&in.Dir))
	flags.BoolVar(&in.Worktree, "worktree", false, "give it a git worktree and a branch of its own")
	flags.Func(
		"base",
		"start its worktree at this branch or `commit`",
		required(&in.Base, "must name a branch or a commit"),
	)
	flags.Func("setup", "a shell `command` that makes its worktree ready", required(&in.Setup, "must be a command"))
	flags.BoolVar(&in.Gateway, "gateway", false, "send its model calls through finis, under a key of its own")
	flags.BoolVar(
		&in.Auto,
		"auto",
		false,
		"let finis go on after a failed check, a cut-off, a limit, an outage or a restart",
	)
	flags.Func(
		"budget",
		"the most that it and its children may spend, in `USD`; implies --gateway",
		dollars(&in.Budget),
	)
	flags.Func("team", "count its calls against this `team` too; implies --gateway", once(&in.Team))
	flags.Func("max-turns", "at most `N` model calls for each prompt", positive(&in.MaxTurns))
	flags.Func("timeout", "the longest `duration` for each prompt, such as 90s or 10m", milliseconds(&in.TimeoutMS))
	flags.Func("check", "a shell `command` that must exit with 0 for a turn to finish. It runs unasked on what\n"+
		"the agent wrote, in any mode, and the agent may run it too", func(text string) error {
		if strings.TrimSpace(text) == "" {
			return errors.New("must be a command")
		}
		return once(&in.Check)(text)
	})
	flags.Func("check-timeout", "the longest `duration` for the check (default 30m)", milliseconds(&in.CheckTimeoutMS))
	controlFlags(cmd, in)
	flags.Func("mode", "its `mode`: plan (asks you to approve a plan first), default (asks before edits and\n"+
		"commands), edits (edits its folder unasked) or full (never asks)", func(text string) (err error) {
		in.Mode, err = agent.ParseMode(strings.TrimSpace(text))
		return err
	})
}

func milliseconds(to *int64) func(string) error {
	return func(text string) error {
		d, err := time.ParseDuration(strings.ToLower(strings.TrimSpace(text)))
		*to = d.Milliseconds()
		if err != nil || *to <= 0 {
			return errors.New("write it like 90s, 10m or 1h30m")
		}
		return nil
	}
}

func dollars(to **money.USD) func(string) error {
	return func(text string) error {
		*to = new(money.USD)
		return (*to).UnmarshalText([]byte(text))
	}
}

func (s *session) send() *cobra.Command {
	var in control.Message
	cmd := s.turnCommand(&cobra.Command{
		Use:   "send ID [PROMPT]",
		Short: "Give an agent another prompt",
		Long: `Give an agent another prompt, which waits for the turns before it. If the agent has
asked a question, this answers it. Without PROMPT, or with -, the prompt is standard
input. Ctrl-C stops the agent's turns.` + exitHelp,
		Example: `  finis send k3x "Now add a test"
  finis send k3x --replace "No, use the other library"`,
	}, func(args []string) (_ queue, err error) {
		in.ID = args[0]
		in.Prompt, err = s.readPrompt(args[1:])
		return func(ctx context.Context, c *api.Client, sh control.Shell) (control.Queued, error) {
			in.Shell = sh
			return api.Send.Call(ctx, c, in)
		}, err
	})
	cmd.Flags().BoolVar(&in.Replace, "replace", false, "end the running turn, and go first")
	cmd.Flags().BoolVar(&in.Now, "now", false, "give it to the running turn, without ending that")
	cmd.MarkFlagsMutuallyExclusive("now", "replace")
	imageFlag(cmd, &in.Images)
	return cmd
}

func (s *session) resume() *cobra.Command {
	var in control.Resumption
	cmd := s.turnCommand(&cobra.Command{
		Use:   "resume ID",
		Short: "Take the next step of an agent's last ending",
		Long: `Take the next step of an agent's last ending: ask it to go on, send it a failed check's
output, or send a prompt again on which it had not begun. That comes after a reset or a
compaction where one is needed. If finis is taking that step by itself, follow it.` + exitHelp,
		Example: `  finis resume k3x
  finis resume k3x --budget 30
  finis resume k3x --agent codex`,
	}, func(args []string) (queue, error) {
		return func(ctx context.Context, c *api.Client, sh control.Shell) (control.Queued, error) {
			in.ID, in.Shell = args[0], sh
			return api.Resume.Call(ctx, c, in)
		}, nil
	})
	cmd.Flags().Func("budget", "its new budget in `USD`, in which what it has spent counts", dollars(&in.Budget))
	cmd.Flags().Func("agent", "give the task to the agent with this `name`, in the same folder", once(&in.Kind))
	cmd.Flags().Func("model", "go on with this `model`", once(&in.Model))
	return cmd
}

// A queue asks the daemon for a turn.
type queue func(context.Context, *api.Client, control.Shell) (control.Queued, error)

// turnCommand makes cmd queue a turn and watch it. prepare runs before a daemon is started.
func (s *session) turnCommand(cmd *cobra.Command, prepare func(args []string) (queue, error)) *cobra.Command {
	detach := cmd.Flags().BoolP("detach", "d", false, "print the agent's id, and do not wait")
	return s.withJSON(s.command(cmd, func(ctx context.Context, args []string) error {
		queue, err := prepare(args)
		if err != nil {
			return err
		}
		c, d, err := s.ensureDaemon(ctx)
		if err != nil {
			return err
		}
		interrupts := make(chan os.Signal, 1)
		signal.Notify(interrupts, os.Interrupt)
		defer signal.Stop(interrupts)
		q, err := queue(ctx, c, s.shell(d))
		switch {
		case err != nil:
			return err
		case *detach && (!leftAlone(cmd) || !cannotStart(ctx, c, q.Turn)):
			return present(s, q, func(q control.Queued) { s.out.say("%s", q.Agent) })
		}
		return s.attach(ctx, c, &watch{Queued: q, next: q.From, live: !s.asJSON, interrupts: interrupts})
	}))
}

// shell returns this shell's environment, which must not leave this user on this machine.
func (s *session) shell(d home.Daemon) control.Shell {
	if d.Home == "" || strings.HasPrefix(d.Token, supervisor.TokenPrefix) {
		return control.Shell{}
	}
	return control.Shell{Env: slices.DeleteFunc(s.Environ(), func(kv string) bool {
		return !utf8.ValidString(kv) || !strings.Contains(kv, "=")
	})}
}

// leftAlone reports whether cmd is a run with --auto.
func leftAlone(cmd *cobra.Command) bool {
	auto, _ := cmd.Flags().GetBool("auto") // other commands have no such flag
	return auto
}

// cannotStart waits while a turn's agent starts, and reports whether it has failed to, as for
// want of a login. Whoever leaves an agent for the night should hear that before they go.
func cannotStart(ctx context.Context, c *api.Client, id string) bool {
	const startWait = 20 * time.Second
	for deadline := time.Now().Add(startWait); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		t, err := api.GetTurn.Call(ctx, c, control.Ref{ID: id})
		switch {
		case err != nil, t.Phase == turn.Queued, t.Phase == turn.Running:
			return false
		case t.Ending != nil:
			return t.Rule == turn.ByDefault && t.Ending.Group == end.Failed && t.ResumedAs == ""
		}
	}
	return false
}

func (s *session) wait() *cobra.Command {
	return s.withJSON(s.command(&cobra.Command{
		Use:   "wait ID",
		Short: "Wait for an agent's last turn to end, and say how it did",
		Long: "Wait for an agent's last turn, after its automatic steps and its children, or for the\n" +
			"turn that ID names. Ctrl-C leaves it running." + exitHelp,
		Example: "  finis wait k3x",
	}, func(ctx context.Context, args []string) error {
		c, err := s.connect(ctx)
		if err != nil {
			return err
		}
		t, err := lastTurn(ctx, c, control.Ref{ID: args[0]})
		if err != nil {
			return err
		}
		w := &watch{Queued: control.Queued{Agent: t.Agent, Turn: t.ID}}
		w.single = strings.HasPrefix(args[0], supervisor.TurnPrefix)
		w.whole = !w.single
		return s.attach(ctx, c, w)
	}))
}

// lastTurn returns the turn that ref names, or the last in the queue of the agent that it names.
func lastTurn(ctx context.Context, c *api.Client, ref control.Ref) (supervisor.Turn, error) {
	if strings.HasPrefix(ref.ID, supervisor.TurnPrefix) {
		t, err := api.GetTurn.Call(ctx, c, ref)
		return t.Turn, err
	}
	a, err := api.InspectAgent.Call(ctx, c, ref)
	if len(a.Turns) == 0 {
		return supervisor.Turn{}, cmp.Or(err, errors.New("the agent has had no turn"))
	}
	return a.Turns[len(a.Turns)-1], nil
}
