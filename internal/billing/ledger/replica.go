package ledger

import (
	"database/sql"
	"errors"
	"log/slog"

	"github.com/finis/finis/internal/base/sqldb"
)

// A peer is another replica as this one last saw it.
type peer struct {
	beat   int64
	silent int // ticks for which beat has not changed
}

const lockReplica = "SELECT beat FROM replicas WHERE id = ? FOR UPDATE"

// queueBeats has the next round trip read every replica's count of heartbeats.
func queueBeats(tx *sqldb.Tx, into map[int64]int64) {
	tx.QueueQuery(func(row sqldb.Row) error {
		var id, beat int64
		err := row.Scan(&id, &beat)
		into[id] = beat
		return err
	}, "SELECT id, beat FROM replicas")
}

func (w *writer) start() error {
	if !w.db.Postgres() { // a file has one writer, so any other has died
		err := w.db.Write(w.ctx, func(tx *sqldb.Tx) error {
			dead := map[int64]int64{}
			queueBeats(tx, dead)
			for id := range dead {
				if err := w.recoverReplica(tx, id); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return w.join()
}

// join takes a new replica number, whose low bits no living replica puts in its IDs.
func (w *writer) join() error {
	const (
		nextNumber = "UPDATE counters SET value = value + 1 WHERE name = 'replicas' RETURNING value"
		sameBits   = "SELECT COUNT(*) FROM replicas WHERE id & ? = ?"
	)
	var id int64
	err := w.write(func(tx *sqldb.Tx) error {
		w.queueClockCheck(tx)
		for range nodeMask + 1 {
			if err := tx.Query(nextNumber).Scan(&id); err != nil {
				return err
			}
			var clashes int
			if err := tx.Query(sameBits, nodeMask, id&nodeMask).Scan(&clashes); err != nil {
				return err
			}
			if clashes == 0 {
				tx.Queue("INSERT INTO replicas (id, beat, alive_at) VALUES (?, 0, ?)", id, w.now().UnixMilli())
				return nil
			}
		}
		return errors.New("at most 1024 replicas can share a database")
	})
	if err != nil {
		return err
	}
	w.replica.Store(id)
	w.journal, w.unflushed = journalState{}, 0
	w.isUnsure = false
	return nil
}

// leave closes this replica's journal as another would after its death.
func (w *writer) leave() error {
	return w.writeFenced(nil, func(tx *sqldb.Tx) error {
		w.queueBeat(tx)
		return w.recoverReplica(tx, w.replica.Load())
	})
}

func (w *writer) queueBeat(tx *sqldb.Tx) {
	tx.Queue("UPDATE replicas SET beat = beat + 1, alive_at = ? WHERE id = ?", w.now().UnixMilli(), w.replica.Load())
}

// heartbeat shows that this replica lives, and recovers those that have not for
// deadAfter of its beats in a row. No clocks are compared, and an outage of the
// database, which silences everyone, starts the count again.
func (w *writer) heartbeat() {
	beats := map[int64]int64{}
	before := w.peers
	w.peers = map[int64]peer{}
	err := w.write(func(tx *sqldb.Tx) error {
		w.queueBeat(tx)
		queueBeats(tx, beats)
		w.queueClockCheck(tx)
		return nil
	})
	_, isMember := beats[w.replica.Load()]
	if err != nil || !isMember {
		w.isUnsure = true
		return
	}
	for id, beat := range beats {
		p := peer{beat: beat}
		if last, seen := before[id]; seen && last.beat == beat {
			p.silent = last.silent + 1
		}
		w.peers[id] = p
		if p.silent < w.deadAfter {
			continue
		}
		if err := w.recoverIfStill(id, beat); err != nil {
			slog.Warn("cannot close a dead replica's calls", "replica", id, "error", err)
		}
	}
}

// recoverIfStill recovers a replica, unless it has beaten again or another was quicker.
func (w *writer) recoverIfStill(replica, beat int64) error {
	return w.write(func(tx *sqldb.Tx) error {
		var latest int64
		err := tx.Query(lockReplica, replica).Scan(&latest)
		switch {
		case errors.Is(err, sql.ErrNoRows):
			return nil
		case err != nil || latest != beat:
			return err
		}
		return w.recoverReplica(tx, replica)
	})
}
