// Package turn decides when an agent's turn must be halted and why it ended.
// It is pure: the supervisor feeds it facts and the time, stores the state,
// and then does what it is told.
package turn

import (
	"time"

	"github.com/finis/finis/end"
)

// Limits on an agent's own retries, which come on top of the gateway's.
const (
	// Patience is how long model calls may keep failing. It leaves room in 30
	// seconds for the gateway's retries of the first and last, and for a stop.
	Patience = 15 * time.Second
	// MaxFailures is how many model calls may fail one after another.
	MaxFailures = 8
	// breath is how long an agent gets to try again after a side call, such as
	// the compaction that may have cured the failure.
	breath = 5 * time.Second
)

// A State is what is known of a turn. Begin with the limits set. The exported
// fields are what must survive a crash; the rest matters only while it runs.
type State struct {
	// MaxSteps limits model calls that end on tool calls, and Deadline the time.
	// Zero is no limit.
	MaxSteps int       `json:"max_steps,omitzero"`
	Deadline time.Time `json:"deadline,omitzero"`

	// Intent is the first reason that finis had for halting the turn.
	Intent *Intent `json:"intent,omitzero"`
	// Main is the last call of the agent's main loop to end, and Side a side
	// call that failed after it.
	Main *Call `json:"main,omitzero"`
	Side *Call `json:"side,omitzero"`
	// Verdict is set once, when the turn ends.
	Verdict *Verdict `json:"verdict,omitzero"`

	watched   bool // the gateway has seen a main call
	steps     int
	tools     int       // running now
	mains     int       // in flight
	sides     int       // in flight
	answered  time.Time // when a main call last gave a whole answer
	failures  int
	failedAt  time.Time // of the last failure that counted
	giveUpAt  time.Time // zero unless calls are failing
	quietTill time.Time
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
	// ToolBegan and ToolEnded bracket a tool call or a permission request.
	ToolBegan struct{}
	// ToolEnded follows ToolBegan.
	ToolEnded struct{}
	// Retrying is the agent's word that it will repeat a failed call after Wait.
	Retrying struct {
		Cause end.Ending
		Wait  time.Duration
	}
	// CallBegan is a call at the gateway. Refuse it if the turn then has an Intent.
	CallBegan struct{ Side bool }
	// CallEnded follows each CallBegan.
	CallEnded struct {
		ID     string
		Side   bool
		Began  time.Time
		Ending end.Ending
	}
	// Tick is due at [State.Wake].
	Tick struct{}
)

func (Asked) input()     {}
func (Reported) input()  {}
func (Exited) input()    {}
func (Abandoned) input() {}
func (Stepped) input()   {}
func (ToolBegan) input() {}
func (ToolEnded) input() {}
func (Retrying) input()  {}
func (CallBegan) input() {}
func (CallEnded) input() {}
func (Tick) input()      {}

// An Action is what to do once the new state is committed.
type Action int

// The actions. A turn gets Halt at most once, and End exactly once.
const (
	None Action = iota
	Halt        // interrupt the agent, and end its process if that is ignored
	End         // the turn has its Verdict
)
