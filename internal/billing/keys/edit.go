package keys

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/money"
)

// Create stores a key with the settings in k. The secret cannot be had again.
// The name must differ from that of every key that is not revoked.
func (s *Store) Create(ctx context.Context, k Key) (key *Key, secret string, err error) {
	k.IsTeam = false
	err = s.edit(ctx, func(e edit) error {
		if err := e.create(&k, keyNamed); err != nil {
			return err
		}
		secret = e.addSecret(&k)
		return nil
	})
	if err != nil {
		return nil, "", err
	}
	return &k, secret, nil
}

// CreateTeam stores a team with the settings in team. The name must differ from that of every other team.
func (s *Store) CreateTeam(ctx context.Context, team Account) (*Account, error) {
	team.IsTeam, team.Agent = true, ""
	if err := s.edit(ctx, func(e edit) error { return e.create(&team, teamNamed) }); err != nil {
		return nil, err
	}
	return &team, nil
}

func (e edit) create(a *Account, named string) error {
	if err := a.normalize(); err != nil {
		return err
	}
	if _, err := find(e.tx, named, a.Name); err == nil {
		return fmt.Errorf("%w: %s", ErrExists, a.Name)
	} else if !errors.Is(err, ErrNotFound) {
		return err
	}
	a.ID = e.version
	a.CreatedAt, a.RevokedAt = e.now, time.Time{}
	if err := e.place(a); err != nil {
		return err
	}
	return e.save(a, Created, describeEdit(&Account{Period: Life}, a))
}

// place links a to the account that its Parent names, if the tree allows that.
func (e edit) place(a *Account) error {
	var parent *Account
	if a.Parent != 0 {
		found, err := find(e.tx, withID, a.Parent)
		if err != nil {
			return fmt.Errorf("parent: %w", err)
		}
		parent = found
	}
	for above := parent; above != nil; above = above.above {
		if above.ID == a.ID {
			return badSettings("%s cannot be put under itself", a.Label())
		}
	}
	switch {
	case parent == nil:
	case parent.IsTeam && parent.Revoked():
		return fmt.Errorf("%w: %s was deleted", ErrNotFound, parent.Label())
	case a.IsTeam && !parent.IsTeam:
		return badSettings("a team can only be under another team")
	}
	a.link(parent)
	if a.IsTeam {
		return e.checkDepth(a)
	}
	return nil
}

// checkDepth refuses a place for team that puts it, or a team under it, too deep.
func (e edit) checkDepth(team *Account) error {
	teams, err := query(e.tx, liveTeams)
	if err != nil {
		return err
	}
	deepest := team.teamPath.depth()
	for _, other := range teams {
		if !other.Within(team.ID) {
			continue
		}
		depth := team.teamPath.depth()
		for above := other; above.ID != team.ID; above = above.above {
			depth++
		}
		deepest = max(deepest, depth)
	}
	if deepest > MaxTeamDepth {
		return badSettings("teams nest at most %d deep", MaxTeamDepth)
	}
	return nil
}

// SetLimits gives the named key the limits, period, expiry and parent that change
// leaves in it. Its secret and what it has spent stay. A budget that is removed takes its period with it.
func (s *Store) SetLimits(ctx context.Context, name string, change func(*Key)) (*Key, error) {
	return s.update(ctx, keyNamed, name, func(k *Key) error {
		if k.Agent != "" {
			return badSettings("that key is an agent's, whose budget `finis resume ID --budget USD` changes")
		}
		change(k)
		return nil
	})
}

// SetTeam is [Store.SetLimits] for a team.
func (s *Store) SetTeam(ctx context.Context, name string, change func(*Account)) (*Account, error) {
	return s.update(ctx, teamNamed, name, func(team *Account) error {
		change(team)
		return nil
	})
}

// SetBudget gives an agent's key, which [Store.SetLimits] refuses, another budget.
// It is for the supervisor, which keeps the same figure.
func (s *Store) SetBudget(ctx context.Context, name string, budget money.USD) error {
	_, err := s.update(ctx, keyNamed, name, func(k *Key) error {
		k.Budget = &budget
		return nil
	})
	return err
}

func (s *Store) update(ctx context.Context, named, name string, change func(*Account) error) (*Account, error) {
	var after Account
	err := s.edit(ctx, func(e edit) error {
		before, err := find(e.tx, named, sqldb.Text(name))
		if err != nil {
			return err
		}
		after = *before
		if err := change(&after); err != nil {
			return err
		}
		if after.Budget == nil && after.Period == before.Period {
			after.Period = Life
		}
		if err := after.normalize(); err != nil {
			return err
		}
		if err := e.place(&after); err != nil {
			return err
		}
		if after.Parent != before.Parent {
			e.movedFrom = before.TeamPath()
		}
		return e.save(&after, Changed, describeEdit(before, &after))
	})
	if err != nil {
		return nil, err
	}
	return &after, nil
}

// Rotate gives the named key a new secret, and ends the old one. What the key has spent stays.
func (s *Store) Rotate(ctx context.Context, name string) (secret string, err error) {
	return s.RotateWithGrace(ctx, name, 0)
}

// RotateWithGrace is [Store.Rotate], but the key's old secrets go on working for
// up to grace. One that an earlier rotation gave less time keeps its end.
func (s *Store) RotateWithGrace(ctx context.Context, name string, grace time.Duration) (secret string, err error) {
	if grace < 0 {
		return "", badSettings("a grace period cannot be negative")
	}
	err = s.edit(ctx, func(e edit) error {
		k, err := find(e.tx, keyNamed, sqldb.Text(name))
		if err != nil {
			return err
		}
		detail := "the old secret ends now"
		if grace == 0 { // deleted, so that a replica whose clock is behind refuses them too
			e.tx.Queue("DELETE FROM secrets WHERE account = ?", k.ID)
		} else {
			endsAt := e.now.Add(grace)
			detail = "the old secret ends at " + endsAt.Format(time.RFC3339)
			e.tx.Queue("DELETE FROM secrets WHERE account = ? AND ends_at BETWEEN 1 AND ?", k.ID, toMillis(e.now))
			e.tx.Queue("UPDATE secrets SET ends_at = ?1 WHERE account = ?2 AND (ends_at = 0 OR ends_at > ?1)",
				toMillis(endsAt), k.ID)
		}
		secret = e.addSecret(k)
		return e.save(k, Rotated, detail)
	})
	if err != nil {
		return "", err
	}
	return secret, nil
}

func (e edit) addSecret(k *Key) string {
	secret, hash := newSecret()
	e.tx.Queue("INSERT INTO secrets (account, hash, ends_at) VALUES (?, ?, 0)", k.ID, hash[:])
	return secret
}

// Revoke ends the named key and frees its name. Calls in flight go on, and so do its descendants.
func (s *Store) Revoke(ctx context.Context, name string) error {
	return s.edit(ctx, func(e edit) error {
		k, err := find(e.tx, keyNamed, sqldb.Text(name))
		if err != nil {
			return err
		}
		k.RevokedAt = e.now
		return e.save(k, Revoked, "")
	})
}

// DeleteTeam ends the named team and frees its name. Its calls' records stay.
// A team that still has a key, an agent or a team under it is [ErrNotEmpty].
func (s *Store) DeleteTeam(ctx context.Context, name string) error {
	return s.edit(ctx, func(e edit) error {
		team, err := find(e.tx, teamNamed, sqldb.Text(name))
		if err != nil {
			return err
		}
		if err := checkEmpty(e.tx, team); err != nil {
			return err
		}
		team.RevokedAt = e.now
		return e.save(team, Deleted, "")
	})
}

// CheckEmpty returns [ErrNotEmpty] if [Store.DeleteTeam] would.
func (s *Store) CheckEmpty(ctx context.Context, team *Account) error {
	return s.db.Read(ctx, func(tx *sqldb.Tx) error { return checkEmpty(tx, team) })
}

func checkEmpty(tx *sqldb.Tx, team *Account) error {
	// A child agent may outlive its parent, so those right under the team are not all.
	live, err := query(tx, "revoked_at = 0 AND parent <> 0 AND id <> ? ORDER BY id", team.ID)
	if err != nil {
		return err
	}
	for _, a := range live {
		if a.Within(team.ID) {
			return fmt.Errorf("%w: %s is under it", ErrNotEmpty, a.Label())
		}
	}
	return nil
}
