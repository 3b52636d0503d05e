package end

import "slices"

// A Reason says why a call or a turn stopped. The set is open: a Reason that
// this version does not know belongs to [GroupUnknown].
type Reason string

// The reasons, by group.
const (
	EndTurn      Reason = "end_turn"      // the model or agent was done
	StopSequence Reason = "stop_sequence" // one of the caller's stop sequences matched
	ToolUse      Reason = "tool_use"      // a call ended on whole tool calls

	MaxTokens Reason = "max_tokens" // the output ceiling was reached
	MaxTurns  Reason = "max_turns"  // a step or tool-call limit was reached
	Paused    Reason = "paused"     // the provider asks to be called again
	Refusal   Reason = "refusal"    // the model or a content filter declined

	User     Reason = "user"     // the caller hung up, or someone ran stop
	Replace  Reason = "replace"  // ended for a new prompt
	Rewind   Reason = "rewind"   // ended to go back
	Reload   Reason = "reload"   // finis reloaded the agent
	Shutdown Reason = "shutdown" // finis stopped or crashed
	Provider Reason = "provider" // the agent stopped itself unasked

	RateLimit      Reason = "rate_limit"      // too many requests for now
	Overloaded     Reason = "overloaded"      // the provider has no capacity for now
	UsageLimit     Reason = "usage_limit"     // a plan, quota or credit is used up
	Budget         Reason = "budget"          // a finis budget refused
	ContextWindow  Reason = "context_window"  // the conversation no longer fits
	Auth           Reason = "auth"            // a credential must change
	InvalidRequest Reason = "invalid_request" // the request must change
	Timeout        Reason = "timeout"         // too slow
	Unreachable    Reason = "unreachable"     // no connection
	Disconnected   Reason = "disconnected"    // the answer broke off
	Crashed        Reason = "crashed"         // the agent's process died
	FailedCheck    Reason = "check_failed"    // the work was said to be done, and its check says not
	Stuck          Reason = "stuck"           // the agent was getting nowhere
	Error          Reason = "error"           // any other failure

	Unknown Reason = "unknown" // no reason was given, or one never seen
)

// A Group gathers reasons that callers treat alike. Only [Finished] is success.
type Group string

// The groups.
const (
	Finished     Group = "finished"
	CutOff       Group = "cut_off"
	Stopped      Group = "stopped"
	Failed       Group = "failed"
	GroupUnknown Group = "unknown"
)

// A Step is what to do after an ending.
type Step string

// The steps.
const (
	None     Step = "none"
	Continue Step = "continue"
	Fix      Step = "fix"
	Resend   Step = "resend"
	Wait     Step = "wait"
	Compact  Step = "compact"
	Inspect  Step = "inspect"
)

type entry struct {
	reason  Reason
	group   Group
	next    Step
	summary string
}

var vocabulary = []entry{
	{EndTurn, Finished, None, "Finished"},
	{StopSequence, Finished, None, "Finished at a stop sequence"},
	{ToolUse, Finished, None, "Finished with tool calls"},
	{MaxTokens, CutOff, Continue, "Cut off at max tokens"},
	{MaxTurns, CutOff, Continue, "Cut off at max turns"},
	{Paused, CutOff, Continue, "Paused by the provider"},
	{Refusal, CutOff, Fix, "Refused by the model or a filter"},
	{User, Stopped, None, "Stopped by you"},
	{Replace, Stopped, None, "Stopped: replaced by a new prompt"},
	{Rewind, Stopped, None, "Stopped: rewound"},
	{Reload, Stopped, Resend, "Stopped: agent reloaded"},
	{Shutdown, Stopped, Resend, "Stopped: daemon restarted"},
	{Provider, Stopped, Resend, "Stopped by the agent itself"},
	{RateLimit, Failed, Wait, "Rate limited"},
	{Overloaded, Failed, Wait, "Provider overloaded"},
	{UsageLimit, Failed, Fix, "Usage limit"},
	{Budget, Failed, Fix, "Not enough budget"},
	{ContextWindow, Failed, Compact, "Context window full"},
	{Auth, Failed, Fix, "Credential rejected"},
	{InvalidRequest, Failed, Fix, "Invalid request"},
	{Timeout, Failed, Resend, "Timed out"},
	{Unreachable, Failed, Resend, "Provider unreachable"},
	{Disconnected, Failed, Resend, "The answer broke off"},
	{Crashed, Failed, Resend, "The agent crashed"},
	{FailedCheck, Failed, Continue, "Check failed"},
	{Stuck, Failed, Inspect, "Stuck"},
	{Error, Failed, Inspect, "Failed"},
	{Unknown, GroupUnknown, Inspect, "Ended for an unknown reason"},
}

func (r Reason) entry() entry {
	for _, e := range vocabulary {
		if e.reason == r {
			return e
		}
	}
	return vocabulary[len(vocabulary)-1]
}

// Reasons lists every reason, group by group.
func Reasons() []Reason {
	all := make([]Reason, len(vocabulary))
	for i, e := range vocabulary {
		all[i] = e.reason
	}
	return all
}

// Groups lists every group.
func Groups() []Group { return []Group{Finished, CutOff, Stopped, Failed, GroupUnknown} }

// Known reports whether r is in this version's vocabulary.
func (r Reason) Known() bool { return r.entry().reason == r }

// Group returns the group that r belongs to.
func (r Reason) Group() Group { return r.entry().group }

// Reasons lists the reasons in g.
func (g Group) Reasons() []Reason {
	return slices.DeleteFunc(Reasons(), func(r Reason) bool { return r.Group() != g })
}

// ExitStatus is the status with which a command reports an ending in g.
func (g Group) ExitStatus() int {
	switch g {
	case Finished:
		return 0
	case CutOff:
		return 3
	case Stopped:
		return 4
	case Failed:
		return 5
	default:
		return 6
	}
}
