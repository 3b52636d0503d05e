package supervisor

import (
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/internal/agents/worktree"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// Limits on what a caller may bring.
const (
	MaxPrompt = 16 << 20 // bytes
	MaxQueued = 1000     // prompts for one agent
	MaxCheck  = 16 << 10 // bytes in the command of a check
)

// DefaultCheckTimeout is how long a check may run, unless [Spec.CheckTimeoutMS] says otherwise.
const DefaultCheckTimeout = 30 * time.Minute

// A State says what an agent is doing.
type State string

// The states.
const (
	Starting   State = "starting"
	Running    State = "running"
	NeedsInput State = "needs_input"
	Waiting    State = "waiting"
	Idle       State = "idle"
)

// A Spec says how an agent is run, for all its turns.
type Spec struct {
	// Name serves wherever the id does. In a list or an inspection, an agent that was given none
	// has one from its prompt.
	Name string `json:"name,omitzero"`
	// Kind is the agent that has the task. Given as "a,b", it is split into Kinds:
	// the agents that take the task over from one another at a usage limit.
	Kind  string   `json:"kind"`
	Kinds []string `json:"kinds,omitempty"`
	// Parent is the agent that starts this one. The child's mode may not be
	// looser, and it goes through the gateway if the parent does.
	Parent string     `json:"parent,omitzero"`
	Dir    string     `json:"cwd"`
	Model  string     `json:"model,omitzero"`
	Mode   agent.Mode `json:"mode"`
	// Budget covers the agent's life and its descendants, and implies Gateway.
	Gateway bool       `json:"gateway,omitzero"`
	Budget  *money.USD `json:"budget_usd,omitzero"`
	// Team is the team whose limits bind it and its descendants too. It implies Gateway.
	Team string `json:"team,omitzero"`
	// MaxTurns limits the model calls for each prompt, and TimeoutMS its time, with its automatic
	// steps. Behind the gateway, sub-agents' calls count where they look like the agent's own.
	MaxTurns  int   `json:"max_turns,omitzero"`
	TimeoutMS int64 `json:"timeout_ms,omitzero"`
	// Worktree moves the agent from Dir to the same place in a new git worktree.
	Worktree bool `json:"worktree,omitzero"`
	// Base is the revision at which the worktree starts, and Setup a shell command that makes it ready.
	Base  string `json:"base,omitzero"`
	Setup string `json:"setup,omitzero"`
	// Auto lets finis take each ending's next step, as [turn.Next] decides.
	Auto bool `json:"auto,omitzero"`
	// Check is a shell command that must pass for a turn to finish.
	Check          string `json:"check,omitzero"`
	CheckTimeoutMS int64  `json:"check_timeout_ms,omitzero"`
	// Effort is how hard the model thinks, in the agent's own words, and Args go on its command line.
	Effort string   `json:"effort,omitzero"`
	Args   []string `json:"args,omitempty"`
	// Session is the agent's own id for its conversation. One that is given was begun outside finis.
	Session string `json:"session,omitzero"`
	// Images are the absolute paths of files that go with the first prompt.
	Images []string `json:"images,omitempty"`
}

// An Agent is a conversation with a coding agent, with or without a process.
type Agent struct {
	ID    string `json:"id"`
	State State  `json:"state"`
	Spec
	Host     string             `json:"host"`
	Checkout *worktree.Worktree `json:"checkout,omitzero"`
	// Changes counts all of its work, as of its last turn to end. It is nil outside a git repository.
	Changes *worktree.Changes `json:"changes,omitzero"`
	// Conflicts names the agents whose work could not be merged with that, and
	// ConflictsWithBranch the branch that it started from, if the same holds for it.
	Conflicts           []string `json:"conflicts,omitempty"`
	ConflictsWithBranch string   `json:"conflicts_with_branch,omitzero"`
	MergedInto          string   `json:"merged_into,omitzero"`
	// Ending is that of the last turn to end, and Cost the sum of what is known.
	Ending *end.Ending `json:"ending,omitzero"`
	Cost   *money.USD  `json:"cost_usd"`
	// Step, LastCheck and LastLine belong to the turn that has Ending. LastLine ends its answer.
	Step      *Step       `json:"step,omitzero"`
	LastCheck *turn.Check `json:"last_check,omitzero"`
	LastLine  string      `json:"last_line,omitzero"`
	// Rewound is set if the agent was told to forget that turn.
	Rewound bool `json:"rewound,omitzero"`
	// Turn is the running turn, or else the last to end.
	Turn   string `json:"turn,omitzero"`
	Queued int    `json:"queued,omitzero"`
	// QueueHeld is set while the queued prompts wait for a turn that did not finish to be resumed.
	QueueHeld bool `json:"queue_held,omitzero"`
	// Until is when a waiting agent goes on, unless it waits ForChildren.
	Until       time.Time `json:"until,omitzero"`
	ForChildren bool      `json:"for_children,omitzero"`
	// Question is what an agent that needs input asks, if that is not a permission.
	Question string `json:"question,omitzero"`
	// Activity and Retrying are known only to the agent's own host.
	Activity  *Activity `json:"activity,omitzero"`
	Retrying  *Retrying `json:"retrying,omitzero"`
	CanRewind bool      `json:"can_rewind,omitzero"`
	// CanSteer says that a prompt can join its running turn, and that a denial can give a reason.
	CanSteer bool `json:"can_steer,omitzero"`
	// Attached is set while its own terminal interface is open. No turn begins meanwhile.
	Attached bool `json:"attached,omitzero"`
	// Held is set from a stop until the next prompt. Notices wait meanwhile.
	Held      bool      `json:"held,omitzero"`
	Archived  bool      `json:"archived,omitzero"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
	// Elsewhere says that Host is not the daemon that was asked, and HostDown that
	// it is not running, so that State is only the last known. Neither is stored.
	Elsewhere bool `json:"elsewhere,omitzero"`
	HostDown  bool `json:"host_down,omitzero"`
}

// An Activity is the oldest tool call that is still running, or the check.
type Activity struct {
	Tool string `json:"tool"`
	// Input is the beginning of the call's input.
	Input string    `json:"input,omitzero"`
	Since time.Time `json:"since"`
}

// Retrying says that the agent is itself trying a failed model call again.
type Retrying struct {
	Cause end.Ending `json:"cause"`
	Since time.Time  `json:"since"`
}

// A Step is what [Supervisor.Resume] would do after a turn, as [turn.Next] says.
type Step struct {
	Action turn.Action `json:"action"`
	// Label names a button that resumes. It is empty if pressing one could not help.
	Label  string `json:"label,omitzero"`
	Advice string `json:"advice"`
}

// A Turn is one prompt and all that the agent did about it.
type Turn struct {
	ID    string `json:"id"`
	Agent string `json:"agent"`
	// Kind is the agent that takes the turn.
	Kind  string     `json:"kind"`
	Phase turn.Phase `json:"phase"`
	// By is who sent the prompt.
	By string `json:"by,omitzero"`
	// Ending, Rule and Evidence are set together, once.
	Ending   *end.Ending  `json:"ending,omitzero"`
	Rule     turn.Rule    `json:"rule,omitzero"`
	Evidence []turn.Claim `json:"evidence,omitzero"`
	Step     *Step        `json:"step,omitzero"`
	// Check is nil if none ran. Touched lists the files that it names and the agent changed.
	Check   *turn.Check `json:"check,omitzero"`
	Touched []string    `json:"touched,omitempty"`
	// Changes is nil outside a git repository.
	Changes *worktree.Changes `json:"changes,omitzero"`
	// Usage and Cost sum the gateway's Calls, or else are the agent's own word.
	// Cost is nil when it is not wholly known.
	Usage llm.Usage  `json:"usage"`
	Cost  *money.USD `json:"cost_usd"`
	Calls int        `json:"calls,omitzero"`
	// Compact is set for a turn that compacts the conversation, and Rewound for
	// one that the agent was told to forget.
	Compact bool `json:"compact,omitzero"`
	Rewound bool `json:"rewound,omitzero"`
	// Rewindable is set if the conversation can be taken back to before it.
	Rewindable bool `json:"rewindable,omitzero"`
	// ForChildren is set for a turn that waits for the agent's children, and then tells it of them.
	ForChildren bool `json:"for_children,omitzero"`
	// ResumedAs is the turn in which finis takes this one's next step, or tells the agent
	// of children that were still at work. ResumesAt is its time, unless that is at once.
	ResumedAs string    `json:"resumed_as,omitzero"`
	ResumesAt time.Time `json:"resumes_at,omitzero"`
	// Capped is set if finis would take the next step, but has gone on as far as it may.
	Capped bool `json:"capped,omitzero"`
	// Notices are the children's turns and requests of which the agent was told.
	Notices []string `json:"notices,omitempty"`

	QueuedAt  time.Time `json:"queued_at"`
	NotBefore time.Time `json:"not_before,omitzero"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	// Offset is where the turn's prompt is in the transcript.
	Offset int64 `json:"offset"`
}

// A Result is a turn with the words that the transcript has on it.
type Result struct {
	Turn
	// Text is the agent's last message, and Detail its own word on a failure.
	Text   string `json:"text"`
	Detail string `json:"detail,omitzero"`
	// Advice is finis's word on how to mend a failure.
	Advice string `json:"advice,omitzero"`
	// CheckOutput is the end of what a failed check printed.
	CheckOutput string `json:"check_output,omitzero"`
}

// An Inspection is an agent with its turns, oldest first, and the
// requests that wait for an answer.
type Inspection struct {
	Agent
	Turns    []Turn    `json:"turns"`
	Requests []Request `json:"requests,omitzero"`
}

// A Request asks for permission, or has Questions. All but ID is the agent's text.
type Request struct {
	ID     string `json:"id"`
	Tool   string `json:"tool"`
	Detail string `json:"detail,omitzero"`
	// Always completes "from now on it may", if the request is always allowed.
	Always    string                    `json:"always,omitzero"`
	Questions []transcript.QuestionItem `json:"questions,omitempty"`
}

// A Prompt is a message for an agent.
type Prompt struct {
	Text string
	// By is who sends it: [end.Owner], a key's name, an agent's id or a schedule.
	By string
	// Replace ends the running or waiting turn, and goes before the queued ones.
	Replace bool
	// Now gives it to the running turn, without ending that. If none runs, it is queued.
	Now bool
	// Images are files' contents.
	Images [][]byte
	// Scheduled says that nobody is there. Such a prompt answers no question, and passes no held queue.
	Scheduled bool
	// With adds rows to the transaction that queues the turn. If it fails, nothing is queued.
	With func(*sqldb.Tx, Turn) error
	// Env is the environment of the sender's shell, if any. A new agent starts
	// from it, and a child from its parent's. It is not stored, so after a
	// restart the first prompt that brings one gives it back.
	Env []string
}

// An Event says that something changed. It holds no content: follow
// [Supervisor.Logs] for that.
type Event struct {
	Kind   EventKind   `json:"event"`
	Agent  string      `json:"agent"`
	State  State       `json:"state"`
	Turn   string      `json:"turn,omitzero"`
	Ending *end.Ending `json:"ending,omitzero"`
}

// An EventKind says what changed.
type EventKind string

// The kinds of event.
const (
	StateChanged    EventKind = "state"
	PermissionAsked EventKind = "needs_input"
	TurnEnded       EventKind = "turn_ended"
	AgentArchived   EventKind = "archived"
)

// Duration is how long a turn ran. It is zero for one that has not ended, or never began.
func (t Turn) Duration() time.Duration {
	if t.StartedAt.IsZero() || t.EndedAt.IsZero() {
		return 0
	}
	return t.EndedAt.Sub(t.StartedAt)
}
