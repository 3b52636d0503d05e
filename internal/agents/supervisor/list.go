package supervisor

import (
	"cmp"
	"context"
	"database/sql"
	"hash/maphash"
	"slices"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/internal/base/sqldb"
)

// A Filter selects agents.
type Filter struct {
	// Under keeps only that agent and its descendants.
	Under string
	// Archived lists archived agents too.
	Archived bool
}

// listed holds the agents of the last whole list by the hashes of their rows.
// Most have not changed by the next, and decoding is most of its cost.
type listed = atomic.Pointer[map[uint64]*Agent]

var rowSeed = maphash.MakeSeed()

// List returns the agents of all hosts: those that need a person first, and
// then the most recent. What they point to is shared, and must not be changed.
func (s *Supervisor) List(ctx context.Context, f Filter) ([]Agent, error) {
	before := *cmp.Or(s.listed.Load(), new(map[uint64]*Agent))
	now, found := make(map[uint64]*Agent, len(before)), make([]*Agent, 0, len(before))
	query, args := `SELECT host, record FROM agents WHERE archived <= ?`, []any{flag(f.Archived)}
	if f.Under != "" {
		query, args = query+` AND lineage LIKE ? ESCAPE '!'`, append(args, tree(f.Under))
	}
	err := s.store.db.Query(ctx, query, args...).Each(func(r sqldb.Row) error {
		var host string
		var record sql.RawBytes
		if err := r.Scan(&host, &record); err != nil {
			return err
		}
		sum := maphash.Bytes(rowSeed, record)
		a := before[sum]
		if a == nil || a.Host != host {
			a = new(Agent)
			if err := json.Unmarshal(record, a); err != nil {
				return err
			}
			a.Host = host
		}
		now[sum], found = a, append(found, a)
		return nil
	})
	if f == (Filter{}) {
		s.listed.Store(&now)
	}
	slices.SortFunc(found, byAttention)
	agents := make([]Agent, len(found))
	for i, a := range found {
		agents[i] = *a
	}
	return agents, err
}

func byAttention(a, b *Agent) int {
	return cmp.Or(
		cmp.Compare(flag(a.Archived), flag(b.Archived)), cmp.Compare(a.attention(), b.attention()),
		b.UpdatedAt.Compare(a.UpdatedAt), cmp.Compare(a.ID, b.ID),
	)
}
