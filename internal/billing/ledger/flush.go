package ledger

import (
	"log/slog"

	"github.com/finis/finis/internal/base/sqldb"
)

const (
	// flushEvery bounds the journal, which every reader has to go through. A flush writes
	// a page of an index and rows of totals for each key in it, so the more calls share one, the better.
	flushEvery = 4096
	// catchUpBytes is how much of the journal is flushed at a time after a failure. A
	// flush that ran out of time would otherwise come back longer, and never succeed.
	catchUpBytes = 16 << 10
	// maxKeptBytes is more room than a flush needs, unless it follows an outage.
	maxKeptBytes = 1 << 20
)

func (w *writer) flushIfLong() {
	// A flush writes every open hold again, so it waits until that is the smaller part.
	if w.unflushed >= max(w.flushAfter, len(w.journal.open)) {
		w.flushJournal()
	}
}

// flushJournal moves the finished calls from the journal to the tables, and starts
// the journal again from the open holds. After a failure it is simply due again.
func (w *writer) flushJournal() {
	for {
		if err := w.flushPart(); err != nil {
			slog.Warn("cannot move finished calls to their tables; they stay in the journal", "error", err)
			return
		}
		if !w.isBehind {
			return
		}
	}
}

// flushPart flushes all the finished calls, or when the writer is behind the first of them.
func (w *writer) flushPart() error {
	part, rest := w.journal.settled, []byte(nil)
	if w.isBehind {
		part, rest = splitSettled(part, catchUpBytes)
	}
	holds := w.journal.encodeOpen()
	err := w.writeFenced(nil, func(tx *sqldb.Tx) error {
		dropJournal(tx, w.replica.Load())
		if len(holds) > 0 || len(rest) > 0 {
			w.appendJournal(tx, rest, holds)
		}
		return storeSettled(tx, part)
	})
	w.isBehind = err != nil || len(rest) > 0
	switch {
	case err != nil:
		return err
	case len(rest) > 0:
		w.journal.settled = rest
	case cap(w.journal.settled) > maxKeptBytes:
		w.journal.settled, w.unflushed = nil, 0
		w.plan = plan{}
	default:
		w.journal.settled, w.unflushed = w.journal.settled[:0], 0
	}
	return nil
}

// splitSettled cuts a list of finished calls after the entry that reaches size bytes.
func splitSettled(list []byte, size int) (first, rest []byte) {
	r := codec{b: list, reading: true}
	for len(r.b) > 0 && len(list)-len(r.b) < size {
		r.settledCall(new(ID), new([]byte))
	}
	return list[:len(list)-len(r.b)], r.b
}

// encodeOpen returns the list of the open holds.
func (s *journalState) encodeOpen() []byte {
	var list codec
	for id, h := range s.open {
		list.openHold(&h)
		// The record is the entry's end. Pointing there lets go of the batch that the hold came in.
		h.record = list.b[len(list.b)-len(h.record):]
		s.open[id] = h
	}
	return list.b
}
