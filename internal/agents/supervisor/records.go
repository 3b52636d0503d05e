package supervisor

import (
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/internal/agents/worktree"
	"github.com/finis/finis/internal/base/proc"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// The types in this file are what is stored. They hold no content, and their
// JSON names never change. view.go makes the API's types of them.

// An agentRecord is a row of agents.
type agentRecord struct {
	ID string `json:"id"`
	// Spec has no Budget, which is its key's, until that key is revoked.
	Spec
	Host     string             `json:"host"`
	Lineage  string             `json:"lineage"`
	KeyID    int64              `json:"key_id,omitzero"`
	Checkout *worktree.Worktree `json:"checkout,omitzero"`
	Cost     *money.USD         `json:"cost_usd"`
	// SetUp is set once the Spec's Setup has succeeded.
	SetUp bool        `json:"set_up,omitzero"`
	Work  *workRecord `json:"work,omitzero"`

	// These sum up its turns, so that a list need not read them.
	State       State       `json:"state"`
	Turn        string      `json:"turn,omitzero"`
	Queued      int         `json:"queued,omitzero"`
	Until       time.Time   `json:"until,omitzero"`
	ForChildren bool        `json:"for_children,omitzero"`
	Ending      *end.Ending `json:"ending,omitzero"`
	Last        lastTurn    `json:"last,omitzero"`

	// Places is the last place given to a turn.
	Places int64 `json:"places"`
	// QueueHeld keeps back all but the turns that go first, until one of those has finished.
	QueueHeld bool `json:"queue_held,omitzero"`
	// Held keeps notices back until the next prompt.
	Held bool `json:"held,omitzero"`
	// NoticeTurns counts the turns that no person asked for, since one last did.
	NoticeTurns int `json:"notice_turns,omitzero"`
	// MaybeTold lists the notices that were being handed over at a crash.
	MaybeTold []string `json:"maybe_told,omitempty"`
	Asks      []ask    `json:"asks,omitempty"`

	// Session is the conversation to resume, after Rewind if that is set.
	// Dropping lists the turns that Rewind is to drop.
	Session  string        `json:"session,omitzero"`
	Rewind   *agent.Rewind `json:"rewind,omitzero"`
	Dropping []string      `json:"dropping,omitempty"`
	// Adopted is set if the conversation has words that are in none of its turns.
	Adopted bool `json:"adopted,omitzero"`
	// TerminalLock is the file that is locked while the conversation is open in a terminal.
	TerminalLock string `json:"terminal_lock,omitzero"`
	// Since is the place of the turn in which the present kind took over, or zero.
	// Models has the model that each earlier kind used.
	Since  int64             `json:"since,omitzero"`
	Models map[string]string `json:"models,omitempty"`

	// Process and CheckProcess are what must be ended after a crash.
	Process      *proc.ID `json:"process,omitzero"`
	CheckProcess *proc.ID `json:"check_process,omitzero"`
	TokenHash    string   `json:"token_hash,omitzero"`

	Archived  bool      `json:"archived,omitzero"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// A lastTurn is what a list shows of the turn that has an agent's Ending.
type lastTurn struct {
	EndedAt time.Time   `json:"ended_at,omitzero"`
	Begun   bool        `json:"begun,omitzero"`
	Rewound bool        `json:"rewound,omitzero"`
	Capped  bool        `json:"capped,omitzero"`
	Check   *turn.Check `json:"check,omitzero"`
	// The last line of its answer lies between LineAt and EndAt in the transcript.
	LineAt int64 `json:"line_at,omitzero"`
	EndAt  int64 `json:"end_at,omitzero"`
}

// How much an agent needs a person, as the column attention has it.
const (
	rankAsking int64 = iota
	rankUnfinished
	rankWaiting
	rankWorking
	rankDone
)

func (r *agentRecord) attention() int64 {
	switch {
	case r.State == NeedsInput:
		return rankAsking
	case r.State == Waiting:
		return rankWaiting
	case r.State != Idle:
		return rankWorking
	case r.QueueHeld, r.Ending != nil && r.Ending.Next != end.None && !r.Last.Rewound:
		return rankUnfinished
	}
	return rankDone
}

// An ask is an open permission request or question, whose words are in the transcript.
type ask struct {
	ID       string `json:"id"`
	Offset   int64  `json:"offset"`
	Question bool   `json:"question,omitzero"`
	Plan     bool   `json:"plan,omitzero"`

	native    string // the adapter's id
	announced bool
}

// A turnRecord is a row of turns.
type turnRecord struct {
	ID    string     `json:"id"`
	Agent string     `json:"agent"`
	Place int64      `json:"place"`
	Phase turn.Phase `json:"phase"`
	// State has the verdict.
	State turn.State `json:"state,omitzero"`

	By        string `json:"by,omitzero"`
	Scheduled bool   `json:"scheduled,omitzero"`
	Compact   bool   `json:"compact,omitzero"`
	// Images go with its prompt, by their names in the agent's folder.
	Images []string `json:"images,omitempty"`
	// Step is set if the turn takes an earlier one's next step, and Tally if finis decided so.
	Step  turn.Action `json:"step,omitzero"`
	Tally turn.Tally  `json:"tally,omitzero"`
	// First lets it pass a queue that is held.
	First bool `json:"first,omitzero"`
	// ForChildren is set for a turn that waits for news of the agent's children,
	// and gets its prompt only when it begins.
	ForChildren bool `json:"for_children,omitzero"`
	// Kind is the agent that takes the turn. Until it begins, Kind and Model are set only if they change.
	Kind  string `json:"kind,omitzero"`
	Model string `json:"model,omitzero"`

	// Sent is set once the agent may have got the prompt.
	Sent bool   `json:"sent,omitzero"`
	Mark string `json:"mark,omitzero"`
	// Tells are the notices in its prompt. They become Notices once the agent has that.
	Tells   []string `json:"tells,omitempty"`
	Notices []string `json:"notices,omitempty"`
	// OutputLost is set if the transcript lacks some of what the agent wrote.
	OutputLost bool `json:"output_lost,omitzero"`

	Usage    llm.Usage  `json:"usage"`
	Cost     *money.USD `json:"cost_usd"`
	Calls    int        `json:"calls,omitzero"`
	Unpriced bool       `json:"unpriced,omitzero"`

	// Before and After are the checkout around the agent's work, if git could record it.
	Before  worktree.Snapshot `json:"before,omitzero"`
	After   worktree.Snapshot `json:"after,omitzero"`
	Changes *worktree.Changes `json:"changes,omitzero"`
	Check   *turn.Check       `json:"check,omitzero"`
	// Touched lists the words of the check that name a file which was changed for this prompt.
	Touched []string `json:"touched,omitempty"`

	// Final forbids an automatic step after it.
	Final     bool      `json:"final,omitzero"`
	ResumedAs string    `json:"resumed_as,omitzero"`
	ResumesAt time.Time `json:"resumes_at,omitzero"`
	Capped    bool      `json:"capped,omitzero"`
	Rewound   bool      `json:"rewound,omitzero"`

	QueuedAt  time.Time `json:"queued_at"`
	NotBefore time.Time `json:"not_before,omitzero"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`

	// In the transcript: its prompt, its last message and its check's output, which lie before EndAt.
	Offset  int64 `json:"offset"`
	TextAt  int64 `json:"text_at,omitzero"`
	CheckAt int64 `json:"check_at,omitzero"`
	EndAt   int64 `json:"end_at,omitzero"`
}

// upgrade completes a row that was stored before turns had phases.
func (t *turnRecord) upgrade() {
	if t.Phase != "" {
		return
	}
	t.First = t.automatic()
	switch {
	case !t.EndedAt.IsZero():
		t.Phase = turn.Ended
	case t.State.Verdict != nil:
		t.Phase = turn.Settling
	case t.Sent:
		t.Phase = turn.Running
	case t.started():
		t.Phase = turn.Starting
	default:
		t.Phase = turn.Queued
	}
}

// ending returns nil until the turn has ended.
func (t *turnRecord) ending() *end.Ending {
	if t.Phase != turn.Ended {
		return nil
	}
	return &t.State.Verdict.Ending
}

// started reports whether the turn ever left the queue.
func (t *turnRecord) started() bool { return !t.StartedAt.IsZero() }

// automatic reports whether finis takes this step by itself.
func (t *turnRecord) automatic() bool { return t.Tally != turn.Tally{} }

// active reports whether there is a turn t, and the agent is not yet done with it.
func (t *turnRecord) active() bool {
	return t != nil && (t.Phase == turn.Starting || t.Phase == turn.Running)
}

// outcome is for a turn that has ended.
func (t *turnRecord) outcome() turn.Outcome {
	return turn.Outcome{
		Agent: t.Agent, Ending: t.State.Verdict.Ending, EndedAt: t.EndedAt,
		Begun: t.State.Begun, Rewound: t.Rewound, ResumedAs: t.ResumedAs, Capped: t.Capped,
	}
}
