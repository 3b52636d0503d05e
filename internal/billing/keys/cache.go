package keys

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
)

const (
	refreshAfter = 500 * time.Millisecond  // a copy this old is renewed in the background
	trustFor     = 1500 * time.Millisecond // and one this old is not used until it has been
	refreshGap   = 20 * time.Millisecond   // unknown secrets cause at most one query in this time
	refreshLimit = 2 * time.Second
	outageWait   = 250 * time.Millisecond // how long a known key waits for a database that last failed
)

// Authenticate returns the key that has this secret, or [ErrInvalid]. Any other
// error is the database's. While that cannot be read, keys that are known go
// on being accepted, and it is the ledger that refuses their calls.
func (s *Store) Authenticate(ctx context.Context, secret string) (*Key, error) {
	hash, ok := hashSecret(secret)
	if !ok {
		return nil, ErrInvalid
	}
	c := &s.cache
	c.mu.Lock()
	key, age := c.byHash[hash], time.Since(c.readAt)
	if key != nil && age < trustFor && c.version >= c.expected {
		if age > refreshAfter && !c.reading {
			c.request()
		}
		c.mu.Unlock()
		return key, nil
	}
	var impatient <-chan time.Time
	if key != nil && c.version >= c.expected {
		wait := refreshLimit
		if c.failing {
			wait = outageWait
		}
		impatient = time.After(wait)
	}
	r := c.request()
	c.mu.Unlock()

	var err error
	select {
	case <-r.done:
		err = r.err
	case <-impatient:
		return key, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key = c.byHash[hash]
	switch {
	case err != nil && (key == nil || c.version < c.expected):
		return nil, fmt.Errorf("read keys: %w", err)
	case key == nil:
		return nil, ErrInvalid
	}
	return key, nil
}

// A cache is a copy of every key, renewed by reading the rows that changed.
type cache struct {
	db *sqldb.DB

	mu       sync.Mutex
	byHash   map[digest]*Key // without the revoked
	byID     map[int64]*Key
	version  int64     // the newest change in the copy
	expected int64     // the newest change that this process made
	readAt   time.Time // when the last read that worked began
	triedAt  time.Time
	failing  bool
	reading  bool     // the goroutine that runs reads exists
	next     *refresh // a read that has not begun
}

type refresh struct {
	done chan struct{}
	err  error
}

func (c *cache) init(db *sqldb.DB) {
	c.db, c.byHash, c.byID = db, map[digest]*Key{}, map[int64]*Key{}
}

func (c *cache) expect(version int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.expected = max(c.expected, version)
}

// request returns a read that begins after now. The caller holds mu.
func (c *cache) request() *refresh {
	if c.next == nil {
		c.next = &refresh{done: make(chan struct{})}
	}
	if !c.reading {
		c.reading = true
		go c.run()
	}
	return c.next
}

func (c *cache) run() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.next != nil {
		if wait := refreshGap - time.Since(c.triedAt); wait > 0 && (c.failing || c.version >= c.expected) {
			c.mu.Unlock()
			time.Sleep(wait)
			c.mu.Lock()
		}
		r, since := c.next, c.version
		c.next, c.triedAt = nil, time.Now()
		c.mu.Unlock()
		changed, version, err := c.read(since)
		c.mu.Lock()
		if r.err, c.failing = err, err != nil; err == nil {
			c.apply(changed)
			c.version, c.readAt = version, c.triedAt
		}
		close(r.done)
	}
	c.reading = false
}

func (c *cache) read(since int64) (changed []*Key, version int64, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), refreshLimit)
	defer cancel()
	version = since
	err = c.db.Peek(ctx, "SELECT "+columns+", version FROM keys WHERE version > ? ORDER BY version", since).Each(func(row sqldb.Row) error {
		k, err := scan(row, &version)
		changed = append(changed, k)
		return err
	})
	return changed, version, err
}

func (c *cache) apply(changed []*Key) {
	if slices.ContainsFunc(changed, c.rebudgets) {
		changed = append(c.copyChildren(), changed...)
	}
	for _, k := range changed {
		if old := c.byID[k.ID]; old != nil {
			delete(c.byHash, old.hash)
		}
		if c.byID[k.ID] = k; !k.Revoked() {
			c.byHash[k.hash] = k
		}
	}
	for _, k := range changed {
		k.above = c.byID[k.Parent]
	}
}

// rebudgets reports whether k changes the one thing that a child reads of an
// ancestor and that can change. Otherwise it may go on pointing at an older copy.
func (c *cache) rebudgets(k *Key) bool {
	old := c.byID[k.ID]
	return old != nil && k.Budget != nil && (old.Budget == nil || *old.Budget != *k.Budget)
}

// copyChildren returns keys that can be linked anew, since calls in flight still read the old ones.
func (c *cache) copyChildren() (copies []*Key) {
	for _, k := range c.byID {
		if k.Parent != 0 {
			copies = append(copies, new(*k))
		}
	}
	return copies
}
