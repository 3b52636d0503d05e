package keys

import (
	"context"

	"github.com/finis/finis/internal/base/sqldb"
)

// Page is [Store.List] for a part of the keys that are not agents', newest first.
func (s *Store) Page(ctx context.Context, skip, limit int) (list []*Key, err error) {
	const query = "SELECT " + columns + " FROM keys WHERE revoked_at = 0 AND agent = '' ORDER BY id DESC LIMIT ? OFFSET ?"
	err = s.db.Query(ctx, query, limit, skip).Each(func(row sqldb.Row) error {
		k, err := scan(row)
		list = append(list, k)
		return err
	})
	return list, err
}
