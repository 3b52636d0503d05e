package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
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

// Budgets returns each key's budget, in the same order.
func (r *Reader) Budgets(ctx context.Context, list ...*keys.Key) ([]Budget, error) {
	ids := make([]int64, len(list))
	for i, a := range list {
		ids[i] = a.ID
	}
	budgets := make([]Budget, len(list))
	err := r.db.Read(ctx, func(tx *sqldb.Tx) error {
		meters, err := ReadMeters(tx, ids)
		for i, a := range list {
			meters[a.ID].Advance(r.now())
			budgets[i] = meters[a.ID].Budget(a)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read budgets: %w", err)
	}
	return budgets, nil
}
