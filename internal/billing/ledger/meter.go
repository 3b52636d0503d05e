package ledger

import (
	"maps"
	"math/bits"
	"slices"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/money"
)

// A meter is what one key has used of its limits.
type meter struct {
	periodStart int64
	spent, held money.USD
	inFlight    int64
	// refilledAt is when, in Unix nanoseconds, the key has its whole minute's calls again.
	refilledAt int64
}

// roll starts a new period if one is due. Open holds carry over, and are
// charged to the period in which they settle, so spent + held never jumps.
// A replica whose clock is behind cannot turn a period back.
func (m *meter) roll(p keys.Period, now time.Time) {
	if start, _ := p.Span(now); !start.IsZero() && start.UnixMilli() > m.periodStart {
		m.periodStart, m.spent = start.UnixMilli(), 0
	}
}

func (m *meter) resetsAt(p keys.Period) time.Time {
	_, next := p.Span(time.UnixMilli(m.periodStart))
	return next
}

// A payer is a key as far as charging goes.
type payer struct {
	id     int64
	period keys.Period
}

// payersOf returns k and then its ancestors.
func payersOf(k *keys.Key) (payers []payer) {
	for ; k != nil; k = k.Above() {
		payers = append(payers, payer{k.ID, k.Period})
	}
	return payers
}

// meters are the rows that one transaction has locked, by key.
type meters struct {
	rows    map[int64]*meter
	periods map[int64]keys.Period
	now     time.Time
}

func (ms *meters) reset(now time.Time) {
	if ms.rows == nil {
		ms.rows, ms.periods = map[int64]*meter{}, map[int64]keys.Period{}
	}
	clear(ms.rows)
	clear(ms.periods)
	ms.now = now
}

// want adds to the rows that lock will read.
func (ms *meters) want(payers []payer) {
	for _, p := range payers {
		ms.periods[p.id] = p.period
	}
}

const meterColumns = "key_id, period_start, spent, held, in_flight, refilled_at"

func scanMeter(row sqldb.Row) (id int64, m *meter, err error) {
	m = new(meter)
	err = row.Scan(&id, &m.periodStart, (*int64)(&m.spent), (*int64)(&m.held), &m.inFlight, &m.refilledAt)
	return id, m, err
}

// selectMeters[i] locks 2^i rows.
var selectMeters = func() (forms [9]string) {
	for i := range forms {
		forms[i] = "SELECT " + meterColumns + " FROM meters WHERE key_id IN (" + sqldb.Marks(1<<i) + ") ORDER BY key_id FOR UPDATE"
	}
	return forms
}()

// lock reads the wanted rows, in the order of their keys so that replicas cannot deadlock.
func (ms *meters) lock(tx *sqldb.Tx) error {
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(ms.periods)), 1<<(len(selectMeters)-1)) {
		form := bits.Len(uint(len(ids) - 1))
		args := make([]any, 1<<form)
		for i := range args {
			args[i] = ids[min(i, len(ids)-1)]
		}
		tx.QueueQuery(func(row sqldb.Row) error {
			id, m, err := scanMeter(row)
			m.roll(ms.periods[id], ms.now)
			ms.rows[id] = m
			return err
		}, selectMeters[form], args...)
	}
	if err := tx.Flush(); err != nil {
		return err
	}
	if len(ms.rows) < len(ms.periods) {
		return errNewMeters
	}
	return nil
}

var (
	insertMeters = sqldb.NewBulk("INSERT INTO meters (key_id) VALUES", 1, "ON CONFLICT DO NOTHING")
	updateMeters = sqldb.NewBulk("INSERT INTO meters ("+meterColumns+") VALUES", 6,
		`ON CONFLICT (key_id) DO UPDATE SET period_start = excluded.period_start, spent = excluded.spent,
		held = excluded.held, in_flight = excluded.in_flight, refilled_at = excluded.refilled_at`)
)

// create adds the wanted rows that are missing.
func (ms *meters) create(tx *sqldb.Tx) error {
	var args []any
	for _, id := range slices.Sorted(maps.Keys(ms.periods)) {
		args = append(args, id)
	}
	tx.QueueBulk(insertMeters, args)
	return nil
}

func (ms *meters) save(tx *sqldb.Tx) {
	args := make([]any, 0, 6*len(ms.rows))
	for id, m := range ms.rows {
		args = append(args, id, m.periodStart, int64(m.spent), int64(m.held), m.inFlight, m.refilledAt)
	}
	tx.QueueBulk(updateMeters, args)
}

// move charges every payer and changes what each has held, and changes how
// many calls the first has in flight.
func (ms *meters) move(payers []payer, charge, held money.USD, calls int64) {
	for _, p := range payers {
		m := ms.rows[p.id]
		m.spent, m.held, m.inFlight = m.spent.Add(max(charge, 0)), m.held+held, m.inFlight+calls
		calls = 0
	}
}

// fund decides whether every budget above k has room for amount, once charge
// is spent and the hold that amount replaces is released.
func (ms *meters) fund(k *keys.Key, amount, charge, replaced money.USD) *Refusal {
	var e end.Ending
	left, forever := money.Max, false
	for ; k != nil; k = k.Above() {
		if k.Budget == nil {
			continue
		}
		m := ms.rows[k.ID]
		unspent := *k.Budget - m.spent.Add(charge) // below zero after a cost above its hold
		free := max(unspent, -1) - (m.held - replaced)
		left = min(left, max(free, 0))
		switch {
		case amount > unspent:
			// Waiting helps only if every budget that is short resets, to enough.
			at := m.resetsAt(k.Period)
			e.Code, forever = end.BudgetSpent, forever || at.IsZero() || amount > *k.Budget
			if at.After(e.ResetsAt) {
				e.ResetsAt = at
			}
		case amount > free && e.Code == "":
			e.Code = end.BudgetHeld
		}
	}
	if e.Code == "" {
		return nil
	}
	if forever {
		e.ResetsAt = time.Time{}
	}
	e.Reason, e.Source = end.Budget, end.FromFinis
	return &Refusal{Ending: e.Fill(), Left: left}
}

// pace counts a new call against k's limits on calls, or refuses it. The
// minute's allowance is a bucket of RPM calls that refills evenly.
func (ms *meters) pace(k *keys.Key) *Refusal {
	m, e := ms.rows[k.ID], end.Ending{Reason: end.RateLimit, Source: end.FromFinis}
	if k.Concurrent > 0 && m.inFlight >= int64(k.Concurrent) {
		e.Code, e.Limit = end.TooManyCalls, int64(k.Concurrent)
		return &Refusal{Ending: e.Fill()}
	}
	if k.RPM > 0 {
		now := ms.now.UnixNano()
		refilledAt := max(m.refilledAt, now) + int64(time.Minute)/int64(k.RPM)
		if early := time.Duration(refilledAt-now) - time.Minute; early > 0 {
			e.Code, e.Limit = end.RequestsPerMinute, int64(k.RPM)
			e.RetryAfterMS = (early + time.Millisecond - 1).Milliseconds()
			return &Refusal{Ending: e.Fill()}
		}
		m.refilledAt = refilledAt
	}
	return nil
}
