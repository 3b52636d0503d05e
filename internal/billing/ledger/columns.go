package ledger

import (
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// A callRow is a row of the table calls.
type callRow struct {
	*Call
	tags, notes    string
	cost           storedCost
	attemptCount   int
	hasAttemptRows bool
	last           Attempt
}

func (r *callRow) columns(x *columns) {
	intColumn(x, "id", &r.ID)
	x.time("started_at", &r.StartedAt)
	intColumn(x, "key_id", &r.KeyID)
	textColumn(x, "key_name", &r.Key)
	textColumn(x, "team", &r.Team)
	textColumn(x, "team_path", &r.TeamPath)
	textColumn(x, "agent", &r.Agent)
	textColumn(x, "turn", &r.Turn)
	textColumn(x, "user_name", &r.User)
	textColumn(x, "session", &r.Session)
	textColumn(x, "tags", &r.tags)
	textColumn(x, "model", &r.Model)
	textColumn(x, "dialect", &r.Dialect)
	textColumn(x, "operation", &r.Op)
	x.flag("stream", &r.Stream)
	x.flag("side", &r.Side)
	intColumn(x, "duration_ms", &r.DurationMS)
	intColumn(x, "first_token_ms", &r.FirstTokenMS)
	textColumn(x, "notes", &r.notes)
	x.outcome(&r.Ending, &r.Usage, &r.cost)
	intColumn(x, "attempt_count", &r.attemptCount)
	x.flag("has_attempt_rows", &r.hasAttemptRows)
	x.request(&r.last)
}

func newCallRow(c *Call) callRow {
	r := callRow{Call: c, tags: c.Tags.Encode(), cost: storeCost(c.Cost, c.Charge()), attemptCount: len(c.Attempts)}
	if len(c.Notes) > 0 {
		notes, _ := json.Marshal(c.Notes) // the codec has made its text valid
		r.notes = string(notes)
	}
	if len(c.Attempts) > 0 {
		r.last = c.Attempts[len(c.Attempts)-1]
		isPlain := len(c.Attempts) == 1 && r.last.Ending == c.Ending && r.last.Usage == c.Usage &&
			storeCost(r.last.Cost, 0) == r.cost
		r.hasAttemptRows = !isPlain
	}
	return r
}

// finish fills in the parts of r.Call that are not columns as they are, but for attempts that have rows.
func (r *callRow) finish() (err error) {
	r.Cost = r.cost.load()
	if r.attemptCount > 0 && !r.hasAttemptRows {
		r.last.Ending, r.last.Usage = r.Ending, r.Usage
		r.last.Cost = r.cost.load()
		r.Attempts = []Attempt{r.last}
	}
	r.Tags, err = DecodeTags(r.tags)
	if err == nil && r.notes != "" {
		err = json.Unmarshal([]byte(r.notes), &r.Notes)
	}
	return err
}

// An attemptRow is a row of the table attempts.
type attemptRow struct {
	Attempt
	callID ID
	number int
	cost   storedCost
}

func (r *attemptRow) columns(x *columns) {
	intColumn(x, "call_id", &r.callID)
	intColumn(x, "number", &r.number)
	x.request(&r.Attempt)
	x.outcome(&r.Ending, &r.Usage, &r.cost)
}

// A storedCost is a cost that may be unknown, and then has the part that is known.
type storedCost struct {
	isPriced bool
	amount   money.USD
}

func storeCost(cost *money.USD, knownPart money.USD) storedCost {
	if cost == nil {
		return storedCost{amount: knownPart}
	}
	return storedCost{isPriced: true, amount: *cost}
}

func (c storedCost) load() *money.USD {
	if !c.isPriced {
		return nil
	}
	return &c.amount
}

// request has the columns that only an attempt can fill.
func (x *columns) request(a *Attempt) {
	textColumn(x, "provider", &a.Provider)
	textColumn(x, "provider_model", &a.Model)
	intColumn(x, "status", &a.Status)
	intColumn(x, "attempt_ms", &a.DurationMS)
	textColumn(x, "request_id", &a.RequestID)
	intColumn(x, "cache_saved", &a.CacheSaved)
}

// outcome has the columns that calls and attempts both have.
func (x *columns) outcome(e *end.Ending, u *llm.Usage, cost *storedCost) {
	textColumn(x, "reason", &e.Reason)
	textColumn(x, "source", &e.Source)
	textColumn(x, "native", &e.Native)
	textColumn(x, "summary", &e.Summary)
	textColumn(x, "next_step", &e.Next)
	textColumn(x, "code", &e.Code)
	textColumn(x, "param", &e.Param)
	textColumn(x, "stopped_by", &e.By)
	x.flag("inferred", &e.Inferred)
	intColumn(x, "limit_value", &e.Limit)
	intColumn(x, "retry_after_ms", &e.RetryAfterMS)
	x.time("resets_at", &e.ResetsAt)
	if x.isReading() && e.Reason != "" {
		e.Group = e.Reason.Group()
	}

	intColumn(x, "input", &u.Input)
	intColumn(x, "cache_read", &u.CacheRead)
	intColumn(x, "cache_write", &u.CacheWrite)
	intColumn(x, "output", &u.Output)
	intColumn(x, "reasoning", &u.Reasoning)
	intColumn(x, "cache_write_long", &u.CacheWriteLong)
	intColumn(x, "searches", &u.Searches)
	textColumn(x, "tier", &u.Tier)
	intColumn(x, "usage_source", &u.Source)

	x.flag("priced", &cost.isPriced)
	intColumn(x, "cost", &cost.amount)
}

// columns goes through a row's fields, so that one list of them serves three
// purposes. It writes them to out, or reads them from in, or with neither collects their names.
type columns struct {
	out   *sqldb.Values
	in    []any    // what a row was scanned into: an *int64 or a *string for each column that is left
	names []string // in the form that [sqldb.NewInsert] takes
}

func (x *columns) isReading() bool { return x.in != nil }

func intColumn[T ~int64 | ~int | ~uint8](x *columns, name string, field *T) {
	switch {
	case x.out != nil:
		x.out.Int(int64(*field))
	case x.isReading():
		*field = T(*x.in[0].(*int64))
		x.in = x.in[1:]
	default:
		x.names = append(x.names, name)
	}
}

func textColumn[T ~string](x *columns, name string, field *T) {
	switch {
	case x.out != nil:
		x.out.Text(string(*field))
	case x.isReading():
		*field = T(*x.in[0].(*string))
		x.in = x.in[1:]
	default:
		x.names = append(x.names, name+" TEXT")
	}
}

func (x *columns) flag(name string, field *bool) {
	n := oneIf(*field)
	intColumn(x, name, &n)
	*field = n != 0
}

func (x *columns) time(name string, field *time.Time) {
	ms := toMillis(*field)
	intColumn(x, name, &ms)
	if x.isReading() {
		*field = fromMillis(ms)
	}
}

// A table has the statements for the rows that a list of columns describes.
type table struct {
	columns []string
	insert  *sqldb.Insert
	// selectAll is the start of a query, up to the table's name.
	selectAll string
}

func newTable(name string, list func(*columns)) table {
	var x columns
	list(&x)
	qualified := strings.ReplaceAll(name+"."+strings.Join(x.names, ", "+name+"."), " TEXT", "")
	return table{
		columns:   x.names,
		insert:    sqldb.NewInsert(name, x.names, "ON CONFLICT DO NOTHING"),
		selectAll: "SELECT " + qualified + " FROM " + name + " ",
	}
}

// destinations returns what to scan one of t's rows into.
func (t *table) destinations() []any {
	dest := make([]any, len(t.columns))
	for i, column := range t.columns {
		if strings.HasSuffix(column, " TEXT") {
			dest[i] = new(string)
		} else {
			dest[i] = new(int64)
		}
	}
	return dest
}

func oneIf(yes bool) int64 {
	if yes {
		return 1
	}
	return 0
}

func toMillis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func fromMillis(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}
