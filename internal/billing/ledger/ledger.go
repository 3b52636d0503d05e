// Package ledger holds money before a call, settles it afterwards, and keeps
// every call's record. Package usage reads what it wrote.
//
// A call makes two requests of its [Hold], and waits until each is committed.
// They go through the files in this order:
//
//   - queue.go gathers the requests that arrive together into a batch.
//   - run.go is the one goroutine that writes. It takes a batch at a time.
//   - commit.go decides the batch with package meter, and stores the changed meters
//     and one row of this replica's journal in one transaction. On PostgreSQL,
//     direct.go does that in one round trip when no limit is near.
//   - flush.go moves finished calls from the journal to the tables, every second.
//     Readers add the journal to the tables, so a record is readable from its commit.
//   - recover.go closes the journal of a replica that has died.
//
// tables.go and columns.go store calls, and totals.go and rollup.go sum them.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
)

var (
	// ErrClosed is the error of a ledger that has been closed.
	ErrClosed = errors.New("the ledger is closed")
	// ErrTakenOver says that a call has its record already, as shutdown.
	ErrTakenOver = errors.New("another replica took this one for dead and ended the call")

	errStalled = errors.New("the database did not answer in time")
	errSettled = errors.New("the call is already settled")
)

// A Ledger writes the ledger. It is safe for concurrent use.
type Ledger struct {
	ids     idSource
	queue   queue
	writer  writer
	stop    context.CancelFunc // ends the writer's attempts
	stopped chan struct{}
}

// timing is what tests change.
type timing struct {
	now        func() time.Time
	tick       time.Duration // between two flushes, and two heartbeats
	flushAfter int           // commits and finished calls, if those come sooner than a tick
	deadAfter  int           // ticks without a heartbeat
	// followServer makes PostgreSQL's clock the judge of periods, so that all replicas agree on the day.
	followServer bool
}

// Open joins the ledger in db as a writer. On SQLite, where the caller must
// be the only one, it first closes the calls that an earlier process left open.
func Open(ctx context.Context, db *sqldb.DB) (*Ledger, error) {
	t := timing{now: time.Now, tick: time.Second, flushAfter: flushEvery, deadAfter: 10, followServer: true}
	return open(ctx, db, t)
}

func open(ctx context.Context, db *sqldb.DB, t timing) (*Ledger, error) {
	l := &Ledger{stopped: make(chan struct{})}
	if err := Upgrade(ctx, db, nil); err != nil {
		return nil, fmt.Errorf("open ledger: %w", err)
	}
	l.writer.init(ctx, db, t)
	if err := l.writer.start(); err != nil {
		return nil, fmt.Errorf("open ledger: %w", err)
	}
	l.queue.init()
	l.writer.ctx, l.stop = context.WithCancel(context.Background())
	go l.run()
	return l, nil
}

// Ping reports whether the ledger can be written.
func (l *Ledger) Ping(ctx context.Context) error {
	b, _, err := l.queue.add(request{kind: ping}, nil)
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
	l.queue.close()
	defer l.stop()
	select {
	case <-l.stopped:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("close ledger: %w", errStalled)
	}
}
