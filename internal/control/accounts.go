package control

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/finis/finis/internal/base/suggest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
)

// This file has what keys and teams share, and is the only way from a name to
// either. To a token, what lies outside its team does not exist, nor does an agent's key.

// A Key is the settings and the money of a key or a team.
type Key struct {
	Name       string        `json:"name"`
	Team       string        `json:"team,omitzero" jsonschema:"The team that it is right under."`
	Budget     ledger.Budget `json:"budget"`
	Period     keys.Period   `json:"period"`
	Models     []string      `json:"models,omitempty"`
	RPM        int           `json:"rpm,omitzero"`
	TPM        int           `json:"tpm,omitzero"`
	Concurrent int           `json:"concurrent,omitzero"`
	Agent      string        `json:"agent,omitzero"`
	CreatedAt  time.Time     `json:"created_at"`
	ExpiresAt  time.Time     `json:"expires_at,omitzero"`
}

// A KeyName names a key, a team or a token.
type KeyName struct {
	Name string `json:"name"`
}

func (p Principal) sees(a *keys.Account) bool {
	if p.isOwner() {
		return true
	}
	return a.Agent == "" && (p.team == 0 || a.Within(p.team))
}

// visible takes a list of the store's with its error, and drops what p may not see.
func (p Principal) visible(list []*keys.Account, err error) ([]*keys.Account, error) {
	return slices.DeleteFunc(list, func(a *keys.Account) bool { return !p.sees(a) }), err
}

func (s *Service) findKey(ctx context.Context, p Principal, name string) (*keys.Key, error) {
	return findAccount(ctx, p, keys.KindKey, name, s.Keys.Get, s.Keys.List)
}

func (s *Service) findTeam(ctx context.Context, p Principal, name string) (*keys.Account, error) {
	return findAccount(ctx, p, keys.KindTeam, name, s.Keys.Team, s.Keys.Teams)
}

// teamOrOwn returns the ID of the named team. With no name it is p's own, which is zero if p reaches all.
func (s *Service) teamOrOwn(ctx context.Context, p Principal, name string) (int64, error) {
	if name == "" {
		return p.team, nil
	}
	team, err := s.findTeam(ctx, p, name)
	if err != nil {
		return 0, err
	}
	return team.ID, nil
}

func findAccount(
	ctx context.Context, p Principal, kind keys.Kind, name string,
	get func(context.Context, string) (*keys.Account, error),
	list func(context.Context) ([]*keys.Account, error),
) (*keys.Account, error) {
	name = strings.TrimSpace(name)
	found, err := get(ctx, name)
	if err == nil && p.sees(found) {
		return found, nil
	}
	if err != nil && !errors.Is(err, keys.ErrNotFound) {
		return nil, err
	}
	others, _ := p.visible(list(ctx)) // only for the hint
	var names []string
	for _, other := range others {
		names = append(names, other.Name)
	}
	return nil, errNoneNamed(kind, name, names)
}

func looksSecret(name string) bool {
	return strings.HasPrefix(name, keys.Prefix) || IsRoleSecret(name)
}

// errNoneNamed does not repeat a secret that was given in place of a name.
func errNoneNamed(kind keys.Kind, name string, names []string) error {
	if looksSecret(name) {
		return Errorf(NotFound, "no %s has that name; give the %[1]s's name, not its secret", kind)
	}
	return Errorf(NotFound, "no %s is named %.60q%s", kind, name, suggest.Hint(name, names))
}

// accountError puts the store's error about a key or a team, or nil, in a user's terms.
func accountError(kind keys.Kind, name string, err error) error {
	switch {
	case errors.Is(err, keys.ErrBadKey):
		return Errorf(Invalid, "%v", err)
	case errors.Is(err, keys.ErrExists):
		return Errorf(Conflict,
			"there is already a %s named %q; change it with `finis %[1]ss set`, or choose another name", kind, name)
	case errors.Is(err, keys.ErrNotFound):
		return Errorf(NotFound, "%v", err)
	}
	return err
}

// describe adds their money to accounts that p sees.
func (s *Service) describe(ctx context.Context, p Principal, accounts ...*keys.Account) ([]Key, error) {
	budgets, err := s.Records.Budgets(ctx, accounts...)
	if err != nil {
		return nil, err
	}
	list := make([]Key, len(accounts))
	for i, a := range accounts {
		list[i] = Key{
			Name:       a.Name,
			Budget:     budgets[i],
			Period:     a.Period,
			Models:     a.Models,
			RPM:        a.RPM,
			TPM:        a.TPM,
			Concurrent: a.Concurrent,
			Agent:      a.Agent,
			CreatedAt:  a.CreatedAt,
			ExpiresAt:  a.ExpiresAt,
		}
		if team := a.Team(); team != nil && p.sees(team) {
			list[i].Team = team.Name
		}
	}
	return list, nil
}

func (s *Service) describeOne(ctx context.Context, p Principal, a *keys.Account) (Key, error) {
	list, err := s.describe(ctx, p, a)
	if err != nil {
		return Key{}, err
	}
	return list[0], nil
}
