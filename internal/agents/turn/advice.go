package turn

import (
	"time"

	"github.com/finis/finis/end"
)

// NoticeLimit is [end.Ending.Param] for a parent that its children have woken as often as they may.
const NoticeLimit = "limits.notice_turns"

func label(step Step, o Outcome) string {
	e := o.Ending
	switch {
	case step.Action == Nothing, step.Automatic:
		return ""
	case e.Reason == end.Budget && e.Next == end.Fix:
		return "" // the budget must be raised, which a plain button does not do
	case step.Action == Repair:
		return "Send the failure back"
	case step.Compact:
		return "Compact and go on"
	case e.Next == end.Wait:
		return "Wait, then go on"
	case e.Next == end.Fix, e.Next == end.Inspect:
		return "Try again"
	case step.Action == GoOn:
		return "Continue"
	}
	return "Send again"
}

func advice(step Step, o Outcome) string {
	e := o.Ending
	resume := "`finis resume " + o.Agent + "`"
	switch {
	case o.ResumedAs != "" && e.Finished():
		return "Its children were still at work, so it goes on in " + o.ResumedAs + "."
	case o.ResumedAs != "":
		return "finis takes this step itself, in " + o.ResumedAs + "."
	case e.Next == end.None, o.Rewound:
		return end.None.Advice()
	case step.Action == Nothing:
		return "This agent cannot compact its conversation. `finis resume " + o.Agent +
			" --agent NAME` gives the task to a new one."
	case step.Automatic:
		return "finis " + describe(step, o) + "."
	case step.Capped:
		return "finis has gone on as far as it may. " + resume + " " + describe(step, o) + "."
	case e.Param == NoticeLimit:
		return "Its children have woken it as often as " + NoticeLimit + " allows. " + resume + " lets them again."
	case e.Reason == end.Stuck:
		return "`finis logs " + o.Agent + "` shows what it tried. Give it a hint with `finis send " + o.Agent + "`."
	case e.Code == end.OutputLost:
		return "`finis logs " + o.Agent + "` shows where the transcript was cut, and why. Then " + resume + " goes on."
	case e.Next == end.Inspect:
		return "`finis logs " + o.Agent + "` shows what happened."
	case e.Next != end.Fix:
		return resume + " " + describe(step, o) + "."
	case e.Reason == end.Budget:
		return "Its budget, or an ancestor's, cannot cover the most that its next call may cost. `finis resume " +
			o.Agent + " --budget USD` raises its own."
	case e.Reason == end.Refusal:
		return "Put it another way, with `finis send " + o.Agent + "`."
	case e.Code == end.UnknownModel:
		return "`finis resume " + o.Agent + " --model MODEL` tries again, with a model that `finis models` lists."
	}
	return remedy(e) + " Then " + resume + " tries again."
}

// describe completes a sentence whose subject takes the step.
func describe(step Step, o Outcome) string {
	var text string
	switch step.Action {
	case HandOver:
		text = "gives the task to " + step.To
	case Repair:
		text = "sends it the check's output"
	case GoOn:
		text = "asks it to go on"
	default:
		text = "sends the prompt again"
	}
	if step.Compact {
		text = "compacts the conversation and " + text
	}
	if !step.At.After(o.EndedAt) {
		return text
	}
	if step.At.Sub(o.EndedAt) >= 24*time.Hour {
		return text + " on " + step.At.Local().Format("Jan 2 at 15:04")
	}
	return text + " at " + step.At.Local().Format(time.TimeOnly)
}

// remedy says what must change before another try can work.
func remedy(e end.Ending) string {
	switch {
	case e.Code == end.UnpricedModel:
		return "Give the route a price in the configuration, or run `finis models update`."
	case e.Code == end.MissingParameter:
		return "Set max_output_tokens on the route."
	case e.Reason == end.UsageLimit:
		return "Add credit or raise the limit at the provider, or go on with another --agent or --model."
	case e.Reason == end.Auth && e.Source == end.FromProvider:
		return "Check the provider's key in the daemon's environment."
	case e.Param != "":
		return "The provider does not take the agent's " + e.Param + "; use another --model."
	}
	return e.Next.Advice()
}
