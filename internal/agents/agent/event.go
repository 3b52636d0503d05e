package agent

import (
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/proc"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// An Event is a fact about an agent: one of the types below. Text, titles,
// inputs, outputs and details are content, and reach only the transcript.
type Event interface{ event() }

type (
	// Text is the next piece of the agent's answer, never a repeat of one.
	Text struct{ Text string }

	// Reasoning is the next piece of the agent's thinking.
	Reasoning struct{ Text string }

	// A ToolCall has begun.
	ToolCall struct {
		ID, Name string
		// Input is JSON, or a line for people. Equal calls have equal inputs.
		Input string
		// Subagent is set if a sub-agent makes the call, and not the agent itself.
		Subagent bool
	}

	// A ToolResult ends the [ToolCall] with the same ID. Loops are told by equal
	// outputs, so leave out the timings and ids that the agent adds to them.
	ToolResult struct {
		ID, Output string
		// Failed is also set for a command that exits with a status other than 0.
		Failed bool
	}

	// Compacted says that the agent has replaced its history with a summary.
	Compacted struct{}

	// A Step is a model call of the agent's main loop, and is what a limit on
	// turns counts. Report it at the call's first sign, and not for a retry, a
	// title, a compaction or a sub-agent.
	Step struct{}

	// A Permission is a request that holds the turn until [Session.Permit].
	Permission struct {
		ID, Tool string
		// Detail is all that will happen if it is allowed: the whole command, the
		// whole change as a diff, or else the tool's whole input.
		Detail string
		// Command is set if all that will happen is this shell command, in the agent's folder.
		Command string
		// Files is set if all that will happen is a change to these files, by absolute path.
		Files []string
		// Always completes "from now on it may", and says what [AllowAlways] grants.
		// An adapter sets it to [AnyUseOf] a tool, or leaves it to be filled in.
		Always string
		// Plan is set if Detail is a plan. To allow it ends [ModePlan] for good, and grants nothing else.
		Plan bool
	}

	// A Question is the agent's own way of asking its user. It holds the turn
	// until [Answerer.Answer].
	Question struct {
		ID    string
		Items []QuestionItem
	}

	// Withdrawn says that the [Permission] or [Question] with that ID needs no answer now.
	Withdrawn struct{ ID string }

	// A Retry says that a model call failed, and that the agent will try again
	// after Wait (zero if it does not say). It is not an ending.
	Retry struct {
		Cause end.Ending
		Wait  time.Duration
	}

	// Usage is added to the turn's, so it must not be a running total. Cost is
	// nil, and Model empty, unless the agent gives one.
	Usage struct {
		Tokens llm.Usage
		Cost   *money.USD
		Model  string
	}

	// A Plan says how much of the agent's subscription is used. It has every
	// window that is known, and belongs to no turn: use [Host.Emit].
	Plan struct{ Windows []PlanWindow }

	// A Mark is what the adapter will need in a [Rewind] to find this turn.
	// Report it as early as possible; a later one replaces it.
	Mark struct{ Value string }

	// Ended is the agent's final report on a turn.
	Ended struct {
		// Ending needs Reason, and Native and reset times where there are any;
		// the rest is filled in. Native is a machine value, never a message. An
		// interrupted turn is [end.Provider], since an agent cannot know who
		// asked; one that it cannot account for is [end.Unknown].
		Ending end.Ending
		// Vague is set if the agent says the same for other causes, as with a
		// 429 that may be a rate limit or a spent plan, or a success that may be
		// a cut-off. [end.Error] and [end.Unknown] are always vague.
		Vague bool
		// Detail is the agent's own message, if any.
		Detail string
	}

	// A Conversation gives the id for [Options.Resume], whenever it is learnt or
	// changes. It belongs to no turn: use [Host.Emit].
	Conversation struct{ ID string }

	// A Notice is anything else worth keeping, such as a line that was not JSON.
	Notice struct{ Text string }

	// Spawned is the first event of a process. The [Host] reports it.
	Spawned struct{ ID proc.ID }

	// Exited is the last event of a process. The [Host] reports it, after
	// everything that the process wrote has been read.
	Exited struct {
		Exit   proc.Exit
		Stderr string
	}
)

// A QuestionItem is one thing that a [Question] asks. An answer need not be among the choices.
type QuestionItem struct {
	Text    string
	Choices []string
}

// A PlanWindow is one of a subscription's limits.
type PlanWindow struct {
	// Name is its length, as in "5h" and "week".
	Name string
	// Used runs from 0 to 1.
	Used float64
	// ResetsAt is zero if the agent does not say.
	ResetsAt time.Time
}

func (Compacted) event()    {}
func (Question) event()     {}
func (Plan) event()         {}
func (Text) event()         {}
func (Reasoning) event()    {}
func (ToolCall) event()     {}
func (ToolResult) event()   {}
func (Step) event()         {}
func (Permission) event()   {}
func (Withdrawn) event()    {}
func (Retry) event()        {}
func (Usage) event()        {}
func (Mark) event()         {}
func (Ended) event()        {}
func (Conversation) event() {}
func (Notice) event()       {}
func (Spawned) event()      {}
func (Exited) event()       {}
