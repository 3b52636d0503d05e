package control

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/finis/finis/internal/billing/keys"
)

// An AuditQuery asks for one page of the log of changes.
type AuditQuery struct {
	Team   string `json:"team,omitzero" jsonschema:"Only changes to this team and what is under it."`
	Limit  int    `json:"limit,omitzero" jsonschema:"At most 10000. The default is 20."`
	Before int64  `json:"before,omitzero" jsonschema:"The seq of the last change of the page before."`
}

var Audit = declare(Op[AuditQuery, []keys.Change]{
	name:    "audit",
	summary: "List who changed which key, team or token, newest first.",
	access:  viewers,
	run:     (*Service).audit,
})

func (s *Service) audit(ctx context.Context, p Principal, in AuditQuery) ([]keys.Change, error) {
	if in.Limit < 0 || in.Limit > MaxPage {
		return nil, Errorf(Invalid, "limit must be from 1 to %d", MaxPage)
	}
	within, err := s.teamOrOwn(ctx, p, in.Team)
	if err != nil {
		return nil, err
	}
	changes, err := s.Keys.Changes(ctx, within, in.Before, cmp.Or(in.Limit, DefaultPage))
	if err != nil || p.team == 0 {
		return changes, err
	}
	teams, err := p.visible(s.Keys.Teams(ctx))
	for i, change := range changes {
		if change.Kind != keys.KindToken {
			changes[i].Detail = hideOtherTeams(change.Detail, teams)
		}
	}
	return changes, err
}

// hideOtherTeams takes from a change's detail the name of any team but those given.
// Where a detail names teams, it begins with them: "team from ops to pay; rpm from 5 to 9".
func hideOtherTeams(detail string, teams []*keys.Account) string {
	named, ok := strings.CutPrefix(detail, "team ")
	if !ok {
		return detail
	}
	named, rest, hasRest := strings.Cut(named, "; ")
	names := strings.Split(strings.TrimPrefix(named, "from "), " to ")
	for _, name := range names {
		isNamed := func(team *keys.Account) bool { return team.Name == name }
		if name != "none" && !slices.ContainsFunc(teams, isNamed) {
			if hasRest {
				return "team changed; " + rest
			}
			return "team changed"
		}
	}
	return detail
}
