package ledger

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"

	"github.com/finis/finis/internal/base/sqldb"
)

// fileEvery bounds the journal, which every reader has to go through.
const fileEvery = 1024

func (w *writer) fileIfLong() {
	// Filing writes every open hold again, so it waits until that is the smaller part.
	if w.unfiled >= max(fileEvery, len(w.open)) {
		w.file()
	}
}

// keptRoom is more than filing needs, unless it is catching up after an outage.
const keptRoom = 1 << 20

// file moves the finished calls from the journal to the tables, and starts the
// journal again from the open holds. After a failure it is simply due again.
func (w *writer) file() {
	for w.fileSome() && len(w.settled) > 0 {
	}
}

// catchUpBytes is how much of the journal is filed at a time after a failure. A
// filing that ran out of time would otherwise come back longer, and never succeed.
const catchUpBytes = 16 << 10

// fileSome reports whether it could file the journal's calls, or when behind the first of them.
func (w *writer) fileSome() bool {
	rest := codec{b: w.settled, reading: true}
	for w.behind && len(w.settled)-len(rest.b) < catchUpBytes && len(rest.b) > 0 && !rest.failed {
		rest.settled(new(ID), new([]byte))
	}
	if !w.behind {
		rest.b = nil
	}
	holds := codec{}
	for id, h := range w.open {
		holds.hold(&h)
		// Let go of the batch that the hold came in.
		h.record = holds.b[len(holds.b)-len(h.record):]
		w.open[id] = h
	}
	err := w.own(func(tx *sqldb.Tx) error {
		dropJournal(tx, w.replica.Load())
		if len(holds.b)+len(rest.b) > 0 {
			w.log(tx, rest.b, holds.b)
		}
		return fileCalls(tx, w.settled[:len(w.settled)-len(rest.b)])
	})
	if w.behind = err != nil || len(rest.b) > 0; err != nil {
		slog.Warn("cannot file finished calls; they stay in the journal", "error", err)
		return false
	}
	if w.behind {
		w.settled = rest.b
	} else if w.settled, w.unfiled = w.settled[:0], 0; cap(w.settled) > keptRoom {
		w.settled, w.finishedList = nil, nil
	}
	return true
}

var (
	insertCalls = sqldb.NewBulk("INSERT INTO calls (id, record) VALUES", 2, "ON CONFLICT DO NOTHING")
	insertMarks = sqldb.NewBulk("INSERT INTO marks (term, block) VALUES", 2, "ON CONFLICT DO NOTHING")
)

// fileCalls stores, indexes and sums a list of finished calls. Rows that
// replicas share are written in sorted order, so that they cannot deadlock.
func fileCalls(tx *sqldb.Tx, list []byte) error {
	type entry struct {
		id     ID
		record []byte
	}
	var (
		s         skimmer
		entries   = make([]entry, 0, len(list)/64)
		sums      = tallies{}
		marks     = map[mark]bool{}
		last      Filter
		lastBlock = ID(-1)
	)
	err := eachSettled(list, func(id ID, record []byte) error {
		c, err := s.skim(record)
		entries = append(entries, entry{id, record})
		sums.add(c, +1)
		if f, block := filterOf(c), id&^blockMask; f != last || block != lastBlock {
			last, lastBlock = f, block
			for _, term := range f.terms() {
				marks[mark{term, block}] = true
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	// In order, they go on the end of the table without splitting pages.
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.id, b.id) })
	rows := make([]any, 0, 2*len(entries))
	for _, e := range entries {
		rows = append(rows, int64(e.id), e.record)
	}
	err = sums.save(tx)
	tx.QueueBulk(insertCalls, rows)
	saveMarks(tx, marks)
	return err
}

func saveMarks(tx *sqldb.Tx, marks map[mark]bool) {
	rows := make([]any, 0, 2*len(marks))
	for _, m := range slices.SortedFunc(maps.Keys(marks), mark.compare) {
		rows = append(rows, m.term, int64(m.block))
	}
	tx.QueueBulk(insertMarks, rows)
}

// A mark says that a term occurs in a block, which is 8 ms of IDs. A quiet
// gateway pays for marks as for an index, and a busy one next to nothing.
type mark struct {
	term  int64
	block ID
}

const blockMask = 1<<(3+countBits+nodeBits) - 1

func (m mark) compare(n mark) int {
	return cmp.Or(cmp.Compare(m.term, n.term), cmp.Compare(m.block, n.block))
}
