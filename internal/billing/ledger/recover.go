package ledger

import (
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/meter"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// crashGrace is how long a provider is taken to go on after a replica's last sign of life.
const crashGrace = 30 * time.Second

// recoverReplica flushes a replica's journal, with its open holds ended as
// shutdown, and removes the replica. The caller has its row locked.
func (w *writer) recoverReplica(tx *sqldb.Tx, replica int64) error {
	var aliveAt int64
	if err := tx.Query("SELECT alive_at FROM replicas WHERE id = ?", replica).Scan(&aliveAt); err != nil {
		return err
	}
	journal, err := replayJournal(tx, replica)
	if err != nil {
		return err
	}
	var accounts []int64
	for _, h := range journal.open {
		accounts = append(accounts, h.accounts...)
		aliveAt = max(aliveAt, h.heldAt)
	}
	var p plan
	p.setAccounts(accounts)
	w.known.forget() // this changes meters behind the back of the commits
	w.lockMeters(tx, p.accounts, p.meters)
	if err := tx.Flush(); err != nil {
		return err
	}
	p.advance(w.now())
	finished := codec{b: journal.settled}
	for _, id := range sortedIDs(journal.open) {
		h := journal.open[id]
		c, err := readRecord(h.record)
		if err != nil {
			return err
		}
		charge := endInCrash(c, &h, aliveAt)
		finished.settledCall(&id, new(appendRecord(nil, c)))
		for _, account := range h.accounts {
			p.meters[account].Move(meter.Movement{Charge: charge, Held: -h.claim.Amount, InFlight: -1})
		}
	}
	saveMeters(tx, p.meters, &p.values)
	dropJournal(tx, replica)
	tx.Queue("DELETE FROM replicas WHERE id = ?", replica)
	return storeSettled(tx, finished.b)
}

// endInCrash turns the call as it was last held into the record of one whose process
// died after aliveAt, in Unix milliseconds. It returns the charge for the pending attempt.
func endInCrash(c *Call, h *openHold, aliveAt int64) money.USD {
	var pending Attempt
	if len(c.Attempts) > 0 {
		pending = c.Attempts[len(c.Attempts)-1]
	}
	charge := h.claim.Amount
	if h.claim.Crash != (CrashTerms{}) {
		pending.DurationMS = aliveAt - h.heldAt
		pending.Usage, charge = h.claim.Crash.after(time.Duration(pending.DurationMS)*time.Millisecond + crashGrace)
		charge = min(charge, h.claim.Amount)
		c.DurationMS = max(aliveAt-c.StartedAt.UnixMilli(), pending.DurationMS)
	}
	c.Ending = end.New(end.Shutdown, end.FromFinis)
	pending.Ending = c.Ending
	pending.Usage.Source = llm.Estimated
	c.Cost = nil
	if pending.Cost != nil || h.claim.Amount > 0 { // its route has a price
		pending.Cost = &charge
		c.Cost = new(h.charged.Add(charge))
	}
	if len(c.Attempts) > 0 {
		c.Attempts[len(c.Attempts)-1] = pending
	}
	c.Usage = llm.Usage{Source: llm.Estimated}
	for _, a := range c.Attempts {
		c.Usage = c.Usage.Add(a.Usage)
	}
	return charge
}

// after returns what an attempt has used and cost once the provider has worked on it for d.
func (t CrashTerms) after(d time.Duration) (llm.Usage, money.USD) {
	if t.TokensPerSecond == 0 {
		return t.Usage, t.Cost
	}
	usage := t.Usage
	usage.Output = t.TokensPerSecond * d.Milliseconds() / 1000
	if t.MaxOutput > 0 {
		usage.Output = min(usage.Output, t.MaxOutput)
	}
	if usage.Output <= 0 {
		return usage, t.Cost
	}
	return usage, t.Cost.Add(t.CostPerSecond.Scale(usage.Output, t.TokensPerSecond))
}

// mayBeTakenOver reports whether r's call began before this replica was taken for dead and joined again.
func (w *writer) mayBeTakenOver(r request) bool {
	return r.kind != ping && int64(r.id&nodeMask) != w.replica.Load()&nodeMask
}

// denyTakenOver denies the requests whose calls another replica ended while this one
// was only paused. If such a call cost more than it was charged, the rest is charged
// now and its record is amended. Its ending stays.
func (w *writer) denyTakenOver(tx *sqldb.Tx, requests []request, now time.Time) error {
	suspects := map[ID][]*request{}
	for i := range requests {
		if r := &requests[i]; !r.isRecorded && w.mayBeTakenOver(*r) {
			suspects[r.id] = append(suspects[r.id], r)
		}
	}
	if len(suspects) == 0 {
		return nil
	}
	ended, err := readCallsByID(tx, sortedIDs(suspects))
	if err != nil {
		return err
	}
	var amended []replacement
	for _, stored := range ended {
		for _, r := range suspects[stored.ID] {
			r.isRecorded, r.denial = true, ErrTakenOver
			excess := r.cost - stored.Charge()
			if r.kind != settlement || excess <= 0 {
				continue
			}
			c, err := readRecord(r.record)
			if err != nil {
				return err
			}
			c.Ending = stored.Ending
			w.plan.meters.Settle(r.key, meter.Movement{Charge: excess}, 0, now)
			amended = append(amended, replacement{was: stored, is: c})
		}
	}
	replaceCalls(tx, amended)
	return nil
}
