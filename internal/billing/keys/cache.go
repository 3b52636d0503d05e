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
	refreshAfter   = 500 * time.Millisecond  // a copy this old is renewed in the background
	trustFor       = 1500 * time.Millisecond // and one this old is not used until it has been
	refreshGap     = 20 * time.Millisecond   // unknown secrets cause at most one query in this time
	refreshTimeout = 2 * time.Second
	outageWait     = 250 * time.Millisecond // how long a known key waits for a database that last failed

	// With a database across a network, a call that follows a pause would wait a round
	// trip for the copy. So it is renewed every keepWarmEvery, until no call has come for keepWarmFor.
	keepWarmEvery = time.Second
	keepWarmFor   = 5 * time.Minute
)

// Authenticate returns the key that has this secret, or [ErrInvalid]. Any other
// error is the database's. While that cannot be read, keys that are known go
// on being accepted, and it is the ledger that refuses their calls.
func (s *Store) Authenticate(ctx context.Context, secret string) (*Key, error) {
	hash, ok := hashSecret(secret)
	if !ok {
		return nil, ErrInvalid
	}
	found, err := s.cache.lookUp(ctx, hash)
	if err != nil {
		return nil, err
	}
	if found.hasExpired() {
		return nil, expiredError(found)
	}
	return found.key, nil
}

// A secret is one of a key's. endsAt is zero unless it has been rotated.
type secret struct {
	hash   digest
	endsAt time.Time
}

// A credential is what a secret opens, and until when.
type credential struct {
	key    *Key
	endsAt time.Time // zero for never
}

func (c credential) hasExpired() bool { return !c.endsAt.IsZero() && !time.Now().Before(c.endsAt) }

// An expiredError says when a secret ended, and what its holder can do.
type expiredError credential

func (e expiredError) Error() string {
	at := e.endsAt.Format(time.RFC3339)
	if e.endsAt.Equal(e.key.Expiry()) {
		return fmt.Sprintf("%s expired at %s; ask for a later expiry or a new key", e.key.Label(), at)
	}
	return fmt.Sprintf("%s was rotated, and this secret ended at %s; use the new one", e.key.Label(), at)
}

func (expiredError) Unwrap() []error { return []error{ErrExpired, ErrInvalid} }

// A cache is a copy of every account, renewed by reading the rows that changed.
type cache struct {
	db *sqldb.DB

	mu       sync.Mutex
	byHash   map[digest]credential // without the revoked
	byID     tree
	version  int64     // the newest change in the copy
	expected int64     // the newest change that this process made
	readAt   time.Time // when the last read that worked began
	triedAt  time.Time
	usedAt   time.Time
	failing  bool
	reading  bool        // the goroutine that runs reads exists
	next     *refresh    // a read that has not begun
	keepWarm *time.Timer // nil until it is first set
}

type refresh struct {
	done chan struct{}
	err  error
}

func newCache(db *sqldb.DB) *cache {
	return &cache{db: db, byHash: map[digest]credential{}, byID: tree{}}
}

func (c *cache) lookUp(ctx context.Context, hash digest) (credential, error) {
	c.mu.Lock()
	c.usedAt = time.Now()
	age := c.usedAt.Sub(c.readAt)
	known, isKnown := c.byHash[hash]
	// An expiry may just have been put off on another replica.
	isUsable := isKnown && c.version >= c.expected && !known.hasExpired()
	if isUsable && age < trustFor {
		if age > refreshAfter && !c.reading {
			c.request()
		}
		c.mu.Unlock()
		return known, nil
	}
	var giveUp <-chan time.Time
	if isUsable && c.failing {
		giveUp = time.After(outageWait)
	} else if isUsable {
		giveUp = time.After(refreshTimeout)
	}
	r := c.request()
	c.mu.Unlock()

	select {
	case <-r.done:
	case <-giveUp:
		return known, nil
	case <-ctx.Done():
		return credential{}, ctx.Err()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	known, isKnown = c.byHash[hash]
	switch {
	case r.err != nil && (!isKnown || c.version < c.expected):
		return credential{}, fmt.Errorf("read keys: %w", r.err)
	case !isKnown:
		return credential{}, ErrInvalid
	}
	return known, nil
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
		r.err, c.failing = err, err != nil
		if err == nil {
			c.apply(changed)
			c.version, c.readAt = version, c.triedAt
		}
		close(r.done)
	}
	c.reading = false
	if c.db.Postgres() && !c.failing && time.Since(c.usedAt) < keepWarmFor {
		c.refreshLater()
	}
}

// refreshLater asks for a read after keepWarmEvery. The caller holds mu.
func (c *cache) refreshLater() {
	if c.keepWarm != nil {
		c.keepWarm.Stop()
	}
	c.keepWarm = time.AfterFunc(keepWarmEvery, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.request()
	})
}

// read returns the accounts that changed after a version, with their secrets, and the newest version.
func (c *cache) read(since int64) (changed []*Account, version int64, err error) {
	const query = "SELECT " + columns + `, version, hash, COALESCE(ends_at, 0)
		FROM accounts LEFT JOIN secrets ON account = id WHERE version > ? ORDER BY version`
	ctx, cancel := context.WithTimeout(context.Background(), refreshTimeout)
	defer cancel()
	version = since
	err = c.db.Peek(ctx, query, since).Each(func(row sqldb.Row) error {
		var hash []byte
		var endsAt int64
		a, err := scan(row, &version, &hash, &endsAt)
		if len(changed) == 0 || changed[len(changed)-1].ID != a.ID {
			changed = append(changed, a)
		}
		if len(hash) == len(digest{}) {
			owner := changed[len(changed)-1]
			owner.secrets = append(owner.secrets, secret{digest(hash), fromMillis(endsAt)})
		}
		return err
	})
	return changed, version, err
}

func (c *cache) apply(changed []*Account) {
	if slices.ContainsFunc(changed, c.affectsDescendants) {
		changed = append(c.unlinkedChildren(), changed...)
	}
	for _, a := range changed {
		if old := c.byID[a.ID]; old != nil {
			for _, s := range old.secrets {
				delete(c.byHash, s.hash)
			}
		}
		c.byID[a.ID] = a
	}
	for _, a := range changed {
		if c.byID[a.ID] != a { // a copy of a child that has itself changed
			continue
		}
		c.byID.link(a)
		if !a.Revoked() {
			c.addSecrets(a)
		}
	}
}

func (c *cache) addSecrets(k *Key) {
	for _, s := range k.secrets {
		endsAt := k.Expiry()
		if endsAt.IsZero() || !s.endsAt.IsZero() && s.endsAt.Before(endsAt) {
			endsAt = s.endsAt
		}
		c.byHash[s.hash] = credential{k, endsAt}
	}
}

// affectsDescendants reports whether a has changed in a way that binds the accounts
// under it. After a rotation or a revocation they may go on pointing at an older copy.
func (c *cache) affectsDescendants(a *Account) bool {
	old := c.byID[a.ID]
	if old == nil {
		return false
	}
	relinked := *a
	relinked.above = old.above
	return a.Parent != old.Parent || !slices.Equal(old.settings(), relinked.settings())
}

// unlinkedChildren returns a copy of each account that has a parent, to be linked
// anew. The originals cannot be changed, since calls in flight still read them.
func (c *cache) unlinkedChildren() (copies []*Account) {
	for _, a := range c.byID {
		if a.Parent != 0 {
			child := *a
			child.above, child.teamPath = nil, ""
			copies = append(copies, &child)
		}
	}
	return copies
}
