package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/finis/finis/end"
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
		r.ID, a.ID, a.Kind, state(*a).text, when(r.EndedAt, time.Now()), took(r.Duration().Milliseconds())))
	if a.Elsewhere {
		row("host", a.Host)
	}
	for _, who := range []turn.Witness{turn.Finis, turn.Agent, turn.Gateway} {
		for _, said := range testimony(who, r.Evidence, a.Gateway) {
			t.add(dim.of(string(who)), said)
		}
	}
	row("verdict", r.Rule.Explain())
	if r.Detail != "" {
		row("its words", glimpse(r.Detail))
	}
	if r.Cost == nil {
		row("cost", "unknown"+usageInWords(r.Usage))
	} else {
		row("cost", r.Cost.Display()+usageInWords(r.Usage))
	}
	advice := cmp.Or(r.Advice, turnAdvice(*r.Ending, a.ID))
	switch {
	case r.ResumedAs != "":
		advice = "finis takes this step itself, in " + r.ResumedAs + "."
	case r.Capped:
		advice = "finis has taken this step as often as it may. " + advice
	}
	row("next", string(r.Ending.Next)+": "+advice)
	if a.State != supervisor.Idle {
		row("now", meanwhile(a))
	}
	s.out.table(t)
}

// meanwhile says what an agent with an open turn is doing.
func meanwhile(a *supervisor.Agent) string {
	switch a.State {
	case supervisor.NeedsInput:
		return "It needs a permission: `finis inspect " + a.ID + "` shows which, and `finis permit` answers."
	case supervisor.Waiting:
		return "It waits until " + when(a.Until, time.Now()) + "."
	}
	return "It is " + string(a.State) + ": `finis logs -f " + a.ID + "` follows it."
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

// turnAdvice is the next step after a turn, as a command where there is one.
func turnAdvice(e end.Ending, agent string) string {
	resume := "`finis resume " + agent + "`"
	switch {
	case e.Next == end.None:
		return e.Next.Advice()
	case e.Next == end.Continue:
		return resume + " asks it to go on."
	case e.Next == end.Compact:
		return resume + " compacts the conversation, if the agent can, and sends the prompt again."
	case e.Next == end.Wait && !e.ResetsAt.IsZero():
		return resume + " sends the prompt again at " + when(e.ResetsAt, time.Now()) + "."
	case e.Next == end.Wait, e.Next == end.Resend:
		return resume + " sends the prompt again."
	case e.Next != end.Fix:
		return "`finis logs " + agent + "` shows what happened."
	case e.Reason == end.Budget:
		return "Its budget, or an ancestor's, cannot cover the most that its next call may cost. `finis resume " + agent + " --budget USD` raises its own."
	case e.Reason == end.Refusal:
		return "Put it another way, with `finis send " + agent + "`."
	case e.Code == end.UnknownModel:
		return "Run it with a --model that `finis models` lists."
	}
	return remedy(e) + " Then " + resume + " tries again."
}
