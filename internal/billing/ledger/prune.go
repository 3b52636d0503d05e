package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
)

// pruneAtOnce is how many calls one transaction deletes.
const pruneAtOnce = 1024

// Prune deletes the records of calls that began before a time, and returns how
// many. Totals and budgets stay. It works in short transactions, and leaves the
// database to calls for most of the time.
func Prune(ctx context.Context, db *sqldb.DB, before time.Time) (deleted int, err error) {
	for {
		began, n := time.Now(), 0
		err := db.Write(ctx, func(tx *sqldb.Tx) (err error) {
			n, err = pruneOldest(tx, FirstIDAt(before))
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

func pruneOldest(tx *sqldb.Tx, cutoff ID) (n int, err error) {
	tx.Lease(lockLease)
	// Replicas take turns, or they could deadlock on the tags.
	if _, err := lockFormat(tx); err != nil {
		return 0, err
	}
	var next int64
	err = tx.Query("SELECT id FROM calls ORDER BY id LIMIT 1 OFFSET ?", pruneAtOnce).Scan(&next)
	if err == nil {
		cutoff = min(cutoff, ID(next))
	} else if !errors.Is(err, sql.ErrNoRows) {
		return 0, err
	}
	type tag struct{ name, value string }
	seen := map[tag]bool{}
	err = tx.Query("DELETE FROM calls WHERE id < ? RETURNING tags", int64(cutoff)).Each(func(row sqldb.Row) error {
		n++
		var text string
		if err := row.Scan(&text); err != nil {
			return err
		}
		tags, err := DecodeTags(text)
		for name, value := range tags {
			seen[tag{name, value}] = true
		}
		return err
	})
	tx.Queue("DELETE FROM attempts WHERE call_id < ?", int64(cutoff))
	for t := range seen {
		tx.Queue("DELETE FROM call_tags WHERE name = ? AND value = ? AND call_id < ?", t.name, t.value, int64(cutoff))
	}
	return n, err
}
