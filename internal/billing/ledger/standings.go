package ledger

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/finis/finis/internal/base/sqldb"
)

// A window is the last so many hours or days, the present one included. The
// table of standings has a score for each, in two columns that begin with its prefix.
type window struct {
	prefix      string
	span, spans int64
}

// windows are the dashboard's periods, longest first.
var windows = [...]window{{"month_", dayMS, 30}, {"week_", dayMS, 7}, {"day_", hourMS, 24}}

func (w window) since(hour int64) int64 { return floor(hour, w.span) - (w.spans-1)*w.span }

// selectHour reads the hour that the windows stand at.
const selectHour = "SELECT value FROM counters WHERE name = 'standings'"

// A score is what keys, agents and models are ranked by.
type score struct{ cost, calls int64 }

func (s *sums) score() score { return score{int64(s.totals().Cost), s.totals().Calls} }

func (a score) plus(b score) score { return score{addUp(a.cost, b.cost), a.calls + b.calls} }

// A contender is a key or an agent: all its calls, or with a reason those of that reason and model.
type contender struct {
	dimension           Dimension
	reason, model, name string
}

func (a contender) compare(b contender) int {
	return cmp.Or(cmp.Compare(a.dimension, b.dimension), cmp.Compare(a.reason, b.reason), cmp.Compare(a.model, b.model),
		cmp.Compare(a.name, b.name))
}

type standing struct {
	recent [len(windows)]score
	ever   sums
}

func (s *standing) add(more *sums, start, hour int64) {
	s.ever.add(more, 1)
	for i, w := range windows {
		if start >= w.since(hour) {
			s.recent[i] = s.recent[i].plus(more.score())
		}
	}
}

// wholeStandings chooses the rows that stand for all of a name's calls.
const wholeStandings = " AND reason = '' AND model = ''"

// contested lists the dimensions that have standings.
var contested = []Dimension{ByKey, ByAgent}

var upsertStandings = func() *sqldb.Bulk {
	var columns []string
	for _, w := range windows {
		columns = append(columns, w.prefix+"cost", w.prefix+"calls")
	}
	columns = append(columns, sumColumns[:]...)
	const key = "dimension, reason, model, name"
	return sqldb.NewBulk("INSERT INTO standings ("+key+", "+strings.Join(columns, ", ")+") VALUES",
		4+len(columns), "ON CONFLICT ("+key+") DO UPDATE SET "+addExcluded("standings", columns))
}()

// saveStandings adds ts to the standings, whose windows stand at hour.
func (ts tallies) saveStandings(tx *sqldb.Tx, hour int64) {
	rows := map[contender]standing{}
	for at, t := range ts {
		for _, d := range contested {
			for _, who := range [...]contender{{d, "", "", at.name(d)}, {d, at.reason, at.model, at.name(d)}} {
				s := rows[who]
				s.add(&t.sums, at.start, hour)
				rows[who] = s
			}
		}
	}
	var args []any
	for _, who := range slices.SortedFunc(maps.Keys(rows), contender.compare) {
		args = append(args, string(who.dimension), who.reason, who.model, who.name)
		for _, s := range rows[who].recent {
			args = append(args, s.cost, s.calls)
		}
		for _, n := range rows[who].ever {
			args = append(args, n)
		}
	}
	tx.QueueBulk(upsertStandings, args)
}

// keepWindows moves the windows to the present, once an hour. Readers are right
// wherever the windows stand, so a failure costs them only speed.
func (w *writer) keepWindows() {
	hour := floor(w.now().UnixMilli(), hourMS)
	if hour == w.hour {
		return
	}
	w.hour = hour
	if err := w.write(func(tx *sqldb.Tx) error { return moveWindows(tx, hour) }); err != nil {
		slog.Warn("cannot update the standings of keys and agents; ranking them is slower for an hour", "error", err)
	}
}

// moveWindows takes from each score the totals that have left its window, or
// gives them back if the clock was set back.
func moveWindows(tx *sqldb.Tx, hour int64) error {
	var was int64
	if err := tx.Query(selectHour + " FOR UPDATE").Scan(&was); err != nil || was == hour {
		return err
	}
	for _, w := range windows {
		p, sign := piece{w.since(was), w.since(hour), w.span}, "-"
		if hour < was {
			p.since, p.until, sign = p.until, p.since, "+"
		}
		for _, d := range contested {
			where, args := new(Filter).where(p, d.detail(), false)
			set := strings.ReplaceAll("#cost = #cost "+sign+" moved.cost, #calls = #calls "+sign+" moved.calls", "#", w.prefix)
			for _, facet := range [...]string{"'' AS reason, '' AS model", "reason, model"} {
				tx.Queue("UPDATE standings SET "+set+" FROM (SELECT "+facet+", "+d.column()+" AS name, SUM(cost) AS cost, SUM(calls) AS calls"+
					" FROM totals"+where+" GROUP BY 1, 2, 3) AS moved WHERE dimension = ? AND standings.reason = moved.reason"+
					" AND standings.model = moved.model AND standings.name = moved.name", append(slices.Clip(args), string(d))...)
			}
		}
	}
	tx.Queue("UPDATE counters SET value = ? WHERE name = 'standings'", hour)
	return nil
}
