package keys

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
)

// What can go wrong, apart from the database.
var (
	ErrInvalid  = errors.New("invalid key")
	ErrNotFound = errors.New("no such key")
	ErrExists   = errors.New("a key with this name exists")
)

// A Store holds the keys. It is safe for concurrent use, and needs no closing.
type Store struct {
	db    *sqldb.DB
	cache cache
}

// NewStore returns the store in db. It reads nothing until it is used.
func NewStore(db *sqldb.DB) *Store {
	s := &Store{db: db}
	s.cache.init(db)
	return s
}

// Create stores a key with the settings in k. The secret cannot be had again.
// The name must differ from that of every key that is not revoked.
func (s *Store) Create(ctx context.Context, k Key) (key *Key, secret string, err error) {
	if k.Period, err = ParsePeriod(string(k.Period)); err != nil {
		return nil, "", fmt.Errorf("%w: %w", ErrBadKey, err)
	}
	if err := k.check(); err != nil {
		return nil, "", err
	}
	secret, k.hash = newSecret()
	k.CreatedAt, k.RevokedAt, k.above = time.Now().UTC().Truncate(time.Millisecond), time.Time{}, nil
	err = s.change(ctx, func(tx *sqldb.Tx, version int64) (err error) {
		if _, err := find(tx, byName, k.Name); err == nil {
			return fmt.Errorf("%w: %s", ErrExists, k.Name)
		} else if !errors.Is(err, ErrNotFound) {
			return err
		}
		if k.Parent != 0 {
			if k.above, err = find(tx, byID, k.Parent); err != nil {
				return fmt.Errorf("parent: %w", err)
			}
		}
		k.ID = version
		_, err = tx.Exec("INSERT INTO keys (version, "+columns+") VALUES ("+sqldb.Marks(13)+")",
			version, k.ID, k.Name, k.hash[:], (*int64)(k.Budget), string(k.Period), strings.Join(k.Models, "\n"),
			k.RPM, k.Concurrent, k.Agent, k.Parent, k.CreatedAt.UnixMilli(), 0)
		return err
	})
	if err != nil {
		return nil, "", err
	}
	return &k, secret, nil
}

// Rotate gives the named key a new secret, and ends the old one. What the key has spent stays.
func (s *Store) Rotate(ctx context.Context, name string) (secret string, err error) {
	secret, hash := newSecret()
	if err := s.set(ctx, name, "hash", hash[:]); err != nil {
		return "", err
	}
	return secret, nil
}

// SetLimits gives the named key the budget, models, RPM and concurrency that edit
// leaves in it. Its secret, its period and what it has spent stay.
func (s *Store) SetLimits(ctx context.Context, name string, edit func(*Key)) (k *Key, err error) {
	err = s.change(ctx, func(tx *sqldb.Tx, version int64) error {
		if k, err = find(tx, byName, sqldb.Text(name)); err != nil {
			return err
		}
		if k.Agent != "" {
			return fmt.Errorf("%w: that key is an agent's, whose budget `finis resume ID --budget USD` changes", ErrBadKey)
		}
		edit(k)
		if err := k.check(); err != nil {
			return err
		}
		_, err := tx.Exec("UPDATE keys SET version = ?, budget = ?, models = ?, rpm = ?, concurrent = ? WHERE id = ?",
			version, (*int64)(k.Budget), strings.Join(k.Models, "\n"), k.RPM, k.Concurrent, k.ID)
		return err
	})
	return k, err
}

// Revoke ends the named key and frees its name. Calls in flight go on, and so do its descendants.
func (s *Store) Revoke(ctx context.Context, name string) error {
	return s.set(ctx, name, "revoked_at", time.Now().UnixMilli())
}

// Get returns the key with this name that is not revoked.
func (s *Store) Get(ctx context.Context, name string) (key *Key, err error) {
	err = s.db.Read(ctx, func(tx *sqldb.Tx) error {
		key, err = find(tx, byName, sqldb.Text(name))
		return err
	})
	return key, err
}

// List returns the keys that are not revoked, oldest first.
func (s *Store) List(ctx context.Context) ([]*Key, error) {
	list, all := []*Key{}, map[int64]*Key{}
	err := s.db.Query(ctx, "SELECT "+columns+" FROM keys ORDER BY id").Each(func(row sqldb.Row) error {
		k, err := scan(row)
		k.above, all[k.ID] = all[k.Parent], k
		if !k.Revoked() {
			list = append(list, k)
		}
		return err
	})
	return list, err
}

func (s *Store) set(ctx context.Context, name, column string, value any) error {
	return s.change(ctx, func(tx *sqldb.Tx, version int64) error {
		n, err := tx.Exec("UPDATE keys SET version = ?, "+column+" = ? WHERE "+byName, version, value, sqldb.Text(name))
		if err == nil && n == 0 {
			return fmt.Errorf("%w: %q", ErrNotFound, name)
		}
		return err
	})
}

// change runs f under the next version. The counter's lock makes versions
// commit in order, so a cache that has seen one has seen all before it.
func (s *Store) change(ctx context.Context, f func(tx *sqldb.Tx, version int64) error) error {
	var version int64
	err := s.db.Write(ctx, func(tx *sqldb.Tx) error {
		tx.Lease(5 * time.Second)
		if err := tx.Query("UPDATE counters SET value = value + 1 WHERE name = 'keys' RETURNING value").Scan(&version); err != nil {
			return err
		}
		return f(tx, version)
	})
	if err == nil {
		s.cache.expect(version)
	}
	return err
}

const (
	columns = "id, name, hash, budget, period, models, rpm, concurrent, agent, parent, created_at, revoked_at"
	byName  = "name = ? AND revoked_at = 0"
	byID    = "id = ?"
)

// ByID returns a key, revoked or not, as tx sees it.
func ByID(tx *sqldb.Tx, id int64) (*Key, error) { return find(tx, byID, id) }

// find returns a key with its ancestors.
func find(tx *sqldb.Tx, where string, value any) (k *Key, err error) {
	err = tx.Query("SELECT "+columns+" FROM keys WHERE "+where, value).Each(func(row sqldb.Row) error {
		k, err = scan(row)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case k == nil:
		return nil, fmt.Errorf("%w: %#v", ErrNotFound, value)
	case k.Parent != 0:
		k.above, err = find(tx, byID, k.Parent)
	}
	return k, err
}

func scan(row sqldb.Row, more ...any) (*Key, error) {
	var (
		k                Key
		hash             sql.RawBytes
		models           string
		created, revoked int64
	)
	err := row.Scan(append([]any{&k.ID, &k.Name, &hash, &k.Budget, &k.Period, &models,
		&k.RPM, &k.Concurrent, &k.Agent, &k.Parent, &created, &revoked}, more...)...)
	copy(k.hash[:], hash)
	if models != "" {
		k.Models = strings.Split(models, "\n")
	}
	k.CreatedAt = time.UnixMilli(created).UTC()
	if revoked != 0 {
		k.RevokedAt = time.UnixMilli(revoked).UTC()
	}
	return &k, err
}
