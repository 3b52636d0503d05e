// Package ledger holds money before a call, settles it afterwards, and keeps
// every call's record.
//
// One goroutine writes. It commits whatever holds and settlements are waiting
// as one row of its replica's journal, together with the meters of their keys.
// Every second, or sooner under load, it files the journal's finished calls in
// the tables that readers search and sum, and starts the journal afresh from
// the holds still open. Readers add the journal to those tables, so a record
// is readable from its commit. A dead replica's journal is replayed by another.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/money"
)

const (
	// commitTimeout is how long a caller waits for its commit.
	commitTimeout = 2500 * time.Millisecond
	// maxBacklog bounds the records that wait out an outage. Past it, only calls that may have cost something are kept.
	maxBacklog = 100_000
)

var (
	// ErrClosed is the error of a ledger that has been closed.
	ErrClosed = errors.New("the ledger is closed")
	// ErrTakenOver says that a call has its record already, as shutdown.
	ErrTakenOver = errors.New("another replica took this one for dead and ended the call")

	errStalled = errors.New("the database did not answer in time")
	errSettled = errors.New("the call is already settled")
)

// A Ledger writes the ledger, and reads it too. It is safe for concurrent use,
// but each Call belongs to one goroutine at a time.
type Ledger struct {
	*Reader
	w        writer
	lastTick atomic.Int64

	wake    chan struct{}
	stop    context.CancelFunc // ends the writer's attempts
	stopped chan struct{}

	mu        sync.Mutex
	next      *batch // being filled
	current   *batch // being committed
	watchdog  *time.Timer
	watching  bool
	closed    bool
	payers    map[*keys.Key][]payer
	backlog   []op          // settlements whose commit failed
	retold    map[ID][]byte // records with the ending that their callers got instead
	spare     []op          // room for the next batch
	lastBytes int           // how much its records are likely to need
}

// Open joins the ledger in db as a writer. On SQLite, where the caller must
// be the only one, it first closes the calls that an earlier process left open.
func Open(ctx context.Context, db *sqldb.DB) (*Ledger, error) {
	return open(ctx, db, timing{now: time.Now, tick: time.Second, deadAfter: 10})
}

func open(ctx context.Context, db *sqldb.DB, t timing) (*Ledger, error) {
	l := &Ledger{
		Reader:  &Reader{db: db, now: t.now},
		w:       writer{db: db, timing: t, book: book{open: map[ID]hold{}}, landed: map[ID]bool{}},
		wake:    make(chan struct{}, 1),
		stopped: make(chan struct{}),
		payers:  map[*keys.Key][]payer{},
	}
	if err := l.w.start(ctx); err != nil {
		return nil, fmt.Errorf("open ledger: %w", err)
	}
	l.watchdog = time.AfterFunc(commitTimeout, l.expire)
	l.w.ctx, l.stop = context.WithCancel(context.Background())
	go l.run()
	return l, nil
}

// Hold reserves amount for the last of c.Attempts, and returns once that is
// committed. A later Hold for the same call charges the attempts before the
// last and replaces the reservation.
//
// The error is a [*Refusal] if the key's limits say no, and then nothing has
// changed. Any other error means that the database could not be written.
// Either way, the call must still be settled.
func (l *Ledger) Hold(key *keys.Key, c *Call, amount money.USD) error {
	if c.settled {
		return errSettled
	}
	c.key, c.KeyID = key, key.ID
	b, i, err := l.submit(c, op{kind: holding, amount: max(amount, 0), cost: costOf(c.earlier())})
	if err != nil {
		return err
	}
	if err := b.wait(); err != nil {
		c.stalled, c.mayHold = true, c.mayHold || b.tried.Load()
		return err
	}
	c.mayHold = c.mayHold || b.denied[i] == nil
	return b.denied[i]
}

// Settle releases the call's hold, charges c.Cost in full, and returns once
// the record is committed and readable. After an error from the database it
// goes on trying in the background, and the charge lands once. After
// [ErrTakenOver], only a cost above the hold has been charged.
func (l *Ledger) Settle(c *Call) error {
	if c.settled {
		return errSettled
	}
	c.settled = true
	b, i, err := l.submit(c, op{kind: settling, cost: amount(c.Cost), mayHold: c.mayHold})
	switch {
	case err != nil:
	case c.stalled: // its caller has waited once already
		err = b.waitFor(commitTimeout / 10)
	default:
		err = b.wait()
	}
	if err != nil {
		return err
	}
	return b.denied[i]
}

// Ping reports whether the ledger can be written.
func (l *Ledger) Ping(ctx context.Context) error {
	b, _, err := l.submit(nil, op{kind: pinging})
	if err != nil {
		return err
	}
	select {
	case <-b.done:
		return b.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close commits what is waiting, ends calls that are still open as shutdown,
// and leaves. If the database stays unwritable it gives up when ctx ends, and
// the next process closes those calls. It does not close the database.
func (l *Ledger) Close(ctx context.Context) error {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.signal()
	defer l.stop()
	select {
	case <-l.stopped:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("close ledger: %w", errStalled)
	}
}
