package ledger

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
)

// Lengths of time, in milliseconds.
const (
	Minute int64 = 60_000
	Hour         = 60 * Minute
	Day          = 24 * Hour
)

// The lengths of time in the tables of totals, longest first. Each begins at a multiple of
// its length. With six days as the longest, a month takes the fewest rows.
var (
	// Spans are those of the sums of all calls.
	Spans = []int64{6 * Day, Day, Hour}
	// NameSpans are those of one key's, agent's, user's, session's or tag's. By the
	// hour, many names would have nearly as many rows as calls.
	NameSpans = []int64{6 * Day, Day, 6 * Hour}
	// DaySpans are those of the table day_totals, which has a row for each combination of labels.
	DaySpans = []int64{6 * Day, Day}
)

// Floor returns the start of the span that ms is in.
func Floor(ms, span int64) int64 { return ms - (ms%span+span)%span }

// Facets are the labels of a call that have few values.
type Facets struct {
	Reason          end.Reason
	Model, Provider string
	Team            string
	TeamPath        keys.TeamPath
}

// Labels are all that calls are summed by, time apart.
type Labels struct {
	Facets
	Key, Agent, User, Session string
	// Tags is what [Tags.Encode] returns.
	Tags string
}

// Labels returns c's labels, with no provider. tags is its tags, encoded.
func (c *Call) Labels(tags string) Labels {
	return Labels{
		Facets: Facets{Reason: c.Reason(), Model: c.Model, Team: c.Team, TeamPath: c.TeamPath},
		Key:    c.Key, Agent: c.Agent, User: c.User, Session: c.Session, Tags: tags,
	}
}

var (
	facetColumns = []string{"reason TEXT", "model TEXT", "provider TEXT", "team TEXT", "team_path TEXT"}
	nameColumns  = []string{"key_name TEXT", "agent TEXT", "user_name TEXT", "session TEXT", "tags TEXT"}
)

func (f *Facets) values() [5]string {
	return [...]string{string(f.Reason), f.Model, f.Provider, f.Team, string(f.TeamPath)}
}

func (l *Labels) nameValues() [5]string {
	return [...]string{l.Key, l.Agent, l.User, l.Session, l.Tags}
}

// The values of the column dimension in the table totals. A tag's is its name after TagPrefix.
const (
	AllCalls   = ""
	PerKey     = "key"
	PerAgent   = "agent"
	PerUser    = "user"
	PerSession = "session"
	TagPrefix  = "tag:"
)

// A subject is whose calls a row of the table totals sums.
type subject struct{ dimension, name string }

// subjects appends all calls, and each name that l has.
func (l *Labels) subjects(list []subject) []subject {
	list = append(list, subject{AllCalls, ""})
	for _, s := range [...]subject{{PerKey, l.Key}, {PerAgent, l.Agent}, {PerUser, l.User}, {PerSession, l.Session}} {
		if s.name != "" {
			list = append(list, s)
		}
	}
	tags, _ := DecodeTags(l.Tags) // it was encoded a moment ago
	for name, value := range tags {
		list = append(list, subject{TagPrefix + name, value})
	}
	return list
}

// hashOf stands for texts in a primary key. Callers choose some of them, so it must be hard to collide with.
func hashOf(lists ...[5]string) int64 {
	var room [512]byte
	text := room[:0]
	for _, list := range lists {
		for _, s := range list {
			text = append(append(text, s...), 0) // stored text has no NUL
		}
	}
	sum := sha256.Sum256(text)
	return int64(binary.BigEndian.Uint64(sum[:]))
}

// A tally is some calls' sums, and the range of IDs that they lie in.
type tally struct {
	first, last ID
	sums        Sums
}

func addTally[K comparable](to map[K]*tally, at K, more *tally, sign int64) {
	t := to[at]
	if t == nil {
		t = &tally{first: more.first, last: more.last}
		to[at] = t
	}
	t.first = min(t.first, more.first)
	t.last = max(t.last, more.last)
	t.sums.Add(&more.sums, sign)
}

func (t *tally) appendTo(values *sqldb.Values) {
	values.Int(int64(t.first), int64(t.last))
	values.Int(t.sums[:]...)
}

// minuteTotals are changes to the table minute_totals.
type minuteTotals map[minuteKey]*tally

type minuteKey struct {
	start int64
	Labels
}

// add adds c, whose tags are given encoded, or with a sign of -1 takes it away.
func (m minuteTotals) add(c *Call, tags string, sign int64) {
	at := minuteKey{Floor(c.StartedAt.UnixMilli(), Minute), c.Labels(tags)}
	for provider, sums := range c.Shares() {
		at.Provider = provider
		addTally(m, at, &tally{c.ID, c.ID, sums}, sign)
	}
}

// A spanKey is the primary key of the table totals.
type spanKey struct {
	subject
	span, start int64
	group       end.Group // empty in a row that is not split by facets
	hash        int64     // of the facets
}

func (a spanKey) compare(b spanKey) int {
	if a.dimension != b.dimension {
		return strings.Compare(a.dimension, b.dimension)
	}
	return cmp.Or(cmp.Compare(a.span, b.span), strings.Compare(string(a.group), string(b.group)),
		cmp.Compare(a.start, b.start), strings.Compare(a.name, b.name), cmp.Compare(a.hash, b.hash))
}

var (
	upsertMinutes = newTallyUpsert("minute_totals", []string{"start", "hash"}, slices.Concat(facetColumns, nameColumns))
	upsertDays    = newTallyUpsert("day_totals",
		[]string{"span", "start", "hash"}, slices.Concat(facetColumns, nameColumns))
	upsertSpans = newTallyUpsert("totals",
		[]string{"dimension TEXT", "span", "reason_group TEXT", "start", "name TEXT", "hash"}, facetColumns)
)

// newTallyUpsert returns the statement that adds tallies to a table. A row has the
// columns of its key, then those of its labels, then its tally.
func newTallyUpsert(table string, key, labels []string) *sqldb.Insert {
	const (
		least    = "# = CASE WHEN excluded.# < @.# THEN excluded.# ELSE @.# END"
		greatest = "# = CASE WHEN excluded.# > @.# THEN excluded.# ELSE @.# END"
		sum      = "# = @.# + excluded.#"
		// Money stops at the largest number, where a plain sum would fail every later flush.
		moneySum = "# = CASE WHEN excluded.# < 0 THEN @.# + excluded.# " +
			"WHEN @.# > 9223372036854775807 - excluded.# THEN 9223372036854775807 ELSE @.# + excluded.# END"
	)
	set := []string{assignments([]string{"first_id"}, least), assignments([]string{"last_id"}, greatest)}
	for _, column := range SumColumns {
		form := sum
		if strings.HasSuffix(column, "cost") || column == "cache_saved" {
			form = moneySum
		}
		set = append(set, assignments([]string{column}, form))
	}
	conflict := "ON CONFLICT (" + strings.ReplaceAll(strings.Join(key, ", "), " TEXT", "") + ") DO UPDATE SET " +
		strings.ReplaceAll(strings.Join(set, ", "), "@", table)
	return sqldb.NewInsert(table, slices.Concat(key, labels, []string{"first_id", "last_id"}, SumColumns[:]), conflict)
}

// save adds m to the tables of totals. Replicas share their rows, so all write
// them in one order, and cannot deadlock.
func (m minuteTotals) save(tx *sqldb.Tx) {
	minutes := m.rows()
	saveLabelRows(tx, Minute, minutes)
	for _, span := range DaySpans {
		saveLabelRows(tx, span, widen(minutes, span))
	}
	m.saveSpans(tx)
}

// A labelRow is a change to one row of minute_totals or day_totals.
type labelRow struct {
	start  int64
	hash   int64 // of the labels
	labels *Labels
	tally  *tally
}

func (m minuteTotals) rows() []labelRow {
	rows := make([]labelRow, 0, len(m))
	for at, t := range m {
		rows = append(rows, labelRow{at.start, hashOf(at.values(), at.nameValues()), &at.Labels, t})
	}
	return rows
}

// widen sums rows over a longer span.
func widen(rows []labelRow, span int64) (wide []labelRow) {
	type key struct{ start, hash int64 }
	tallies := make(map[key]*tally, len(rows))
	for _, r := range rows {
		at := key{Floor(r.start, span), r.hash}
		isNew := tallies[at] == nil
		addTally(tallies, at, r.tally, +1)
		if isNew {
			wide = append(wide, labelRow{at.start, at.hash, r.labels, tallies[at]})
		}
	}
	return wide
}

func saveLabelRows(tx *sqldb.Tx, span int64, rows []labelRow) {
	slices.SortFunc(rows, func(a, b labelRow) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.hash, b.hash))
	})
	upsert := upsertDays
	if span == Minute {
		upsert = upsertMinutes
	}
	var values sqldb.Values
	for some := range slices.Chunk(rows, tx.RowsAtOnce()) {
		for _, r := range some {
			facets, names := r.labels.values(), r.labels.nameValues()
			if span != Minute {
				values.Int(span)
			}
			values.Int(r.start, r.hash)
			values.Text(facets[:]...)
			values.Text(names[:]...)
			r.tally.appendTo(&values)
		}
		tx.Insert(upsert, &values)
	}
}

func (m minuteTotals) saveSpans(tx *sqldb.Tx) {
	rows := map[spanKey]*tally{}
	facetsByHash := map[int64][5]string{}
	var subjects []subject
	for at, t := range m {
		hash := hashOf(at.values())
		facetsByHash[hash] = at.values()
		subjects = at.subjects(subjects[:0])
		for _, s := range subjects {
			spans := NameSpans
			if s.dimension == AllCalls {
				spans = Spans
			}
			for _, span := range spans {
				start := Floor(at.start, span)
				addTally(rows, spanKey{subject: s, span: span, start: start}, t, +1)
				addTally(rows, spanKey{s, span, start, at.Reason.Group(), hash}, t, +1)
			}
		}
	}
	var values sqldb.Values
	for some := range slices.Chunk(slices.SortedFunc(maps.Keys(rows), spanKey.compare), tx.RowsAtOnce()) {
		for _, at := range some {
			facets := facetsByHash[at.hash]
			values.Text(at.dimension)
			values.Int(at.span)
			values.Text(string(at.group))
			values.Int(at.start)
			values.Text(at.name)
			values.Int(at.hash)
			values.Text(facets[:]...)
			rows[at].appendTo(&values)
		}
		tx.Insert(upsertSpans, &values)
	}
}
