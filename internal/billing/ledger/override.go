package ledger

import (
	"slices"

	"github.com/finis/finis/internal/base/sqldb"
)

// overrideEndings gives stored calls the endings in records. Those calls' settlements
// landed although their callers had given up on the commit. It is safe to repeat after a failure.
func (l *Ledger) overrideEndings(records map[ID][]byte) error {
	if len(records) == 0 {
		return nil
	}
	w := &l.writer
	w.flushJournal()
	if w.isUnsure {
		return errStalled
	}
	for ids := range slices.Chunk(sortedIDs(records), flushEvery) {
		var stored []*Call
		read := func(tx *sqldb.Tx) {
			numbers := make([]int64, len(ids))
			for i, id := range ids {
				numbers[i] = int64(id)
			}
			queueCalls(tx, numbers, func(c *Call) { stored = append(stored, c) })
		}
		if err := w.writeFenced(read, func(tx *sqldb.Tx) error { return replaceEndings(tx, stored, records) }); err != nil {
			return err
		}
		l.queue.dropOverrides(ids)
	}
	return nil
}

// replaceEndings changes nothing else, so a call that another replica closed
// meanwhile keeps the cost that it was charged.
func replaceEndings(tx *sqldb.Tx, stored []*Call, records map[ID][]byte) error {
	var changed []replacement
	for _, was := range stored {
		told, err := readRecord(records[was.ID])
		if err != nil {
			return err
		}
		if was.Ending.Reason != told.Ending.Reason || was.Ending.Code != told.Ending.Code {
			is := *was
			is.Ending = told.Ending
			changed = append(changed, replacement{was, &is})
		}
	}
	return replaceCalls(tx, changed)
}
