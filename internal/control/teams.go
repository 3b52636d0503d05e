package control

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/finis/finis/internal/billing/keys"
)

var CreateTeam = declare(Op[KeySettings, Key]{
	name:    "createTeam",
	summary: "Make a team, whose limits bind every key under it.",
	access:  admins,
	run:     (*Service).createTeam,
})

func (s *Service) createTeam(ctx context.Context, p Principal, in KeySettings) (Key, error) {
	account, err := s.newAccount(ctx, p, in)
	if err != nil {
		return Key{}, err
	}
	if strings.EqualFold(account.Name, "none") {
		return Key{}, Errorf(Invalid, "a team cannot be named none, since `--team none` takes a key out of its team")
	}
	team, err := s.Keys.As(p.actor()).CreateTeam(ctx, account)
	if err != nil {
		return Key{}, accountError(keys.KindTeam, account.Name, err)
	}
	return s.describeOne(ctx, p, team)
}

// MayChangeTeam reports whether p may change or delete a team that it sees.
// A team's own token may not, or its lead could lift the limits that bind them.
func (p Principal) MayChangeTeam(name string) bool {
	return admins.check(p) == nil && (p.team == 0 || name != p.teamName)
}

func (s *Service) findTeamToChange(ctx context.Context, p Principal, name string) (*keys.Account, error) {
	team, err := s.findTeam(ctx, p, name)
	if err == nil && !p.MayChangeTeam(team.Name) {
		return nil, Errorf(Forbidden,
			"this token manages what is under the team %q, and not that team itself", team.Name)
	}
	return team, err
}

var SetTeam = declare(Op[KeyLimits, Key]{
	name:    "setTeam",
	summary: "Change a team's limits, or move it.",
	access:  admins,
	run:     (*Service).setTeam,
})

func (s *Service) setTeam(ctx context.Context, p Principal, in KeyLimits) (Key, error) {
	team, err := s.findTeamToChange(ctx, p, in.Name)
	if err != nil {
		return Key{}, err
	}
	return s.changeAccount(ctx, p, team, in, s.Keys.As(p.actor()).SetTeam)
}

var DeleteTeam = declare(Op[KeyName, KeyName]{
	name:    "deleteTeam",
	summary: "Delete an empty team, with its tokens. Its records stay.",
	access:  admins,
	run:     (*Service).deleteTeam,
})

func (s *Service) deleteTeam(ctx context.Context, p Principal, in KeyName) (KeyName, error) {
	team, err := s.findTeamToChange(ctx, p, in.Name)
	if err != nil {
		return KeyName{}, err
	}
	err = s.Keys.As(p.actor()).DeleteTeam(ctx, team.Name)
	if errors.Is(err, keys.ErrNotEmpty) {
		return KeyName{}, Errorf(Conflict, "%v; move or end that first", err)
	}
	if err != nil {
		return KeyName{}, accountError(keys.KindTeam, team.Name, err)
	}
	// Its tokens have stopped working already. This takes them off the list, and frees their names.
	stored, err := s.tokens().List(ctx)
	for _, token := range stored {
		if token.Team == team.ID {
			err = errors.Join(err, s.tokens().Revoke(ctx, token, team, p.actor()))
		}
	}
	return KeyName{team.Name}, err
}

var TeamIsEmpty = declare(Op[KeyName, bool]{
	name:    "teamIsEmpty",
	summary: "Tell whether a team has nothing under it, and so can be deleted.",
	access:  admins,
	run:     (*Service).teamIsEmpty,
})

func (s *Service) teamIsEmpty(ctx context.Context, p Principal, in KeyName) (bool, error) {
	team, err := s.findTeamToChange(ctx, p, in.Name)
	if err != nil {
		return false, err
	}
	err = s.Keys.CheckEmpty(ctx, team)
	if errors.Is(err, keys.ErrNotEmpty) {
		return false, nil
	}
	return err == nil, err
}

var GetTeam = declare(Op[KeyName, Key]{
	name:    "getTeam",
	summary: "Read a team, with its budget.",
	access:  viewers,
	run:     (*Service).getTeam,
})

func (s *Service) getTeam(ctx context.Context, p Principal, in KeyName) (Key, error) {
	team, err := s.findTeam(ctx, p, in.Name)
	if err != nil {
		return Key{}, err
	}
	return s.describeOne(ctx, p, team)
}

var ListTeams = declare(Op[None, []Key]{
	name:    "listTeams",
	summary: "List the teams with their budgets, each before those under it.",
	access:  viewers,
	run:     (*Service).listTeams,
})

func (s *Service) listTeams(ctx context.Context, p Principal, _ None) ([]Key, error) {
	teams, err := p.visible(s.Keys.Teams(ctx))
	if err != nil {
		return nil, err
	}
	slices.SortFunc(teams, func(a, b *keys.Account) int { return slices.Compare(lineage(a), lineage(b)) })
	return s.describe(ctx, p, teams...)
}

// lineage names a team and those above it, outermost first.
func lineage(team *keys.Account) []string {
	if team == nil {
		return nil
	}
	return append(lineage(team.Team()), team.Name)
}
