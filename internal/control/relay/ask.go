package relay

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
)

// The ways in which a host fails to answer.
var (
	ErrDown = errors.New("is down; nothing was done")
	ErrLost = errors.New("stopped answering, and may have carried out the command")
)

// Ask sends a request to the host with this name, and waits for its answer for
// as long as that host lives.
func (r *Relay) Ask(ctx context.Context, host string, request []byte) ([]byte, error) {
	var recipient []byte
	newest := "SELECT public_key FROM hosts WHERE name = ? AND seen_at > " + lately + " ORDER BY seen_at DESC LIMIT 1"
	err := r.db.Query(ctx, newest, host).
		Scan(&recipient)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, ErrDown
	} else if err != nil {
		return nil, err
	}
	id := rand.Text()
	sealed, err := seal(recipient, id, sent, request)
	if err != nil {
		return nil, err
	}
	_, err = r.exec(
		"INSERT INTO errands (id, sender, recipient, stage, changed_at, sealed) VALUES (?, ?, ?, ?, "+now+", ?)",
		id,
		r.public,
		recipient,
		sent,
		sealed,
	)
	if err == nil {
		r.await(ctx, id)
	}
	return r.collect(id)
}

// await returns once there is an answer, or no hope of one.
func (r *Relay) await(ctx context.Context, id string) {
	const query = `SELECT stage <> ? AND (stage = ? OR changed_at > ` + lately + `) AND seen_at > ` + lately + `
		FROM errands JOIN hosts ON public_key = recipient WHERE id = ?`
	for wait := poll / 8; ; wait = min(wait*3/2, poll) {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
		bounded, cancel := context.WithTimeout(ctx, queryLimit)
		var pending bool
		err := r.db.Query(bounded, query, answered, taken, id).Scan(&pending)
		cancel()
		if err != nil || !pending {
			return
		}
	}
}

// collect deletes a request, which withdraws one that has not been taken.
func (r *Relay) collect(id string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), queryLimit)
	defer cancel()
	var stage int64
	var sealed []byte
	err := r.db.Write(ctx, func(tx *sqldb.Tx) error {
		return tx.Query("DELETE FROM errands WHERE id = ? RETURNING stage, sealed", id).Scan(&stage, &sealed)
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w (%w)", ErrLost, err)
	case stage == taken:
		return nil, ErrLost
	case stage == sent || len(sealed) == 0:
		return nil, ErrDown
	}
	return r.unseal(id, answered, sealed)
}
