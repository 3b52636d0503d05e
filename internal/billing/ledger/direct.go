package ledger

import (
	"math"
	"slices"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/meter"
	"github.com/finis/finis/money"
)

// commitDirect is the commit for the usual case on PostgreSQL, in one round trip.
//
// It decides the batch on the meters as this replica last saw them. Other replicas
// may have moved them since, so it sends differences, not totals, together with the
// limits that the results must keep. The server applies all of them or nothing.
// No lock is held across the network, so replicas that share a key or a team do not queue for it.
//
// It reports false, with nothing written, for anything unusual: a meter that it
// has not seen, a new period, a refusal, or a limit that the server found too near.
func (w *writer) commitDirect(requests []request) (isDone bool, err error) {
	if !w.db.Postgres() || slices.ContainsFunc(requests, w.mayBeTakenOver) {
		return false, nil
	}
	p, now := &w.plan, w.now()
	p.begin(requests, w.journal.open, w.foundSettled)
	if missing := w.known.fill(p.accounts, p.meters); len(missing) > 0 || p.advance(now) {
		return false, nil
	}
	before := slices.Clone(p.room)
	p.decide(requests, w.journal.open, now)
	if p.refusals > 0 {
		return false, nil
	}
	changes := newMeterChanges(p, before, now)
	for i := range requests {
		r := &requests[i]
		if r.kind != reserve || r.isRecorded {
			continue
		}
		_, isOpen := w.journal.open[r.id]
		if !changes.requireLimits(r.key, r.claim.Headroom, !isOpen, now) {
			return false, nil
		}
	}
	c := changes
	err = w.write(func(tx *sqldb.Tx) error {
		tx.QueueQuery(func(row sqldb.Row) error { return row.Scan(&isDone) }, directCommit,
			w.replica.Load(), w.nextJournalID(), notNull(p.settled.b), notNull(p.opened.b), now.UnixNano(),
			c.accounts, c.dayStart, c.charge, c.held, c.inFlight, c.callTime, c.tokenTime,
			c.period, c.maxUsed, c.maxInFlight, c.maxCallsAt, c.maxTokensAt)
		return nil
	})
	w.isUnsure = err != nil
	return isDone && err == nil, err
}

// directCommit locks the replica's row and then the meters in order, as every other transaction does.
// A row that is locked is read as its last commit left it, whatever the statement's snapshot.
const directCommit = `
	WITH change AS (
		SELECT * FROM unnest($6::bigint[], $7::bigint[], $8::bigint[], $9::bigint[], $10::bigint[], $11::bigint[],
			$12::bigint[], $13::text[], $14::bigint[], $15::bigint[], $16::bigint[], $17::bigint[])
		AS change (account, day_start, charge, held, in_flight, call_time,
			token_time, period, max_used, max_in_flight, max_calls_at, max_tokens_at)
	), member AS (
		SELECT id FROM replicas WHERE id = $1::bigint FOR UPDATE
	), locked AS (
		SELECT * FROM meters WHERE account = ANY($6) AND EXISTS (SELECT FROM member) ORDER BY account FOR UPDATE
	), verdict AS (
		SELECT EXISTS (SELECT FROM member) AND count(*) = cardinality($6) AS fits
		FROM locked m JOIN change c USING (account)
		WHERE m.day_start = c.day_start
			AND m.held + c.held + c.charge + CASE c.period WHEN 'day' THEN m.day_spent WHEN 'week' THEN m.week_spent
				WHEN 'month' THEN m.month_spent ELSE m.life_spent END <= c.max_used
			AND m.in_flight + c.in_flight <= c.max_in_flight
			AND greatest(m.calls_whole_at, $5::bigint) + c.call_time <= c.max_calls_at
			AND greatest(m.tokens_whole_at, $5) + c.token_time <= c.max_tokens_at
	), moved AS (
		UPDATE meters m SET life_spent = life_spent + charge, day_spent = day_spent + charge,
			week_spent = week_spent + charge, month_spent = month_spent + charge,
			held = m.held + c.held, in_flight = m.in_flight + c.in_flight,
			calls_whole_at = greatest(calls_whole_at, $5) + call_time,
			tokens_whole_at = greatest(tokens_whole_at, $5) + token_time, seen_at = greatest(seen_at, $5)
		FROM change c WHERE m.account = ANY($6) AND m.account = c.account AND (SELECT fits FROM verdict)
	), logged AS (
		INSERT INTO journal (id, settled, holds) SELECT $2::bigint, $3::bytea, $4::bytea FROM verdict WHERE fits
	)
	SELECT fits FROM verdict`

// meterChanges are the columns of directCommit's table of changes, with a row for each account.
type meterChanges struct {
	accounts, dayStart []int64
	// The differences. An allowance's is in nanoseconds, as in [meter.Bucket].
	charge, held, inFlight, callTime, tokenTime []int64
	// The limits. maxUsed bounds what is held plus what is spent in period.
	period                                        []string
	maxUsed, maxInFlight, maxCallsAt, maxTokensAt []int64
}

// newMeterChanges returns the differences between p's meters and what they were before, with no limits.
func newMeterChanges(p *plan, before []meter.Meter, now time.Time) *meterChanges {
	n := len(p.accounts)
	column := func(value int64) []int64 { return slices.Repeat([]int64{value}, n) }
	c := &meterChanges{
		accounts: append(make([]int64, 0, n), p.accounts...), dayStart: column(0),
		charge: column(0), held: column(0), inFlight: column(0), callTime: column(0), tokenTime: column(0),
		period: make([]string, n), maxUsed: column(math.MaxInt64), maxInFlight: column(math.MaxInt64),
		maxCallsAt: column(math.MaxInt64), maxTokensAt: column(math.MaxInt64),
	}
	for i := range n {
		was, is := &before[i], &p.room[i]
		c.dayStart[i] = was.Day.Start
		c.charge[i] = int64(is.Life - was.Life)
		c.held[i] = int64(is.Held - was.Held)
		c.inFlight[i] = is.InFlight - was.InFlight
		c.callTime[i] = int64(refilled(is.Calls, was.Calls, now))
		c.tokenTime[i] = int64(refilled(is.Tokens, was.Tokens, now))
	}
	return c
}

// refilled is how much later a bucket is whole than it was, or earlier if negative.
func refilled(is, was meter.Bucket, now time.Time) meter.Bucket {
	if is == was {
		return 0
	}
	return is - was.From(now)
}

// requireLimits adds the limits that a reservation for key must keep. It reports
// false if two calls know an account under different periods, which one row cannot say.
func (c *meterChanges) requireLimits(key *keys.Key, headroom money.USD, isNewCall bool, now time.Time) bool {
	for a := key; a != nil; a = a.Above() {
		i, _ := slices.BinarySearch(c.accounts, a.ID)
		if a.Budget != nil {
			if c.period[i] != "" && c.period[i] != string(a.Period) {
				return false
			}
			c.period[i] = string(a.Period)
			c.maxUsed[i] = min(c.maxUsed[i], int64(*a.Budget-headroom))
		}
		if isNewCall && a.Concurrent > 0 {
			c.maxInFlight[i] = min(c.maxInFlight[i], int64(a.Concurrent))
		}
		if isNewCall && a.RPM > 0 {
			c.maxCallsAt[i] = int64(meter.Empty(now))
		}
		if isNewCall && a.TPM > 0 {
			c.maxTokensAt[i] = int64(meter.Empty(now))
		}
	}
	return true
}
