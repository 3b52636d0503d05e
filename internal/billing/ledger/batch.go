package ledger

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/money"
)

type opKind uint8

const (
	holding opKind = iota
	settling
	pinging
)

// An op is one request to the writer. It shares nothing with its Call, whose
// owner may give up waiting and go on.
type op struct {
	kind    opKind
	id      ID
	key     *keys.Key // nil for a call that never asked for a hold
	keyID   int64
	payers  []payer
	amount  money.USD // to hold
	cost    money.USD // of the whole call so far
	record  []byte
	mayHold bool

	// The writer's verdict.
	err  error
	skip bool // the call has its record already
}

// A batch is the ops of one commit. Their callers wait for it together.
type batch struct {
	ops     []op
	records []byte
	since   time.Time

	// tried is set before the batch is sent to the database.
	tried atomic.Bool

	once sync.Once
	done chan struct{}
	err  error
	// denied has the errors of single ops, by their place.
	denied map[int]error
}

func (b *batch) finish(err error) {
	b.once.Do(func() {
		if err != nil {
			b.err = fmt.Errorf("write ledger: %w", err)
		}
		close(b.done)
	})
}

// try reports whether the callers are still waiting. Those who give up after
// that know that their holds may have been committed.
func (b *batch) try() bool {
	b.tried.Store(true)
	select {
	case <-b.done:
		return false
	default:
		return true
	}
}

func (b *batch) wait() error {
	<-b.done
	return b.err
}

func (b *batch) waitFor(d time.Duration) error {
	select {
	case <-b.done:
		return b.err
	case <-time.After(d):
		return errStalled
	}
}

// submit adds o, for c, to the next batch, and returns its place there.
func (l *Ledger) submit(c *Call, o op) (*batch, int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, 0, ErrClosed
	}
	if l.next == nil {
		l.next = &batch{
			ops: l.spare, records: make([]byte, 0, l.lastBytes),
			since: time.Now(), done: make(chan struct{}),
		}
		if l.spare = nil; !l.watching {
			l.watching = true
			l.watchdog.Reset(commitTimeout)
		}
		l.signal()
	}
	b := l.next
	if c != nil {
		if c.ID == 0 {
			c.ID = l.NewID()
		}
		if c.StartedAt.IsZero() {
			c.StartedAt = l.now()
		}
		start := len(b.records)
		b.records = appendRecord(b.records, c)
		o.id, o.key, o.keyID, o.payers, o.record = c.ID, c.key, c.KeyID, l.payersOf(c.key), b.records[start:]
	}
	b.ops = append(b.ops, o)
	return b, len(b.ops) - 1, nil
}

// payersOf remembers its answers, to spare each call an allocation. The caller holds mu.
func (l *Ledger) payersOf(k *keys.Key) []payer {
	payers, ok := l.payers[k]
	if !ok {
		if len(l.payers) >= 4096 {
			clear(l.payers)
		}
		payers = payersOf(k)
		l.payers[k] = payers
	}
	return payers
}

func (l *Ledger) signal() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// take returns the next batch, if there is one. A woken goroutine runs ahead
// of the others, which on one core would make every batch a single call, so
// take first lets them run for as long as that adds to the batch.
func (l *Ledger) take() (b *batch, closed bool) {
	const rounds, longest = 4, 5 * time.Millisecond
	l.mu.Lock()
	defer l.mu.Unlock()
	for round, seen := 0, 0; round < rounds && l.next != nil && len(l.next.ops) > seen && time.Since(l.next.since) < longest; round++ {
		seen = len(l.next.ops)
		l.mu.Unlock()
		runtime.Gosched()
		l.mu.Lock()
	}
	b, l.current, l.next = l.next, l.next, nil
	if b != nil {
		l.lastBytes = min(len(b.records)*5/4, 1<<17)
	}
	return b, l.closed
}

// expire releases the callers who have waited too long, even if the writer is
// stuck in a system call. One timer serves them all.
func (l *Ledger) expire() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watching = false
	for _, b := range []*batch{l.current, l.next} {
		if b == nil {
			continue
		}
		left := commitTimeout - time.Since(b.since)
		if left > 0 {
			l.watching = true
			l.watchdog.Reset(left)
			return
		}
		b.finish(errStalled)
		if b == l.next {
			l.next = nil
			l.keep(b.ops)
		}
	}
}

// keep puts the settlements among ops, whose commit failed, in the backlog. The caller holds mu.
func (l *Ledger) keep(ops []op) {
	for _, o := range ops {
		if o.kind == settling && (o.cost > 0 || o.mayHold || len(l.backlog) < maxBacklog) {
			o.record = slices.Clone(o.record)
			l.backlog = append(l.backlog, o)
		}
	}
}
