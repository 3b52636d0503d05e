package usage

import (
	"maps"
	"slices"
	"strings"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/ledger"
)

// A piece is a stretch of time. It is made of whole spans, unless span is zero.
type piece struct{ since, until, span int64 }

func ceil(ms, span int64) int64 { return ledger.Floor(ms+span-1, span) }

// cover cuts a stretch into the fewest whole spans, and the edges that are left. spans are longest first.
func cover(since, until int64, spans []int64) (whole, edges []piece) {
	if since >= until {
		return nil, nil
	}
	if len(spans) == 0 {
		return nil, []piece{{since, until, 0}}
	}
	from, to := ceil(since, spans[0]), ledger.Floor(until, spans[0])
	if from >= to {
		return cover(since, until, spans[1:])
	}
	before, beforeEdges := cover(since, from, spans[1:])
	after, afterEdges := cover(to, until, spans[1:])
	return slices.Concat(before, []piece{{from, to, spans[0]}}, after), append(beforeEdges, afterEdges...)
}

// A rollup is one kind of row in the table totals.
type rollup struct {
	dimension Dimension // empty for all calls
	names     []string  // nil for all
	isSplit   bool      // by facets
}

// chooseRollup returns the smallest rollup that can tell g's groups of the selection
// apart. There is none for a question about two dimensions that each have their own totals.
func (s *selection) chooseRollup(g *grouping) (r rollup, ok bool) {
	filtered := s.names()
	needed := slices.Collect(maps.Keys(filtered))
	r.isSplit = s.hasFacets()
	for _, d := range g.by {
		if !d.hasOwnTotals() {
			r.isSplit = true
		} else if !slices.Contains(needed, d) {
			needed = append(needed, d)
		}
	}
	if len(needed) != 1 {
		return r, len(needed) == 0
	}
	r.dimension = needed[0]
	if name, isFiltered := filtered[r.dimension]; isFiltered {
		r.names = []string{name}
	} else if g.onlyOf == r.dimension {
		r.names = g.only
	}
	r.isSplit = r.isSplit || r.names != nil // only those rows have an index by name
	return r, true
}

// sum adds the selection to g.
func (s *selection) sum(g *grouping) error {
	for at, sums := range s.loose {
		g.add(at.start, &at.Labels, sums, +1)
	}
	if s.Turn != "" {
		return nil
	}
	r, hasRollup := s.chooseRollup(g)
	spans := ledger.NameSpans
	if !hasRollup {
		spans = ledger.DaySpans
	} else if r.dimension == "" {
		spans = ledger.Spans
	}
	whole, minutes := cover(ceil(s.since, ledger.Minute), ledger.Floor(s.until, ledger.Minute), g.usable(spans))
	if err := s.sumLabelTotals(g, "minute_totals", minutes); err != nil {
		return err
	}
	if !hasRollup {
		return s.sumLabelTotals(g, "day_totals", whole)
	}
	if err := s.sumTotals(g, whole, r); err != nil {
		return err
	}
	if r.dimension == "" || r.names != nil || len(whole) == 0 {
		return nil
	}
	// Calls with no such name have no rows of their own. They are all calls, less those that sumTotals found.
	sameTime, _ := cover(whole[0].since, whole[len(whole)-1].until, g.usable(ledger.Spans))
	return s.sumTotals(g, sameTime, rollup{isSplit: r.isSplit})
}

// sumLabelTotals reads minute_totals or day_totals, which have a row for each combination of labels.
func (s *selection) sumLabelTotals(g *grouping, table string, pieces []piece) error {
	q := newSumQuery(g, table)
	if s.Key != "" || g.onlyOf == ByKey {
		q.table += s.tx.IndexedBy(table + "_key")
	}
	for _, d := range g.by {
		q.groupBy(d.column(), d.label(&q.labels))
	}
	for _, p := range pieces {
		c := s.inLabelTotals(p)
		if g.only != nil && g.onlyOf.Tag() == "" {
			oneOf(&c, g.onlyOf.column(), "IN", g.only)
		}
		q.sources = append(q.sources, c)
	}
	return q.run(s.tx, func() { g.add(q.start, &q.labels, &q.sums, +1) })
}

func (s *selection) inLabelTotals(p piece) conditions {
	var c conditions
	if p.span != 0 {
		c.add("span = ?", p.span)
	}
	c.add("start >= ? AND start < ?", p.since, p.until)
	c.equal("provider", s.Provider)
	s.addFacets(&c)
	s.addNames(&c)
	return c
}

func (s *selection) sumTotals(g *grouping, pieces []piece, r rollup) error {
	q := newSumQuery(g, "totals")
	if r.names != nil {
		q.table += s.tx.IndexedBy("totals_name")
	}
	var name string
	for _, d := range g.by {
		if d == r.dimension {
			q.groupBy("name", &name)
		} else if !d.hasOwnTotals() {
			q.groupBy(d.column(), d.label(&q.labels))
		}
	}
	for _, p := range pieces {
		q.sources = append(q.sources, s.inTotals(p, r))
	}
	return q.run(s.tx, func() {
		if r.dimension == "" {
			g.add(q.start, &q.labels, &q.sums, +1)
			return
		}
		if r.names == nil {
			g.add(q.start, &q.labels, &q.sums, -1) // from the calls with no name
		}
		named := q.labels
		if tag := r.dimension.Tag(); tag != "" {
			named.Tags = ledger.Tags{tag: name}.Encode()
		} else {
			*r.dimension.label(&named) = name
		}
		g.add(q.start, &named, &q.sums, +1)
	})
}

func (s *selection) inTotals(p piece, r rollup) conditions {
	var c conditions
	c.add("dimension = ? AND span = ?", sqldb.Text(string(r.dimension)), p.span)
	c.add("start >= ? AND start < ?", p.since, p.until)
	c.equal("provider", s.Provider)
	s.addFacets(&c)
	if r.names != nil {
		c.add("name <> '' AND reason_group <> ''") // spelled out for the partial index
		oneOf(&c, "name", "IN", r.names)
		return c
	}
	groups := end.Groups()
	switch {
	case !r.isSplit:
		groups = []end.Group{""}
	case s.Reason != "":
		groups = []end.Group{s.Reason.Group()}
	case s.Group != "":
		groups = []end.Group{s.Group}
	}
	oneOf(&c, "reason_group", "IN", groups)
	return c
}

// A sumQuery adds up rows of one table of totals, in groups.
type sumQuery struct {
	table    string
	sources  []conditions // each chooses some rows
	sumCount int
	columns  []string // to group by
	dest     []any    // for those

	// The row in hand.
	start  int64
	labels ledger.Labels
	sums   ledger.Sums
}

func newSumQuery(g *grouping, table string) *sumQuery {
	q := &sumQuery{table: table, sumCount: g.sumCount}
	if g.period != "" {
		q.groupBy("start", &q.start)
	}
	return q
}

func (q *sumQuery) groupBy(column string, into any) {
	if !slices.Contains(q.columns, column) { // all tags are in one
		q.columns = append(q.columns, column)
		q.dest = append(q.dest, into)
	}
}

// run calls visit with each group in q's fields.
func (q *sumQuery) run(tx *sqldb.Tx, visit func()) error {
	if len(q.sources) == 0 {
		return nil
	}
	sumColumns := ledger.SumColumns[:q.sumCount]
	var selects []string
	var args []any
	selectRows := "SELECT " + strings.Join(slices.Concat(q.columns, sumColumns), ", ") + " FROM " + q.table
	for _, c := range q.sources {
		selects = append(selects, selectRows+c.where())
		args = append(args, c.args...)
	}
	results, dest := slices.Clone(q.columns), slices.Clone(q.dest)
	for i, column := range sumColumns {
		results = append(results, "CAST(COALESCE(SUM("+column+"), 0) AS BIGINT)")
		dest = append(dest, &q.sums[i])
	}
	query := "SELECT " + strings.Join(results, ", ") + " FROM (" + strings.Join(selects, " UNION ALL ") + ") AS pieces"
	if len(q.columns) > 0 {
		query += " GROUP BY " + strings.Join(q.columns, ", ")
	}
	return tx.Query(query, args...).Each(func(row sqldb.Row) error {
		if err := row.Scan(dest...); err != nil {
			return err
		}
		visit()
		return nil
	})
}
