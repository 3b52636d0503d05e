package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
)

// Prune deletes the records of calls that began before a time, and returns how
// many. Totals and budgets stay. It works in short transactions, and leaves the
// database to calls for most of the time.
func Prune(ctx context.Context, db *sqldb.DB, before time.Time) (deleted int, err error) {
	cutoff := ID(max(before.UnixMilli()-idEpochMS, 0)<<(countBits+nodeBits)) &^ blockMask
	for {
		began, n := time.Now(), 0
		err := db.Write(ctx, func(tx *sqldb.Tx) (err error) {
			n, err = pruneOldest(tx, cutoff)
			return err
		})
		if err != nil {
			return deleted, fmt.Errorf("delete old calls: %w", err)
		} else if n == 0 {
			return deleted, nil
		}
		deleted += n
		select {
		case <-time.After(2 * time.Since(began)):
		case <-ctx.Done():
		}
	}
}

// pruneOldest deletes whole blocks, so that their marks can go with them.
func pruneOldest(tx *sqldb.Tx, cutoff ID) (n int, err error) {
	tx.Lease(lockLease)
	// Replicas take turns, or they could deadlock on marks.
	if err := tx.Query("SELECT value FROM counters WHERE name = 'replicas' FOR UPDATE").Scan(new(int64)); err != nil {
		return 0, err
	}
	var last int64
	if err := tx.Query("SELECT id FROM calls ORDER BY id LIMIT 1 OFFSET ?", maxPage).Scan(&last); err == nil {
		cutoff = min(cutoff, (ID(last)|blockMask)+1)
	} else if !errors.Is(err, sql.ErrNoRows) {
		return 0, err
	}
	var s skimmer
	terms := map[int64]bool{}
	err = tx.Query("DELETE FROM calls WHERE id < ? RETURNING record", int64(cutoff)).Each(func(row sqldb.Row) error {
		var record []byte
		if err := row.Scan(&record); err != nil {
			return err
		}
		c, err := s.skim(record)
		f := filterOf(c)
		for _, term := range f.terms() {
			terms[term] = true
		}
		n++
		return err
	})
	for term := range terms {
		tx.Queue("DELETE FROM marks WHERE term = ? AND block < ?", term, int64(cutoff))
	}
	return n, err
}
