package relay

import (
	"context"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
)

// beat shows that the host lives, and sweeps up after those that died.
func (r *Relay) beat() error {
	ctx, cancel := context.WithTimeout(context.Background(), queryLimit)
	defer cancel()
	return r.db.Write(ctx, func(tx *sqldb.Tx) error {
		tx.Queue(`INSERT INTO hosts (public_key, name, seen_at) VALUES (?, ?, `+now+`)
			ON CONFLICT (public_key) DO UPDATE SET seen_at = excluded.seen_at`, r.public, r.Name)
		tx.Queue(
			`DELETE FROM hosts WHERE public_key IN
			(SELECT public_key FROM hosts WHERE seen_at < ` + longAgo + ` FOR UPDATE SKIP LOCKED)`,
		)
		tx.Queue(`DELETE FROM errands WHERE id IN (SELECT id FROM errands WHERE changed_at < `+longAgo+`
			AND (stage <> ? OR sender NOT IN (SELECT public_key FROM hosts)) FOR UPDATE SKIP LOCKED)`, taken)
		return nil
	})
}

// listen does what fails on a later poll. The ledger reports a database that is down.
func (r *Relay) listen(ctx context.Context, handle Handler) {
	ticker := time.NewTicker(poll)
	defer ticker.Stop()
	begun := map[string]context.CancelFunc{}
	for polls := 1; ; polls++ {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		if polls%beatEvery == 0 {
			_ = r.beat()
		}
		wanted, err := r.inbox(ctx)
		if err != nil {
			continue
		}
		for id, cancel := range begun {
			if !wanted[id] {
				cancel()
				delete(begun, id)
			}
		}
		for id := range wanted {
			if begun[id] == nil {
				request, cancel := context.WithCancel(ctx)
				begun[id] = cancel
				r.running.Go(func() { r.serveRequest(request, id, handle) })
			}
		}
	}
}

// inbox returns the requests whose senders are waiting for this host.
func (r *Relay) inbox(ctx context.Context) (map[string]bool, error) {
	ctx, cancel := context.WithTimeout(ctx, queryLimit)
	defer cancel()
	ids := map[string]bool{}
	return ids, r.db.Query(ctx, "SELECT id FROM errands WHERE recipient = ? AND stage <> ?", r.public, answered).
		Each(func(row sqldb.Row) error {
			var id string
			err := row.Scan(&id)
			ids[id] = true
			return err
		})
}

func (r *Relay) serveRequest(ctx context.Context, id string, handle Handler) {
	sealed := []byte{} // says that nothing was done
	if sender, request, err := r.take(ctx, id); err == nil {
		sealed, err = seal(sender, id, answered, handle(ctx, request))
		if err != nil {
			r.log.Warn("cannot encrypt an answer for another host", "error", err)
			sealed = []byte{0}
		}
	}
	for {
		_, err := r.exec(
			"UPDATE errands SET stage = ?, sealed = ?, changed_at = "+now+" WHERE id = ?",
			answered,
			sealed,
			id,
		)
		if err == nil || ctx.Err() != nil {
			return
		}
		time.Sleep(poll)
	}
}

// take wipes the request from its row, after which its sender cannot withdraw it.
func (r *Relay) take(ctx context.Context, id string) (sender, request []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryLimit)
	defer cancel()
	err = r.db.Write(ctx, func(tx *sqldb.Tx) error {
		tx.Lease(queryLimit / 2)
		fresh := "SELECT sender, sealed FROM errands WHERE id = ? AND stage = ? AND changed_at > " + lately
		err := tx.Query(fresh+" FOR UPDATE", id, sent).
			Scan(&sender, &request)
		tx.Queue("UPDATE errands SET stage = ?, sealed = '' WHERE id = ?", taken, id)
		return err
	})
	if err == nil {
		request, err = r.unseal(id, sent, request)
	}
	return sender, request, err
}
