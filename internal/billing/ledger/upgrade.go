package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
)

const (
	// format is that of the tables which this version writes. Format 1 had each call as one encoded record.
	format = 2
	// upgradeAtOnce is how many calls one transaction converts.
	upgradeAtOnce = 10_000

	selectFormat = "SELECT value FROM counters WHERE name = 'format'"
)

func lockFormat(tx *sqldb.Tx) (stored int, err error) {
	err = tx.Query(selectFormat + " FOR UPDATE").Scan(&stored)
	return stored, err
}

// Upgrade converts the calls and totals that format 1 stored, and must have
// returned before the ledger is read. [Open] calls it too. If there is anything to
// convert, progress hears how many calls are done, those that only totals remember included.
//
// Each step is a transaction that moves some rows, so an upgrade that is killed goes on
// where it stopped, and replicas that start together share the work.
func Upgrade(ctx context.Context, db *sqldb.DB, progress func(done, all int64)) error {
	var stored int
	if err := db.Query(ctx, selectFormat).Scan(&stored); err != nil || stored == format {
		return err
	}
	u := upgrade{ctx: ctx, db: db, progress: progress}
	if err := u.run(); err != nil {
		return fmt.Errorf("upgrade the records of calls; nothing is lost, and the next start goes on: %w", err)
	}
	return nil
}

type upgrade struct {
	ctx      context.Context
	db       *sqldb.DB
	progress func(done, all int64)
	all      int64
	isDone   bool // here or on another replica
}

func (u *upgrade) run() error {
	err := u.step(func(tx *sqldb.Tx) error {
		const count = "SELECT CAST(COALESCE(SUM(calls), 0) AS BIGINT) FROM totals_format1 WHERE grain = ?"
		return tx.Query(count, Day).Scan(&u.all)
	})
	for isMore := true; isMore && err == nil && !u.isDone; {
		err = u.step(func(tx *sqldb.Tx) (err error) {
			isMore, err = convertCalls(tx)
			return err
		})
	}
	if err != nil {
		return err
	}
	var hours []int64
	err = u.step(func(tx *sqldb.Tx) (err error) {
		hours, err = hoursWithPrunedCalls(tx)
		return err
	})
	if err != nil {
		return err
	}
	for some := range slices.Chunk(hours, 24) {
		if err := u.step(func(tx *sqldb.Tx) error { return convertPrunedTotals(tx, some) }); err != nil {
			return err
		}
	}
	return u.step(func(tx *sqldb.Tx) error {
		fillOtherPeriods(tx, time.Now())
		tx.Queue("DROP TABLE calls_format1")
		tx.Queue("DROP TABLE totals_format1")
		tx.Queue("UPDATE counters SET value = ? WHERE name = 'format'", int64(format))
		if tx.Postgres() && u.all > 0 { // or the first queries are planned for empty tables
			tx.Queue("ANALYZE calls, attempts, call_tags, minute_totals, day_totals, totals")
		}
		return nil
	})
}

// step runs f in a transaction, in turn with other replicas, unless one of them has finished the upgrade.
func (u *upgrade) step(f func(*sqldb.Tx) error) error {
	var done int64
	err := u.db.Write(u.ctx, func(tx *sqldb.Tx) error {
		tx.Lease(5 * time.Minute)
		stored, err := lockFormat(tx)
		u.isDone = stored == format
		if err != nil || u.isDone {
			return err
		}
		if err := f(tx); err != nil {
			return err
		}
		const count = `SELECT CAST(COALESCE(SUM(calls), 0) AS BIGINT) FROM totals
			WHERE dimension = '' AND span = ? AND reason_group = ''`
		return tx.Query(count, Spans[0]).Scan(&done)
	})
	if err == nil && !u.isDone && u.all > 0 && u.progress != nil {
		u.progress(min(done, u.all), u.all)
	}
	return err
}

// convertCalls moves the oldest of format 1's calls to the tables, and reports whether there were any.
func convertCalls(tx *sqldb.Tx) (bool, error) {
	var calls []*Call
	var last int64
	decoder := newDecoder()
	const query = "SELECT id, record FROM calls_format1 ORDER BY id LIMIT ?"
	err := tx.Query(query, upgradeAtOnce).Each(func(row sqldb.Row) error {
		var record []byte
		if err := row.Scan(&last, &record); err != nil {
			return err
		}
		c, err := decoder.read(record)
		if err != nil {
			return fmt.Errorf("%s in the table calls_format1: %w", ID(last), err)
		}
		calls = append(calls, c)
		return nil
	})
	if err != nil || len(calls) == 0 {
		return false, err
	}
	tx.Queue("DELETE FROM calls_format1 WHERE id <= ?", last) // first, so that SQLite uses the room again
	Store(tx, calls)
	return true, nil
}

// hoursWithPrunedCalls returns the hours in which format 1's totals have more calls
// than the new ones. Those calls' records were deleted by retention.
func hoursWithPrunedCalls(tx *sqldb.Tx) (hours []int64, err error) {
	const query = `SELECT start FROM (
			SELECT start, calls FROM totals_format1 WHERE grain = ?1
			UNION ALL SELECT start, -calls FROM totals WHERE dimension = '' AND span = ?1 AND reason_group = ''
		) AS both_formats GROUP BY start HAVING SUM(calls) > 0 ORDER BY start`
	err = tx.Query(query, Hour).Each(func(row sqldb.Row) error {
		var hour int64
		err := row.Scan(&hour)
		hours = append(hours, hour)
		return err
	})
	return hours, err
}

// convertPrunedTotals adds to the new totals what format 1's have beyond them in
// some hours. Once that is done there is no difference, so repeating it adds nothing.
func convertPrunedTotals(tx *sqldb.Tx, hours []int64) error {
	const (
		// Format 1 had these first of today's sums, and this was its grain for a minute with key and agent.
		sharedSums  = 12
		minuteGrain = Minute + 2
	)
	list := "start, reason, model, key_name, agent, first_id, last_id, " + strings.Join(SumColumns[:sharedSums], ", ")
	difference := minuteTotals{}
	add := func(sign int64) func(sqldb.Row) error {
		return func(row sqldb.Row) error {
			var at minuteKey
			var t tally
			dest := []any{&at.start, &at.Reason, &at.Model, &at.Key, &at.Agent, (*int64)(&t.first), (*int64)(&t.last)}
			for i := range sharedSums {
				dest = append(dest, &t.sums[i])
			}
			err := row.Scan(dest...)
			addTally(difference, at, &t, sign)
			return err
		}
	}
	for _, hour := range hours {
		const inHour = "start >= ? AND start < ?"
		tx.QueueQuery(add(+1), "SELECT "+list+" FROM totals_format1 WHERE grain = ? AND "+inHour,
			minuteGrain, hour, hour+Hour)
		tx.QueueQuery(add(-1), "SELECT "+list+" FROM minute_totals WHERE "+inHour, hour, hour+Hour)
	}
	if err := tx.Flush(); err != nil {
		return err
	}
	maps.DeleteFunc(difference, func(_ minuteKey, t *tally) bool { return t.sums == Sums{} })
	for at, t := range difference {
		totals := t.sums.Totals()
		totals.Waste = wasteOf(at.Reason, totals.Cost)
		t.sums = totals.sums()
	}
	difference.save(tx)
	return nil
}

// fillOtherPeriods sums callers' records into the periods that format 1's meters did not count,
// so that a key which is given another period starts from what it has spent in that.
func fillOtherPeriods(tx *sqldb.Tx, now time.Time) {
	const fromCalls = ` FROM (SELECT key_id, SUM(cost) AS spent FROM calls WHERE id >= ?1 GROUP BY key_id) AS sums
		WHERE account = sums.key_id AND account IN (SELECT id FROM accounts WHERE agent = '' AND period <> ?2)`
	tx.Queue("UPDATE meters SET life_spent = sums.spent"+fromCalls+" AND sums.spent > life_spent", 0, string(keys.Life))
	for _, period := range []keys.Period{keys.Day, keys.Week, keys.Month} {
		start, _ := period.Span(now)
		update := fmt.Sprintf("UPDATE meters SET %s_start = ?3, %[1]s_spent = sums.spent", period)
		tx.Queue(update+fromCalls, int64(FirstIDAt(start)), string(period), start.UnixMilli())
	}
}
