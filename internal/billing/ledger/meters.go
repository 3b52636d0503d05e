package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/meter"
)

var meterColumns = [...]string{
	"life_spent",
	"day_start", "day_spent", "day_last_start", "day_last_spent",
	"week_start", "week_spent", "week_last_start", "week_last_spent",
	"month_start", "month_spent", "month_last_start", "month_last_spent",
	"held", "in_flight", "calls_whole_at", "tokens_whole_at", "seen_at",
}

// meterFields returns the field of m for each of meterColumns.
func meterFields(m *meter.Meter) [len(meterColumns)]*int64 {
	return [...]*int64{
		(*int64)(&m.Life),
		&m.Day.Start, (*int64)(&m.Day.Spent), &m.Day.LastStart, (*int64)(&m.Day.LastSpent),
		&m.Week.Start, (*int64)(&m.Week.Spent), &m.Week.LastStart, (*int64)(&m.Week.LastSpent),
		&m.Month.Start, (*int64)(&m.Month.Spent), &m.Month.LastStart, (*int64)(&m.Month.LastSpent),
		(*int64)(&m.Held), &m.InFlight, (*int64)(&m.Calls), (*int64)(&m.Tokens), &m.SeenAt,
	}
}

var (
	selectMeters = "SELECT account, " + strings.Join(meterColumns[:], ", ") + " FROM meters WHERE "
	createMeters = sqldb.NewInsert("meters", []string{"account"}, "ON CONFLICT DO NOTHING")
	upsertMeters = sqldb.NewInsert("meters", append([]string{"account"}, meterColumns[:]...),
		"ON CONFLICT (account) DO UPDATE SET "+assignments(meterColumns[:], "# = excluded.#"))
)

// assignments returns a list with form once for each column, whose name takes the place of #.
func assignments(columns []string, form string) string {
	var list []string
	for _, column := range columns {
		list = append(list, strings.ReplaceAll(form, "#", column))
	}
	return strings.Join(list, ", ")
}

// ReadBudgets returns the budget of each account as it stands at now, in the same order.
func ReadBudgets(ctx context.Context, db *sqldb.DB, now time.Time, accounts ...*keys.Account) ([]Budget, error) {
	ids := make([]int64, len(accounts))
	meters := make(meter.Set, len(accounts))
	for i, a := range accounts {
		ids[i] = a.ID
		meters[a.ID] = new(meter.Meter) // one that was never used has no row
	}
	err := db.Read(ctx, func(tx *sqldb.Tx) error {
		queueMeters(tx, ids, meters, "")
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read budgets: %w", err)
	}
	budgets := make([]Budget, len(accounts))
	for i, a := range accounts {
		meters[a.ID].Advance(now)
		budgets[i] = meters[a.ID].Budget(a)
	}
	return budgets, nil
}

// queueMeters has the next round trip read the meters of accounts into those of the set.
func queueMeters(tx *sqldb.Tx, accounts []int64, into meter.Set, lock string) {
	if len(accounts) == 0 {
		return
	}
	var id int64
	var m meter.Meter
	dest := []any{&id}
	for _, field := range meterFields(&m) {
		dest = append(dest, field)
	}
	condition, arg := tx.OneOf("account", accounts)
	tx.QueueQuery(func(row sqldb.Row) error {
		if err := row.Scan(dest...); err != nil {
			return err
		}
		*into[id] = m
		return nil
	}, selectMeters+condition+lock, arg)
}

// lockMeters has the next round trip lock the meters of accounts and read them into those of the set.
func (w *writer) lockMeters(tx *sqldb.Tx, accounts []int64, into meter.Set) {
	unknown := w.known.fill(accounts, into)
	if !tx.Postgres() { // the one writer has everything locked, and what it last wrote is still there
		queueMeters(tx, unknown, into, "")
		return
	}
	var ids sqldb.Values
	ids.Int(unknown...)
	tx.Insert(createMeters, &ids) // only a row that exists can be locked
	// Every replica locks in the same order, so that they cannot deadlock.
	queueMeters(tx, accounts, into, " ORDER BY account FOR UPDATE")
}

// saveMeters writes meters that tx has locked. values is room to work in.
func saveMeters(tx *sqldb.Tx, meters meter.Set, values *sqldb.Values) {
	for id, m := range meters {
		values.Int(id)
		for _, field := range meterFields(m) {
			values.Int(*field)
		}
	}
	tx.Insert(upsertMeters, values)
}

// knownMeters are the meters as this replica's last commit of each left it. It is safe for concurrent use.
type knownMeters struct {
	mu   sync.Mutex
	byID map[int64]meter.Meter
}

// maxKnownMeters bounds the memory for the keys of agents that have long gone.
const maxKnownMeters = 20_000

func (k *knownMeters) get(id int64) (meter.Meter, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	m, ok := k.byID[id]
	return m, ok
}

// fill copies the known meters of accounts into those of the set, and returns the other accounts.
func (k *knownMeters) fill(accounts []int64, into meter.Set) (unknown []int64) {
	for _, id := range accounts {
		m, ok := k.get(id)
		*into[id] = m
		if !ok {
			unknown = append(unknown, id)
		}
	}
	return unknown
}

func (k *knownMeters) remember(meters meter.Set) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byID == nil || len(k.byID) > maxKnownMeters {
		k.byID = map[int64]meter.Meter{}
	}
	for id, m := range meters {
		k.byID[id] = *m
	}
}

func (k *knownMeters) forget() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.byID = nil
}

func sortedIDs[V any](m map[ID]V) []ID { return slices.Sorted(maps.Keys(m)) }
