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
	ID      ID          `json:"id"`
	KeyID   int64       `json:"-"`
	Key     string      `json:"key"`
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
	// Cost is nil when there is no price.
	Cost     *money.USD `json:"cost_usd"`
	Notes    llm.Notes  `json:"notes"`
	Attempts []Attempt  `json:"attempts"`

	key     *keys.Key // what Hold was given
	mayHold bool      // a Hold reached the database, and was not refused
	stalled bool      // a Hold found the database unwritable
	settled bool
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
	// StartedAt is not stored.
	StartedAt time.Time `json:"-"`
}

// A Refusal is the error with which a key's limits turn a call down.
type Refusal struct {
	Ending end.Ending
	// Left is the largest hold that the budgets had room for.
	Left money.USD
}

func (r *Refusal) Error() string { return r.Ending.Summary }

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

// shutDown turns the call as it was last held into the record of one whose
// process died. The provider may have billed all that was held.
func (c *Call) shutDown(h *hold) {
	c.Ending, c.Usage, c.Cost = end.New(end.Shutdown, end.FromFinis), llm.Usage{}, nil
	priced := h.amount > 0 || h.charged > 0
	if n := len(c.Attempts); n > 0 {
		last := &c.Attempts[n-1]
		last.Ending, last.Usage.Source = c.Ending, llm.Estimated
		if last.Cost != nil || h.amount > 0 {
			last.Cost = new(h.amount)
		}
	}
	for _, a := range c.Attempts {
		c.Usage, priced = c.Usage.Add(a.Usage), priced || a.Cost != nil
	}
	c.Usage.Source = llm.Estimated
	if priced {
		c.Cost = new(h.charged.Add(h.amount))
	}
}
