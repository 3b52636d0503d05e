package control

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/finis/finis/internal/base/suggest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/money"
)

// KeySettings describe a key to make.
type KeySettings struct {
	Name       string     `json:"name"`
	Budget     *money.USD `json:"budget_usd,omitzero" jsonschema:"Dollars, as a decimal string."`
	Period     string     `json:"period,omitzero" jsonschema:"day, week or month. Without one, the budget is for the key's whole life."`
	Models     []string   `json:"models,omitempty" jsonschema:"The only models that it may ask for; * stands for any text."`
	RPM        int        `json:"rpm,omitzero" jsonschema:"The most requests in a minute."`
	Concurrent int        `json:"concurrent,omitzero" jsonschema:"The most calls at once."`
}

// A NewKey holds the one copy of a key's secret.
type NewKey struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

var CreateKey = declare(Op[KeySettings, NewKey]{
	name:    "createKey",
	summary: "Make a key. Its secret is in this answer only.",
	access:  ownerOnly,
	run:     (*Service).createKey,
})

func (s *Service) createKey(ctx context.Context, _ Principal, in KeySettings) (NewKey, error) {
	period, err := keys.ParsePeriod(strings.TrimSpace(in.Period))
	if err != nil {
		return NewKey{}, Errorf(Invalid, "%v", err)
	}
	k := keys.Key{Name: strings.TrimSpace(in.Name), Period: period}
	KeyLimits{Budget: in.Budget, Models: in.Models, RPM: in.RPM, Concurrent: in.Concurrent}.apply(&k)
	_, secret, err := s.Keys.Create(ctx, k)
	return NewKey{k.Name, secret}, s.keyError(ctx, k.Name, err)
}

// KeyLimits are the settings of a key that can change. One that is left out stays as it is.
type KeyLimits struct {
	Name       string     `json:"name"`
	Budget     *money.USD `json:"budget_usd,omitzero" jsonschema:"What was spent in the period still counts."`
	Models     []string   `json:"models,omitempty"`
	RPM        int        `json:"rpm,omitzero"`
	Concurrent int        `json:"concurrent,omitzero"`
}

func (l KeyLimits) apply(k *keys.Key) {
	k.Budget, k.RPM, k.Concurrent = cmp.Or(l.Budget, k.Budget), cmp.Or(l.RPM, k.RPM), cmp.Or(l.Concurrent, k.Concurrent)
	if len(l.Models) > 0 {
		k.Models = nil
	}
	for _, pattern := range l.Models {
		k.Models = append(k.Models, strings.TrimSpace(pattern))
	}
}

var SetKey = declare(Op[KeyLimits, Key]{
	name:    "setKey",
	summary: "Change a key's limits.",
	access:  ownerOnly,
	run:     (*Service).setKey,
})

func (s *Service) setKey(ctx context.Context, _ Principal, in KeyLimits) (Key, error) {
	if in.Budget == nil && len(in.Models) == 0 && in.RPM == 0 && in.Concurrent == 0 {
		return Key{}, Errorf(Invalid, "there is nothing to set; give a budget, models, rpm or concurrent")
	}
	name := strings.TrimSpace(in.Name)
	k, err := s.Keys.SetLimits(ctx, name, in.apply)
	if err == nil && in.Budget != nil {
		err = s.Hooks.NewBudget(ctx, k.ID)
	}
	if err != nil {
		return Key{}, s.keyError(ctx, name, err)
	}
	budgets, err := s.Records.Budgets(ctx, k)
	if err != nil {
		return Key{}, err
	}
	return describeKey(k, budgets[0]), nil
}

// A Key is a key's settings and its money.
type Key struct {
	Name       string        `json:"name"`
	Budget     ledger.Budget `json:"budget"`
	Period     keys.Period   `json:"period"`
	Models     []string      `json:"models,omitempty"`
	RPM        int           `json:"rpm,omitzero"`
	Concurrent int           `json:"concurrent,omitzero"`
	Agent      string        `json:"agent,omitzero"`
	CreatedAt  time.Time     `json:"created_at"`
}

var ListKeys = declare(Op[None, []Key]{
	name:    "listKeys",
	summary: "List the keys, with their budgets.",
	access:  ownerOnly,
	run:     (*Service).listKeys,
})

func (s *Service) listKeys(ctx context.Context, _ Principal, _ None) ([]Key, error) {
	stored, err := s.Keys.List(ctx)
	if err != nil {
		return nil, err
	}
	budgets, err := s.Records.Budgets(ctx, stored...)
	if err != nil {
		return nil, err
	}
	list := make([]Key, len(stored))
	for i, k := range stored {
		list[i] = describeKey(k, budgets[i])
	}
	return list, nil
}

func describeKey(k *keys.Key, b ledger.Budget) Key {
	return Key{k.Name, b, k.Period, k.Models, k.RPM, k.Concurrent, k.Agent, k.CreatedAt}
}

// A KeyName names a key.
type KeyName struct {
	Name string `json:"name"`
}

var RevokeKey = declare(Op[KeyName, KeyName]{
	name:    "revokeKey",
	summary: "End a key. Its records stay.",
	access:  ownerOnly,
	run:     (*Service).revokeKey,
})

func (s *Service) revokeKey(ctx context.Context, _ Principal, in KeyName) (KeyName, error) {
	in.Name = strings.TrimSpace(in.Name)
	return in, s.keyError(ctx, in.Name, s.Keys.Revoke(ctx, in.Name))
}

// keyError puts the store's error about a key, or nil, in a user's terms.
func (s *Service) keyError(ctx context.Context, name string, err error) error {
	switch {
	case errors.Is(err, keys.ErrBadKey):
		return Errorf(Invalid, "%v", err)
	case errors.Is(err, keys.ErrExists):
		return Errorf(Conflict, "there is already a key named %q; change it with `finis keys set`, or choose another name", name)
	case !errors.Is(err, keys.ErrNotFound):
		return err
	case strings.HasPrefix(name, keys.Prefix):
		return Errorf(NotFound, "no key has that name; give the key's name, not its secret")
	}
	stored, _ := s.Keys.List(ctx) // only for the hint
	var names []string
	for _, k := range stored {
		names = append(names, k.Name)
	}
	return Errorf(NotFound, "no key is named %.60q%s", name, suggest.Hint(name, names))
}

var CallerKeys = declare(Op[Part, Page[Key]]{
	name:    "callerKeys",
	summary: "List a page of the keys that are not agents', newest first.",
	access:  ownerOnly,
	run:     (*Service).callerKeys,
})

func (s *Service) callerKeys(ctx context.Context, _ Principal, in Part) (out Page[Key], err error) {
	stored, err := s.Keys.Page(ctx, in.Skip, in.Limit+1)
	if err != nil {
		return out, err
	}
	out.More = len(stored) > in.Limit
	for _, k := range stored[:min(len(stored), in.Limit)] {
		budgets, err := s.Records.Budgets(ctx, k) // singly, since many agents' keys may lie between two
		if err != nil {
			return out, err
		}
		out.Items = append(out.Items, describeKey(k, budgets[0]))
	}
	return out, nil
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
