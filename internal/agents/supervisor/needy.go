package supervisor

import "context"

// CountNeedy counts the agents of all hosts that ask for something, or whose last turn did not finish.
func (s *Supervisor) CountNeedy(ctx context.Context) (n int64, err error) {
	const query = "SELECT COUNT(*) FROM agents WHERE archived = 0 AND attention <= ?"
	err = s.store.db.Query(ctx, query, rankUnfinished).Scan(&n)
	return n, err
}
