package control

import (
	"context"
	"errors"
	"time"

	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
)

// A NewKey holds the one copy of a key's secret.
type NewKey struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

var CreateKey = declare(Op[KeySettings, NewKey]{
	name:    "createKey",
	summary: "Make a key. Its secret is in this answer only.",
	access:  admins,
	run:     (*Service).createKey,
})

func (s *Service) createKey(ctx context.Context, p Principal, in KeySettings) (NewKey, error) {
	key, err := s.newAccount(ctx, p, in)
	if err != nil {
		return NewKey{}, err
	}
	_, secret, err := s.Keys.As(p.actor()).Create(ctx, key)
	return NewKey{key.Name, secret}, accountError(keys.KindKey, key.Name, err)
}

var SetKey = declare(Op[KeyLimits, Key]{
	name:    "setKey",
	summary: "Change a key's limits or its team. Its secret stays.",
	access:  admins,
	run:     (*Service).setKey,
})

func (s *Service) setKey(ctx context.Context, p Principal, in KeyLimits) (Key, error) {
	key, err := s.findKey(ctx, p, in.Name)
	if err != nil {
		return Key{}, err
	}
	return s.changeAccount(ctx, p, key, in, s.Keys.As(p.actor()).SetLimits)
}

// A Rotation names a key that is to get a new secret.
type Rotation struct {
	Name    string `json:"name"`
	GraceMS int64  `json:"grace_ms,omitzero" jsonschema:"How long the old secret goes on working. By default it ends at once."`
}

const maxGrace = 366 * 24 * time.Hour

var RotateKey = declare(Op[Rotation, NewKey]{
	name:    "rotateKey",
	summary: "Give a key a new secret. Its limits and what it has spent stay.",
	access:  admins,
	run:     (*Service).rotateKey,
})

func (s *Service) rotateKey(ctx context.Context, p Principal, in Rotation) (NewKey, error) {
	key, err := s.findKey(ctx, p, in.Name)
	switch {
	case err != nil:
		return NewKey{}, err
	case key.Agent != "":
		return NewKey{}, Errorf(Invalid, "that key is an agent's, and `finis reload` gives it a new secret")
	case in.GraceMS < 0 || in.GraceMS > maxGrace.Milliseconds():
		return NewKey{}, Errorf(Invalid, "a grace period is at most 366 days, and not negative")
	}
	grace := time.Duration(in.GraceMS) * time.Millisecond
	secret, err := s.Keys.As(p.actor()).RotateWithGrace(ctx, key.Name, grace)
	return NewKey{key.Name, secret}, accountError(keys.KindKey, key.Name, err)
}

var RevokeKey = declare(Op[KeyName, KeyName]{
	name:    "revokeKey",
	summary: "End a key. Its records stay.",
	access:  admins,
	run:     (*Service).revokeKey,
})

func (s *Service) revokeKey(ctx context.Context, p Principal, in KeyName) (KeyName, error) {
	key, err := s.findKey(ctx, p, in.Name)
	if err != nil {
		return KeyName{}, err
	}
	err = s.Keys.As(p.actor()).Revoke(ctx, key.Name)
	return KeyName{key.Name}, accountError(keys.KindKey, key.Name, err)
}

var GetKey = declare(Op[KeyName, Key]{
	name:    "getKey",
	summary: "Read a key, with its budget.",
	access:  viewers,
	run:     (*Service).getKey,
})

func (s *Service) getKey(ctx context.Context, p Principal, in KeyName) (Key, error) {
	key, err := s.findKey(ctx, p, in.Name)
	if err != nil {
		return Key{}, err
	}
	return s.describeOne(ctx, p, key)
}

var ListKeys = declare(Op[None, []Key]{
	name:    "listKeys",
	summary: "List the keys, with their budgets.",
	access:  viewers,
	run:     (*Service).listKeys,
})

func (s *Service) listKeys(ctx context.Context, p Principal, _ None) ([]Key, error) {
	stored, err := p.visible(s.Keys.List(ctx))
	if err != nil {
		return nil, err
	}
	return s.describe(ctx, p, stored...)
}

// A KeyQuery chooses a page of keys.
type KeyQuery struct {
	Part
	// Team keeps only the keys under that team.
	Team string
}

var CallerKeys = declare(Op[KeyQuery, Page[Key]]{
	name:    "callerKeys",
	summary: "List a page of the keys that are not agents', newest first.",
	access:  viewers,
	run:     (*Service).callerKeys,
})

func (s *Service) callerKeys(ctx context.Context, p Principal, in KeyQuery) (Page[Key], error) {
	var page Page[Key]
	within, err := s.teamOrOwn(ctx, p, in.Team)
	if err != nil {
		return page, err
	}
	stored, err := s.Keys.PageWithin(ctx, within, in.Skip, in.Limit+1)
	if err != nil {
		return page, err
	}
	page.More = len(stored) > in.Limit
	// Budgets are read by a range of IDs, and many agents' keys may lie between two of these.
	for _, k := range stored[:min(len(stored), in.Limit)] {
		key, err := s.describeOne(ctx, p, k)
		if err != nil {
			return page, err
		}
		page.Items = append(page.Items, key)
	}
	return page, nil
}

// KeyBudget returns a key's money, or nil if there is no such key. An agent's key has its id for a name.
var KeyBudget = declare(Op[KeyName, *ledger.Budget]{
	name:    "keyBudget",
	summary: "Read a key's budget.",
	access:  ownerOnly,
	run:     (*Service).keyBudget,
})

func (s *Service) keyBudget(ctx context.Context, _ Principal, in KeyName) (*ledger.Budget, error) {
	k, err := s.Keys.Get(ctx, in.Name)
	if errors.Is(err, keys.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	budgets, err := s.Records.Budgets(ctx, k)
	if err != nil {
		return nil, err
	}
	return &budgets[0], nil
}
