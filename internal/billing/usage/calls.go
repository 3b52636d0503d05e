package usage

import (
	"database/sql"
	"maps"
	"slices"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/ledger"
)

// storedCalls returns the newest of the selection's calls in the tables that have an ID in ids.
func (s *selection) storedCalls(ids idRange, limit int) ([]*ledger.Call, error) {
	if ids.first > ids.last {
		return nil, nil
	}
	var c conditions
	join, id := "", "id"
	hasIndexedName := len(s.names()) > len(s.Tags) || s.Turn != ""
	if len(s.Tags) > 0 && !hasIndexedName {
		join, id = "JOIN call_tags ON call_tags.call_id = calls.id", "call_tags.call_id"
		first := slices.Min(slices.Collect(maps.Keys(s.Tags)))
		c.add("call_tags.name = ? AND call_tags.value = ?", sqldb.Text(first), sqldb.Text(s.Tags[first]))
	}
	c.add(id+" BETWEEN ? AND ?", int64(ids.first), int64(ids.last))
	c.add("started_at >= ? AND started_at < ?", s.since, s.until)
	s.addFacets(&c)
	s.addNames(&c)
	if s.Turn != "" {
		c.add("turn = ? AND turn <> ''", sqldb.Text(s.Turn))
	}
	if s.Provider != "" {
		c.add(`(provider = ? OR has_attempt_rows = 1 AND
			EXISTS (SELECT 1 FROM attempts WHERE attempts.call_id = calls.id AND attempts.provider = ?))`,
			sqldb.Text(s.Provider), sqldb.Text(s.Provider))
	}
	isUnusual := s.Reason != "" && s.Reason != end.EndTurn && s.Reason != end.ToolUse ||
		s.Group != "" && s.Group != end.Finished
	if isUnusual && len(s.names()) == 0 && s.Turn == "" {
		c.add("reason <> 'end_turn' AND reason <> 'tool_use'") // spelled out for the partial index
	}
	return ledger.ReadCalls(s.tx, join+c.where()+" ORDER BY "+id+" DESC LIMIT ?", append(c.args, limit)...)
}

// unflushedCalls returns the selection's calls that are still in a journal and have an ID in ids.
func (s *selection) unflushedCalls(ids idRange) ([]*ledger.Call, error) {
	calls, err := ledger.ReadUnflushed(s.tx, ids.first, ids.last)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(calls, func(c *ledger.Call) bool { return !s.matches(c) }), nil
}

// bounds asks the totals which range of IDs the selection's stored calls lie in. That
// stands in for indexes on time, model, provider and team, which every call would pay for.
func (s *selection) bounds() (idRange, error) {
	if s.Turn != "" || s.Since.IsZero() && s.Until.IsZero() && !s.hasFacets() {
		return allIDs, nil
	}
	// Whole hours are near enough, unless only a part of one is wanted.
	unit := ledger.Hour
	if s.until-s.since < ledger.Hour {
		unit = ledger.Minute
	}
	wide := *s
	wide.Key, wide.Agent = "", ""
	wide.User, wide.Session = "", ""
	wide.Tags = nil
	spans, minutes := cover(ledger.Floor(s.since, unit), ceil(s.until, unit), ledger.Spans)

	ids := noIDs
	widen := func(table string, c conditions) error {
		var first, last sql.NullInt64
		err := s.tx.Query("SELECT MIN(first_id), MAX(last_id) FROM "+table+c.where(), c.args...).Scan(&first, &last)
		if first.Valid {
			ids = idRange{min(ids.first, ledger.ID(first.Int64)), max(ids.last, ledger.ID(last.Int64))}
		}
		return err
	}
	for _, p := range spans {
		if err := widen("totals", wide.inTotals(p, rollup{isSplit: s.hasFacets()})); err != nil {
			return noIDs, err
		}
	}
	for _, p := range minutes {
		if err := widen("minute_totals", wide.inLabelTotals(p)); err != nil {
			return noIDs, err
		}
	}
	return ids, nil
}

// A looseShare is a part of a call that no row of totals can stand for.
type looseShare struct {
	start int64
	ledger.Labels
}

// readLooseCalls sums the selection's calls that are in a journal, in part of a
// minute at either end of its time, or of one turn.
func (s *selection) readLooseCalls() error {
	s.loose = map[looseShare]*ledger.Sums{}
	unflushed, err := s.unflushedCalls(allIDs)
	if err != nil {
		return err
	}
	s.addLoose(unflushed)
	_, edges := cover(s.since, s.until, []int64{ledger.Minute})
	if s.Turn != "" {
		edges = []piece{{since: s.since, until: s.until}}
	}
	for _, p := range edges {
		edge := *s
		edge.since, edge.until = p.since, p.until
		if err := edge.readLooseStored(); err != nil {
			return err
		}
	}
	return nil
}

func (s *selection) readLooseStored() error {
	const page = 2048
	ids, err := s.bounds()
	if err != nil {
		return err
	}
	for {
		calls, err := s.storedCalls(ids, page)
		if err != nil {
			return err
		}
		s.addLoose(calls)
		if len(calls) < page {
			return nil
		}
		ids.last = calls[page-1].ID - 1
	}
}

func (s *selection) addLoose(calls []*ledger.Call) {
	for _, c := range calls {
		at := looseShare{ledger.Floor(c.StartedAt.UnixMilli(), ledger.Hour), c.Labels(c.Tags.Encode())}
		for provider, sums := range c.Shares() {
			if !allows(s.Provider, provider) {
				continue
			}
			at.Provider = provider
			if s.loose[at] == nil {
				s.loose[at] = new(ledger.Sums)
			}
			s.loose[at].Add(&sums, +1)
		}
	}
}
