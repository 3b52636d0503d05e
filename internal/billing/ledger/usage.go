package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
)

// A Dimension is something that totals can be grouped by.
type Dimension string

// The dimensions. Hours and days are UTC's.
const (
	ByReason Dimension = "reason"
	ByGroup  Dimension = "group"
	ByKey    Dimension = "key"
	ByModel  Dimension = "model"
	ByAgent  Dimension = "agent"
	ByHour   Dimension = "hour"
	ByDay    Dimension = "day"
)

// Dimensions lists every dimension.
func Dimensions() []Dimension {
	return []Dimension{ByReason, ByGroup, ByKey, ByModel, ByAgent, ByHour, ByDay}
}

// column is where the totals have d, if its values are names.
func (d Dimension) column() string {
	switch d {
	case ByKey:
		return "key_name"
	case ByAgent, ByModel:
		return string(d)
	}
	return ""
}

func (d Dimension) detail() int64 { return detailFor(d == ByKey, d == ByAgent) }

// A Row is the totals of one group. The fields that were not grouped by are zero.
type Row struct {
	// Start is the hour or the day.
	Start  time.Time  `json:"start,omitzero"`
	Key    string     `json:"key,omitzero"`
	Agent  string     `json:"agent,omitzero"`
	Model  string     `json:"model,omitzero"`
	Reason end.Reason `json:"reason,omitzero"`
	Group  end.Group  `json:"group,omitzero"`
	// Others marks the row that sums what a list of the dearest leaves out.
	Others bool `json:"others,omitzero"`
	Totals
}

// Usage sums the calls that f chooses, in order of the fields of [Row]. With
// no dimensions there is exactly one row.
func (r *Reader) Usage(ctx context.Context, f Filter, by ...Dimension) ([]Row, error) {
	g, err := newGrouping(by)
	if err != nil {
		return nil, err
	}
	err = r.db.Read(ctx, func(tx *sqldb.Tx) error {
		s, err := newSelection(tx, f)
		if err != nil {
			return err
		}
		return s.sum(g)
	})
	if err != nil {
		return nil, fmt.Errorf("read usage: %w", err)
	}
	return g.rows(), nil
}

// Turn returns the totals of a turn's calls, side calls included.
func (r *Reader) Turn(ctx context.Context, turn string) (Totals, error) {
	if turn == "" {
		return Totals{}, nil
	}
	rows, err := r.Usage(ctx, Filter{Turn: turn})
	if err != nil {
		return Totals{}, err
	}
	return rows[0].Totals, nil
}

// A grouping gathers sums in the cells that were asked for.
type grouping struct {
	reason, group, key, model, agent bool
	span                             int64 // zero for all time
	cells                            tallies
	only                             *shortlist // nil for all
}

func newGrouping(by []Dimension) (*grouping, error) {
	for _, d := range by {
		if !slices.Contains(Dimensions(), d) {
			return nil, fmt.Errorf("cannot group by %q: use reason, group, key, model, agent, hour or day", d)
		}
	}
	has := func(d Dimension) bool { return slices.Contains(by, d) }
	g := &grouping{has(ByReason), has(ByGroup), has(ByKey), has(ByModel), has(ByAgent), 0, tallies{}, nil}
	switch {
	case has(ByHour):
		g.span = hourMS
	case has(ByDay):
		g.span = dayMS
	case len(by) == 0:
		g.cells[cell{}] = new(tally)
	}
	return g, nil
}

func (g *grouping) spans() []int64 {
	if g.span == hourMS {
		return spans[1:]
	}
	return spans[:]
}

// sole returns the key or the agent if g groups by that alone.
func (g *grouping) sole() Dimension {
	switch {
	case g.reason || g.group || g.model || g.span != 0 || g.key == g.agent:
		return ""
	case g.key:
		return ByKey
	}
	return ByAgent
}

func (g *grouping) add(from cell, s sums) {
	var at cell
	if g.span != 0 {
		at.start = floor(from.start, g.span)
	}
	if g.reason {
		at.reason = from.reason
	} else if g.group {
		at.reason = string(end.Reason(from.reason).Group())
	}
	if g.key {
		at.key = from.key
	}
	if g.model {
		at.model = from.model
	}
	if g.agent {
		at.agent = from.agent
	}
	g.cells.merge(at, &tally{sums: s}, 1)
}

func (g *grouping) rows() []Row {
	rows := make([]Row, 0, len(g.cells))
	for _, at := range slices.SortedFunc(maps.Keys(g.cells), cell.compare) {
		if at != (cell{}) && g.cells[at].sums == (sums{}) { // its only calls were retold
			continue
		}
		row := Row{Key: at.key, Agent: at.agent, Model: at.model, Totals: g.cells[at].sums.totals()}
		if g.span != 0 {
			row.Start = time.UnixMilli(at.start).UTC()
		}
		if g.reason {
			row.Reason = end.Reason(at.reason)
			row.Group = row.Reason.Group()
		} else {
			row.Group = end.Group(at.reason)
		}
		rows = append(rows, row)
	}
	return rows
}
