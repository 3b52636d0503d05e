package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/meter"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

type (
	// A Refusal is the error with which an account's limits turn a call down.
	Refusal = meter.Refusal
	// A Budget is an account's money in its current period.
	Budget = meter.Budget
)

// A Hold is one call's claim on its key's limits, from before its first attempt
// until it is settled. It belongs to one goroutine at a time.
type Hold struct {
	ledger *Ledger
	key    *keys.Key
	call   *Call

	mayBeOpen bool // a reservation reached the database, and was not refused
	stalled   bool // a reservation found the database unwritable
	settled   bool
}

// NewHold returns the hold for a call by key, with nothing reserved. It must be
// settled whatever happens, since that is what gives the call its record.
func (l *Ledger) NewHold(key *keys.Key, c *Call) Hold {
	if c.ID == 0 {
		c.ID = l.NewID()
	}
	if c.StartedAt.IsZero() {
		c.StartedAt = l.writer.now()
	}
	c.KeyID, c.TeamPath = key.ID, key.TeamPath()
	if team := key.Team(); team != nil {
		c.Team = team.Name
	}
	return Hold{ledger: l, key: key, call: c}
}

// A Claim is what an attempt needs of its key's limits.
type Claim struct {
	// Amount is the most that the attempt can cost.
	Amount money.USD
	// Headroom must be free beside Amount in every budget, for other calls. It is not held.
	Headroom money.USD
	// Tokens is the call's estimated input, for limits on tokens a minute.
	Tokens int64
	Crash  CrashTerms
}

// CrashTerms price an attempt whose process dies. With none, it is charged all that was held.
type CrashTerms struct {
	// Usage is what does not grow with time, such as the input, and Cost what that costs with any fees.
	Usage llm.Usage
	Cost  money.USD
	// The provider is taken to write TokensPerSecond for CostPerSecond, up to MaxOutput if that is not zero.
	TokensPerSecond, MaxOutput int64
	CostPerSecond              money.USD
}

// Reserve holds claim for the last of the call's attempts, and returns once that
// is committed. A later reservation charges the attempts before the last, and
// takes the place of this one.
//
// The error is a [*Refusal] if a limit says no, and then nothing has changed. Any
// other error means that the database could not be written.
func (h *Hold) Reserve(claim Claim) error {
	if h.settled {
		return errSettled
	}
	claim.Amount = max(claim.Amount, 0)
	claim.Headroom = max(claim.Headroom, 0)
	claim.Tokens = max(claim.Tokens, 0)
	r := request{kind: reserve, key: h.key, claim: claim, cost: costOf(h.call.earlier())}
	b, place, err := h.ledger.queue.add(r, h.call)
	if err != nil {
		return err
	}
	<-b.done
	if b.err != nil {
		h.stalled = true
		h.mayBeOpen = h.mayBeOpen || b.sent.Load()
		return b.err
	}
	denial := b.denials[place]
	h.mayBeOpen = h.mayBeOpen || denial == nil
	return denial
}

// otherReplicasPoll is how often a waiting call asks again, since it does not hear of other replicas' settlements.
const otherReplicasPoll = 100 * time.Millisecond

// Await is [Hold.Reserve], but while only other calls' holds are in the way it
// waits for them. When ctx ends it returns the last refusal.
func (h *Hold) Await(ctx context.Context, claim Claim) error {
	for {
		released := h.ledger.queue.nextRelease() // asked for first, so that none is missed
		err := h.Reserve(claim)
		if refusal, ok := errors.AsType[*Refusal](err); !ok || refusal.Ending.Code != end.BudgetHeld {
			return err
		}
		select {
		case <-released:
		case <-time.After(otherReplicasPoll):
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return err
		}
	}
}

// Settle releases what is held, charges [Call.Charge] in full, and returns once
// the record is committed and readable. After an error from the database it
// goes on trying in the background, and the charge lands once. After
// [ErrTakenOver], only a cost above what the other replica charged has been added.
func (h *Hold) Settle() error {
	if h.settled {
		return errSettled
	}
	h.settled = true
	r := request{kind: settlement, key: h.key, cost: h.call.Charge(), mayBeOpen: h.mayBeOpen}
	r.tokensUsed = tokensOf(h.call.Usage)
	b, place, err := h.ledger.queue.add(r, h.call)
	if err != nil {
		return err
	}
	var giveUp <-chan time.Time
	if h.stalled { // its caller has waited once already
		giveUp = time.After(commitTimeout / 20)
	}
	select {
	case <-b.done:
	case <-giveUp:
		return errStalled
	}
	if b.err != nil {
		return b.err
	}
	return b.denials[place]
}

func tokensOf(u llm.Usage) int64 {
	return counted(u.Input) + counted(u.CacheRead) + counted(u.CacheWrite) + counted(u.Output)
}

// OverrideEnding sees to it that a call whose [Hold.Settle] failed is recorded
// with the ending that its caller got. Its attempts and its cost stay.
func (h *Hold) OverrideEnding(e end.Ending) {
	h.call.Ending = e
	if len(h.call.Attempts) == 0 && !h.mayBeOpen { // it had no answer, and nobody else can have ended it
		return
	}
	h.ledger.queue.override(h.call)
}

// Precheck returns the refusal that any call by key is sure to get if it needs at
// least so much, or nil. It looks only at what this replica last saw, so that a call
// can be turned down before its body is read. It changes nothing.
func (l *Ledger) Precheck(key *keys.Key, least money.USD) *Refusal {
	now := l.writer.now()
	meters := meter.Set{}
	for a := key; a != nil; a = a.Above() {
		m, _ := l.writer.known.get(a.ID)
		m.Advance(now)
		// Calls that were in flight then may have ended on another replica since.
		m.Held, m.InFlight = 0, 0
		meters[a.ID] = &m
	}
	return meters.Check(key, meter.Request{Amount: least, IsNewCall: true}, now)
}
