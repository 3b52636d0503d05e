// Package tokens stores the tokens that have a role, and the dashboard's sessions
// that were begun with one. It keeps only hashes, and caches nothing, so every
// replica accepts a token at once and refuses it as soon as it is revoked.
package tokens

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"strings"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
)

// Prefix begins the secret of every token, and of every pass.
const Prefix = "finistoken_"

// What can go wrong, apart from the database.
var (
	ErrNotFound = errors.New("no such token")
	ErrExists   = errors.New("a token has this name")
)

// A Token lets its holder act in a role.
type Token struct {
	// Hash identifies it for good, since a name can be used again.
	Hash string
	Name string
	Role string
	// Team is the ID of the team that it is confined to, or zero.
	Team      int64
	CreatedAt time.Time
	// ExpiresAt is zero for a token that lasts until it is revoked.
	ExpiresAt time.Time
}

// A Store holds the tokens of a database.
type Store struct{ DB *sqldb.DB }

func newSecret() string { return Prefix + strings.ToLower(rand.Text()) }

// hash may be fast, since a secret is random.
func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Create stores t, confined to team unless that is nil, and returns its secret. The log of changes names by.
func (s Store) Create(ctx context.Context, t Token, team *keys.Account, by string) (secret string, err error) {
	const insert = `INSERT INTO tokens (hash, name, role, team, created_at, expires_at)
		VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (name) DO NOTHING`
	change := keys.Change{By: by, Action: keys.Created, Kind: keys.KindToken, Name: t.Name, Detail: "role " + t.Role}
	if team != nil {
		t.Team = team.ID
		change.Detail += "; team " + team.Name
	}
	var expiresAt int64
	if !t.ExpiresAt.IsZero() {
		expiresAt = t.ExpiresAt.UnixMilli()
		change.Detail += "; expires " + t.ExpiresAt.UTC().Format(time.RFC3339)
	}
	secret = newSecret()
	err = s.DB.Write(ctx, func(tx *sqldb.Tx) error {
		n, err := tx.Exec(insert, hash(secret), t.Name, t.Role, t.Team, time.Now().UnixMilli(), expiresAt)
		if err != nil {
			return err
		}
		if n == 0 {
			return ErrExists
		}
		keys.Log(tx, change, team.TeamPath())
		return nil
	})
	if err != nil {
		return "", err
	}
	return secret, nil
}

// Revoke deletes a token with its sessions. team is its account, for the log of changes.
func (s Store) Revoke(ctx context.Context, t Token, team *keys.Account, by string) error {
	return s.DB.Write(ctx, func(tx *sqldb.Tx) error {
		n, err := tx.Exec("DELETE FROM tokens WHERE hash = ?", t.Hash)
		if err != nil || n == 0 { // another has revoked it meanwhile
			return err
		}
		tx.Queue("DELETE FROM passes WHERE token = ?", t.Hash)
		keys.Log(tx, keys.Change{By: by, Action: keys.Revoked, Kind: keys.KindToken, Name: t.Name}, team.TeamPath())
		return nil
	})
}

const selectTokens = "SELECT hash, name, role, team, created_at, expires_at FROM tokens "

func scan(row sqldb.Row) (Token, error) {
	var t Token
	var createdAt, expiresAt int64
	err := row.Scan(&t.Hash, &t.Name, &t.Role, &t.Team, &createdAt, &expiresAt)
	t.CreatedAt = time.UnixMilli(createdAt).UTC()
	if expiresAt != 0 {
		t.ExpiresAt = time.UnixMilli(expiresAt).UTC()
	}
	return t, err
}

// List returns the tokens, oldest first. One that has expired stays until it is revoked.
func (s Store) List(ctx context.Context) ([]Token, error) {
	var list []Token
	err := s.DB.Query(ctx, selectTokens+"ORDER BY created_at, name").Each(func(row sqldb.Row) error {
		t, err := scan(row)
		list = append(list, t)
		return err
	})
	return list, err
}

// Authenticate returns the token that has this secret, unless it has expired.
func (s Store) Authenticate(ctx context.Context, secret string) (Token, error) {
	return s.live(ctx, hash(secret))
}

func (s Store) live(ctx context.Context, hash string) (Token, error) {
	const query = selectTokens + "WHERE hash = ? AND (expires_at = 0 OR expires_at > ?)"
	t, err := scan(s.DB.Query(ctx, query, hash, time.Now().UnixMilli()))
	if errors.Is(err, sql.ErrNoRows) {
		return Token{}, ErrNotFound
	}
	return t, err
}
