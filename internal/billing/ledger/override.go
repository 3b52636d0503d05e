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
	for ids := range slices.Chunk(sortedIDs(records), backlogAtOnce) {
		if err := w.writeFenced(nil, func(tx *sqldb.Tx) error { return replaceEndings(tx, ids, records) }); err != nil {
			return err
		}
		l.queue.dropOverrides(ids)
	}
	return nil
}

// replaceEndings changes nothing else, so a call that another replica closed
// meanwhile keeps the cost that it was charged.
func replaceEndings(tx *sqldb.Tx, ids []ID, records map[ID][]byte) error {
	stored, err := readCallsByID(tx, ids)
	if err != nil {
		return err
	}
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
	replaceCalls(tx, changed)
	return nil
}
