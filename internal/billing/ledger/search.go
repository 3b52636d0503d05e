package ledger

import (
	"database/sql"
	"math"

	"github.com/finis/finis/internal/base/sqldb"
)

// An idRange includes both its ends.
type idRange struct{ first, last ID }

var allIDs = idRange{0, math.MaxInt64}

func (r idRange) within(s idRange) idRange {
	return idRange{max(r.first, s.first), min(r.last, s.last)}
}

// maxPage is the most rows that a search asks for at once.
const maxPage = 1024

// A search finds the calls that a filter chooses. The Call that it hands out
// has only a record's head, and is good until the next.
type search struct {
	tx     *sqldb.Tx
	filter Filter
	page   int
	skimmer
}

// unfiled visits the calls that are still in journals.
func (s *search) unfiled(ids idRange, visit func(c *Call, record []byte)) error {
	return s.tx.Query("SELECT settled FROM journal WHERE length(settled) > 0").Each(func(row sqldb.Row) error {
		var list []byte
		if err := row.Scan(&list); err != nil {
			return err
		}
		return eachSettled(list, func(id ID, record []byte) error {
			if id < ids.first || id > ids.last {
				return nil
			}
			c, err := s.skim(record)
			if err == nil && s.filter.matches(c) {
				visit(c, record)
			}
			return err
		})
	})
}

// filed visits the other calls, newest first, until visit returns false. The
// record is good until the next.
func (s *search) filed(ids idRange, visit func(c *Call, record []byte) bool) error {
	terms := s.filter.terms()
	if !s.filter.Since.IsZero() || !s.filter.Until.IsZero() || len(terms) > 1 && s.filter.Turn == "" {
		bounds, err := s.bounds()
		if err != nil {
			return err
		}
		ids = ids.within(bounds)
	}
	if len(terms) == 0 {
		_, err := s.scan(ids, visit)
		return err
	}
	for ids.first <= ids.last {
		blocks, err := s.blocks(terms, ids)
		if err != nil {
			return err
		}
		for _, block := range blocks {
			if more, err := s.scan(ids.within(idRange{block, block | blockMask}), visit); !more {
				return err
			}
			ids.last = block - 1
		}
		if len(blocks) < s.page {
			break
		}
	}
	return nil
}

// bounds asks the totals where the filter's calls lie.
func (s *search) bounds() (idRange, error) {
	ids := idRange{math.MaxInt64, 0}
	since, until := s.filter.span()
	whole, _ := cover(floor(since, minuteMS), ceil(until, minuteMS), spans[:])
	for _, p := range whole {
		var first, last sql.NullInt64
		where, args := s.filter.where(p, plain, false)
		if err := s.tx.Query("SELECT MIN(first_id), MAX(last_id) FROM totals"+where, args...).Scan(&first, &last); err != nil {
			return ids, err
		}
		if first.Valid {
			ids = idRange{min(ids.first, ID(first.Int64)), max(ids.last, ID(last.Int64))}
		}
	}
	return ids, nil
}

// blocks returns a page of the blocks that have every term, newest first.
func (s *search) blocks(terms []int64, ids idRange) (blocks []ID, err error) {
	query := "SELECT block FROM marks m WHERE term = ? AND block BETWEEN ? AND ?"
	args := []any{terms[0], int64(ids.first &^ blockMask), int64(ids.last)}
	for _, term := range terms[1:] {
		query += " AND EXISTS (SELECT 1 FROM marks WHERE term = ? AND block = m.block)"
		args = append(args, term)
	}
	err = s.tx.Query(query+" ORDER BY block DESC LIMIT ?", append(args, s.page)...).Each(func(row sqldb.Row) error {
		var block int64
		err := row.Scan(&block)
		blocks = append(blocks, ID(block))
		return err
	})
	return blocks, err
}

// scan goes through a range of calls, and reports whether visit wants more.
func (s *search) scan(ids idRange, visit func(c *Call, record []byte) bool) (more bool, err error) {
	const query = "SELECT record FROM calls WHERE id BETWEEN ? AND ? ORDER BY id DESC LIMIT ?"
	var record sql.RawBytes
	more = true
	for page := s.page; ids.first <= ids.last; page = maxPage {
		n := 0
		err := s.tx.Query(query, int64(ids.first), int64(ids.last), page).Each(func(row sqldb.Row) error {
			if err := row.Scan(&record); err != nil {
				return err
			}
			c, err := s.skim(record)
			if err != nil {
				return err
			}
			n, ids.last = n+1, c.ID-1
			if s.filter.matches(c) && !visit(c, record) {
				more = false
				return sqldb.Stop
			}
			return nil
		})
		if err != nil || !more || n < page {
			return more && err == nil, err
		}
	}
	return true, nil
}
