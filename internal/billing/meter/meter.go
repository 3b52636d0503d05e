// Package meter is the arithmetic of limits: what an account has used, and
// whether one more call fits. It reads no clock and no database.
package meter

import (
	"time"

	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/money"
)

// A Meter is what an account and all accounts under it have used. It counts
// every kind of period, so an account's period can change with nothing forgotten.
type Meter struct {
	Life             money.USD
	Day, Week, Month Window
	// Held is reserved for calls in flight, and InFlight counts those.
	Held     money.USD
	InFlight int64
	// Calls and Tokens are the minute's allowances.
	Calls, Tokens Bucket
	// SeenAt is the time that the meter was last advanced to, in Unix nanoseconds.
	SeenAt int64
}

// clockSlack is how far a clock may step back before the meter believes it. A
// smaller step, as between two replicas at midnight, must not reopen yesterday.
const clockSlack = 5 * time.Minute

// Advance brings m to now, and reports whether that changed a period or an
// allowance. Open holds carry over into a new period, and are charged to the one
// in which they settle, so spent + held never jumps.
func (m *Meter) Advance(now time.Time) (changed bool) {
	before := *m
	m.Day.advance(keys.Day, now)
	m.Week.advance(keys.Week, now)
	m.Month.advance(keys.Month, now)
	if back := m.SeenAt - now.UnixNano(); back > int64(clockSlack) {
		// The allowances refill at times of the wrong clock. Move those back with it.
		m.Calls -= Bucket(back)
		m.Tokens -= Bucket(back)
	}
	changed = *m != before
	m.SeenAt = now.UnixNano()
	return changed
}

// A Movement is a change to a meter.
type Movement struct {
	Charge   money.USD
	Held     money.USD // negative to release
	InFlight int64
}

// Move applies a movement. Nothing that was charged is ever given back.
func (m *Meter) Move(by Movement) {
	charge := max(by.Charge, 0)
	m.Life = m.Life.Add(charge)
	m.Day.Spent = m.Day.Spent.Add(charge)
	m.Week.Spent = m.Week.Spent.Add(charge)
	m.Month.Spent = m.Month.Spent.Add(charge)
	m.Held += by.Held
	// A hold that format 1 left open was counted on its own key alone.
	m.InFlight = max(m.InFlight+by.InFlight, 0)
}

// A Budget is an account's money in its current period. Spent and Held include its descendants'.
type Budget struct {
	// Limit is nil for an account with no budget.
	Limit *money.USD `json:"limit_usd"`
	// Spent is above Limit after a call that cost more than was held for it.
	Spent    money.USD `json:"spent_usd"`
	Held     money.USD `json:"held_usd"`
	ResetsAt time.Time `json:"resets_at,omitzero"`
}

// Left is what is neither spent nor held, and [money.Max] with no limit.
func (b Budget) Left() money.USD {
	if b.Limit == nil {
		return money.Max
	}
	return max(*b.Limit-b.Spent.Add(b.Held), 0)
}

// Budget returns m as the budget of a, whose meter it is.
func (m *Meter) Budget(a *keys.Account) Budget {
	b := Budget{Limit: a.Budget, Spent: m.Life, Held: m.Held}
	if w := m.window(a.Period); w != nil {
		b.Spent = w.Spent
		_, b.ResetsAt = a.Period.Span(time.UnixMilli(w.Start))
	}
	return b
}

// window is nil for a budget that never starts again.
func (m *Meter) window(p keys.Period) *Window {
	switch p {
	case keys.Day:
		return &m.Day
	case keys.Week:
		return &m.Week
	case keys.Month:
		return &m.Month
	}
	return nil
}

// A Window is what was spent in the present day, week or month. It remembers the
// period that it left last, in case the clock was wrong and returns there. Times are Unix milliseconds.
type Window struct {
	Start     int64
	Spent     money.USD
	LastStart int64
	LastSpent money.USD
}

func (w *Window) advance(p keys.Period, now time.Time) {
	startsAt, _ := p.Span(now)
	start := startsAt.UnixMilli()
	switch {
	case start > w.Start:
		w.goForward(p, start)
	case now.Add(clockSlack).UnixMilli() < w.Start:
		w.goBack(start)
	}
}

func (w *Window) goForward(p keys.Period, start int64) {
	_, next := p.Span(time.UnixMilli(w.Start))
	isLeap := start > next.UnixMilli()
	if isLeap && start == w.LastStart {
		// The clock had fallen into the past, and is right again. No period has really ended.
		*w = Window{Start: start, Spent: w.Spent}
		return
	}
	*w = Window{Start: start, LastStart: w.Start, LastSpent: w.Spent}
}

// goBack follows a clock that was set back. What was spent under the other clock
// was really spent now, so it stays.
func (w *Window) goBack(start int64) {
	if start == w.LastStart {
		*w = Window{Start: start, Spent: w.Spent.Add(w.LastSpent)}
		return
	}
	*w = Window{Start: start, Spent: w.Spent, LastStart: w.Start}
}
