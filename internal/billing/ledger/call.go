package ledger

import (
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// A Call is the record of one call. It holds no prompt, answer or secret.
type Call struct {
	ID    ID     `json:"id"`
	KeyID int64  `json:"-"`
	Key   string `json:"key"`
	// Team is the nearest team above the key when the call began, and TeamPath all of them.
	Team     string        `json:"team,omitzero"`
	TeamPath keys.TeamPath `json:"-"`
	// User, Session and Tags are what the request said of itself.
	User    string `json:"user,omitzero"`
	Session string `json:"session,omitzero"`
	Tags    Tags   `json:"tags,omitempty"`

	Model   string      `json:"model"`
	Dialect llm.Dialect `json:"dialect"`
	// Op is empty for generation, "count" or "embed".
	Op     string `json:"op,omitzero"`
	Stream bool   `json:"stream,omitzero"`
	Agent  string `json:"agent,omitzero"`
	Turn   string `json:"turn,omitzero"`
	// Side is set for a call that is not part of its agent's main loop.
	Side bool `json:"side,omitzero"`
	// TraceParent and TraceState are the caller's W3C headers, unchecked. They are not stored.
	TraceParent, TraceState string `json:"-"`

	// StartedAt is kept to the millisecond.
	StartedAt    time.Time `json:"started_at"`
	DurationMS   int64     `json:"duration_ms"`
	FirstTokenMS int64     `json:"first_token_ms,omitzero"`

	Ending end.Ending `json:"ending"`
	Usage  llm.Usage  `json:"usage"`
	// Cost is nil when an attempt has no price.
	Cost     *money.USD `json:"cost_usd"`
	Notes    llm.Notes  `json:"notes"`
	Attempts []Attempt  `json:"attempts"`
}

// An Attempt is one request to a provider.
type Attempt struct {
	Provider   string     `json:"provider"`
	Model      string     `json:"model"`
	Status     int        `json:"status,omitzero"`
	DurationMS int64      `json:"duration_ms"`
	Ending     end.Ending `json:"ending"`
	Usage      llm.Usage  `json:"usage"`
	Cost       *money.USD `json:"cost_usd"`
	// RequestID is the provider's name for the request, which its support asks for.
	RequestID string `json:"request_id,omitzero"`
	// CacheSaved is how much more the attempt would have cost with nothing cached.
	// It is negative if writing to the cache cost more than reading from it saved.
	CacheSaved money.USD `json:"cache_saved_usd,omitzero"`
	// StartedAt is not stored.
	StartedAt time.Time `json:"-"`
}

// Charge is what the call takes from budgets: its cost, or if that is unknown the part that is known.
func (c *Call) Charge() money.USD {
	if c.Cost == nil {
		return costOf(c.Attempts)
	}
	return amount(c.Cost)
}

// Within reports whether the call counted against the team with this ID.
func (c *Call) Within(team int64) bool { return c.TeamPath.Has(team) }

// amount is what a cost charges.
func amount(cost *money.USD) money.USD {
	if cost == nil {
		return 0
	}
	return max(*cost, 0)
}

// earlier returns the attempts before the pending one.
func (c *Call) earlier() []Attempt { return c.Attempts[:max(len(c.Attempts)-1, 0)] }

func costOf(attempts []Attempt) (sum money.USD) {
	for i := range attempts {
		sum = sum.Add(amount(attempts[i].Cost))
	}
	return sum
}
