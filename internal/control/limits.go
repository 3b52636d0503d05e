package control

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/finis/finis/internal/base/suggest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/money"
)

// Limits are the settings that keys and teams share. One that is left out is not set, or stays as it is.
type Limits struct {
	Team       string     `json:"team,omitzero" jsonschema:"The team to put it under, whose limits then bind it too."`
	Budget     *money.USD `json:"budget_usd,omitzero" jsonschema:"Dollars, as a decimal string. What was spent in the period still counts."`
	Period     string     `json:"period,omitzero" jsonschema:"day, week or month. Without one, the budget is for its whole life."`
	Models     []string   `json:"models,omitempty" jsonschema:"The only models that it may ask for; * stands for any text."`
	RPM        int        `json:"rpm,omitzero" jsonschema:"The most requests in a minute."`
	TPM        int        `json:"tpm,omitzero" jsonschema:"The most tokens in a minute."`
	Concurrent int        `json:"concurrent,omitzero" jsonschema:"The most calls at once."`
	ExpiresAt  time.Time  `json:"expires_at,omitzero" jsonschema:"When it stops working."`
}

// KeySettings describe a key or a team to make.
type KeySettings struct {
	Name string `json:"name"`
	Limits
}

// KeyLimits are a change to a key or a team.
type KeyLimits struct {
	Name string `json:"name"`
	Limits
	Remove []Limit `json:"remove,omitempty" jsonschema:"The limits to take away, by their names above."`
}

// A Limit is the JSON name of a field of [Limits].
type Limit string

// The limits.
const (
	LimitTeam       Limit = "team"
	LimitBudget     Limit = "budget_usd"
	LimitPeriod     Limit = "period"
	LimitModels     Limit = "models"
	LimitRPM        Limit = "rpm"
	LimitTPM        Limit = "tpm"
	LimitConcurrent Limit = "concurrent"
	LimitExpiry     Limit = "expires_at"
)

// A limitEdit says what a change does to one limit.
type limitEdit struct {
	name  Limit
	given bool
	// copy sets the limit from the change. Where none is given, that takes it away.
	copy func(*keys.Account)
}

func (l Limits) edits(parent int64) []limitEdit {
	var models []string
	for _, pattern := range l.Models {
		models = append(models, strings.TrimSpace(pattern))
	}
	return []limitEdit{
		{LimitTeam, l.Team != "", func(a *keys.Account) { a.Parent = parent }},
		{LimitBudget, l.Budget != nil, func(a *keys.Account) { a.Budget = l.Budget }},
		{LimitPeriod, l.Period != "", func(a *keys.Account) { a.Period = keys.Period(l.Period) }},
		{LimitModels, len(models) > 0, func(a *keys.Account) { a.Models = models }},
		{LimitRPM, l.RPM != 0, func(a *keys.Account) { a.RPM = l.RPM }},
		{LimitTPM, l.TPM != 0, func(a *keys.Account) { a.TPM = l.TPM }},
		{LimitConcurrent, l.Concurrent != 0, func(a *keys.Account) { a.Concurrent = l.Concurrent }},
		{LimitExpiry, !l.ExpiresAt.IsZero(), func(a *keys.Account) { a.ExpiresAt = l.ExpiresAt }},
	}
}

// checkExpiry catches a date with the wrong year, which would end a key at once.
func checkExpiry(at time.Time) error {
	if !at.IsZero() && time.Since(at) > time.Minute {
		return Errorf(Invalid, "the expiry, %s, is in the past", at.Format(time.RFC3339))
	}
	return nil
}

// planChange checks a change, and returns the function that makes it.
func (s *Service) planChange(ctx context.Context, p Principal, in KeyLimits) (func(*keys.Account), error) {
	if err := checkExpiry(in.ExpiresAt); err != nil {
		return nil, err
	}
	parent, err := s.teamOrOwn(ctx, p, in.Team)
	if err != nil {
		return nil, err
	}
	if p.team != 0 && slices.Contains(in.Remove, LimitTeam) {
		return nil, Errorf(Forbidden, "this token cannot move anything out of the team %q", p.teamName)
	}

	var known []Limit
	var chosen []limitEdit
	for _, edit := range in.edits(parent) {
		known = append(known, edit.name)
		removed := slices.Contains(in.Remove, edit.name)
		if removed && edit.given {
			return nil, Errorf(Invalid, "%s is both set and taken away", edit.name)
		}
		if removed || edit.given {
			chosen = append(chosen, edit)
		}
	}
	for _, name := range in.Remove {
		if !slices.Contains(known, name) {
			return nil, Errorf(Invalid, "unknown limit %.40q%s", name, suggest.Hint(string(name), known))
		}
	}
	return func(a *keys.Account) {
		for _, edit := range chosen {
			edit.copy(a)
		}
	}, nil
}

// newAccount returns the account that in describes. What a team's token makes is in its team by default.
func (s *Service) newAccount(ctx context.Context, p Principal, in KeySettings) (keys.Account, error) {
	account := keys.Account{Name: strings.TrimSpace(in.Name), Parent: p.team}
	if IsRoleSecret(account.Name) {
		return account, Errorf(Invalid, "a name goes into records, so it cannot be a token's secret")
	}
	apply, err := s.planChange(ctx, p, KeyLimits{Limits: in.Limits})
	if err != nil {
		return account, err
	}
	apply(&account)
	return account, nil
}

// changeAccount makes a change to a key or a team through set, which is the store's method for its kind.
func (s *Service) changeAccount(
	ctx context.Context, p Principal, account *keys.Account, in KeyLimits,
	set func(context.Context, string, func(*keys.Account)) (*keys.Account, error),
) (Key, error) {
	isGiven := func(e limitEdit) bool { return e.given }
	if len(in.Remove) == 0 && !slices.ContainsFunc(in.edits(0), isGiven) {
		return Key{}, Errorf(Invalid, "there is nothing to set; give a limit, or one to take away")
	}
	apply, err := s.planChange(ctx, p, in)
	if err != nil {
		return Key{}, err
	}
	changed, err := set(ctx, account.Name, apply)
	if err != nil {
		return Key{}, accountError(account.Kind(), account.Name, err)
	}
	// The budget's hooks have fired for the old limit, and may fire again for the new one.
	if in.Budget != nil || changed.Period != account.Period {
		if err := s.Hooks.NewBudget(ctx, changed.ID); err != nil {
			return Key{}, err
		}
	}
	return s.describeOne(ctx, p, changed)
}
