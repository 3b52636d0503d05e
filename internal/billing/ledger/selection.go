package ledger

import (
	"slices"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
)

// A selection is the calls that a filter chooses, in one snapshot.
type selection struct {
	tx     *sqldb.Tx
	filter Filter
	// loose are the calls that no row of totals can stand for: those in journals,
	// in part of a minute at either end, or of one turn.
	loose tallies
}

func newSelection(tx *sqldb.Tx, f Filter) (*selection, error) {
	loose, s := tallies{}, search{tx: tx, filter: f, page: maxPage}
	add := func(c *Call, _ []byte) bool {
		loose.add(c, 1)
		return true
	}
	err := s.unfiled(allIDs, func(c *Call, _ []byte) { add(c, nil) })
	since, until := f.span()
	_, edges := cover(since, until, spans[:])
	if err == nil && f.Turn != "" {
		err, edges = s.filed(allIDs, add), nil
	}
	for i := 0; i < len(edges) && err == nil; i++ {
		s.filter.Since, s.filter.Until = time.UnixMilli(edges[i].since), time.UnixMilli(edges[i].until)
		err = s.filed(allIDs, add)
	}
	return &selection{tx, f, loose}, err
}

// pieces returns the stretches whose rows of totals have the calls that are not loose.
func (s *selection) pieces(since, until int64, spans []int64) []piece {
	if s.filter.Turn != "" {
		return nil
	}
	whole, _ := cover(since, until, spans)
	return whole
}

// sum adds the selection to g.
func (s *selection) sum(g *grouping) error {
	if g.only != nil && len(g.only.names) == 0 {
		return nil
	}
	for at, t := range s.loose {
		if g.only == nil || slices.Contains(g.only.names, at.name(g.only.of)) {
			g.add(at, t.sums)
		}
	}
	if d := g.sole(); d != "" && s.filter == (Filter{}) {
		return s.sumStandings(g, d)
	}
	since, until := s.filter.span()
	for _, p := range s.pieces(since, until, g.spans()) {
		if err := s.sumTotals(g, p); err != nil {
			return err
		}
	}
	return nil
}

func (s *selection) sumStandings(g *grouping, d Dimension) error {
	var name string
	var sum sums
	dest := []any{&name}
	for i := range sum {
		dest = append(dest, &sum[i])
	}
	query, args := "SELECT name, "+strings.Join(sumColumns[:], ", ")+" FROM standings WHERE dimension = ?"+wholeStandings, []any{string(d)}
	if g.only != nil {
		test, names := g.only.test("name")
		query, args = query+test, append(args, names...)
	}
	return s.tx.Query(query, args...).Each(func(row sqldb.Row) error {
		err := row.Scan(dest...)
		g.add(cell{key: name, agent: name}, sum)
		return err
	})
}

func (s *selection) sumTotals(g *grouping, p piece) error {
	var (
		at      cell
		sum     sums
		columns []string
		dest    []any
	)
	choose := func(wanted bool, column string, into any) {
		if wanted {
			columns, dest = append(columns, column), append(dest, into)
		}
	}
	choose(true, "grain", &at.grain) // so that there is always a group, and none of no rows
	choose(g.span != 0, "start", &at.start)
	choose(g.reason || g.group, "reason", &at.reason)
	choose(g.model, "model", &at.model)
	choose(g.key, "key_name", &at.key)
	choose(g.agent, "agent", &at.agent)
	groupBy := " GROUP BY " + strings.Join(columns, ", ")
	for i, column := range sumColumns {
		choose(true, "CAST(SUM("+column+") AS BIGINT)", &sum[i])
	}
	where, args := s.filter.where(p, detailFor(g.key, g.agent), g.only != nil)
	if g.only != nil {
		test, names := g.only.test(g.only.of.column())
		where, args = where+test, append(args, names...)
	}
	return s.tx.Query("SELECT "+strings.Join(columns, ", ")+" FROM totals"+where+groupBy, args...).Each(func(row sqldb.Row) error {
		err := row.Scan(dest...)
		g.add(at, sum)
		return err
	})
}

// A piece is a stretch of time, made of whole spans unless it is an edge.
type piece struct{ since, until, span int64 }

// cover cuts a stretch into the fewest whole spans, and the edges that are left.
func cover(since, until int64, spans []int64) (whole, edges []piece) {
	if since >= until {
		return nil, nil
	}
	if len(spans) == 0 {
		return nil, []piece{{since, until, 0}}
	}
	from, to := ceil(since, spans[0]), floor(until, spans[0])
	if from >= to {
		return cover(since, until, spans[1:])
	}
	before, beforeEdges := cover(since, from, spans[1:])
	after, afterEdges := cover(to, until, spans[1:])
	return slices.Concat(before, []piece{{from, to, spans[0]}}, after), append(beforeEdges, afterEdges...)
}

// where chooses f's rows of totals in p, with at least the detail given. named
// says that the caller will add a test of the key or the agent.
func (f *Filter) where(p piece, detail int64, named bool) (clause string, args []any) {
	detail = max(detail, detailFor(f.Key != "", f.Agent != ""))
	grain := "grain"
	if named || f.Key != "" || f.Agent != "" {
		grain = "(grain + 0)" // as their indexes have it, or SQLite would rather scan the primary key
	}
	clause, args = f.tests()
	return " WHERE " + grain + " = ? AND start >= ? AND start < ?" + clause, append([]any{p.span + detail, p.since, p.until}, args...)
}

// tests are f's conditions on names, each with its AND.
func (f *Filter) tests() (clause string, args []any) {
	for _, test := range [...]struct{ clause, value string }{
		{"reason = ?", string(f.Reason)},
		{"model = ?", f.Model},
		{"key_name = ? AND key_name <> ''", f.Key}, // spelled out for the partial indexes
		{"agent = ? AND agent <> ''", f.Agent},
	} {
		if test.value != "" {
			clause, args = clause+" AND "+test.clause, append(args, sqldb.Text(test.value))
		}
	}
	if f.Group == "" {
		return clause, args
	}
	// A reason that this version has never heard of is in the unknown group.
	outside, listed := f.Group == end.GroupUnknown, "''"
	for _, reason := range end.Reasons() {
		if (reason.Group() == f.Group) != outside {
			listed, args = listed+",?", append(args, string(reason))
		}
	}
	if outside {
		return clause + " AND reason NOT IN (" + listed + ")", args
	}
	return clause + " AND reason IN (" + listed + ")", args
}

func detailFor(key, agent bool) int64 {
	switch {
	case agent:
		return withAgent
	case key:
		return withKey
	}
	return plain
}
