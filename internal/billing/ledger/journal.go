package ledger

import (
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/money"
)

// The journal has a row for each commit since its replica's last flush, with two
// lists: the calls that it settled, and the holds that it opened or replaced.
// A row's id is its replica's number, then the commit's.
const seqBits = 40

func journalRange(replica int64) (first, last int64) {
	return replica << seqBits, (replica+1)<<seqBits - 1
}

// nextJournalID never returns a number twice, even after a failure.
func (w *writer) nextJournalID() int64 {
	w.seq++
	first, _ := journalRange(w.replica.Load())
	return first + w.seq
}

func (w *writer) appendJournal(tx *sqldb.Tx, settled, holds []byte) {
	const insert = "INSERT INTO journal (id, settled, holds) VALUES (?, ?, ?)"
	tx.Queue(insert, w.nextJournalID(), notNull(settled), notNull(holds))
}

func notNull(b []byte) []byte {
	if b == nil {
		return []byte{}
	}
	return b
}

func dropJournal(tx *sqldb.Tx, replica int64) {
	first, last := journalRange(replica)
	tx.Queue("DELETE FROM journal WHERE id BETWEEN ? AND ?", first, last)
}

// An openHold is a call in flight, with all that another process needs to close it.
type openHold struct {
	id      ID
	claim   Claim     // of the pending attempt
	charged money.USD // for the attempts before it
	heldAt  int64     // in Unix milliseconds
	record  []byte

	// The accounts that it counts against: key and its ancestors, or accounts if it was read from the journal.
	key      *keys.Key
	accounts []int64
}

// openHold writes or reads one entry in a journal row's list of holds.
func (x *codec) openHold(h *openHold) {
	// Format 1 began with the id, which is never zero.
	var marker ID
	number(x, &marker)
	if marker != 0 {
		h.id = marker
		x.readFormat1Hold(h)
		return
	}
	number(x, &h.id)
	number(x, &h.claim.Amount)
	number(x, &h.claim.Tokens)
	number(x, &h.charged)
	number(x, &h.heldAt)
	crash := &h.claim.Crash
	x.usage(&crash.Usage)
	number(x, &crash.Cost)
	number(x, &crash.TokensPerSecond)
	number(x, &crash.MaxOutput)
	number(x, &crash.CostPerSecond)
	x.accounts(h)
	x.bytes(&h.record)
}

func (x *codec) accounts(h *openHold) {
	if h.key == nil {
		for i := range length(x, &h.accounts) {
			number(x, &h.accounts[i])
		}
		return
	}
	n := 0
	for a := h.key; a != nil; a = a.Above() {
		n++
	}
	x.count(n)
	for a := h.key; a != nil; a = a.Above() {
		x.write(uint64(a.ID))
	}
}

func (x *codec) readFormat1Hold(h *openHold) {
	number(x, &h.claim.Amount)
	number(x, &h.charged)
	for i := range length(x, &h.accounts) {
		number(x, &h.accounts[i])
		text(x, new(keys.Period))
	}
	x.bytes(&h.record)
}

// settledCall writes or reads one entry in a journal row's list of finished calls.
func (x *codec) settledCall(id *ID, record *[]byte) {
	number(x, id)
	x.bytes(record)
}

// eachSettled calls f for the entries in list.
func eachSettled(list []byte, f func(id ID, record []byte) error) error {
	for r := (codec{b: list, reading: true}); len(r.b) > 0; {
		var id ID
		var record []byte
		r.settledCall(&id, &record)
		if r.failed {
			return errCorrupt
		}
		if err := f(id, record); err != nil {
			return err
		}
	}
	return nil
}

// A journalState is what a replica's rows in the journal add up to.
type journalState struct {
	open    map[ID]openHold
	settled []byte // the list of finished calls that are not in the tables yet
}

// apply adds one row, given as its holds and as the IDs and the list of its finished calls.
func (s *journalState) apply(holds []openHold, settledIDs []ID, settled []byte) {
	if s.open == nil {
		s.open = map[ID]openHold{}
	}
	for _, h := range holds {
		s.open[h.id] = h
	}
	for _, id := range settledIDs {
		delete(s.open, id)
	}
	s.settled = append(s.settled, settled...)
}

func replayJournal(tx *sqldb.Tx, replica int64) (journalState, error) {
	const query = "SELECT settled, holds FROM journal WHERE id BETWEEN ? AND ? ORDER BY id"
	var state journalState
	first, last := journalRange(replica)
	err := tx.Query(query, first, last).Each(func(row sqldb.Row) error {
		var settled, holdList []byte
		if err := row.Scan(&settled, &holdList); err != nil {
			return err
		}
		var holds []openHold
		for r := (codec{b: holdList, reading: true}); len(r.b) > 0; {
			var h openHold
			r.openHold(&h)
			if r.failed {
				return errCorrupt
			}
			holds = append(holds, h)
		}
		var ids []ID
		err := eachSettled(settled, func(id ID, _ []byte) error {
			ids = append(ids, id)
			return nil
		})
		state.apply(holds, ids, settled)
		return err
	})
	return state, err
}
