package ledger

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/finis/finis/internal/base/sqldb"
)

// A Ranking is some calls' totals, and the share that the dearest keys, agents or models have in them.
type Ranking struct {
	// Whole is what [Reader.Usage] gives.
	Whole []Row
	// Top goes by cost, then calls, then name. Calls with no such name are only in Whole.
	Top []Rank
	// More reports whether any name was left out.
	More bool
}

// A Rank has one name's rows, grouped as the whole is, but not by time.
type Rank struct {
	Name string
	Rows []Row
}

// Rank finds the n dearest keys, agents or models among the calls that f chooses.
func (r *Reader) Rank(ctx context.Context, f Filter, d Dimension, n int, by ...Dimension) (ranking Ranking, err error) {
	whole, err := newGrouping(by)
	if err != nil {
		return ranking, err
	}
	if d.column() == "" {
		return ranking, fmt.Errorf("cannot rank by %q: use key, agent or model", d)
	}
	named, _ := newGrouping(append(slices.Clone(by), d))
	named.span = 0
	err = r.db.Read(ctx, func(tx *sqldb.Tx) error {
		s, err := newSelection(tx, f)
		if err != nil {
			return err
		}
		if d != ByModel && f.Key == "" && f.Agent == "" { // or there are few to choose from
			names, err := s.dearest(d, n+1)
			if err != nil {
				return err
			}
			ranking.More, named.only = len(names) > n, &shortlist{d, names[:min(len(names), n)]}
		}
		return cmp.Or(s.sum(whole), s.sum(named))
	})
	if err != nil {
		return Ranking{}, fmt.Errorf("read usage: %w", err)
	}
	rows, board := map[string][]Row{}, scores{}
	for _, row := range named.rows() {
		name := cell{model: row.Model, key: row.Key, agent: row.Agent}.name(d)
		rows[name] = append(rows[name], row)
		board.add(name, score{int64(row.Cost), row.Calls})
	}
	for _, name := range board.best(n) {
		ranking.Top = append(ranking.Top, Rank{name, rows[name]})
	}
	ranking.Whole, ranking.More = whole.rows(), ranking.More || len(board) > n
	return ranking, nil
}

// Rest returns the totals of the calls that are not in Top.
func (r Ranking) Rest() Totals {
	var rest sums
	for _, row := range r.Whole {
		rest.add(row.sums(), 1)
	}
	for _, rank := range r.Top {
		for _, row := range rank.Rows {
			rest.add(row.sums(), -1)
		}
	}
	return rest.totals()
}

type scores map[string]score

func (b scores) add(name string, s score) {
	if name != "" {
		b[name] = b[name].plus(s)
	}
}

func (b scores) best(n int) []string {
	return slices.SortedFunc(maps.Keys(b), func(x, y string) int {
		return cmp.Or(cmp.Compare(b[y].cost, b[x].cost), cmp.Compare(b[y].calls, b[x].calls), cmp.Compare(x, y))
	})[:min(len(b), n)]
}

// A shortlist is some keys or some agents.
type shortlist struct {
	of    Dimension
	names []string
}

// test is the condition that column is on the list.
func (l *shortlist) test(column string) (clause string, args []any) {
	for _, name := range l.names {
		args = append(args, name)
	}
	return " AND " + column + " IN (" + sqldb.Marks(len(args)) + ") AND " + column + " <> ''", args
}

// dearest returns the n best names. Loose calls only add to a score, so each of
// those is among the n best of the tables, or has loose calls.
func (s *selection) dearest(d Dimension, n int) ([]string, error) {
	source, args, err := s.scoreSource(d)
	if err != nil {
		return nil, err
	}
	board, loose := scores{}, scores{}
	read := func(tail string, more ...any) error {
		return s.tx.Query("SELECT name, cost, calls FROM ("+source+") AS scores WHERE calls > 0"+tail, slices.Concat(args, more)...).
			Each(func(row sqldb.Row) error {
				var name string
				var filed score
				err := row.Scan(&name, &filed.cost, &filed.calls)
				board[name] = filed
				return err
			})
	}
	for at, t := range s.loose {
		loose.add(at.name(d), t.sums.score())
	}
	if source != "" {
		if err := read(" AND name <> '' ORDER BY cost DESC, calls DESC, name"+s.tx.Bytewise()+" LIMIT ?", n); err != nil {
			return nil, err
		}
		for names := range slices.Chunk(slices.Collect(maps.Keys(loose)), maxPage) {
			test, more := (&shortlist{d, names}).test("name")
			if err := read(test, more...); err != nil {
				return nil, err
			}
		}
	}
	for name, more := range loose {
		board.add(name, more)
	}
	return board.best(n), nil
}

// scoreSource returns a query for each name's score, loose calls apart. It takes
// the longest window that fits from the standings, and what is left from the totals.
func (s *selection) scoreSource(d Dimension) (query string, args []any, err error) {
	var parts []string
	since, until := s.filter.span()
	tests, values := s.filter.tests()
	whole := tests == ""
	if tests += " AND reason <> ''"; whole {
		tests = wholeStandings
	}
	if s.filter.Until.IsZero() && s.filter.Turn == "" {
		var hour int64
		if err := s.tx.Query(selectHour).Scan(&hour); err != nil {
			return "", nil, err
		}
		use := func(prefix string, from int64) {
			parts = append(parts, "SELECT name, "+prefix+"cost AS cost, "+prefix+"calls AS calls FROM standings WHERE dimension = ?"+tests)
			args, until = append([]any{string(d)}, values...), from
		}
		if s.filter.Since.IsZero() {
			use("", since)
		} else if i := slices.IndexFunc(windows[:], func(w window) bool { return w.since(hour) >= since }); i >= 0 {
			use(windows[i].prefix, windows[i].since(hour))
		}
	}
	pieces := s.pieces(since, until, spans[:])
	if len(pieces) == 0 && (whole || len(parts) == 0) { // there is nothing to add up
		return strings.Join(parts, ""), args, nil
	}
	for _, p := range pieces {
		where, more := s.filter.where(p, d.detail(), false)
		parts, args = append(parts, "SELECT "+d.column()+" AS name, cost, calls FROM totals"+where), append(args, more...)
	}
	return "SELECT name, CAST(SUM(cost) AS BIGINT) AS cost, CAST(SUM(calls) AS BIGINT) AS calls FROM (" +
		strings.Join(parts, " UNION ALL ") + ") AS parts GROUP BY name", args, nil
}
