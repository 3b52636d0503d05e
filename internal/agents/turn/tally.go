package turn

import "time"

// A Tally counts what one prompt has used, over the turns that finis took for it by itself.
type Tally struct {
	Continues   int `json:"continues,omitzero"`
	Waits       int `json:"waits,omitzero"`
	Resends     int `json:"resends,omitzero"`
	Outages     int `json:"outages,omitzero"`
	Restarts    int `json:"restarts,omitzero"`
	Compactions int `json:"compactions,omitzero"`
	Checks      int `json:"checks,omitzero"`
	HandOvers   int `json:"hand_overs,omitzero"`

	// Steps and RanMS count model calls, and time in turns, against the user's limits.
	Steps int   `json:"steps,omitzero"`
	RanMS int64 `json:"ran_ms,omitzero"`
	// Unanswered counts the tries in the present outage.
	Unanswered int `json:"unanswered,omitzero"`
	// A round lasts from a failed check to the next check. Changed is set if the
	// present one has changed a file, and IdleRounds counts those before it that did not.
	Changed    bool `json:"changed,omitzero"`
	IdleRounds int  `json:"idle_rounds,omitzero"`
}

// After adds what a turn used. changed should be true where that is not known.
func (t Tally) After(s State, ran time.Duration, changed bool) Tally {
	t.Steps += s.Steps
	t.RanMS += ran.Milliseconds()
	t.Changed = t.Changed || changed
	if s.Begun {
		t.Unanswered = 0
	}
	return t
}

// Ran is the time that the prompt's turns have taken, without the waits between them.
func (t Tally) Ran() time.Duration { return time.Duration(t.RanMS) * time.Millisecond }

// idleRounds counts the rounds in a row that changed nothing, the present one included.
func (t Tally) idleRounds() int {
	if t.Checks == 0 || t.Changed {
		return 0
	}
	return t.IdleRounds + 1
}
