// Package stored remembers what callers leave at providers, and name again in
// later calls: stored responses, conversations and containers. It keeps their
// ids and sizes, and nothing of their content.
package stored

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
)

const (
	// lifetime is how long an object is remembered after its last use. OpenAI keeps a response for 30 days.
	lifetime   = 31 * 24 * time.Hour
	pruneEvery = time.Hour
	// writeDelay lets the objects of many calls share a commit, where no other process could ask for them.
	writeDelay = 100 * time.Millisecond
	// retryDelay follows a write that failed.
	retryDelay = time.Second
	dbTimeout  = 2500 * time.Millisecond
	// maxUnwritten bounds the objects that wait out an outage of the database.
	maxUnwritten = 100_000
)

// ErrNotFound is the error for an id that no call through finis has made or used.
var ErrNotFound = errors.New("no stored object has that id")

// An Object is something that a provider keeps for a key.
type Object struct {
	// ID is the provider's.
	ID    string
	KeyID int64
	// Provider and Model are the route on which it was made, and Name is what the caller called that.
	Provider, Model, Name string
	// Tokens is the size of a response's whole conversation, or zero if that is unknown.
	Tokens int64
	// PaidUntil is the end of the time for which a container has been charged.
	PaidUntil time.Time
}

// A Store keeps objects in the database. It is safe for concurrent use.
type Store struct {
	db  *sqldb.DB
	log *slog.Logger

	// writing is held for a whole write. Calls that wait for it meanwhile share the next one.
	writing  sync.Mutex
	prunedAt time.Time

	mu        sync.Mutex // guards the rest
	unwritten map[string]Object
	timer     *time.Timer // nil unless a write is due
	closed    bool
}

// New returns a store that must be closed.
func New(db *sqldb.DB, log *slog.Logger) *Store {
	return &Store{db: db, log: log, unwritten: map[string]Object{}}
}

// Put remembers o, in place of any object with its id. This process can find it at once, and
// every other once written is done, unless the database is away: the store then goes on trying.
func (s *Store) Put(o Object, written *sync.WaitGroup) {
	s.mu.Lock()
	if len(s.unwritten) < maxUnwritten {
		s.unwritten[o.ID] = o
	}
	s.mu.Unlock()
	if s.db.Postgres() {
		written.Go(s.write) // the caller's next call may go to another replica
	} else {
		s.writeAfter(writeDelay)
	}
}

// Find returns the object with an id, whichever key it belongs to.
func (s *Store) Find(ctx context.Context, id string) (Object, error) {
	s.mu.Lock()
	o, ok := s.unwritten[id]
	s.mu.Unlock()
	if ok {
		return o, nil
	}
	ctx, cancel := context.WithTimeout(ctx, dbTimeout)
	defer cancel()
	const query = "SELECT key_id, provider, model, name, tokens, paid_until FROM stored_objects WHERE id = ?"
	var paidUntil int64
	err := s.db.Query(ctx, query, sqldb.Text(id)).Scan(&o.KeyID, &o.Provider, &o.Model, &o.Name, &o.Tokens, &paidUntil)
	if errors.Is(err, sql.ErrNoRows) {
		return Object{}, ErrNotFound
	}
	if err != nil {
		return Object{}, fmt.Errorf("find a stored object: %w", err)
	}
	o.ID = id
	if paidUntil > 0 {
		o.PaidUntil = time.UnixMilli(paidUntil)
	}
	return o, nil
}

// Close writes what is waiting. It does not close the database.
func (s *Store) Close() {
	s.mu.Lock()
	s.closed = true
	if s.timer != nil {
		s.timer.Stop()
	}
	s.mu.Unlock()
	s.write()
}

func (s *Store) writeAfter(delay time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer != nil || s.closed {
		return
	}
	s.timer = time.AfterFunc(delay, func() {
		s.mu.Lock()
		s.timer = nil
		s.mu.Unlock()
		s.write()
	})
}

// write commits the unwritten objects. They stay in the map until then, so that Find never misses one.
func (s *Store) write() {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	batch := slices.Collect(maps.Values(s.unwritten))
	s.mu.Unlock()
	if len(batch) == 0 {
		return
	}
	if err := s.commit(batch); err != nil {
		s.log.Error("cannot record stored responses yet", "error", err)
		s.writeAfter(retryDelay)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range batch {
		if s.unwritten[o.ID] == o {
			delete(s.unwritten, o.ID)
		}
	}
}

var upsert = sqldb.NewInsert("stored_objects",
	[]string{"id TEXT", "provider TEXT", "model TEXT", "name TEXT", "key_id", "tokens", "paid_until", "used_at"},
	`ON CONFLICT (id) DO UPDATE SET key_id = excluded.key_id, provider = excluded.provider, model = excluded.model,
	name = excluded.name, tokens = excluded.tokens, paid_until = excluded.paid_until, used_at = excluded.used_at`)

func (s *Store) commit(batch []Object) error {
	// In one order, so that two replicas cannot deadlock.
	slices.SortFunc(batch, func(a, b Object) int { return strings.Compare(a.ID, b.ID) })
	now := time.Now()
	var rows sqldb.Values
	for _, o := range batch {
		rows.Text(sqldb.Text(o.ID), o.Provider, o.Model, o.Name)
		rows.Int(o.KeyID, o.Tokens, max(o.PaidUntil.UnixMilli(), 0), now.UnixMilli())
	}
	ctx, cancel := context.WithTimeout(context.Background(), dbTimeout)
	defer cancel()
	return s.db.Write(ctx, func(tx *sqldb.Tx) error {
		tx.Insert(upsert, &rows)
		if now.Sub(s.prunedAt) > pruneEvery {
			s.prunedAt = now
			tx.Queue("DELETE FROM stored_objects WHERE used_at < ?", now.Add(-lifetime).UnixMilli())
		}
		return nil
	})
}
