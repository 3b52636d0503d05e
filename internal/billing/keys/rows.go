package keys

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
)

const (
	columns = "id, name, is_team, agent, created_at, revoked_at, " +
		"parent, budget, period, models, rpm, tpm, concurrent, expires_at"

	keyNamed  = "is_team = 0 AND name = ? AND revoked_at = 0"
	teamNamed = "is_team = 1 AND name = ? AND revoked_at = 0"
	withID    = "id = ?"
)

// save writes a's row under a new version, which tells every cache to read it again.
func save(tx *sqldb.Tx, a *Account, version int64) error {
	const upsert = "INSERT INTO accounts (version, " + columns + `) VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)
		ON CONFLICT (id) DO UPDATE SET version = excluded.version, revoked_at = excluded.revoked_at,
		parent = excluded.parent, budget = excluded.budget, period = excluded.period, models = excluded.models,
		rpm = excluded.rpm, tpm = excluded.tpm, concurrent = excluded.concurrent, expires_at = excluded.expires_at`
	isTeam := 0
	if a.IsTeam {
		isTeam = 1
	}
	_, err := tx.Exec(upsert, version, a.ID, a.Name, isTeam, a.Agent, toMillis(a.CreatedAt), toMillis(a.RevokedAt),
		a.Parent, (*int64)(a.Budget), string(a.Period), strings.Join(a.Models, "\n"), a.RPM, a.TPM, a.Concurrent,
		toMillis(a.ExpiresAt))
	return err
}

// scan reads [columns], and then more.
func scan(row sqldb.Row, more ...any) (*Account, error) {
	var (
		a                         Account
		models                    string
		created, revoked, expires int64
	)
	dest := []any{
		&a.ID, &a.Name, &a.IsTeam, &a.Agent, &created, &revoked,
		&a.Parent, &a.Budget, &a.Period, &models, &a.RPM, &a.TPM, &a.Concurrent, &expires,
	}
	err := row.Scan(append(dest, more...)...)
	if models != "" {
		a.Models = strings.Split(models, "\n")
	}
	a.CreatedAt = fromMillis(created)
	a.RevokedAt = fromMillis(revoked)
	a.ExpiresAt = fromMillis(expires)
	return &a, err
}

// query returns the accounts that a clause chooses, linked to their ancestors.
func query(tx *sqldb.Tx, clause string, args ...any) ([]*Account, error) {
	chosen := []*Account{}
	known := tree{}
	err := tx.Query("SELECT "+columns+" FROM accounts WHERE "+clause, args...).Each(func(row sqldb.Row) error {
		a, err := scan(row)
		chosen = append(chosen, a)
		known[a.ID] = a
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, a := range chosen {
		if err := known.readAncestors(tx, a); err != nil {
			return nil, err
		}
		known.link(a)
	}
	return chosen, nil
}

// find returns the one account that a clause chooses, linked to its ancestors.
func find(tx *sqldb.Tx, clause string, value any) (*Account, error) {
	found, err := query(tx, clause, value)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%w: %#v", ErrNotFound, value)
	}
	return found[0], nil
}

// TeamIDs returns the ID of the team with this name, or if there is none those of the deleted teams that had it.
func TeamIDs(tx *sqldb.Tx, name string) (ids []int64, err error) {
	teams, err := query(tx, teamNamed, sqldb.Text(name))
	if err == nil && len(teams) == 0 {
		teams, err = query(tx, "is_team = 1 AND name = ?", sqldb.Text(name))
	}
	for _, team := range teams {
		ids = append(ids, team.ID)
	}
	return ids, err
}

// A tree is accounts by their IDs.
type tree map[int64]*Account

// readAncestors adds those of a's ancestors that t lacks.
func (t tree) readAncestors(tx *sqldb.Tx, a *Account) error {
	for a.Parent != 0 && t[a.Parent] == nil {
		err := tx.Query("SELECT "+columns+" FROM accounts WHERE id = ?", a.Parent).Each(func(row sqldb.Row) error {
			parent, err := scan(row)
			t[parent.ID] = parent
			return err
		})
		if err != nil || t[a.Parent] == nil {
			return errors.Join(err, fmt.Errorf("read the account above %s: %w", a.Label(), sql.ErrNoRows))
		}
		a = t[a.Parent]
	}
	return nil
}

// link links a and its ancestors. It writes nothing to an account that is linked
// already, which calls in flight may be reading.
func (t tree) link(a *Account) {
	isLinked := a.above != nil || a.teamPath != ""
	if isLinked || a.Parent == 0 && !a.IsTeam {
		return
	}
	parent := t[a.Parent]
	if parent != nil {
		t.link(parent)
	}
	a.link(parent)
}

func toMillis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func fromMillis(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}
