package ledger

import (
	"cmp"
	"slices"

	"github.com/finis/finis/internal/base/sqldb"
)

var (
	callsTable    = newTable("calls", (&callRow{Call: new(Call)}).columns)
	attemptsTable = newTable("attempts", new(attemptRow).columns)
	insertTags    = sqldb.NewInsert("call_tags", []string{"name TEXT", "value TEXT", "call_id"},
		"ON CONFLICT DO NOTHING")
)

// Store puts finished calls in the tables and adds them to the totals. It touches
// no meter, so it is for calls that have been charged already, or need not be.
func Store(tx *sqldb.Tx, calls []*Call) {
	sums := minuteTotals{}
	insertCalls(tx, calls, sums)
	sums.save(tx)
}

// storeSettled is [Store] for a list of finished calls from the journal.
func storeSettled(tx *sqldb.Tx, list []byte) error {
	var calls []*Call
	decoder := newDecoder()
	err := eachSettled(list, func(_ ID, record []byte) error {
		c, err := decoder.read(record)
		calls = append(calls, c)
		return err
	})
	if err == nil {
		Store(tx, calls)
	}
	return err
}

// insertCalls queues the rows of calls, and adds the calls to sums.
func insertCalls(tx *sqldb.Tx, calls []*Call, sums minuteTotals) {
	// In order, they go on the end of the table without splitting pages.
	calls = slices.SortedFunc(slices.Values(calls), func(a, b *Call) int { return cmp.Compare(a.ID, b.ID) })
	var callValues, attemptValues, tagValues sqldb.Values
	for some := range slices.Chunk(calls, tx.RowsAtOnce()) {
		for _, c := range some {
			row := newCallRow(c)
			row.columns(&columns{out: &callValues})
			if row.hasAttemptRows {
				addAttemptRows(&attemptValues, c)
			}
			for name, value := range c.Tags {
				tagValues.Text(name, value)
				tagValues.Int(int64(c.ID))
			}
			sums.add(c, row.tags, +1)
		}
		tx.Insert(callsTable.insert, &callValues)
		tx.Insert(attemptsTable.insert, &attemptValues)
		tx.Insert(insertTags, &tagValues)
	}
}

func addAttemptRows(values *sqldb.Values, c *Call) {
	for i, a := range c.Attempts {
		row := attemptRow{Attempt: a, callID: c.ID, number: i + 1, cost: storeCost(a.Cost, 0)}
		row.columns(&columns{out: values})
	}
}

// A replacement is a call as it is stored, and as it should be. The two have the same tags.
type replacement struct{ was, is *Call }

func replaceCalls(tx *sqldb.Tx, list []replacement) {
	if len(list) == 0 {
		return
	}
	sums := minuteTotals{}
	var ids []int64
	var calls []*Call
	for _, r := range list {
		sums.add(r.was, r.was.Tags.Encode(), -1)
		ids = append(ids, int64(r.was.ID))
		calls = append(calls, r.is)
	}
	condition, arg := tx.OneOf("id", ids)
	tx.Queue("DELETE FROM calls WHERE "+condition, arg)
	condition, arg = tx.OneOf("call_id", ids)
	tx.Queue("DELETE FROM attempts WHERE "+condition, arg)
	insertCalls(tx, calls, sums)
	sums.save(tx)
}

// ReadCalls returns calls from the tables. clause is what follows "FROM calls" in the query.
func ReadCalls(tx *sqldb.Tx, clause string, args ...any) ([]*Call, error) {
	var calls []*Call
	var incomplete []int64
	byID := map[ID]*Call{}
	dest := callsTable.destinations()
	err := tx.Query(callsTable.selectAll+clause, args...).Each(func(row sqldb.Row) error {
		if err := row.Scan(dest...); err != nil {
			return err
		}
		r := callRow{Call: new(Call)}
		r.columns(&columns{in: dest})
		calls = append(calls, r.Call)
		if r.hasAttemptRows {
			incomplete = append(incomplete, int64(r.ID))
			byID[r.ID] = r.Call
		}
		return r.finish()
	})
	if err != nil || len(incomplete) == 0 {
		return calls, err
	}
	dest = attemptsTable.destinations()
	condition, arg := tx.OneOf("call_id", incomplete)
	query := attemptsTable.selectAll + "WHERE " + condition + " ORDER BY call_id, number"
	err = tx.Query(query, arg).Each(func(row sqldb.Row) error {
		if err := row.Scan(dest...); err != nil {
			return err
		}
		var r attemptRow
		r.columns(&columns{in: dest})
		r.Cost = r.cost.load()
		c := byID[r.callID]
		c.Attempts = append(c.Attempts, r.Attempt)
		return nil
	})
	return calls, err
}

// readCallsByID returns those of ids that are in the tables.
func readCallsByID(tx *sqldb.Tx, ids []ID) ([]*Call, error) {
	numbers := make([]int64, len(ids))
	for i, id := range ids {
		numbers[i] = int64(id)
	}
	condition, arg := tx.OneOf("id", numbers)
	return ReadCalls(tx, "WHERE "+condition, arg)
}

// ReadUnflushed returns the finished calls with IDs from first to last that are
// still in a journal, and so not in the tables or the totals.
func ReadUnflushed(tx *sqldb.Tx, first, last ID) ([]*Call, error) {
	var calls []*Call
	decoder := newDecoder()
	err := tx.Query("SELECT settled FROM journal WHERE length(settled) > 0").Each(func(row sqldb.Row) error {
		var list []byte
		if err := row.Scan(&list); err != nil {
			return err
		}
		return eachSettled(list, func(id ID, record []byte) error {
			if id < first || id > last {
				return nil
			}
			c, err := decoder.read(record)
			calls = append(calls, c)
			return err
		})
	})
	return calls, err
}
