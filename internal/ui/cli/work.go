package cli

import (
	"bytes"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
	"github.com/finis/finis/internal/ui/format"
)

func (s *session) diff() *cobra.Command {
	var in control.DiffQuery
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:   "diff ID",
		Short: "Print all that an agent has changed, as a git patch",
		Long:  "Print all that an agent has changed, committed or not and new files included, as a git patch.",
		Example: `  finis diff auth
  finis diff auth --stat
  finis diff auth --turn turn_7fq | git apply`,
	}, func(ctx context.Context, args []string) error {
		in.ID = args[0]
		in.Binary = !isTerminal(s.Stdout)
		diff, err := call(ctx, s, api.Diff, in)
		switch {
		case err != nil:
			return err
		case s.asJSON || in.Stat:
			return present(s, diff, s.showStat)
		case in.Binary: // a patch must reach git byte for byte
			_, err = s.Stdout.Write(diff.Patch)
			return err
		}
		s.showPatch(diff.Patch)
		return nil
	}))
	cmd.Flags().Func("turn", "only what this `turn` changed", required(&in.Turn, "must name a turn"))
	cmd.Flags().BoolVar(&in.Stat, "stat", false, "print only the files, and how many lines changed")
	return cmd
}

// required is like [once], and refuses an empty value, as an unset variable of a script gives.
func required(to *string, complaint string) func(string) error {
	return func(text string) error {
		if strings.TrimSpace(text) == "" {
			return errors.New(complaint)
		}
		return once(to)(text)
	}
}

func (s *session) showStat(diff supervisor.Diff) {
	if len(diff.Files) == 0 {
		s.out.say("No changes.")
		return
	}
	t := &table{}
	for _, file := range diff.Files {
		name := file.Path
		if file.From != "" {
			name = file.From + " → " + file.Path
		}
		lines := format.Lines(file.Added, file.Removed)
		if file.Binary {
			lines = "binary"
		}
		t.add(plain.of(name), dim.of(lines))
	}
	s.out.table(t)
	s.out.line(bold.of(format.Changes(diff.Changes)))
}

// showPatch is for a terminal, on which the agent's files must not be able to act.
func (s *session) showPatch(patch []byte) {
	inHunk := false
	for raw := range bytes.Lines(patch) {
		line := strings.ReplaceAll(strings.TrimSuffix(string(raw), "\n"), "\t", "    ")
		colour := plain
		switch {
		case strings.HasPrefix(line, "@@"):
			inHunk = true
			colour = dim
		case strings.HasPrefix(line, "diff "), !inHunk:
			inHunk = false
			colour = bold
		case strings.HasPrefix(line, "+"):
			colour = green
		case strings.HasPrefix(line, "-"):
			colour = red
		}
		s.out.line(colour.of(line))
	}
}

func (s *session) merge() *cobra.Command {
	var in control.Merging
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:   "merge ID...",
		Short: "Bring agents' work into the branch that it started from, and archive them",
		Long: `Commit what each agent left uncommitted, run its check on the merged result, and only
then move the branch and archive the agent. Unsaved work in your checkout is never touched.

After a conflict or a failed check nothing has changed for that agent, and it exits with 5.`,
		Example: `  finis merge auth billing
  finis merge docs --squash --message "Rewrite the guide"
  finis merge docs --send-back`,
	}, func(ctx context.Context, args []string) error {
		c, d, err := s.ensureDaemon(ctx)
		if err != nil {
			return err
		}
		in.Shell = s.shell(d)
		return s.eachAgent(args, func(id string) error {
			in.ID = id
			result, err := api.Merge.Call(ctx, c, in)
			if err != nil {
				return err
			}
			if result.Outcome != supervisor.MergeDone {
				s.status = end.Failed.ExitStatus()
			}
			return present(s, result, s.showMerge)
		})
	}))
	flags := cmd.Flags()
	flags.BoolVar(&in.Squash, "squash", false, "make one commit of each agent's work")
	flags.BoolVar(&in.SendBack, "send-back", false, "have the agent resolve a conflict, or fix a failed check")
	flags.Func("into", "merge into this `branch` instead", required(&in.Into, "must name a branch"))
	flags.StringVarP(&in.Message, "message", "m", "", "the `text` of the commit that finis makes")
	return cmd
}

// eachAgent goes on after a failure, and shows each result as it comes.
func (s *session) eachAgent(ids []string, do func(id string) error) error {
	var failures error
	for _, id := range ids {
		failures = errors.Join(failures, do(id), s.out.flush())
	}
	return failures
}

func (s *session) showMerge(r supervisor.MergeResult) {
	if r.Outcome == supervisor.MergeDone {
		s.out.line(green.of(format.Merged(r)))
		if left := r.Worktree; left != nil && (left.Path != "" || left.Branch != "") {
			s.showRemains(r.Agent, left)
		}
		return
	}
	s.out.line(red.of(format.Merged(r)))
	for line := range strings.Lines(r.CheckOutput) {
		s.out.line(dim.of("  " + strings.TrimRight(line, "\r\n")))
	}
	name := r.Name
	if name == "" {
		name = r.Agent
	}
	switch {
	case r.SentBack != "":
		s.out.say("It was sent back. `finis wait %s`, and then merge again.", name)
	case r.Outcome == supervisor.MergeUnsavedWork:
		s.out.say("Commit or stash that, and merge again.")
	default:
		s.out.say("Nothing has changed. `finis merge %s --send-back` has the agent fix it.", name)
	}
}

// reviewStep says what to do about an agent's work, if its last turn leaves nothing else to do.
func reviewStep(a supervisor.Agent) span {
	switch conflicts := format.Conflicts(a); {
	case conflicts != "":
		return yellow.of(conflicts)
	case a.MergedInto != "":
		return dim.of("merged into " + a.MergedInto)
	case a.State == supervisor.Idle && hasWork(a):
		if !isDone(a) {
			return bold.of("review")
		}
		return bold.of("merge")
	}
	return nothing
}

// reviewAdvice gives the commands for a [reviewStep].
func reviewAdvice(a supervisor.Agent) string {
	if a.ConflictsWithBranch != "" {
		return "`finis merge " + a.Handle() + " --send-back` has the agent fix it."
	}
	return "`finis diff " + a.Handle() + "` shows its work, and `finis merge " + a.Handle() + "` merges it."
}

// hasWork reports whether an agent's worktree has changes that are not merged.
func hasWork(a supervisor.Agent) bool {
	return !a.Archived && a.MergedInto == "" && a.Checkout != nil && a.Changes != nil && a.Changes.Files > 0
}

// isDone reports whether an agent's last turn speaks for its work. One that was stopped may have left half of it.
func isDone(a supervisor.Agent) bool {
	return a.Ending != nil && a.Ending.Finished() && !a.Rewound && (a.LastCheck == nil || a.LastCheck.Edited == "")
}

func changesCell(a supervisor.Agent) span {
	if a.Changes == nil {
		return nothing
	}
	return plain.of(format.Changes(*a.Changes))
}
