// Package memory keeps the bodies and answers of all calls within one allowance.
//
// A call takes a [Lease], and grows it before it allocates. Three rules decide who must wait:
//
//   - Large leases share three eighths of the allowance, and one key's new requests a quarter of it.
//   - One large lease at a time may overdraw that share, up to seven eighths. Calls
//     that each hold some memory and need more would otherwise wait for each other.
//   - Small leases may use all of it, and one key's half. So the last eighth is theirs alone.
package memory

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// smallLease is the size up to which a lease is small. An agent's request is.
	smallLease = 1 << 20
	// maxWaiting bounds the new leases that wait. Each has a connection, whose buffers no lease covers.
	maxWaiting = 256
)

var (
	// ErrBusy says that the memory is in use, and none came free in time.
	ErrBusy = errors.New("the memory allowance is in use")
	// ErrTooLarge says that the allowance could not hold so much even if nothing else ran.
	ErrTooLarge = errors.New("larger than the memory allowance")
)

// An Allowance is a number of bytes that leases share. It is safe for concurrent use.
type Allowance struct {
	size int64

	mu        sync.Mutex
	used      int64
	byOwner   map[int64]int64
	overdrawn *Lease
	waiting   []*waiter // oldest first
}

// A waiter is a lease that wants to grow.
type waiter struct {
	lease *Lease
	more  int64
	// result gets nil once the lease has grown, or ErrBusy.
	result chan error
}

// New returns an allowance of size bytes.
func New(size int64) *Allowance { return &Allowance{size: size, byOwner: map[int64]int64{}} }

// Size returns how many bytes the allowance has.
func (a *Allowance) Size() int64 { return a.size }

// Largest returns the most that one lease can have.
func (a *Allowance) Largest() int64 { return a.size / 8 * 7 }

// Used returns how many bytes are leased.
func (a *Allowance) Used() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.used
}

// A Lease is one call's part of an allowance. It belongs to one goroutine, and must not be copied once it is used.
type Lease struct {
	allowance *Allowance
	owner     int64
	// These change only under the allowance's lock.
	held     int64
	admitted bool // it has grown before
}

// NewLease returns an empty lease. Leases with the same owner share that owner's part.
func (a *Allowance) NewLease(owner int64) Lease { return Lease{allowance: a, owner: owner} }

// Grow adds more bytes to the lease, and waits for them for at most timeout.
// The error is [ErrBusy], [ErrTooLarge] or the context's, and then the lease is as it was.
func (l *Lease) Grow(ctx context.Context, more int64, timeout time.Duration) error {
	a := l.allowance
	if l.held+more > a.Largest() {
		return ErrTooLarge
	}
	w, err := a.grantOrQueue(l, more)
	if w != nil {
		err = a.await(ctx, w, timeout)
	}
	if err != nil {
		return err
	}
	// The runtime would begin to collect earlier calls' buffers only after this
	// large one is allocated, and a hard limit on the process does not wait for that.
	if more > max(a.size/64, smallLease) {
		runtime.GC()
	}
	return nil
}

// Shrink gives back some of the lease's bytes, to which nothing may refer any more.
func (l *Lease) Shrink(less int64) {
	a := l.allowance
	a.mu.Lock()
	defer a.mu.Unlock()
	a.move(l, -less)
	if a.overdrawn == l && l.held <= smallLease {
		a.overdrawn = nil
	}
	a.wake()
}

// wake grants what can be granted: first to the calls that are under way, and then to new ones.
func (a *Allowance) wake() {
	for _, admitted := range [...]bool{true, false} {
		for i := 0; i < len(a.waiting); {
			w := a.waiting[i]
			if w.lease.admitted == admitted && a.grant(w.lease, w.more) {
				w.result <- nil
				a.waiting = slices.Delete(a.waiting, i, i+1)
			} else {
				i++
			}
		}
	}
	a.breakDeadlock()
}

// breakDeadlock refuses one lease if those that wait have so much memory
// between them that none could grow, even if every other call ended.
func (a *Allowance) breakDeadlock() {
	var stuck int64
	var holders []*waiter
	for _, w := range a.waiting {
		if w.lease.held > 0 {
			stuck += w.lease.held
			holders = append(holders, w)
		}
	}
	// The others wait for the overdraft, so if its lease waits too, all depends on that one.
	if i := slices.IndexFunc(holders, func(w *waiter) bool { return w.lease == a.overdrawn }); i >= 0 {
		holders = holders[i : i+1]
	}
	couldGrow := func(w *waiter) bool { return stuck+w.more <= a.Largest() }
	if len(holders) == 0 || slices.ContainsFunc(holders, couldGrow) {
		return
	}
	newest := holders[len(holders)-1]
	newest.result <- ErrBusy
	a.waiting = slices.DeleteFunc(a.waiting, func(w *waiter) bool { return w == newest })
}

// grantOrQueue returns a waiter if the lease has to wait.
func (a *Allowance) grantOrQueue(l *Lease, more int64) (*waiter, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.grant(l, more) {
		return nil, nil
	}
	if !l.admitted && len(a.waiting) >= maxWaiting {
		return nil, ErrBusy
	}
	w := &waiter{lease: l, more: more, result: make(chan error, 1)}
	a.waiting = append(a.waiting, w)
	a.breakDeadlock()
	return w, nil
}

// grant grows the lease if the package's three rules let it.
func (a *Allowance) grant(l *Lease, more int64) bool {
	total := a.used + more
	owned := a.byOwner[l.owner] + more
	isNew := !l.admitted
	ownersPart := a.size / 4
	switch {
	case l.held+more <= smallLease:
		if total > a.size || isNew && owned > a.size/2 {
			return false
		}
	case isNew && slices.ContainsFunc(a.waiting, func(w *waiter) bool { return w.lease.admitted }):
		// It has cost nothing yet, so the calls that are under way go first.
		return false
	case isNew && more <= ownersPart:
		if total > a.sharedPart() || owned > ownersPart {
			return false
		}
	case total <= a.sharedPart():
	case total <= a.Largest() && (a.overdrawn == nil || a.overdrawn == l):
		a.overdrawn = l
	default:
		return false
	}
	l.admitted = true
	a.move(l, more)
	return true
}

func (a *Allowance) sharedPart() int64 { return a.size / 8 * 3 }

func (a *Allowance) move(l *Lease, change int64) {
	l.held += change
	a.used += change
	a.byOwner[l.owner] += change
	if a.byOwner[l.owner] == 0 {
		delete(a.byOwner, l.owner)
	}
}

func (a *Allowance) await(ctx context.Context, w *waiter, timeout time.Duration) error {
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	select {
	case err := <-w.result:
		return err
	case <-timer.C:
	case <-ctx.Done():
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	place := slices.Index(a.waiting, w)
	if place < 0 { // it was decided just now
		return <-w.result
	}
	a.waiting = slices.Delete(a.waiting, place, place+1)
	a.wake()
	return cmp.Or(ctx.Err(), ErrBusy)
}
