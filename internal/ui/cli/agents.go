package cli

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
	"github.com/finis/finis/internal/ui/format"
	"github.com/finis/finis/money"
)

func (s *session) agentCommands() []*cobra.Command {
	return []*cobra.Command{
		s.run(),
		s.send(),
		s.resume(),
		s.wait(),
		s.ls(),
		s.inspect(),
		s.logs(),
		s.stop(),
		s.reload(),
		s.rewind(),
		s.permit(),
		s.attachTerminal(),
		s.archive(),
		s.diff(),
		s.merge(),
		s.plans(),
		s.schedule(),
		s.hooks(),
		s.mcp(),
	}
}

func (s *session) ls() *cobra.Command {
	var in control.AgentQuery
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the agents and how each last ended, those that need you first",
		Example: "  finis ls",
	}, func(ctx context.Context, _ []string) error {
		if err := show(ctx, s, api.ListAgents, in, s.showAgents); err != nil || s.asJSON {
			return err
		}
		plans, _ := call(ctx, s, api.ListPlans, control.None{}) // the list stands without them
		for _, plan := range plans {
			s.out.line(dim.of(format.Plan(plan, time.Now())))
		}
		return nil
	}))
	cmd.Flags().BoolVarP(&in.All, "all", "a", false, "list archived agents too")
	return cmd
}

func (s *session) showAgents(all []supervisor.Agent) {
	if len(all) == 0 {
		s.out.say("No agents. Start one with `finis run --agent NAME PROMPT`.")
		return
	}
	t := newTable("AGENT", "STATE", "LAST TURN", "CHANGES", "NEXT", "KIND", ">COST", "UPDATED", "FOLDER", "ID")
	now := time.Now()
	hosts := slices.ContainsFunc(all, func(a supervisor.Agent) bool { return a.Elsewhere || a.Host != all[0].Host })
	if hosts {
		t.headings = append(t.headings, "HOST")
	}
	parents := slices.ContainsFunc(all, func(a supervisor.Agent) bool { return a.Parent != "" })
	if parents {
		t.headings = append(t.headings, "PARENT")
	}
	if slices.ContainsFunc(all, func(a supervisor.Agent) bool { return a.LastLine != "" }) {
		t.headings = append(t.headings, "LAST LINE")
	}
	for _, a := range all {
		cells := append(make([]span, 0, len(t.headings)+1),
			plain.of(a.Label()), state(a), lastTurnCell(a, now), changesCell(a), nextStep(a, now),
			plain.of(clip(a.Kind)), knownCost(a.Cost), plain.of(when(a.UpdatedAt, now)), folder(a), dim.of(a.ID))
		if hosts {
			cells = append(cells, plain.of(a.Host))
		}
		if parents {
			cells = append(cells, dim.of(a.Parent))
		}
		t.add(append(cells, dim.of(format.LineEnd(a.LastLine, cellWidth)))...)
	}
	s.out.table(t)
	if !slices.ContainsFunc(all, func(a supervisor.Agent) bool { return a.State != supervisor.Idle && !a.Elsewhere }) {
		return
	}
	if _, _, err := s.daemon(); errors.Is(err, home.ErrNoDaemon) {
		s.out.line(
			yellow.of("finis is not running, so no agent goes on. `finis serve` starts it, as does `finis resume`."),
		)
	}
}

// cellWidth is how much of an agent's words a list has room for.
const cellWidth = 60

// lastTurnCell says what an agent is asking or doing, or else how its last turn ended.
func lastTurnCell(a supervisor.Agent, now time.Time) span {
	if doing := format.Doing(a, now, cellWidth); doing != "" {
		return plain.of(doing)
	}
	if a.Ending == nil {
		return nothing
	}
	cell := summary(*a.Ending)
	cell.text = format.WithCheck(cell.text, *a.Ending, a.LastCheck)
	if a.Rewound {
		cell.text += " (rewound)"
	}
	if a.State != supervisor.Idle || a.Rewound {
		cell.style = dim
	}
	return cell
}

// folder names a worktree by its repository, since its own name is the agent's.
func folder(a supervisor.Agent) span {
	if w := a.Checkout; w != nil {
		name := filepath.Base(a.Dir)
		if a.Dir == w.Path {
			name = filepath.Base(strings.TrimSuffix(w.Repo, ".git"))
		}
		return plain.of(clip(name) + " (worktree)")
	}
	return plain.of(clip(filepath.Base(a.Dir)))
}

func state(a supervisor.Agent) span {
	switch {
	case a.Archived:
		return dim.of("archived")
	case a.HostDown:
		return red.of("host down")
	case a.State == supervisor.NeedsInput:
		return yellow.of(string(a.State))
	case a.State == supervisor.Idle:
		return dim.of(string(a.State))
	}
	return plain.of(string(a.State))
}

// nextStep is what a person should do about an agent, or when it goes on by itself.
func nextStep(a supervisor.Agent, now time.Time) span {
	switch {
	case a.Question != "":
		return yellow.of("answer")
	case a.State == supervisor.NeedsInput:
		return yellow.of("permit")
	case a.ForChildren:
		return dim.of("goes on after its children")
	case a.State == supervisor.Waiting:
		return dim.of("goes on " + when(a.Until, now))
	case !hasStep(a):
		return reviewStep(a)
	case a.QueueHeld:
		return bold.f("%s (%d held)", a.Ending.Next, a.Queued)
	}
	return bold.of(string(a.Ending.Next))
}

// hasStep reports whether an idle agent's last ending leaves something to do.
func hasStep(a supervisor.Agent) bool {
	return a.Step != nil && (a.QueueHeld || a.Step.Action != turn.Nothing || a.Ending.Next == end.Compact)
}

// knownCost is for an agent, whose cost only the gateway is sure to know.
func knownCost(amount *money.USD) span {
	if amount == nil {
		return nothing
	}
	return cost(amount)
}

func (s *session) inspect() *cobra.Command {
	return s.withJSON(s.command(&cobra.Command{
		Use:     "inspect ID",
		Short:   "Show an agent, its turns and what it asks to do",
		Example: "  finis inspect k3x",
	}, func(ctx context.Context, args []string) error {
		return show(ctx, s, api.InspectAgent, control.Ref{ID: args[0]}, s.showAgent)
	}))
}

func (s *session) showAgent(a supervisor.Inspection) {
	s.out.line(bold.of(a.ID), plain.of("  "), state(a.Agent))
	s.out.line()
	s.out.table(settings(a.Agent))
	s.out.line()
	t, now := newTable("TURN", "QUEUED", "BY", ">TOOK", ">COST", "ENDING"), time.Now()
	t.indent = "  "
	for _, turn := range a.Turns {
		lasted := nothing
		ending := plain.of("running")
		rewound := span{}
		if turn.Ending != nil {
			lasted, ending = plain.of(took(turn.Duration().Milliseconds())), summary(*turn.Ending)
		} else if turn.StartedAt.IsZero() {
			ending = dim.of("queued")
		}
		if turn.Rewound {
			rewound = dim.of("(rewound)")
		}
		t.add(
			dim.of(turn.ID),
			plain.of(when(turn.QueuedAt, now)),
			plain.of(clip(turn.By)),
			lasted,
			knownCost(turn.Cost),
			ending,
			rewound,
		)
	}
	s.out.table(t)
	for _, r := range a.Requests {
		s.out.line()
		(&story{screen: s.out}).ask(r)
		if len(r.Questions) > 0 {
			s.out.line(dim.of(howToAnswer(a.Handle())))
		} else {
			s.out.line(dim.of(howToPermit(a.Handle(), r.ID)))
		}
	}
}

func howToAnswer(agent string) string { return "Answer with `finis send " + agent + " TEXT`." }

func howToPermit(agent, request string) string {
	return "Answer with `finis permit " + agent + " --request " + request + "`; add --deny to refuse."
}

func settings(a supervisor.Agent) *table {
	t := &table{indent: "  "}
	row := func(label string, set bool, text string) {
		if set {
			t.add(dim.of(label), plain.of(text))
		}
	}
	row("name", a.Name != "", a.Name)
	row("kind", true, a.Kind)
	row("agents", len(a.Kinds) > 0, strings.Join(a.Kinds, ", "))
	row("parent", a.Parent != "", a.Parent)
	row("team", a.Team != "", a.Team)
	row("host", a.Elsewhere, a.Host)
	row("folder", true, a.Dir)
	if a.Checkout != nil {
		row("branch", true, a.Checkout.Branch)
	}
	row("changes", a.Changes != nil, strings.TrimSuffix(changesCell(a).text+"; "+format.Conflicts(a), "; "))
	row("setup", a.Setup != "", a.Setup)
	row("model", a.Model != "", a.Model)
	row("mode", true, string(a.Mode))
	row("calls", a.Gateway, "through the gateway")
	row("calls", !a.Gateway, "with its own login")
	row("cost", a.Cost != nil, cost(a.Cost).text)
	row("budget", a.Budget != nil, cost(a.Budget).text)
	row("max turns", a.MaxTurns > 0, count(int64(a.MaxTurns)))
	row("timeout", a.TimeoutMS > 0, took(a.TimeoutMS))
	row("check", a.Check != "", a.Check)
	row("next steps", a.Auto, "automatic")
	row("goes on", !a.Until.IsZero(), when(a.Until, time.Now()))
	row("goes on", a.ForChildren, "when its children have something to tell")
	row("queue", a.QueueHeld, "held until a turn finishes")
	doing := format.Doing(a, time.Now(), glimpseWidth)
	row("now", doing != "" && a.Question == "", doing)
	row("last line", a.LastLine != "", a.LastLine)
	return t
}
