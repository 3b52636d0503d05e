package control

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"
	"unicode"

	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/control/tokens"
)

func (s *Service) tokens() tokens.Store { return tokens.Store{DB: s.DB} }

// IsRoleSecret reports whether text has the shape of a token with a role, or of a link or a session made with one.
func IsRoleSecret(text string) bool { return strings.HasPrefix(text, tokens.Prefix) }

// TokenSettings describe a token to make.
type TokenSettings struct {
	Name      string    `json:"name"`
	Role      Role      `json:"role" jsonschema:"viewer reads calls, usage, keys and teams. admin also manages keys and teams."`
	Team      string    `json:"team,omitzero" jsonschema:"The team that it is confined to, with all under it."`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// A Token is a token without its secret.
type Token struct {
	TokenSettings
	CreatedAt time.Time `json:"created_at"`
}

// A NewToken holds the one copy of a token's secret.
type NewToken struct {
	Name  string `json:"name"`
	Token string `json:"token"`
}

var CreateToken = declare(Op[TokenSettings, NewToken]{
	name:    "createToken",
	summary: "Make a token with a role. Its secret is in this answer only.",
	access:  ownerOnly,
	run:     (*Service).createToken,
})

func (s *Service) createToken(ctx context.Context, p Principal, in TokenSettings) (NewToken, error) {
	name := strings.TrimSpace(in.Name)
	if err := cmp.Or(checkTokenName(name), checkExpiry(in.ExpiresAt)); err != nil {
		return NewToken{}, err
	}
	role, err := oneOf("role", string(in.Role), []Role{RoleViewer, RoleAdmin})
	if err != nil {
		return NewToken{}, err
	}
	var team *keys.Account
	if in.Team != "" {
		team, err = s.findTeam(ctx, p, in.Team)
		if err != nil {
			return NewToken{}, err
		}
	}
	token := tokens.Token{Name: name, Role: string(role), ExpiresAt: in.ExpiresAt}
	secret, err := s.tokens().Create(ctx, token, team, p.actor())
	if errors.Is(err, tokens.ErrExists) {
		return NewToken{}, Errorf(Conflict, "there is already a token named %q", name)
	}
	return NewToken{name, secret}, err
}

func checkTokenName(name string) error {
	isUnprintable := func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }
	switch {
	case name == "" || len(name) > keys.MaxName || strings.ContainsFunc(name, isUnprintable):
		return Errorf(Invalid, "a name is 1 to %d bytes of printable text", keys.MaxName)
	case looksSecret(name):
		return Errorf(Invalid, "a name goes into records, so it cannot be a secret")
	}
	return nil
}

var ListTokens = declare(Op[None, []Token]{
	name:    "listTokens",
	summary: "List the tokens that have a role.",
	access:  ownerOnly,
	run:     (*Service).listTokens,
})

func (s *Service) listTokens(ctx context.Context, _ Principal, _ None) ([]Token, error) {
	stored, err := s.tokens().List(ctx)
	if err != nil {
		return nil, err
	}
	list := make([]Token, len(stored))
	for i, t := range stored {
		list[i] = Token{TokenSettings{Name: t.Name, Role: Role(t.Role), ExpiresAt: t.ExpiresAt}, t.CreatedAt}
		team, err := s.teamOf(ctx, t)
		if err != nil {
			return nil, err
		}
		if team != nil {
			list[i].Team = team.Name
		}
	}
	return list, nil
}

// teamOf returns the team that t is confined to, or nil.
func (s *Service) teamOf(ctx context.Context, t tokens.Token) (*keys.Account, error) {
	if t.Team == 0 {
		return nil, nil
	}
	return s.Keys.ByID(ctx, t.Team)
}

var RevokeToken = declare(Op[KeyName, KeyName]{
	name:    "revokeToken",
	summary: "End a token, and the sessions that were begun with it.",
	access:  ownerOnly,
	run:     (*Service).revokeToken,
})

func (s *Service) revokeToken(ctx context.Context, p Principal, in KeyName) (KeyName, error) {
	stored, err := s.tokens().List(ctx)
	if err != nil {
		return KeyName{}, err
	}
	name := strings.TrimSpace(in.Name)
	var names []string
	for _, t := range stored {
		if t.Name != name {
			names = append(names, t.Name)
			continue
		}
		team, err := s.teamOf(ctx, t)
		if err != nil {
			return KeyName{}, err
		}
		return KeyName{name}, s.tokens().Revoke(ctx, t, team, p.actor())
	}
	return KeyName{}, errNoneNamed(keys.KindToken, name, names)
}

// tokenPrincipal returns the principal of a token that was looked up with this result.
func (s *Service) tokenPrincipal(ctx context.Context, t tokens.Token, err error) (Principal, error) {
	if errors.Is(err, tokens.ErrNotFound) {
		return Principal{}, Errorf(Unauthenticated, "this token is unknown, was revoked, or has expired")
	}
	if err != nil {
		return Principal{}, err
	}
	p := Principal{role: Role(t.Role), tokenName: t.Name, tokenHash: t.Hash, team: t.Team}
	team, err := s.teamOf(ctx, t)
	switch {
	case err != nil:
		return Principal{}, err
	case team == nil:
		return p, nil
	case team.Revoked():
		return Principal{}, Errorf(Unauthenticated, "this token's team was deleted")
	}
	p.teamName = team.Name
	return p, nil
}
