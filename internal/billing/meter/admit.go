package meter

import (
	"fmt"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/money"
)

// A Set has meters by their accounts' IDs. Its methods need those of the key and
// of all its ancestors, advanced to the present.
type Set map[int64]*Meter

// A Request asks for a hold.
type Request struct {
	// Amount is to be held, and Headroom must be free beside it.
	Amount, Headroom money.USD
	// IsNewCall is set for a call's first hold, which also counts against the limits on rates.
	IsNewCall bool
	// Tokens is a new call's estimated input.
	Tokens int64
	// A later hold takes the place of Replaces, and is charged Charge for the attempt that has ended.
	Replaces, Charge money.USD
}

// A Refusal is the error with which an account's limits turn a call down.
type Refusal struct {
	Ending end.Ending
	// Account is the key, team or parent agent that refused, and Budget its money.
	Account *keys.Account
	Budget  Budget
	// Left is the largest hold that every budget has room for now, and Unspent the
	// largest once other calls' holds are gone. Only a refusal for a budget has them.
	Left, Unspent money.USD
}

// Error names the limit and the account that has it.
func (r *Refusal) Error() string {
	who := r.Account.Label()
	switch limit := r.Ending.Limit; {
	case r.Ending.Code == end.TooManyCalls:
		return fmt.Sprintf("%s may have %d calls at once", who, limit)
	case r.Ending.Code == end.RequestsPerMinute:
		return fmt.Sprintf("%s may make %d calls a minute", who, limit)
	case r.Ending.Code == end.TokensPerMinute && r.Ending.Next == end.Fix:
		return fmt.Sprintf("%s may use %d tokens a minute, and this call's input alone is more; "+
			"shorten it, or raise --tpm", who, limit)
	case r.Ending.Code == end.TokensPerMinute:
		return fmt.Sprintf("%s may use %d tokens a minute", who, limit)
	}
	return fmt.Sprintf("%s has %s left of %s", who, r.Budget.Left().Display(), r.Budget.Limit.Display())
}

// Admit grants r on key's meter and those above it, or refuses it and changes nothing.
func (s Set) Admit(key *keys.Key, r Request, now time.Time) *Refusal {
	if refusal := s.Check(key, r, now); refusal != nil {
		return refusal
	}
	for a := key; a != nil; a = a.Above() {
		m := s[a.ID]
		m.Move(Movement{Charge: r.Charge, Held: r.Amount - r.Replaces})
		if r.IsNewCall {
			m.InFlight++
			m.Calls = m.Calls.Take(1, a.RPM, now)
			m.Tokens = m.Tokens.Take(r.Tokens, a.TPM, now)
		}
	}
	return nil
}

// Settle applies the end of a call to key's meter and those above it. tokens is
// how many more it used than it was admitted on, or fewer if negative.
func (s Set) Settle(key *keys.Key, by Movement, tokens int64, now time.Time) {
	for a := key; a != nil; a = a.Above() {
		m := s[a.ID]
		m.Move(by)
		m.Tokens = m.Tokens.Take(tokens, a.TPM, now)
	}
}

// Check returns the refusal that r would get, or nil.
func (s Set) Check(key *keys.Key, r Request, now time.Time) *Refusal {
	overBudget := s.checkBudgets(key, r)
	if !r.IsNewCall || overBudget != nil && overBudget.Ending.Code == end.BudgetSpent {
		return overBudget
	}
	// Waiting for other calls' holds is of no use to a call that a rate then refuses.
	if tooFast := s.checkRates(key, r.Tokens, now); tooFast != nil {
		return tooFast
	}
	return overBudget
}

func (s Set) checkBudgets(key *keys.Key, r Request) *Refusal {
	var (
		needed = r.Amount.Add(r.Headroom)
		// The least of each among the budgets, and whose that is. They are below zero after a cost above its hold.
		unspent, free           = money.Max, money.Max
		leastUnspent, leastFree *keys.Account
		// Waiting helps only if every budget that is short starts again, with enough.
		resetsAt  time.Time
		neverFits bool
	)
	for a := key; a != nil; a = a.Above() {
		if a.Budget == nil {
			continue
		}
		b := s[a.ID].Budget(a)
		itsUnspent := max(*b.Limit-b.Spent.Add(r.Charge), -1)
		itsFree := itsUnspent - (b.Held - r.Replaces)
		if itsUnspent < unspent {
			unspent, leastUnspent = itsUnspent, a
		}
		if itsFree < free {
			free, leastFree = itsFree, a
		}
		if needed > itsUnspent {
			neverFits = neverFits || b.ResetsAt.IsZero() || needed > *b.Limit
			if b.ResetsAt.After(resetsAt) {
				resetsAt = b.ResetsAt
			}
		}
	}
	if needed <= min(free, unspent) {
		return nil
	}
	ending := end.Ending{Reason: end.Budget, Source: end.FromFinis, Code: end.BudgetHeld}
	account := leastFree
	if needed > unspent {
		ending.Code, account = end.BudgetSpent, leastUnspent
		if !neverFits {
			ending.ResetsAt = resetsAt
		}
	}
	return &Refusal{
		Ending: ending.Fill(), Account: account, Budget: s[account.ID].Budget(account),
		Left: max(free, 0), Unspent: max(unspent, 0),
	}
}

// checkRates refuses with the limit that takes the longest to allow the call, so that one wait is enough.
func (s Set) checkRates(key *keys.Key, tokens int64, now time.Time) *Refusal {
	var refusal *Refusal
	var longest time.Duration
	refuse := func(a *keys.Account, code end.Code, limit int, wait time.Duration) {
		if refusal != nil && wait <= longest {
			return
		}
		ending := end.Ending{Reason: end.RateLimit, Source: end.FromFinis, Code: code, Limit: int64(limit)}
		ending.RetryAfterMS = (wait + time.Millisecond - 1).Milliseconds()
		refusal = &Refusal{Ending: ending.Fill(), Account: a, Budget: s[a.ID].Budget(a)}
		longest = wait
	}
	for a := key; a != nil; a = a.Above() {
		m := s[a.ID]
		if a.TPM > 0 && tokens > int64(a.TPM) { // no wait is long enough
			refusal = nil
			refuse(a, end.TokensPerMinute, a.TPM, 0)
			refusal.Ending.Next = end.Fix
			return refusal
		}
		if a.Concurrent > 0 && m.InFlight >= int64(a.Concurrent) {
			refuse(a, end.TooManyCalls, a.Concurrent, 0)
		}
		if wait := m.Calls.wait(1, a.RPM, now); wait > 0 {
			refuse(a, end.RequestsPerMinute, a.RPM, wait)
		}
		if wait := m.Tokens.wait(tokens, a.TPM, now); wait > 0 {
			refuse(a, end.TokensPerMinute, a.TPM, wait)
		}
	}
	return refusal
}
