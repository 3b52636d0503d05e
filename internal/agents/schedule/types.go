package schedule

import (
	"cmp"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/money"
)

// Prefix begins a schedule's id.
const Prefix = "schedule_"

// Limits.
const (
	MaxSchedules = 1000 // on one host
	// KeptRuns is how many of a schedule's runs that started are kept, and as many that did not.
	KeptRuns = 100
	// Late is how long after its time a run counts as missed.
	Late = time.Minute
)

// Overlap says what becomes of a run while the one before it is still going.
type Overlap string

// The policies for overlaps.
const (
	SkipOverlap  Overlap = "skip"
	AllowOverlap Overlap = "allow"
)

// Missed says what becomes of runs that were due while finis was not running.
type Missed string

// The policies for missed runs.
const (
	CatchUpOnce Missed = "once"
	SkipMissed  Missed = "skip"
)

// Settings say when a schedule fires, and what it does then.
type Settings struct {
	Name string `json:"name,omitzero"`
	Timing
	Start   *supervisor.Spec `json:"start,omitzero" jsonschema:"The agent that each run starts."`
	To      string           `json:"to,omitzero" jsonschema:"The agent that each run prompts instead."`
	Overlap Overlap          `json:"overlap,omitzero" jsonschema:"skip (the default) or allow."`
	Missed  Missed           `json:"missed,omitzero" jsonschema:"once (the default) or skip."`
}

// A Schedule sends one prompt on a timetable.
type Schedule struct {
	ID string `json:"id"`
	Settings
	Host      string    `json:"host"`
	Paused    bool      `json:"paused"`
	NextAt    time.Time `json:"next_at,omitzero"`
	CreatedAt time.Time `json:"created_at"`
	LastRun   *Run      `json:"last_run,omitzero"`
}

// Label is the schedule's name, or its id if it has none.
func (s Schedule) Label() string { return cmp.Or(s.Name, s.ID) }

// An Inspection is a schedule with its runs, oldest first.
type Inspection struct {
	Schedule
	// Prompt is empty on another host.
	Prompt   string      `json:"prompt,omitzero"`
	Upcoming []time.Time `json:"upcoming,omitempty"`
	Runs     []Run       `json:"runs"`
}

// A Status says what became of a run.
type Status string

// The statuses. The first three have a turn.
const (
	Running    Status = "running"
	Ended      Status = "ended"
	Deleted    Status = "deleted" // with its agent
	Overlapped Status = "skipped"
	WasMissed  Status = "missed"
	NotStarted Status = "not_started"
)

// A Run is one firing.
type Run struct {
	Number  int64     `json:"number"`
	Status  Status    `json:"status"`
	DueAt   time.Time `json:"due_at"`
	FiredAt time.Time `json:"fired_at"`
	// Manual is set if a person asked for it.
	Manual bool `json:"manual,omitzero"`
	// MissedBefore counts the due times that passed unused since the run before.
	MissedBefore int64 `json:"missed_before,omitzero"`
	// Error says why it could not start.
	Error string `json:"error,omitzero"`

	Agent string `json:"agent,omitzero"`
	Turn  string `json:"turn,omitzero"`
	// Ending and Cost are read from the turn, and never stored here.
	Ending *end.Ending `json:"ending,omitzero"`
	Cost   *money.USD  `json:"cost_usd,omitzero"`
	// NeedsInput is set for a run whose agent waits for a person. It is not stored either.
	NeedsInput bool `json:"needs_input,omitzero"`
}
