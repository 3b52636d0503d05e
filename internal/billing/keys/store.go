package keys

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
)

// What can go wrong, apart from the database.
var (
	ErrInvalid  = errors.New("invalid key")
	ErrNotFound = errors.New("no such key or team")
	ErrExists   = errors.New("this name is taken")
	ErrNotEmpty = errors.New("the team is not empty")
	// ErrExpired is the [ErrInvalid] of a key that is past its expiry, or a secret that is past its grace period.
	ErrExpired = errors.New("the key has expired")
)

// A Store holds the accounts. It is safe for concurrent use, and needs no closing.
type Store struct {
	db    *sqldb.DB
	cache *cache
	actor string // who the log of changes names
}

// NewStore returns the store in db. It reads nothing until it is used.
func NewStore(db *sqldb.DB) *Store {
	return &Store{db: db, cache: newCache(db), actor: "owner"}
}

// As returns the same store, whose changes are logged as the work of actor.
func (s *Store) As(actor string) *Store { return &Store{db: s.db, cache: s.cache, actor: actor} }

// Get returns the key with this name that is not revoked.
func (s *Store) Get(ctx context.Context, name string) (*Key, error) {
	return s.find(ctx, keyNamed, sqldb.Text(name))
}

// Team returns the team with this name that is not deleted.
func (s *Store) Team(ctx context.Context, name string) (*Account, error) {
	return s.find(ctx, teamNamed, sqldb.Text(name))
}

// ByID returns an account, revoked or not.
func (s *Store) ByID(ctx context.Context, id int64) (*Account, error) { return s.find(ctx, withID, id) }

// List returns the keys that are not revoked, oldest first.
func (s *Store) List(ctx context.Context) ([]*Key, error) {
	return s.query(ctx, "is_team = 0 AND revoked_at = 0 ORDER BY id")
}

const liveTeams = "is_team = 1 AND revoked_at = 0 AND agent = '' ORDER BY id"

// Teams returns the teams that are not deleted, oldest first.
func (s *Store) Teams(ctx context.Context) ([]*Account, error) { return s.query(ctx, liveTeams) }

const callersKeys = "is_team = 0 AND revoked_at = 0 AND agent = '' ORDER BY id DESC"

// Page is [Store.List] for a part of the keys that are not agents', newest first.
func (s *Store) Page(ctx context.Context, skip, limit int) ([]*Key, error) {
	return s.query(ctx, callersKeys+" LIMIT ? OFFSET ?", limit, skip)
}

// PageWithin is [Store.Page] for the keys under a team, or for all if team is zero.
func (s *Store) PageWithin(ctx context.Context, team int64, skip, limit int) ([]*Key, error) {
	if team == 0 {
		return s.Page(ctx, skip, limit)
	}
	list, err := s.query(ctx, callersKeys)
	list = slices.DeleteFunc(list, func(k *Key) bool { return !k.Within(team) })
	list = list[min(skip, len(list)):]
	return list[:min(limit, len(list))], err
}

// WithBudgets returns the accounts that have a budget and are not revoked, teams first and then oldest first.
func (s *Store) WithBudgets(ctx context.Context) ([]*Account, error) {
	return s.query(ctx, "revoked_at = 0 AND budget IS NOT NULL ORDER BY is_team DESC, id")
}

func (s *Store) find(ctx context.Context, clause string, value any) (a *Account, err error) {
	err = s.db.Read(ctx, func(tx *sqldb.Tx) error {
		a, err = find(tx, clause, value)
		return err
	})
	return a, err
}

func (s *Store) query(ctx context.Context, clause string, args ...any) (list []*Account, err error) {
	err = s.db.Read(ctx, func(tx *sqldb.Tx) error {
		list, err = query(tx, clause, args...)
		return err
	})
	return list, err
}

// An edit is one change of one account, inside its transaction.
type edit struct {
	tx      *sqldb.Tx
	version int64
	now     time.Time
	actor   string
	// movedFrom is set if the account leaves teams, whose logs then have the change too.
	movedFrom TeamPath
}

// edit runs f under the next version. The counter's lock makes edits take turns
// and commit in order, so a cache that has seen one version has seen all before it.
func (s *Store) edit(ctx context.Context, f func(e edit) error) error {
	e := edit{now: fromMillis(time.Now().UnixMilli()), actor: s.actor}
	err := s.db.Write(ctx, func(tx *sqldb.Tx) error {
		tx.Lease(5 * time.Second)
		const next = "UPDATE counters SET value = value + 1 WHERE name = 'keys' RETURNING value"
		if err := tx.Query(next).Scan(&e.version); err != nil {
			return err
		}
		e.tx = tx
		return f(e)
	})
	if err == nil {
		s.cache.expect(e.version)
	}
	return err
}

// save stores a, and logs the change. Agents' keys come and go with their agents, and are not logged.
func (e edit) save(a *Account, action Action, detail string) error {
	if a.Agent == "" {
		change := Change{At: e.now, By: e.actor, Action: action, Kind: a.Kind(), Name: a.Name, Detail: detail}
		Log(e.tx, change, a.TeamPath()+e.movedFrom)
	}
	return save(e.tx, a, e.version)
}
