package ledger

import (
	"slices"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/meter"
)

// commit decides requests and stores the outcome in one transaction: the meters
// that changed, and one row of the journal. It is safe to repeat after a failure.
func (w *writer) commit(requests []request) error {
	if err := w.resync(); err != nil {
		return err
	}
	isDone, err := w.commitDirect(requests)
	if err == nil && !isDone {
		err = w.commitLocked(requests)
	}
	if err != nil {
		return err
	}
	w.known.remember(w.plan.meters)
	w.journal.apply(w.plan.holds, w.plan.settledIDs, w.plan.settled.b)
	w.unflushed += 1 + len(w.plan.settledIDs)
	return nil
}

// commitLocked is the general commit: lock the meters, decide, write. On PostgreSQL it takes two round trips.
func (w *writer) commitLocked(requests []request) error {
	p := &w.plan
	p.begin(requests, w.journal.open, w.foundSettled)
	read := func(tx *sqldb.Tx) { w.lockMeters(tx, p.accounts, p.meters) }
	return w.writeFenced(read, func(tx *sqldb.Tx) error {
		now := w.now()
		p.advance(now)
		if err := w.denyTakenOver(tx, requests, now); err != nil {
			return err
		}
		p.decide(requests, w.journal.open, now)
		saveMeters(tx, p.meters, &p.values)
		w.appendJournal(tx, p.settled.b, p.opened.b)
		return nil
	})
}

// A plan is what one commit changes.
type plan struct {
	accounts []int64   // whose meters the requests touch, in order
	meters   meter.Set // of those accounts
	refusals int

	// The journal's row, and the same in the form that [journalState] takes.
	settled, opened codec
	settledIDs      []ID
	holds           []openHold

	room   []meter.Meter // what meters points into
	values sqldb.Values
}

// begin empties p, and finds the accounts that requests need. Their meters are still to be filled in.
func (p *plan) begin(requests []request, open map[ID]openHold, foundSettled map[ID]bool) {
	p.accounts = p.accounts[:0]
	for i := range requests {
		r := &requests[i]
		r.denial = nil
		r.isRecorded = foundSettled[r.id]
		_, isOpen := open[r.id]
		movesNothing := r.kind == settlement && !isOpen && r.cost == 0
		if r.isRecorded || movesNothing {
			continue
		}
		for a := r.key; a != nil; a = a.Above() {
			p.accounts = append(p.accounts, a.ID)
		}
	}
	p.setAccounts(p.accounts)
}

func (p *plan) setAccounts(ids []int64) {
	slices.Sort(ids)
	p.accounts = slices.Compact(ids)
	p.room = slices.Grow(p.room[:0], len(p.accounts))[:len(p.accounts)]
	clear(p.room)
	if p.meters == nil {
		p.meters = meter.Set{}
	}
	clear(p.meters)
	for i, id := range p.accounts {
		p.meters[id] = &p.room[i]
	}
}

// advance brings the meters to now, and reports whether any of them met a new period.
func (p *plan) advance(now time.Time) (changed bool) {
	for i := range p.room {
		changed = p.room[i].Advance(now) || changed
	}
	return changed
}

// decide applies requests to the meters, and fills in the rest of p. It touches
// no database. open has the holds as they were before this commit.
func (p *plan) decide(requests []request, open map[ID]openHold, now time.Time) {
	p.settled.b, p.opened.b = p.settled.b[:0], p.opened.b[:0]
	p.settledIDs, p.holds = p.settledIDs[:0], p.holds[:0]
	p.refusals = 0
	// Settlements go first, for the room that they make.
	for i := range requests {
		if r := &requests[i]; r.kind == settlement && !r.isRecorded {
			p.settle(r, open, now)
		}
	}
	for i := range requests {
		if r := &requests[i]; r.kind == reserve && !r.isRecorded {
			p.reserve(r, open, now)
		}
	}
}

func (p *plan) settle(r *request, open map[ID]openHold, now time.Time) {
	if h, isOpen := open[r.id]; isOpen {
		release := meter.Movement{Charge: r.cost - h.charged, Held: -h.claim.Amount, InFlight: -1}
		p.meters.Settle(r.key, release, r.tokensUsed-h.claim.Tokens, now)
	} else if r.cost > 0 {
		p.meters.Settle(r.key, meter.Movement{Charge: r.cost}, r.tokensUsed, now)
	}
	p.settled.settledCall(&r.id, &r.record)
	p.settledIDs = append(p.settledIDs, r.id)
}

func (p *plan) reserve(r *request, open map[ID]openHold, now time.Time) {
	earlier, isOpen := open[r.id]
	asked := meter.Request{
		Amount: r.claim.Amount, Headroom: r.claim.Headroom, IsNewCall: !isOpen, Tokens: r.claim.Tokens,
		Replaces: earlier.claim.Amount, Charge: max(r.cost-earlier.charged, 0),
	}
	if refusal := p.meters.Admit(r.key, asked, now); refusal != nil {
		r.denial = refusal
		p.refusals++
		return
	}
	h := openHold{id: r.id, claim: r.claim, charged: earlier.charged + asked.Charge, key: r.key, record: r.record}
	h.heldAt = now.UnixMilli()
	if isOpen {
		h.claim.Tokens = earlier.claim.Tokens // what the call was admitted on
	}
	p.opened.openHold(&h)
	p.holds = append(p.holds, h)
}
