package ledger

import (
	"errors"
	"maps"
	"slices"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
)

// Retell sees to it that a call whose [Ledger.Settle] failed is recorded with
// the ending that its caller got. Its attempts and its cost stay.
func (l *Ledger) Retell(c *Call, e end.Ending) {
	if c.Ending = e; len(c.Attempts) == 0 && !c.mayHold { // it had no answer, and nobody else can have ended it
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.retold == nil {
		l.retold = map[ID][]byte{}
	}
	l.retold[c.ID] = appendRecord(nil, c)
	l.signal()
}

// toRetell returns the records that wait to be changed. Once the writer has
// caught up and committed the next batch, all of them have been settled.
func (l *Ledger) toRetell() map[ID][]byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.retold)
}

// retell mends the records that landed although their callers had given up on
// the commit. It is safe to repeat after a failure.
func (l *Ledger) retell(records map[ID][]byte) error {
	if len(records) == 0 {
		return nil
	}
	if l.w.file(); l.w.stale {
		return errStalled
	}
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(records)), fileEvery) {
		if err := l.w.own(func(tx *sqldb.Tx) error { return replaceRecords(tx, ids, records) }); err != nil {
			return err
		}
		l.mu.Lock()
		for _, id := range ids {
			delete(l.retold, id)
		}
		if len(l.retold) == 0 {
			l.retold = nil // an emptied map keeps its size
		}
		l.mu.Unlock()
	}
	return nil
}

func replaceRecords(tx *sqldb.Tx, ids []ID, records map[ID][]byte) error {
	all, sums, marks := map[ID][]byte{}, tallies{}, map[mark]bool{}
	for _, id := range ids {
		queueRecord(tx, id, func(filed []byte) { all[id] = filed })
	}
	if err := tx.Flush(); err != nil {
		return err
	}
	for id, filed := range all {
		was, errWas := readRecord(filed)
		c, errNow := readRecord(records[id])
		if err := errors.Join(errWas, errNow); err != nil {
			return err
		}
		if was.Ending.Reason == c.Ending.Reason && was.Ending.Code == c.Ending.Code {
			continue
		}
		// A call that another replica closed meanwhile keeps the cost that it was charged.
		sums.add(was, -1)
		was.Ending = c.Ending
		sums.add(was, +1)
		f := filterOf(was)
		for _, term := range f.terms() {
			marks[mark{term, id &^ blockMask}] = true
		}
		tx.Queue("UPDATE calls SET record = ? WHERE id = ?", appendRecord(nil, was), int64(id))
	}
	err := sums.save(tx)
	saveMarks(tx, marks)
	return err
}
