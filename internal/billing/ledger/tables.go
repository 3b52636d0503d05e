package ledger

import (
	"cmp"
	"maps"
	"slices"

	"github.com/finis/finis/internal/base/sqldb"
)

var (
	insertCalls = sqldb.NewBulk("INSERT INTO calls (id, record) VALUES", 2, "ON CONFLICT DO NOTHING")
	insertMarks = sqldb.NewBulk("INSERT INTO marks (term, block) VALUES", 2, "ON CONFLICT DO NOTHING")
)

// storeCalls stores, indexes and sums a list of finished calls. Rows that
// replicas share are written in sorted order, so that they cannot deadlock.
func storeCalls(tx *sqldb.Tx, list []byte) error {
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

// queueCalls has the next round trip give found those of ids that are in the tables.
func queueCalls(tx *sqldb.Tx, ids []int64, found func(*Call)) {
	condition, arg := tx.OneOf("id", ids)
	tx.QueueQuery(func(row sqldb.Row) error {
		var record []byte
		if err := row.Scan(&record); err != nil {
			return err
		}
		c, err := readRecord(record)
		found(c)
		return err
	}, "SELECT record FROM calls WHERE "+condition, arg)
}

// A replacement is a call as it is stored, and as it should be.
type replacement struct{ was, is *Call }

func replaceCalls(tx *sqldb.Tx, list []replacement) error {
	sums, marks := tallies{}, map[mark]bool{}
	for _, r := range list {
		sums.add(r.was, -1)
		sums.add(r.is, +1)
		f := filterOf(r.is)
		for _, term := range f.terms() {
			marks[mark{term, r.is.ID &^ blockMask}] = true
		}
		tx.Queue("UPDATE calls SET record = ? WHERE id = ?", appendRecord(nil, r.is), int64(r.is.ID))
	}
	err := sums.save(tx)
	saveMarks(tx, marks)
	return err
}
