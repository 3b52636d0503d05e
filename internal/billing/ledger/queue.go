package ledger

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/money"
)

const (
	// commitTimeout is how long callers wait for a writer that gets nothing done.
	commitTimeout = 5 * time.Second
	// maxBacklog bounds the records that wait out an outage. Past it, only calls that may have cost something are kept.
	maxBacklog = 100_000
	// backlogAtOnce is how many of those one transaction takes.
	backlogAtOnce = 1024
)

type requestKind uint8

const (
	reserve requestKind = iota
	settlement
	ping
)

// A request is one thing for the writer to commit. It shares nothing with its
// [Call], whose owner may give up waiting and go on.
type request struct {
	kind   requestKind
	id     ID
	key    *keys.Key
	record []byte    // the call as it is now, encoded
	cost   money.USD // of the whole call so far

	claim      Claim // for a reservation
	tokensUsed int64 // for a settlement
	mayBeOpen  bool  // for a settlement: see [Hold]

	// The writer's verdict.
	denial     error
	isRecorded bool // the call has its record already, so there is nothing to do
}

// A batch is the requests of one commit. Their callers wait for it together.
type batch struct {
	requests  []request
	records   []byte // the requests' records, end to end
	createdAt time.Time
	// sent is set before the batch goes to the database. A caller who gives up
	// after that knows that the reservation may have been committed.
	sent atomic.Bool

	once    sync.Once
	done    chan struct{}
	err     error         // of the whole commit
	denials map[int]error // of single requests, by their place
}

// finish releases the batch's callers. Only the first outcome counts.
func (b *batch) finish(err error) {
	b.once.Do(func() {
		if err != nil {
			b.err = fmt.Errorf("write ledger: %w", err)
		}
		close(b.done)
	})
}

func (b *batch) isFinished() bool {
	select {
	case <-b.done:
		return true
	default:
		return false
	}
}

// A queue stands between the calls' goroutines and the writer's.
type queue struct {
	wake chan struct{} // has a value when the writer has something to do

	mu         sync.Mutex // guards the rest
	closed     bool
	filling    *batch
	committing *batch
	backlog    []request     // settlements whose commit failed, oldest first
	overrides  map[ID][]byte // records with the ending that their callers got instead
	released   chan struct{} // nil unless someone waits for holds

	watchdog    *time.Timer // one timer serves all callers
	isWatching  bool
	committedAt time.Time // when a commit last worked

	// Room for the next batch, and a guess at how much its records need.
	spareRequests []request
	recordBytes   int
}

func (q *queue) init() {
	q.wake = make(chan struct{}, 1)
	q.watchdog = time.AfterFunc(commitTimeout, q.releaseStalled)
}

func (q *queue) wakeWriter() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// add puts r, with a copy of c if that is not nil, in the next batch, and returns its place there.
func (q *queue) add(r request, c *Call) (b *batch, place int, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return nil, 0, ErrClosed
	}
	if q.filling == nil {
		q.startBatch()
	}
	b = q.filling
	if c != nil {
		start := len(b.records)
		b.records = appendRecord(b.records, c)
		r.id, r.record = c.ID, b.records[start:]
	}
	b.requests = append(b.requests, r)
	return b, len(b.requests) - 1, nil
}

func (q *queue) startBatch() {
	q.filling = &batch{
		requests: q.spareRequests, records: make([]byte, 0, q.recordBytes),
		createdAt: time.Now(), done: make(chan struct{}),
	}
	q.spareRequests = nil
	if !q.isWatching {
		q.isWatching = true
		q.watchdog.Reset(commitTimeout)
	}
	q.wakeWriter()
}

// take returns the next batch, if there is one. A woken goroutine runs ahead
// of the others, which on one core would make every batch a single call, so
// take first lets them run for as long as that adds to the batch.
func (q *queue) take() (b *batch, closed bool) {
	const (
		mostYields   = 4
		longestDelay = 5 * time.Millisecond
		mostBytes    = 128 << 10
	)
	q.mu.Lock()
	defer q.mu.Unlock()
	size := 0
	for range mostYields {
		if q.filling == nil || len(q.filling.requests) == size || time.Since(q.filling.createdAt) > longestDelay {
			break
		}
		size = len(q.filling.requests)
		q.mu.Unlock()
		runtime.Gosched()
		q.mu.Lock()
	}
	b = q.filling
	q.committing, q.filling = b, nil
	if b != nil {
		q.recordBytes = min(len(b.records)*5/4, mostBytes)
	}
	return b, q.closed
}

// answer gives b's callers the outcome of its commit.
func (q *queue) answer(b *batch, err error) {
	hasRelease := false
	for place := range b.requests {
		r := &b.requests[place]
		hasRelease = hasRelease || r.kind == settlement && r.mayBeOpen
		if r.denial == nil {
			continue
		}
		if b.denials == nil {
			b.denials = map[int]error{}
		}
		b.denials[place] = r.denial
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if err != nil {
		q.keepSettlements(b.requests)
	} else {
		q.committedAt = time.Now()
	}
	if err == nil && hasRelease && q.released != nil {
		close(q.released)
		q.released = nil
	}
	clear(b.requests)
	q.committing, q.spareRequests = nil, b.requests[:0]
	b.finish(err)
}

// nextRelease returns a channel that is closed when this replica next settles a call that had a hold.
func (q *queue) nextRelease() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.released == nil {
		q.released = make(chan struct{})
	}
	return q.released
}

// releaseStalled fails the callers who have waited too long, even if the writer is
// stuck in a system call. A writer that is only busy does not fail them: their time
// starts again with each commit that works.
func (q *queue) releaseStalled() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.isWatching = false
	for _, b := range []*batch{q.committing, q.filling} {
		if b == nil {
			continue
		}
		waited := min(time.Since(b.createdAt), time.Since(q.committedAt))
		if waited < commitTimeout {
			q.isWatching = true
			q.watchdog.Reset(commitTimeout - waited)
			return
		}
		b.finish(errStalled)
		if b == q.filling {
			q.filling = nil
			q.keepSettlements(b.requests)
		}
	}
}

// keepSettlements puts the settlements of a failed batch in the backlog. The caller holds mu.
func (q *queue) keepSettlements(requests []request) {
	for _, r := range requests {
		if r.kind == settlement && (r.cost > 0 || r.mayBeOpen || len(q.backlog) < maxBacklog) {
			r.record = slices.Clone(r.record)
			q.backlog = append(q.backlog, r)
		}
	}
}

// peekBacklog returns a copy of the oldest settlements in the backlog, with their endings overridden.
func (q *queue) peekBacklog(most int) []request {
	q.mu.Lock()
	defer q.mu.Unlock()
	requests := slices.Clone(q.backlog[:min(len(q.backlog), most)])
	for i := range requests {
		if record := q.overrides[requests[i].id]; record != nil {
			requests[i].record = record
		}
	}
	return requests
}

// dropBacklog forgets the oldest n settlements. Others only append, so those are the ones that were peeked at.
func (q *queue) dropBacklog(n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.committedAt = time.Now()
	q.backlog = q.backlog[n:]
	if len(q.backlog) == 0 {
		q.backlog = nil
	}
}

func (q *queue) override(c *Call) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.overrides == nil {
		q.overrides = map[ID][]byte{}
	}
	q.overrides[c.ID] = appendRecord(nil, c)
	q.wakeWriter()
}

func (q *queue) peekOverrides() map[ID][]byte {
	q.mu.Lock()
	defer q.mu.Unlock()
	return maps.Clone(q.overrides)
}

func (q *queue) dropOverrides(ids []ID) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, id := range ids {
		delete(q.overrides, id)
	}
	if len(q.overrides) == 0 {
		q.overrides = nil // an emptied map keeps its size
	}
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.wakeWriter()
}

// abandon fails the callers whom a writer that has given up will never answer.
func (q *queue) abandon() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.filling != nil {
		q.filling.finish(ErrClosed)
	}
}
