// Package usage reads the ledger: calls, their totals, and budgets. It never writes.
//
// A question is answered from the coarsest rows that can: totals over days and
// hours, totals by the minute, and single calls only for part of a minute. The
// calls that are still in a journal are added, so every answer is exact and up to date.
package usage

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
	"github.com/finis/finis/internal/billing/ledger"
)

// The errors of [Reader.Call], beside [ledger.ErrBadID].
var (
	ErrNotFound  = errors.New("no such call")
	ErrAmbiguous = errors.New("more than one call has an id that begins so")
)

// A Reader reads the ledger. Each answer comes from one snapshot.
type Reader struct{ db *sqldb.DB }

// NewReader returns a reader of the ledger in db, on which [ledger.Upgrade] or [ledger.Open] has run.
func NewReader(db *sqldb.DB) *Reader { return &Reader{db: db} }

// Call returns the finished call that has this id, or the only one whose id begins so.
func (r *Reader) Call(ctx context.Context, id string) (*ledger.Call, error) {
	first, last, err := ledger.ParsePrefix(id)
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
func (r *Reader) Calls(ctx context.Context, f Filter, before ledger.ID, limit int) ([]*ledger.Call, error) {
	ids := allIDs
	if before > 0 {
		ids.last = before - 1
	}
	if limit <= 0 {
		return []*ledger.Call{}, nil
	}
	return r.list(ctx, f, ids, limit)
}

func (r *Reader) list(ctx context.Context, f Filter, ids idRange, limit int) ([]*ledger.Call, error) {
	calls := []*ledger.Call{}
	err := r.db.Read(ctx, func(tx *sqldb.Tx) error {
		s, err := newSelection(tx, f)
		if err != nil {
			return err
		}
		bounds, err := s.bounds()
		if err != nil {
			return err
		}
		stored, err := s.storedCalls(ids.within(bounds), limit)
		if err != nil {
			return err
		}
		if len(stored) == limit { // no older call can be on the page
			ids.first = stored[limit-1].ID
		}
		unflushed, err := s.unflushedCalls(ids)
		calls = append(append(calls, stored...), unflushed...)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read calls: %w", err)
	}
	slices.SortFunc(calls, func(a, b *ledger.Call) int { return cmp.Compare(b.ID, a.ID) })
	return calls[:min(len(calls), limit)], nil
}

// An idRange includes both its ends.
type idRange struct{ first, last ledger.ID }

var (
	allIDs = idRange{0, math.MaxInt64}
	noIDs  = idRange{math.MaxInt64, 0}
)

func (r idRange) within(s idRange) idRange {
	return idRange{max(r.first, s.first), min(r.last, s.last)}
}

// Usage sums the calls that f chooses, in order of the fields of [Row]. With
// no dimensions there is exactly one row.
func (r *Reader) Usage(ctx context.Context, f Filter, by ...Dimension) ([]Row, error) {
	g, err := newGrouping(by)
	if err != nil {
		return nil, err
	}
	err = r.sum(ctx, f, func(s *selection) error { return s.sum(g) })
	if err != nil {
		return nil, err
	}
	return g.rows(), nil
}

// sum gives use the selection of f, ready to be summed.
func (r *Reader) sum(ctx context.Context, f Filter, use func(*selection) error) error {
	err := r.db.Read(ctx, func(tx *sqldb.Tx) error {
		s, err := newSelection(tx, f)
		if err != nil {
			return err
		}
		if err := s.readLooseCalls(); err != nil {
			return err
		}
		return use(s)
	})
	if err != nil {
		return fmt.Errorf("read usage: %w", err)
	}
	return nil
}

// Turn returns the totals of a turn's calls, side calls included.
func (r *Reader) Turn(ctx context.Context, turn string) (ledger.Totals, error) {
	if turn == "" {
		return ledger.Totals{}, nil
	}
	rows, err := r.Usage(ctx, Filter{Turn: turn})
	if err != nil {
		return ledger.Totals{}, err
	}
	return rows[0].Totals, nil
}

// Budgets returns the budget of each key or team, in the same order.
func (r *Reader) Budgets(ctx context.Context, accounts ...*keys.Account) ([]ledger.Budget, error) {
	return ledger.ReadBudgets(ctx, r.db, time.Now(), accounts...)
}
