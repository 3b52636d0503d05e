package ledger

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
)

const (
	// txTimeout ends a transaction on a connection that has gone silent.
	txTimeout = 4 * time.Second
	// lockLease is shorter than commitTimeout, so that callers outlast a replica that froze with a lock.
	lockLease = 1500 * time.Millisecond
)

var errEvicted = errors.New("the other replicas took this one for dead")

// A writer is this replica's side of the database.
type writer struct {
	// Fixed once the ledger is open.
	db  *sqldb.DB
	ctx context.Context
	timing

	// Safe for any goroutine.
	replica    atomic.Int64
	clockError atomic.Int64 // what to add to this machine's clock to get the server's
	known      knownMeters

	// The rest belongs to the ledger's goroutine.
	journal   journalState // what this replica's rows in the journal add up to
	seq       int64        // of the last of those rows
	unflushed int          // commits and finished calls since the last flush
	isBehind  bool         // the last flush failed, or left some calls
	// isUnsure is set by a failure, after which the database may hold a commit that the fields above lack.
	isUnsure bool
	// foundSettled are the calls that turned out to be settled after a failure. A retry must leave them alone.
	foundSettled map[ID]bool
	peers        map[int64]peer

	plan plan // of the commit in hand; kept for its memory
}

func (w *writer) init(ctx context.Context, db *sqldb.DB, t timing) {
	w.ctx = ctx
	w.db = db
	w.timing = t
}

// now is the time by which periods end and allowances refill.
func (w *writer) now() time.Time { return w.timing.now().Add(time.Duration(w.clockError.Load())) }

// write runs f in a transaction.
func (w *writer) write(f func(*sqldb.Tx) error) error {
	ctx, cancel := context.WithTimeout(w.ctx, txTimeout)
	defer cancel()
	return w.db.Write(ctx, func(tx *sqldb.Tx) error {
		tx.Lease(lockLease)
		return f(tx)
	})
}

// writeFenced runs f with this replica's row locked. That fences the journal: no
// other replica can recover it meanwhile, and once one has, f does not run.
// queueReads, if not nil, adds reads to the round trip that takes the lock.
func (w *writer) writeFenced(queueReads func(*sqldb.Tx), f func(*sqldb.Tx) error) error {
	err := w.write(func(tx *sqldb.Tx) error {
		isMember := false
		tx.QueueQuery(func(sqldb.Row) error {
			isMember = true
			return nil
		}, lockReplica, w.replica.Load())
		if queueReads != nil {
			queueReads(tx)
		}
		w.queueClockCheck(tx)
		if err := tx.Flush(); err != nil {
			return err
		}
		if !isMember {
			return errEvicted
		}
		return f(tx)
	})
	w.isUnsure = err != nil
	return err
}

// queueClockCheck has the next round trip compare this machine's clock with the
// server's. A small difference may be only the time on the way, and is ignored.
func (w *writer) queueClockCheck(tx *sqldb.Tx) {
	if !w.followServer || !tx.Postgres() {
		return
	}
	sentAt := w.timing.now()
	tx.QueueQuery(func(row sqldb.Row) error {
		var serverTime time.Time
		err := row.Scan(&serverTime)
		difference := serverTime.Sub(sentAt)
		if err != nil || difference.Abs() <= 2*txTimeout {
			difference = 0
		}
		w.clockError.Store(int64(difference))
		return err
	}, "SELECT transaction_timestamp()")
}

// resync learns what became of a failed commit. Locking the replica's row
// waits for that transaction to end, and the journal then tells.
func (w *writer) resync() error {
	if !w.isUnsure {
		return nil
	}
	w.known.forget()
	var stored journalState
	err := w.writeFenced(nil, func(tx *sqldb.Tx) (err error) {
		stored, err = replayJournal(tx, w.replica.Load())
		return err
	})
	if errors.Is(err, errEvicted) {
		return w.join()
	} else if err != nil {
		return err
	}
	w.journal = stored
	w.unflushed++
	if w.foundSettled == nil {
		w.foundSettled = map[ID]bool{}
	}
	return eachSettled(stored.settled, func(id ID, _ []byte) error {
		w.foundSettled[id] = true
		return nil
	})
}

// upkeep runs on every tick. What fails is done on a later one.
func (w *writer) upkeep() {
	if w.isUnsure {
		w.peers = nil
		return
	}
	if w.unflushed > 0 {
		w.flushJournal()
	}
	// On SQLite there are no peers, and a sign of life matters only to the charge for open calls.
	if !w.isUnsure && (w.db.Postgres() || len(w.journal.open) > 0) {
		w.heartbeat()
	}
}
