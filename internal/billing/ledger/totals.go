package ledger

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// Totals are sums over calls.
type Totals struct {
	Calls int64 `json:"calls"`
	// Unpriced counts calls that used tokens and have no cost, so that Cost leaves them out.
	Unpriced int64 `json:"unpriced_calls"`
	// Estimated counts calls whose usage was not reported.
	Estimated int64 `json:"estimated_calls"`
	// Usage sums the five counts of tokens.
	Usage      llm.Usage `json:"usage"`
	Cost       money.USD `json:"cost_usd"`
	DurationMS int64     `json:"duration_ms"`
	// FirstTokenMS is a sum over the FirstTokens calls that have one.
	FirstTokenMS int64 `json:"first_token_ms"`
	FirstTokens  int64 `json:"first_token_calls"`
}

var sumColumns = [...]string{
	"calls", "unpriced", "estimated", "input", "cache_read", "cache_write", "output", "reasoning",
	"cost", "duration_ms", "first_token_ms", "first_tokens",
}

// sums holds the values of sumColumns.
type sums [len(sumColumns)]int64

// A provider can report any number, and one absurd call must not overflow every sum that it is in.
const (
	mostCounted = math.MaxUint32
	mostCost    = 1_000_000 * money.Dollar
)

func counted(n int64) int64 { return min(max(n, 0), mostCounted) }

func sumsOf(c *Call) sums {
	count := counted
	one := func(yes bool) int64 {
		if yes {
			return 1
		}
		return 0
	}
	u := &c.Usage
	return sums{
		1, one(c.Cost == nil && (u.Total() != 0 || reasonOf(c).Group() == end.Finished)), one(u.Source == llm.Estimated),
		count(u.Input), count(u.CacheRead), count(u.CacheWrite), count(u.Output), count(u.Reasoning),
		int64(min(c.Charge(), mostCost)), count(c.DurationMS), count(c.FirstTokenMS), one(c.FirstTokenMS > 0),
	}
}

func (s *sums) add(t *sums, sign int64) {
	for i, n := range t {
		s[i] = addUp(s[i], n*sign)
	}
}

// addUp stops at the largest number.
func addUp(a, b int64) int64 {
	if b > 0 && a > math.MaxInt64-b {
		return math.MaxInt64
	}
	return a + b
}

func (t *Totals) sums() *sums {
	u := &t.Usage
	return &sums{
		t.Calls, t.Unpriced, t.Estimated, u.Input, u.CacheRead, u.CacheWrite, u.Output, u.Reasoning,
		int64(t.Cost), t.DurationMS, t.FirstTokenMS, t.FirstTokens,
	}
}

func (s *sums) totals() Totals {
	t := Totals{
		Calls: s[0], Unpriced: s[1], Estimated: s[2],
		Usage: llm.Usage{Input: s[3], CacheRead: s[4], CacheWrite: s[5], Output: s[6], Reasoning: s[7]},
		Cost:  money.USD(s[8]), DurationMS: s[9], FirstTokenMS: s[10], FirstTokens: s[11],
	}
	if t.Estimated > 0 {
		t.Usage.Source = llm.Estimated
	} else if t.Usage.Total() > 0 {
		t.Usage.Source = llm.Reported
	}
	return t
}

const (
	minuteMS = 60_000
	hourMS   = 60 * minuteMS
	dayMS    = 24 * hourMS
)

// spans are the lengths of time that calls are summed over, longest first.
var spans = [...]int64{dayMS, hourMS, minuteMS}

// A row's grain is its span plus its detail. Rows with less detail stay few
// however many keys and agents there are.
const (
	plain int64 = iota // reason and model
	withKey
	withAgent // and key
)

func floor(ms, span int64) int64 { return ms - (ms%span+span)%span }
func ceil(ms, span int64) int64  { return floor(ms+span-1, span) }

// A cell is the key of a row of totals.
type cell struct {
	grain, start              int64
	reason, model, key, agent string
}

func cellOf(c *Call) cell {
	return cell{0, floor(c.StartedAt.UnixMilli(), minuteMS), string(reasonOf(c)), c.Model, c.Key, c.Agent}
}

// name returns a's key, agent or model.
func (a cell) name(d Dimension) string {
	switch d {
	case ByKey:
		return a.key
	case ByAgent:
		return a.agent
	}
	return a.model
}

func (a cell) compare(b cell) int {
	return cmp.Or(cmp.Compare(a.grain, b.grain), cmp.Compare(a.start, b.start), cmp.Compare(a.key, b.key),
		cmp.Compare(a.agent, b.agent), cmp.Compare(a.model, b.model), cmp.Compare(a.reason, b.reason))
}

// A tally is a cell's sums, and the range of IDs that its calls lie in.
type tally struct {
	first, last ID
	sums        sums
}

type tallies map[cell]*tally

func (ts tallies) add(c *Call, sign int64) { ts.merge(cellOf(c), &tally{c.ID, c.ID, sumsOf(c)}, sign) }

func (ts tallies) merge(at cell, more *tally, sign int64) {
	t := ts[at]
	if t == nil {
		t = &tally{first: more.first, last: more.last}
		ts[at] = t
	}
	t.first, t.last = min(t.first, more.first), max(t.last, more.last)
	t.sums.add(&more.sums, sign)
}

var upsertTotals = func() *sqldb.Bulk {
	const key = "grain, start, reason, model, key_name, agent"
	set := `first_id = CASE WHEN excluded.first_id < totals.first_id THEN excluded.first_id ELSE totals.first_id END,
		last_id = CASE WHEN excluded.last_id > totals.last_id THEN excluded.last_id ELSE totals.last_id END, ` + addExcluded("totals", sumColumns[:])
	return sqldb.NewBulk("INSERT INTO totals ("+key+", first_id, last_id, "+strings.Join(sumColumns[:], ", ")+") VALUES",
		8+len(sumColumns), "ON CONFLICT ("+key+") DO UPDATE SET "+set)
}()

// addExcluded returns an upsert's assignments that add to columns.
func addExcluded(table string, columns []string) string {
	var set []string
	for _, column := range columns {
		sum := "@.# + excluded.#"
		if strings.HasSuffix(column, "cost") {
			sum = "CASE WHEN excluded.# < 0 THEN " + sum +
				" WHEN @.# > 9223372036854775807 - excluded.# THEN 9223372036854775807 ELSE " + sum + " END"
		}
		set = append(set, strings.NewReplacer("@", table, "#", column).Replace("# = "+sum))
	}
	return strings.Join(set, ", ")
}

// save adds ts, which are by the minute, to the rows of every grain and to the
// standings. It takes a round trip, so it goes before any other write to shared rows.
func (ts tallies) save(tx *sqldb.Tx) error {
	if len(ts) == 0 {
		return nil
	}
	var hour int64
	if err := tx.Query(selectHour + " FOR SHARE").Scan(&hour); err != nil { // the windows stay until the commit
		return err
	}
	rows := tallies{}
	for at, t := range ts {
		for _, span := range spans {
			start := floor(at.start, span)
			rows.merge(cell{span + plain, start, at.reason, at.model, "", ""}, t, 1)
			rows.merge(cell{span + withKey, start, at.reason, at.model, at.key, ""}, t, 1)
			rows.merge(cell{span + withAgent, start, at.reason, at.model, at.key, at.agent}, t, 1)
		}
	}
	var args []any
	for _, at := range slices.SortedFunc(maps.Keys(rows), cell.compare) {
		t := rows[at]
		args = append(args, at.grain, at.start, at.reason, at.model, at.key, at.agent, int64(t.first), int64(t.last))
		for _, n := range t.sums {
			args = append(args, n)
		}
	}
	tx.QueueBulk(upsertTotals, args)
	ts.saveStandings(tx, hour)
	return nil
}
