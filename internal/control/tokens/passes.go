package tokens

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
)

// A pass is a secret that stands for a token in a browser.
type passKind string

const (
	link    passKind = "link" // works once, and is traded for a session
	session passKind = "session"
)

func addPass(tx *sqldb.Tx, kind passKind, token string, expiry time.Time) (secret string) {
	secret = newSecret()
	tx.Queue("INSERT INTO passes (hash, kind, token, expires_at) VALUES (?, ?, ?, ?)",
		hash(secret), string(kind), token, expiry.UnixMilli())
	return secret
}

// CreateLink returns a code that [Store.SignIn] takes once, for the token with this hash.
func (s Store) CreateLink(ctx context.Context, token string, expiry time.Time) (code string, err error) {
	err = s.DB.Write(ctx, func(tx *sqldb.Tx) error {
		tx.Queue("DELETE FROM passes WHERE expires_at <= ?", time.Now().UnixMilli())
		code = addPass(tx, link, token, expiry)
		return nil
	})
	return code, err
}

// SignIn trades a link's code for a session's secret.
func (s Store) SignIn(ctx context.Context, code string, expiry time.Time) (secret string, err error) {
	const take = "DELETE FROM passes WHERE hash = ? AND kind = ? AND expires_at > ? RETURNING token"
	err = s.DB.Write(ctx, func(tx *sqldb.Tx) error {
		var token string
		if err := tx.Query(take, hash(code), string(link), time.Now().UnixMilli()).Scan(&token); err != nil {
			return err
		}
		secret = addPass(tx, session, token, expiry)
		return nil
	})
	if errors.Is(err, sql.ErrNoRows) {
		return "", ErrNotFound
	}
	return secret, err
}

// Session returns the token that a session stands for, while both last.
func (s Store) Session(ctx context.Context, secret string) (Token, error) {
	const query = "SELECT token FROM passes WHERE hash = ? AND kind = ? AND expires_at > ?"
	var token string
	err := s.DB.Query(ctx, query, hash(secret), string(session), time.Now().UnixMilli()).Scan(&token)
	if errors.Is(err, sql.ErrNoRows) {
		return Token{}, ErrNotFound
	}
	if err != nil {
		return Token{}, err
	}
	return s.live(ctx, token)
}

// SignOut ends a session.
func (s Store) SignOut(ctx context.Context, secret string) error {
	_, err := s.DB.Exec(ctx, "DELETE FROM passes WHERE hash = ?", hash(secret))
	return err
}
