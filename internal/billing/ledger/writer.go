package ledger

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/money"
)

const (
	// txLimit ends a transaction on a connection that has gone silent.
	txLimit = 4 * time.Second
	// lease is shorter than commitTimeout, so that callers outlast a replica that froze with a lock.
	lease = 1500 * time.Millisecond
)

var (
	errEvicted   = errors.New("the other replicas took this one for dead")
	errNewMeters = errors.New("a key has no meter yet")
)

type timing struct {
	now       func() time.Time
	tick      time.Duration
	deadAfter int // ticks without a heartbeat
}

// A writer's fields belong to the ledger's goroutine, but for replica.
type writer struct {
	db  *sqldb.DB
	ctx context.Context
	timing

	replica atomic.Int64
	book
	seq     int64 // of the last journal row
	unfiled int   // commits and finished calls since the last filing
	behind  bool  // the last filing failed, or left some calls

	// stale is set by a failure, after which the database may hold a commit that book does not.
	stale bool
	// landed are the calls found settled after a failure, which a retry must leave alone.
	landed map[ID]bool
	peers  map[int64]peer
	hour   int64 // to which it last moved the standings' windows

	// Scratch space for one commit.
	meters       meters
	holds        []hold
	late         []amendment
	holdList     []byte
	finishedList []byte
}

// write runs f in a transaction.
func (w *writer) write(f func(*sqldb.Tx) error) error {
	ctx, cancel := context.WithTimeout(w.ctx, txLimit)
	defer cancel()
	return w.db.Write(ctx, func(tx *sqldb.Tx) error {
		tx.Lease(lease)
		return f(tx)
	})
}

// own runs f with this replica's row locked. That fences the journal: no
// other replica can close it meanwhile, and once one has, f does not run.
func (w *writer) own(f func(*sqldb.Tx) error) error {
	return w.ownAfter(func(*sqldb.Tx) error { return nil }, f)
}

// ownAfter is own with reads that share the round trip for the lock.
func (w *writer) ownAfter(read, f func(*sqldb.Tx) error) error {
	err := w.write(func(tx *sqldb.Tx) error {
		member := false
		tx.QueueQuery(func(sqldb.Row) error {
			member = true
			return nil
		}, selectReplica, w.replica.Load())
		if err := cmp.Or(read(tx), tx.Flush()); err != nil {
			return err
		}
		if !member {
			return errEvicted
		}
		return f(tx)
	})
	w.stale = err != nil
	return err
}

// resync learns what became of a failed commit. Locking the replica's row
// waits for that transaction to end, and the journal then tells.
func (w *writer) resync() error {
	if !w.stale {
		return nil
	}
	var b book
	err := w.own(func(tx *sqldb.Tx) (err error) {
		b, err = replay(tx, w.replica.Load())
		return err
	})
	if errors.Is(err, errEvicted) {
		return w.join()
	} else if err != nil {
		return err
	}
	w.book, w.unfiled = b, w.unfiled+1
	return eachSettled(b.settled, func(id ID, _ []byte) error {
		w.landed[id] = true
		return nil
	})
}

// commit applies ops in one transaction. It is safe to repeat after a failure.
func (w *writer) commit(ops []op) error {
	if err := w.resync(); err != nil {
		return err
	}
	read := func(tx *sqldb.Tx) error { return w.prepare(tx, ops) }
	apply := func(tx *sqldb.Tx) error { return w.apply(tx, ops) }
	err := w.ownAfter(read, apply)
	if errors.Is(err, errNewMeters) {
		if err = w.write(w.meters.create); err == nil {
			err = w.ownAfter(read, apply)
		}
	}
	if err != nil {
		return err
	}
	for _, h := range w.holds {
		w.open[h.id] = h
	}
	for i := range ops {
		if ops[i].kind == settling {
			delete(w.open, ops[i].id)
			w.unfiled++
		}
	}
	w.settled = append(w.settled, w.finishedList...)
	w.unfiled++
	return nil
}

func (w *writer) apply(tx *sqldb.Tx, ops []op) error {
	w.holds = w.holds[:0]
	holds, finished := codec{b: w.holdList[:0]}, codec{b: w.finishedList[:0]}
	// Settlements go first, for the room that they make.
	for i := range ops {
		if o := &ops[i]; o.kind == settling && !o.skip {
			w.settle(o)
			finished.settled(&o.id, &o.record)
		}
	}
	for i := range ops {
		if o := &ops[i]; o.kind == holding && !o.skip {
			if o.err = w.hold(o); o.err == nil {
				holds.hold(&w.holds[len(w.holds)-1])
			}
		}
	}
	w.holdList, w.finishedList = holds.b, finished.b
	if err := w.amend(tx, w.late); err != nil {
		return err
	}
	w.meters.save(tx)
	w.log(tx, finished.b, holds.b)
	return nil
}

// prepare finds the meters that ops need, and the ops whose calls have a record already,
// and locks the meters.
func (w *writer) prepare(tx *sqldb.Tx, ops []op) error {
	w.meters.reset(w.now())
	w.late = nil
	node := ID(w.replica.Load() & nodeMask)
	var wanted *keys.Key
	for i := range ops {
		o := &ops[i]
		if o.skip = o.kind == pinging || w.landed[o.id]; o.skip {
			continue
		}
		if o.payers == nil && o.cost > 0 { // never held, yet not free
			k, err := keys.ByID(tx, o.keyID)
			if err != nil && !errors.Is(err, keys.ErrNotFound) {
				return err
			}
			o.payers = payersOf(k)
		}
		if o.key == nil || o.key != wanted {
			wanted = o.key
			w.meters.want(o.payers)
		}
		if o.id&nodeMask == node {
			continue
		}
		// The call began before this replica was taken for dead and joined again.
		queueRecord(tx, o.id, func(filed []byte) {
			if o.skip, o.err = true, ErrTakenOver; o.kind == settling {
				w.late = append(w.late, amendment{o, filed})
			}
		})
	}
	return w.meters.lock(tx)
}

// queueRecord has the next flush give found a call's filed record, if it has one.
// With a round trip for each, a long backlog would never fit in a transaction.
func queueRecord(tx *sqldb.Tx, id ID, found func(record []byte)) {
	tx.QueueQuery(func(row sqldb.Row) error {
		var record []byte
		err := row.Scan(&record)
		found(record)
		return err
	}, "SELECT record FROM calls WHERE id = ?", int64(id))
}

func (w *writer) settle(o *op) {
	if h, held := w.open[o.id]; held {
		w.meters.move(o.payers, o.cost-h.charged, -h.amount, -1)
	} else {
		w.meters.move(o.payers, o.cost, 0, 0)
	}
}

func (w *writer) hold(o *op) error {
	old, held := w.open[o.id]
	charge := max(o.cost-old.charged, money.USD(0))
	if r := w.meters.fund(o.key, o.amount, charge, old.amount); r != nil {
		return r
	}
	var calls int64
	if !held {
		if r := w.meters.pace(o.key); r != nil {
			return r
		}
		calls = 1
	}
	w.meters.move(o.payers, charge, o.amount-old.amount, calls)
	w.holds = append(w.holds, hold{o.id, o.amount, old.charged + charge, o.payers, o.record})
	return nil
}

// log appends a row to the journal. Numbers are never reused, even after a failure.
func (w *writer) log(tx *sqldb.Tx, settled, holds []byte) {
	w.seq++
	first, _ := journalRange(w.replica.Load())
	tx.Queue(insertJournal, first+w.seq, notNull(settled), notNull(holds))
}

func notNull(b []byte) []byte {
	if b == nil {
		return []byte{}
	}
	return b
}
