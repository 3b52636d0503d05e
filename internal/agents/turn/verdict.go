package turn

import (
	"slices"
	"strconv"

	"github.com/finis/finis/end"
)

// A Verdict is a turn's ending, with every claim and the rule that chose.
type Verdict struct {
	Ending   end.Ending `json:"ending"`
	Rule     Rule       `json:"rule"`
	Evidence []Claim    `json:"evidence"`
}

// A Claim is what one witness said.
type Claim struct {
	Witness Witness `json:"witness"`
	// Ending is empty for git, which speaks only of what changed.
	Ending end.Ending `json:"ending,omitzero"`
	// Says is what the check or git found, in words.
	Says string `json:"says,omitzero"`
	// Call is the id of the call that the gateway speaks of.
	Call  string `json:"call,omitzero"`
	Side  bool   `json:"side,omitzero"`
	Vague bool   `json:"vague,omitzero"`
	Won   bool   `json:"won,omitzero"`
}

// A Witness is someone who may know why a turn ended.
type Witness string

// The witnesses.
const (
	Finis   Witness = "finis"
	Agent   Witness = "agent"
	Gateway Witness = "gateway"
	Checker Witness = "check"
	Git     Witness = "git"
)

// A Rule says why a claim won.
type Rule string

// The rules, in the order in which they are tried.
const (
	ByIntent  Rule = "intent"
	ByGaveUp  Rule = "gave_up"
	ByRefusal Rule = "gateway_refusal"
	ByCall    Rule = "last_call"
	ByReport  Rule = "agent_report"
	ByExit    Rule = "exit"
	ByDefault Rule = "no_report"
)

// The rules of a review, which may overrule a turn that the agent called finished.
const (
	ByCheck      Rule = "check"
	ByRepeats    Rule = "repeated_call"
	ByNoProgress Rule = "no_progress"
	ByLostOutput Rule = "output_lost"
	ByUnchecked  Rule = "unchecked"
)

// Explain returns the rule as a sentence.
func (r Rule) Explain() string {
	return map[Rule]string{
		ByIntent:  "finis halted the turn before the agent reported on it.",
		ByGaveUp:  "finis halted the turn because the agent kept retrying this failure.",
		ByRefusal: "The gateway refused the turn's last call.",
		ByCall:    "The gateway saw how the turn's last call ended, and the agent said less or otherwise.",
		ByReport:  "The agent's own report stands: nobody knew better.",
		ByExit:    "The agent's process ended without a report.",
		ByDefault: "The agent could not report on the turn.",

		ByCheck:      "The agent said that it was done, and its check says not.",
		ByRepeats:    "The turn ended on one tool call that failed again and again in the same way.",
		ByNoProgress: "The check still fails, and the last two rounds changed nothing.",
		ByLostOutput: "The agent said that it was done, but finis could not keep all that it wrote.",
		ByUnchecked:  "The agent said that it was done, and the turn was halted before its check could say.",
	}[r]
}

// judge weighs the claims once last, the input that ends the turn, is known.
func (s State) judge(last Input) *Verdict {
	var claims []*Claim
	add := func(c Claim) *Claim {
		claims = append(claims, &c)
		return &c
	}
	var intent, final, main, side *Claim
	if s.Intent != nil {
		intent = add(Claim{Witness: Finis, Ending: s.Intent.Ending})
	}
	var rule Rule
	var mainWins, sideWins bool
	switch in := last.(type) {
	case Reported:
		final = add(Claim{Witness: Agent, Ending: in.Ending.Fill(), Vague: in.Vague})
		rule = ByReport
		mainWins = s.Main.overrules(in)
		sideWins = s.Side != nil && in.Vague && !in.Ending.Finished()
	case Exited:
		e := end.Ending{Reason: end.Crashed, Source: end.FromFinis, Native: "exit_" + strconv.Itoa(in.Status)}
		if in.Status < 0 {
			e.Native = "signal"
		}
		final = add(Claim{Witness: Finis, Ending: e.Fill()})
		rule = ByExit
		// An agent that quits straight after a failed call has not crashed unexplained.
		quit := in.Status >= 0 && in.Status < 128
		mainWins = quit && s.mains+s.tools == 0 && s.Main != nil && failing(s.Main.Ending)
	case Abandoned:
		if intent == nil || intent.Ending.Reason != in.Ending.Reason {
			final = add(Claim{Witness: Finis, Ending: in.Ending.Fill()})
			rule = ByDefault
		}
	}
	if s.Main != nil {
		main = add(Claim{Witness: Gateway, Ending: s.Main.Ending, Call: s.Main.ID})
	}
	if s.Side != nil {
		side = add(Claim{Witness: Gateway, Ending: s.Side.Ending, Call: s.Side.ID, Side: true})
	}

	winner := final
	switch {
	case intent != nil && s.Intent.GaveUp:
		winner, rule = intent, ByGaveUp
	case intent != nil:
		winner, rule = intent, ByIntent
	case mainWins:
		winner, rule = main, callRule(main.Ending)
	case sideWins:
		winner, rule = side, callRule(side.Ending)
	}
	winner.Won = true
	v := &Verdict{Ending: winner.Ending.Fill(), Rule: rule}
	for _, c := range claims {
		v.Evidence = append(v.Evidence, *c)
	}
	return v
}

func callRule(e end.Ending) Rule {
	if e.Reason == end.Budget {
		return ByRefusal
	}
	return ByCall
}

// relayed are the failures that an agent only knows from the gateway's answer.
var relayed = []end.Reason{
	end.RateLimit, end.Overloaded, end.UsageLimit, end.Auth, end.InvalidRequest,
	end.Timeout, end.Unreachable, end.Disconnected,
}

// overrules reports whether the last main call says more than the agent does.
// It never turns a turn into a success, nor into a user's stop.
func (c *Call) overrules(r Reported) bool {
	if c == nil || c.Ending.Finished() || c.Ending.Reason == end.User {
		return false
	}
	said, seen := r.Ending.Reason, c.Ending.Reason
	switch {
	case r.Ending.Finished():
		return !c.Overlapped
	case seen == end.Budget, seen == said:
		return true
	case seen == end.Unknown, seen == end.Error:
		return said == end.Unknown
	}
	return r.Vague || seen.Group() == end.Failed && slices.Contains(relayed, said)
}
