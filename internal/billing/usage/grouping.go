package usage

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
)

// A Row is the totals of one group. The fields that were not grouped by are zero.
type Row struct {
	// Start is the hour, the day or the month.
	Start   time.Time `json:"start,omitzero"`
	Team    string    `json:"team,omitzero"`
	Key     string    `json:"key,omitzero"`
	Agent   string    `json:"agent,omitzero"`
	User    string    `json:"user,omitzero"`
	Session string    `json:"session,omitzero"`
	// Tags has those of the tags that were grouped by which the group's calls have.
	Tags     ledger.Tags `json:"tags,omitempty"`
	Provider string      `json:"provider,omitzero"`
	Model    string      `json:"model,omitzero"`
	Reason   end.Reason  `json:"reason,omitzero"`
	Group    end.Group   `json:"group,omitzero"`
	// Others marks the row that sums what a list of the most expensive leaves out.
	Others bool `json:"others,omitzero"`
	ledger.Totals
}

// Name returns the row's value in a dimension, or nothing for a time.
func (r Row) Name(d Dimension) string {
	switch {
	case d.IsTime():
		return ""
	case d.Tag() != "":
		return r.Tags[d.Tag()]
	case d == ByGroup:
		return string(r.Group)
	}
	return *d.label(&ledger.Labels{
		Facets: ledger.Facets{Reason: r.Reason, Model: r.Model, Provider: r.Provider, Team: r.Team},
		Key:    r.Key, Agent: r.Agent, User: r.User, Session: r.Session,
	})
}

// A grouping gathers sums in the groups that were asked for.
type grouping struct {
	period Dimension   // the shortest time that it groups by, if any
	by     []Dimension // the others
	groups map[group]*ledger.Sums

	// only, if not nil, leaves out the calls whose name in onlyOf is not among these.
	only   []string
	onlyOf Dimension
	// sumCount is how many of [ledger.SumColumns] are wanted.
	sumCount int

	keptTags map[string]string // from all of a call's tags to those in by, both encoded
}

// A group has only the labels that are grouped by. By group alone, its Reason is the group.
type group struct {
	start int64
	ledger.Labels
}

func newGrouping(by []Dimension) (*grouping, error) {
	g := &grouping{groups: map[group]*ledger.Sums{}, sumCount: len(ledger.SumColumns), keptTags: map[string]string{}}
	for _, word := range by {
		d, err := ParseDimension(string(word))
		if err != nil {
			return nil, err
		}
		isImplied := d == ByGroup && slices.Contains(by, ByReason)
		if !d.IsTime() && !isImplied && !slices.Contains(g.by, d) {
			g.by = append(g.by, d)
		}
	}
	for _, d := range []Dimension{ByMonth, ByDay, ByHour} {
		if slices.Contains(by, d) {
			g.period = d
		}
	}
	return g, nil
}

// usable returns those of spans whose rows each lie in one of g's periods.
func (g *grouping) usable(spans []int64) []int64 {
	longest := spans[0]
	switch g.period {
	case ByHour:
		longest = ledger.Hour
	case ByDay, ByMonth:
		longest = ledger.Day
	}
	return slices.DeleteFunc(slices.Clone(spans), func(span int64) bool { return span > longest })
}

// groupOf returns the group of the calls that began at start and have these labels.
func (g *grouping) groupOf(start int64, labels *ledger.Labels) group {
	var at group
	switch g.period {
	case ByHour:
		at.start = ledger.Floor(start, ledger.Hour)
	case ByDay:
		at.start = ledger.Floor(start, ledger.Day)
	case ByMonth:
		month, _ := keys.Month.Span(time.UnixMilli(start))
		at.start = month.UnixMilli()
	}
	for _, d := range g.by {
		switch {
		case d == ByGroup:
			at.Reason = end.Reason(labels.Reason.Group())
		case d.Tag() != "":
			at.Tags = g.keepTags(labels.Tags)
		default:
			*d.label(&at.Labels) = *d.label(labels)
		}
	}
	return at
}

func (g *grouping) keepTags(all string) string {
	kept, ok := g.keptTags[all]
	if !ok {
		tags, _ := ledger.DecodeTags(all) // damaged text counts as no tags
		maps.DeleteFunc(tags, func(name, _ string) bool { return !slices.Contains(g.by, ByTag(name)) })
		kept = tags.Encode()
		g.keptTags[all] = kept
	}
	return kept
}

// add adds sums to the group that start and labels belong to, or with a sign of -1 takes them away.
func (g *grouping) add(start int64, labels *ledger.Labels, sums *ledger.Sums, sign int64) {
	at := g.groupOf(start, labels)
	total := g.groups[at]
	if total == nil {
		total = new(ledger.Sums)
		g.groups[at] = total
	}
	total.Add(sums, sign)
}

func (g *grouping) rows() []Row {
	rows := make([]Row, 0, len(g.groups))
	for _, at := range slices.SortedFunc(maps.Keys(g.groups), group.compare) {
		// A group is empty if its calls' endings were overridden, or its attempts failed at no cost.
		if *g.groups[at] == (ledger.Sums{}) {
			continue
		}
		row := g.row(at)
		if g.only == nil || slices.Contains(g.only, row.Name(g.onlyOf)) {
			rows = append(rows, row)
		}
	}
	if len(rows) == 0 && len(g.by) == 0 && g.period == "" {
		return []Row{{}}
	}
	return rows
}

func (g *grouping) row(at group) Row {
	row := Row{
		Team: at.Team, Key: at.Key, Agent: at.Agent, User: at.User, Session: at.Session,
		Provider: at.Provider, Model: at.Model, Totals: g.groups[at].Totals(),
	}
	row.Tags, _ = ledger.DecodeTags(at.Tags) // keepTags encoded it
	if g.period != "" {
		row.Start = time.UnixMilli(at.start).UTC()
	}
	if slices.Contains(g.by, ByReason) {
		row.Reason, row.Group = at.Reason, at.Reason.Group()
	} else {
		row.Group = end.Group(at.Reason)
	}
	return row
}

func (a group) compare(b group) int {
	if a.start != b.start {
		return cmp.Compare(a.start, b.start)
	}
	order := func(g *group) []string {
		return []string{g.Team, g.Key, g.Agent, g.User, g.Session, g.Tags, g.Provider, g.Model, string(g.Reason)}
	}
	return slices.Compare(order(&a), order(&b))
}
