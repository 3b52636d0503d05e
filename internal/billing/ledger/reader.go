package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/money"
)

// The errors of [Reader.Call], beside [ErrBadID].
var (
	ErrNotFound  = errors.New("no such call")
	ErrAmbiguous = errors.New("more than one call has an id that begins so")
)

// A Reader reads the ledger, and never writes. Each answer comes from one snapshot.
type Reader struct {
	db  *sqldb.DB
	now func() time.Time
}

// NewReader returns a reader of the ledger in db.
func NewReader(db *sqldb.DB) *Reader { return &Reader{db: db, now: time.Now} }

// Call returns the finished call that has this id, or the only one whose id begins so.
func (r *Reader) Call(ctx context.Context, id string) (*Call, error) {
	first, last, err := parsePrefix(id)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	calls, err := r.list(ctx, Filter{}, idRange{first, last}, 2)
	switch {
	case err != nil:
		return nil, err
	case len(calls) == 0:
		return nil, ErrNotFound
	case len(calls) > 1:
		return nil, ErrAmbiguous
	}
	return calls[0], nil
}

// Calls returns up to limit finished calls, newest first. For the next page,
// pass the last one's ID as before, which is zero for the first.
func (r *Reader) Calls(ctx context.Context, f Filter, before ID, limit int) ([]*Call, error) {
	ids := allIDs
	if before > 0 {
		ids.last = before - 1
	}
	if limit <= 0 {
		return []*Call{}, nil
	}
	return r.list(ctx, f, ids, limit)
}

func (r *Reader) list(ctx context.Context, f Filter, ids idRange, limit int) ([]*Call, error) {
	type found struct {
		id     ID
		record []byte
	}
	var all []found
	err := r.db.Read(ctx, func(tx *sqldb.Tx) error {
		s := search{tx: tx, filter: f, page: min(limit, maxPage)}
		err := s.filed(ids, func(c *Call, record []byte) bool {
			all = append(all, found{c.ID, slices.Clone(record)})
			return len(all) < limit
		})
		if err != nil {
			return err
		}
		if len(all) == limit {
			ids.first = all[limit-1].id
		}
		return s.unfiled(ids, func(c *Call, record []byte) { all = append(all, found{c.ID, record}) })
	})
	if err != nil {
		return nil, fmt.Errorf("read calls: %w", err)
	}
	slices.SortFunc(all, func(a, b found) int { return cmp.Compare(b.id, a.id) })
	calls := make([]*Call, min(len(all), limit))
	for i := range calls {
		if calls[i], err = readRecord(all[i].record); err != nil {
			return nil, err
		}
	}
	return calls, nil
}

// A Budget is a key's money in its current period. Spent and Held include its descendants'.
type Budget struct {
	// Limit is nil for a key with no budget.
	Limit *money.USD `json:"limit_usd"`
	// Spent is above Limit after a call that cost more than was held for it.
	Spent    money.USD `json:"spent_usd"`
	Held     money.USD `json:"held_usd"`
	ResetsAt time.Time `json:"resets_at,omitzero"`
}

// Left is what is neither spent nor held, and [money.Max] with no limit.
func (b Budget) Left() money.USD {
	if b.Limit == nil {
		return money.Max
	}
	return max(*b.Limit-b.Spent.Add(b.Held), 0)
}

// Budgets returns each key's budget, in the same order.
func (r *Reader) Budgets(ctx context.Context, list ...*keys.Key) ([]Budget, error) {
	first, last := int64(math.MaxInt64), int64(0)
	for _, k := range list {
		first, last = min(first, k.ID), max(last, k.ID)
	}
	rows := make(map[int64]meter, len(list))
	err := r.db.Query(ctx, "SELECT "+meterColumns+" FROM meters WHERE key_id BETWEEN ? AND ?", first, last).Each(func(row sqldb.Row) error {
		id, m, err := scanMeter(row)
		rows[id] = *m
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read budgets: %w", err)
	}
	budgets, now := make([]Budget, len(list)), r.now()
	for i, k := range list {
		m := rows[k.ID]
		m.roll(k.Period, now)
		budgets[i] = Budget{k.Budget, m.spent, m.held, m.resetsAt(k.Period)}
	}
	return budgets, nil
}
