package turn

// A Phase says how far a turn has come. It only ever moves down this list, and may skip some.
type Phase string

// The phases.
const (
	Queued   Phase = "queued"   // it waits for the turns before it, for its time or for a free slot
	Starting Phase = "starting" // the agent's process is being started
	Running  Phase = "running"  // the agent may have the prompt
	Settling Phase = "settling" // the agent is done; the cost of its last calls is awaited
	Checking Phase = "checking" // the check runs, and git counts what changed
	Ended    Phase = "ended"    // the verdict is final
)
