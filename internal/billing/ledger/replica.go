package ledger

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"maps"
	"slices"

	"github.com/finis/finis/internal/base/sqldb"
)

// A peer is another replica as this one last saw it.
type peer struct {
	beat   int64
	silent int // ticks for which beat has not changed
}

const selectReplica = "SELECT beat FROM replicas WHERE id = ? FOR UPDATE"

func lockReplica(tx *sqldb.Tx, id int64) (beat int64, err error) {
	err = tx.Query(selectReplica, id).Scan(&beat)
	if errors.Is(err, sql.ErrNoRows) {
		err = errEvicted
	}
	return beat, err
}

func readBeats(tx *sqldb.Tx) (map[int64]int64, error) {
	beats := map[int64]int64{}
	return beats, tx.Query("SELECT id, beat FROM replicas").Each(func(row sqldb.Row) error {
		var id, beat int64
		err := row.Scan(&id, &beat)
		beats[id] = beat
		return err
	})
}

func (w *writer) start(ctx context.Context) error {
	w.ctx = ctx
	if !w.db.Postgres() {
		err := w.db.Write(ctx, func(tx *sqldb.Tx) error {
			dead, err := readBeats(tx)
			for id := range dead {
				err = errors.Join(err, w.bury(tx, id))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	w.keepWindows()
	return w.join()
}

// join takes a new replica number, whose low bits no living replica puts in its IDs.
func (w *writer) join() error {
	var id int64
	err := w.write(func(tx *sqldb.Tx) error {
		for range nodeMask + 1 {
			if err := tx.Query("UPDATE counters SET value = value + 1 WHERE name = 'replicas' RETURNING value").Scan(&id); err != nil {
				return err
			}
			var clashes int
			if err := tx.Query("SELECT COUNT(*) FROM replicas WHERE id & ? = ?", nodeMask, id&nodeMask).Scan(&clashes); err != nil {
				return err
			}
			if clashes == 0 {
				tx.Queue("INSERT INTO replicas (id, beat) VALUES (?, 0)", id)
				return nil
			}
		}
		return errors.New("at most 1024 replicas can share a database")
	})
	if err == nil {
		w.replica.Store(id)
		w.book, w.unfiled, w.stale = book{open: map[ID]hold{}}, 0, false
	}
	return err
}

// leave closes this replica's journal as another would after its death.
func (w *writer) leave() error {
	return w.own(func(tx *sqldb.Tx) error { return w.bury(tx, w.replica.Load()) })
}

// upkeep runs on every tick. What fails is done on a later one.
func (w *writer) upkeep() {
	if w.stale {
		w.peers = nil
		return
	}
	if w.unfiled > 0 {
		w.file()
	}
	if w.db.Postgres() && !w.stale {
		w.heartbeat()
	}
	if !w.stale {
		w.keepWindows()
	}
}

// heartbeat shows that this replica lives, and buries those that have not for
// deadAfter of its beats in a row. No clocks are compared, and an outage of the
// database, which silences everyone, starts the count again.
func (w *writer) heartbeat() {
	var beats map[int64]int64
	before := w.peers
	w.peers = map[int64]peer{}
	err := w.own(func(tx *sqldb.Tx) (err error) {
		tx.Queue("UPDATE replicas SET beat = beat + 1 WHERE id = ?", w.replica.Load())
		beats, err = readBeats(tx)
		return err
	})
	if err != nil {
		return
	}
	for id, beat := range beats {
		p := peer{beat: beat}
		if last, seen := before[id]; seen && last.beat == beat {
			p.silent = last.silent + 1
		}
		if w.peers[id] = p; p.silent < w.deadAfter {
			continue
		}
		err := w.write(func(tx *sqldb.Tx) error {
			if now, err := lockReplica(tx, id); err != nil || now != beat {
				return err
			}
			return w.bury(tx, id)
		})
		if err != nil && !errors.Is(err, errEvicted) { // another replica was quicker
			slog.Warn("cannot close a dead replica's calls", "replica", id, "error", err)
		}
	}
}

// bury files a replica's journal, with its open holds ended as shutdown and
// charged as held, and removes the replica. The caller has its row locked.
func (w *writer) bury(tx *sqldb.Tx, replica int64) error {
	b, err := replay(tx, replica)
	if err != nil {
		return err
	}
	w.meters.reset(w.now())
	for _, h := range b.open {
		w.meters.want(h.payers)
	}
	if err := w.meters.lock(tx); err != nil {
		return err
	}
	finished := codec{b: b.settled}
	for _, id := range slices.Sorted(maps.Keys(b.open)) {
		h := b.open[id]
		c, err := readRecord(h.record)
		if err != nil {
			return err
		}
		c.shutDown(&h)
		finished.settled(&id, new(appendRecord(nil, c)))
		w.meters.move(h.payers, h.amount, -h.amount, -1)
	}
	w.meters.save(tx)
	dropJournal(tx, replica)
	tx.Queue("DELETE FROM replicas WHERE id = ?", replica)
	return fileCalls(tx, finished.b)
}

// An amendment is the settlement of a call that was buried while its replica was only paused.
type amendment struct {
	op    *op
	filed []byte
}

// amend books what such calls cost above what they were charged. Their ending stays.
func (w *writer) amend(tx *sqldb.Tx, late []amendment) error {
	if len(late) == 0 {
		return nil
	}
	sums := tallies{}
	for _, a := range late {
		was, err := readRecord(a.filed)
		if err != nil {
			return err
		}
		excess := a.op.cost - amount(was.Cost)
		if excess <= 0 {
			continue
		}
		c, err := readRecord(a.op.record)
		if err != nil {
			return err
		}
		c.Ending = was.Ending
		w.meters.move(a.op.payers, excess, 0, 0)
		sums.add(was, -1)
		sums.add(c, +1)
		tx.Queue("UPDATE calls SET record = ? WHERE id = ?", appendRecord(nil, c), int64(c.ID))
	}
	return sums.save(tx)
}
