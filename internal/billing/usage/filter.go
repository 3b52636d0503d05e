package usage

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
)

// A Filter chooses calls. Its zero fields choose all.
type Filter struct {
	Reason end.Reason
	Group  end.Group
	// Key is a key's name, and Model the name that the caller used.
	Key, Model    string
	Agent, Turn   string
	User, Session string
	// Provider lists the calls that had an attempt there, and sums only those attempts' share.
	Provider string
	// Tags must all be on a call.
	Tags ledger.Tags
	// Team is a name and Within an ID. Each chooses the calls that counted against that
	// team, those of the teams under it included. A name that no team has now means the deleted ones that had it.
	Team   string
	Within int64
	// A call started at or after Since, and before Until, to the millisecond.
	Since, Until time.Time
}

// A selection is the calls that a filter chooses, in one snapshot.
type selection struct {
	tx *sqldb.Tx
	Filter
	teamIDs      []int64 // of the teams that Team names
	since, until int64   // in Unix milliseconds
	loose        map[looseShare]*ledger.Sums
}

// always is beyond any call's time, either way, and a whole number of every span.
var always = ledger.Floor(math.MaxInt64/4, ledger.Spans[0])

func newSelection(tx *sqldb.Tx, f Filter) (*selection, error) {
	s := &selection{tx: tx, Filter: f, since: -always, until: always}
	if !f.Since.IsZero() {
		s.since = f.Since.UnixMilli()
	}
	if !f.Until.IsZero() {
		s.until = f.Until.UnixMilli()
	}
	if f.Team == "" {
		return s, nil
	}
	var err error
	s.teamIDs, err = keys.TeamIDs(tx, f.Team)
	return s, err
}

// matches is the filter for a call in hand. The functions below say the same in SQL.
func (s *selection) matches(c *ledger.Call) bool {
	for name, value := range s.Tags {
		if have, ok := c.Tags[name]; !ok || have != value {
			return false
		}
	}
	startedAt := c.StartedAt.UnixMilli()
	atProvider := func(a ledger.Attempt) bool { return a.Provider == s.Provider }
	return s.since <= startedAt && startedAt < s.until &&
		allows(s.Reason, c.Reason()) && allows(s.Group, c.Reason().Group()) && allows(s.Model, c.Model) &&
		allows(s.Key, c.Key) && allows(s.Agent, c.Agent) && allows(s.Turn, c.Turn) &&
		allows(s.User, c.User) && allows(s.Session, c.Session) &&
		(s.Provider == "" || slices.ContainsFunc(c.Attempts, atProvider)) &&
		(s.Team == "" || slices.ContainsFunc(s.teamIDs, c.Within)) &&
		(s.Within == 0 || c.Within(s.Within))
}

func allows[T ~string](want, have T) bool { return want == "" || want == have }

// names returns what the filter asks of the dimensions that have totals for each name.
func (f *Filter) names() map[Dimension]string {
	names := map[Dimension]string{ByKey: f.Key, ByAgent: f.Agent, ByUser: f.User, BySession: f.Session}
	maps.DeleteFunc(names, func(_ Dimension, name string) bool { return name == "" })
	for name, value := range f.Tags {
		names[ByTag(name)] = value
	}
	return names
}

func (f *Filter) hasFacets() bool {
	return f.Reason != "" || f.Group != "" || f.Model != "" || f.Provider != "" || f.Team != "" || f.Within != 0
}

// conditions are the parts of a WHERE clause, and their arguments.
type conditions struct {
	parts []string
	args  []any
}

func (c *conditions) add(condition string, args ...any) {
	c.parts = append(c.parts, condition)
	c.args = append(c.args, args...)
}

// equal adds nothing for an empty value.
func (c *conditions) equal(column, value string) {
	if value != "" {
		c.add(column+" = ?", sqldb.Text(value))
	}
}

// oneOf takes an operator that is IN or NOT IN, and at least one value.
func oneOf[T ~string](c *conditions, column, operator string, values []T) {
	args := make([]any, len(values))
	for i, value := range values {
		args[i] = sqldb.Text(string(value))
	}
	c.add(column+" "+operator+" ("+sqldb.Marks(len(args))+")", args...)
}

// hasTag tests the column tags. In that JSON a quotation mark inside a value is
// escaped, so the text of a whole pair can only occur as a pair.
func (c *conditions) hasTag(name, value string) {
	pair := strings.Trim(ledger.Tags{sqldb.Text(name): sqldb.Text(value)}.Encode(), "{}")
	c.add("replace(tags, ?, '') <> tags", pair)
}

func (c *conditions) where() string { return " WHERE " + strings.Join(c.parts, " AND ") }

// addFacets adds the conditions on reason, model and team, which every table has the same columns for.
func (s *selection) addFacets(c *conditions) {
	c.equal("model", s.Model)
	if s.Reason == end.Unknown {
		c.add("reason IN (?, '')", string(s.Reason))
	} else {
		c.equal("reason", string(s.Reason))
	}
	if s.Group == end.GroupUnknown { // it also has the reasons that this version has never heard of
		known := slices.DeleteFunc(end.Reasons(), func(r end.Reason) bool { return r.Group() == s.Group })
		oneOf(c, "reason", "NOT IN", known)
	} else if s.Group != "" {
		oneOf(c, "reason", "IN", s.Group.Reasons())
	}
	if s.Within != 0 {
		c.inTeams(s.Within)
	}
	if s.Team != "" {
		c.inTeams(s.teamIDs...)
	}
}

func (c *conditions) inTeams(ids ...int64) {
	patterns := make([]any, len(ids))
	for i, id := range ids {
		patterns[i] = "%" + keys.TeamMark(id) + "%"
	}
	c.add("(1 = 0"+strings.Repeat(" OR team_path LIKE ?", len(ids))+")", patterns...)
}

// addNames adds the conditions on names, for the tables calls, minute_totals and day_totals.
func (s *selection) addNames(c *conditions) {
	names := s.names()
	for _, d := range slices.Sorted(maps.Keys(names)) {
		if tag := d.Tag(); tag != "" {
			c.hasTag(tag, names[d])
			continue
		}
		c.equal(d.column(), names[d])
		c.add(d.column() + " <> ''") // spelled out for the partial indexes
	}
}
