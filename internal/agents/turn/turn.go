// Package turn decides when an agent's turn must be halted, why it ended, and
// what comes next. It is pure: the supervisor feeds it facts and the time,
// stores the state, and then does what it is told.
//
// [State.Apply] takes facts until there is a verdict. [State.Review] weighs that
// against the work itself, and [Next] gives the step that follows.
package turn

import (
	"time"

	"github.com/finis/finis/end"
)

// Limits on an agent's retries behind the gateway, which has retried already.
const (
	// RetryWindow is how long model calls may keep failing. It leaves room in 30
	// seconds for the gateway's retries of the first and last, and for a stop.
	RetryWindow = 15 * time.Second
	// MaxRetryAfter is the longest delay, named by a provider, that is added to RetryWindow.
	MaxRetryAfter = time.Minute
	// MaxFailures is how many model calls may fail one after another.
	MaxFailures = 8
	// MaxSideFailures is how many side calls may fail with no call succeeding between them.
	MaxSideFailures = 25
	// sideCallGrace is how long an agent gets to try again after a side call, such
	// as the compaction that may have cured the failure.
	sideCallGrace = 5 * time.Second
)

// MaxOwnWait is the longest single pause that an agent on its own login may sit
// out inside a turn. For a longer one the turn ends, so that its reason shows.
const MaxOwnWait = 10 * time.Minute

// Limits on a tool call that fails again and again, with the same input and output.
const (
	// StuckRepeats makes a turn that ends on them stuck.
	StuckRepeats = 10
	// HaltRepeats interrupts a running turn. It is higher, since polling can be healthy.
	HaltRepeats = 50
)

// A State is what is known of a turn. Begin with the limits set. The fields that
// are stored are what must survive a crash; the rest matters only while it runs.
type State struct {
	// MaxSteps limits model calls, of which the turns before this one have made
	// StepsBefore. Deadline limits the time. Zero is no limit.
	MaxSteps    int       `json:"max_steps,omitzero"`
	StepsBefore int       `json:"-"`
	Deadline    time.Time `json:"deadline,omitzero"`
	// OwnRetries is how long the agent may retry a passing failure by itself. It is
	// zero behind the gateway.
	OwnRetries time.Duration `json:"-"`

	// Begun is set once the agent has acted on the prompt, which must then not come again.
	Begun bool `json:"begun,omitzero"`
	// Steps counts the model calls of its main loop that were answered.
	Steps int `json:"steps,omitzero"`
	// Repeats counts the equal failing tool calls with which the turn ends so far.
	Repeats int `json:"repeats,omitzero"`
	// Intent is the first reason that finis had for halting the turn.
	Intent *Intent `json:"intent,omitzero"`
	// Main is the last call of the agent's main loop to end, and Side a side
	// call that failed after it.
	Main *Call `json:"main,omitzero"`
	Side *Call `json:"side,omitzero"`
	// Verdict is set when the agent is done. Only [State.Review] may change it.
	Verdict *Verdict `json:"verdict,omitzero"`

	watched    bool      // the gateway has seen a main call
	rounds     int       // the steps after which the agent had to call again
	tools      int       // running now
	retried    bool      // Main is a call that the gateway has retried in vain
	lastTool   uint64    // the digest that Repeats counts
	mains      int       // in flight
	hasTools   bool      // a main call has offered tools
	sides      int       // in flight
	answered   time.Time // when a main call last gave a whole answer
	failures   streak
	sideFails  streak
	giveUpAt   time.Time // zero unless calls are failing
	quietUntil time.Time
}

// A streak counts failures that follow one another.
type streak struct {
	count int
	last  time.Time
}

// An Intent is finis's own reason for halting a turn.
type Intent struct {
	Ending end.Ending `json:"ending"`
	// GaveUp is set if the agent would not stop retrying the failure in Ending.
	GaveUp bool `json:"gave_up,omitzero"`
}

// A Call is a model call as the gateway saw it.
type Call struct {
	ID     string     `json:"id"`
	Ending end.Ending `json:"ending"`
	// Overlapped is set if another call gave a whole answer while this one ran,
	// so that one of them was a sub-agent's.
	Overlapped bool `json:"overlapped,omitzero"`
}

// An Input is one of the facts below.
type Input interface{ input() }

type (
	// Asked is a command to halt the turn.
	Asked struct{ Ending end.Ending }
	// Reported is the agent's final report.
	Reported struct {
		Ending end.Ending
		Vague  bool
	}
	// Exited is the death of the agent's process. Status is -1 after a signal.
	Exited struct{ Status int }
	// Abandoned says that no report will come, as when the agent never started
	// or finis crashed. Ending holds unless finis had already halted the turn.
	Abandoned struct{ Ending end.Ending }
	// Stepped is the agent's word that a model call began.
	Stepped struct{}
	// Spoke says that the agent wrote a piece of its answer or of its thinking.
	Spoke struct{}
	// ToolBegan and ToolEnded bracket a tool call, or a request to a person.
	ToolBegan struct{}
	// ToolEnded follows ToolBegan. Digest stands for a call's name, input and
	// output together, and is zero for a request.
	ToolEnded struct {
		Failed bool
		Digest uint64
	}
	// Retrying is the agent's word that it will repeat a failed call after Wait.
	Retrying struct {
		Cause end.Ending
		Wait  time.Duration
	}
	// CallBegan is a call at the gateway. Refuse it if the turn then has an Intent.
	CallBegan struct {
		Side bool
		// Toolless is set for a call that is taken for a main one only because none has offered tools yet.
		Toolless bool
	}
	// CallEnded follows each CallBegan.
	CallEnded struct {
		ID       string
		Side     bool
		Toolless bool
		Began    time.Time
		Ending   end.Ending
		// Retried is set if the gateway made several attempts, and none had an answer.
		Retried bool
	}
	// Tick is due at [State.Wake].
	Tick struct{}
)

func (Asked) input()     {}
func (Reported) input()  {}
func (Exited) input()    {}
func (Abandoned) input() {}
func (Stepped) input()   {}
func (Spoke) input()     {}
func (ToolBegan) input() {}
func (ToolEnded) input() {}
func (Retrying) input()  {}
func (CallBegan) input() {}
func (CallEnded) input() {}
func (Tick) input()      {}

// An Effect is what to do once the new state is committed.
type Effect int

// The effects. A turn gets Halt at most once, and End exactly once.
const (
	NoEffect Effect = iota
	Halt            // interrupt the agent, and end its process if that is ignored
	End             // the turn has its Verdict
)
