package ledger

import (
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/money"
)

// A journal row's id is its replica's number, then the commit's.
const seqBits = 40

func journalRange(replica int64) (first, last int64) {
	return replica << seqBits, (replica+1)<<seqBits - 1
}

const insertJournal = "INSERT INTO journal (id, settled, holds) VALUES (?, ?, ?)"

// A hold is a call in flight, with all that another process needs to close it.
type hold struct {
	id      ID
	amount  money.USD // held for the pending attempt
	charged money.USD // for the attempts before it
	payers  []payer
	record  []byte
}

func (x *codec) hold(h *hold) {
	number(x, &h.id)
	number(x, &h.amount)
	number(x, &h.charged)
	for i := range length(x, &h.payers) {
		number(x, &h.payers[i].id)
		text(x, &h.payers[i].period)
	}
	x.bytes(&h.record)
}

// settled is one entry in a journal row's list of finished calls.
func (x *codec) settled(id *ID, record *[]byte) {
	number(x, id)
	x.bytes(record)
}

// eachSettled calls f for the entries in list.
func eachSettled(list []byte, f func(id ID, record []byte) error) error {
	for r := (codec{b: list, reading: true}); len(r.b) > 0; {
		var id ID
		var record []byte
		if r.settled(&id, &record); r.failed {
			return errCorrupt
		}
		if err := f(id, record); err != nil {
			return err
		}
	}
	return nil
}

// A book is the state that a replica's journal describes.
type book struct {
	open    map[ID]hold
	settled []byte // finished calls that are not filed yet
}

// replay reads a replica's journal.
func replay(tx *sqldb.Tx, replica int64) (book, error) {
	b := book{open: map[ID]hold{}}
	first, last := journalRange(replica)
	err := tx.Query("SELECT settled, holds FROM journal WHERE id BETWEEN ? AND ? ORDER BY id", first, last).Each(func(row sqldb.Row) error {
		var settled, holds []byte
		if err := row.Scan(&settled, &holds); err != nil {
			return err
		}
		for r := (codec{b: holds, reading: true}); len(r.b) > 0; {
			var h hold
			if r.hold(&h); r.failed {
				return errCorrupt
			}
			b.open[h.id] = h
		}
		b.settled = append(b.settled, settled...)
		return eachSettled(settled, func(id ID, _ []byte) error {
			delete(b.open, id)
			return nil
		})
	})
	return b, err
}

func dropJournal(tx *sqldb.Tx, replica int64) {
	first, last := journalRange(replica)
	tx.Queue("DELETE FROM journal WHERE id BETWEEN ? AND ?", first, last)
}
