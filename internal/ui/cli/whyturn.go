package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/agents/turn"
)

func (s *session) explainTurn(a *supervisor.Agent, r *supervisor.Result) {
	if r.Ending == nil {
		s.out.say("%s has not ended. %s", r.ID, meanwhile(a))
		return
	}
	s.out.line(summary(*r.Ending), dim.f("  %s", r.Ending.Reason))
	s.out.line()
	t := &table{indent: "  "}
	row := func(label, text string) { t.add(dim.of(label), plain.of(text)) }
	row("turn", fmt.Sprintf("%s of %s (%s, now %s), ended at %s, took %s",
		r.ID, a.Label(), r.Kind, state(*a).text, when(r.EndedAt, time.Now()), took(r.Duration().Milliseconds())))
	if a.Elsewhere {
		row("host", a.Host)
	}
	for _, who := range []turn.Witness{turn.Finis, turn.Agent, turn.Gateway} {
		for _, said := range testimony(who, r.Evidence, a.Gateway) {
			t.add(dim.of(string(who)), said)
		}
	}
	for _, c := range r.Evidence {
		if c.Says != "" {
			t.add(dim.of(string(c.Witness)), claim(c))
		}
	}
	row("verdict", verdict(r))
	if r.CheckOutput != "" {
		row("its output", glimpse(lastLines(r.CheckOutput, 1)))
	}
	if r.Detail != "" {
		row("its words", glimpse(r.Detail))
	}
	if r.Cost == nil {
		row("cost", "unknown"+usageInWords(r.Usage))
	} else {
		row("cost", r.Cost.Display()+usageInWords(r.Usage))
	}
	row("next", whatNext(*a, r))
	if a.State != supervisor.Idle || a.QueueHeld {
		row("now", meanwhile(a))
	}
	s.out.table(t)
}

// whatNext is a turn's next step. If the agent's last turn leaves none, it is what `ls` says of the agent's work.
func whatNext(a supervisor.Agent, r *supervisor.Result) string {
	isLast := a.State == supervisor.Idle && a.Turn == r.ID
	if isLast && hasWork(a) && !hasStep(a) {
		return reviewStep(a).text + ": " + reviewAdvice(a)
	}
	advice := r.Step.Advice
	if r.ResumedAs == "" {
		advice = cmp.Or(r.Advice, advice)
	}
	return string(r.Ending.Next) + ": " + advice
}

// verdict gives the rule that decided, or where that was the check all three witnesses in one sentence.
func verdict(r *supervisor.Result) string {
	passed := r.Check != nil && r.Ending.Finished()
	if r.Rule != turn.ByCheck && !passed {
		return r.Rule.Explain()
	}
	text := "The agent said it was done"
	for _, c := range r.Evidence {
		if c.Says != "" {
			text += "; " + c.Says
		}
	}
	return text + "."
}

// meanwhile says what an agent with an open turn is doing.
func meanwhile(a *supervisor.Agent) string {
	switch {
	case a.Question != "":
		return "It asks a question: `finis inspect " + a.Handle() + "` shows it, and `finis send` answers."
	case a.ForChildren:
		return "It waits for its children."
	case a.State == supervisor.Idle && a.QueueHeld:
		return "Its queued prompts are held until a turn finishes. `finis stop " + a.Handle() + "` drops them."
	case a.State == supervisor.NeedsInput:
		return "It needs a permission: `finis inspect " + a.Handle() + "` shows which, and `finis permit` answers."
	case a.State == supervisor.Waiting:
		return "It waits until " + when(a.Until, time.Now()) + "."
	}
	return "It is " + string(a.State) + ": `finis logs -f " + a.Handle() + "` follows it."
}

// testimony is all that one witness said of a turn.
func testimony(who turn.Witness, evidence []turn.Claim, gateway bool) (said []span) {
	for _, c := range evidence {
		if c.Witness == who {
			said = append(said, claim(c))
		}
	}
	switch {
	case len(said) > 0:
		return said
	case who == turn.Finis:
		return []span{dim.of("did not halt the turn")}
	case who == turn.Agent:
		return []span{dim.of("made no report")}
	case gateway:
		return []span{dim.of("saw no call end")}
	}
	return []span{dim.of("was not used")}
}

func claim(c turn.Claim) span {
	text := string(c.Ending.Reason)
	if words := machineWords(c.Ending); words != "" {
		text += " (" + words + ")"
	}
	if c.Says != "" {
		text = c.Says
	}
	if c.Ending.By != "" {
		text += ", asked by " + c.Ending.By
	}
	if c.Vague {
		text += ", which it also says for other causes"
	}
	if c.Side {
		text += ", in the side call " + c.Call
	} else if c.Call != "" {
		text += ", in " + c.Call
	}
	if c.Won {
		return bold.of(text + "  ← won")
	}
	return plain.of(text)
}
