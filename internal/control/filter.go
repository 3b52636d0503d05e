package control

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/suggest"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
)

// A Filter chooses calls. Its zero fields choose all.
type Filter struct {
	Reason   string    `json:"reason,omitzero" jsonschema:"A reason, or a group of reasons."`
	Group    string    `json:"group,omitzero"`
	Key      string    `json:"key,omitzero" jsonschema:"A key's name."`
	Model    string    `json:"model,omitzero" jsonschema:"The name that the caller used."`
	Team     string    `json:"team,omitzero" jsonschema:"Calls that counted against this team, or one under it."`
	Provider string    `json:"provider,omitzero" jsonschema:"Calls with an attempt at this provider. Sums have only that provider's share."`
	User     string    `json:"user,omitzero"`
	Session  string    `json:"session,omitzero"`
	Tags     []string  `json:"tag,omitempty" jsonschema:"NAME=VALUE. A call must have them all."`
	Since    time.Time `json:"since,omitzero" jsonschema:"Calls that started at or after this RFC 3339 time."`
	Until    time.Time `json:"until,omitzero" jsonschema:"Calls that started before this RFC 3339 time."`
}

// resolveFilter is the only way to a filter of the reader's, so that a team's token reads only its team's calls.
func (s *Service) resolveFilter(ctx context.Context, p Principal, f Filter) (usage.Filter, error) {
	reason, group, endingErr := f.ending()
	to := usage.Filter{
		Reason:   reason,
		Group:    group,
		Key:      strings.TrimSpace(f.Key),
		Model:    strings.TrimSpace(f.Model),
		Team:     strings.TrimSpace(f.Team),
		Within:   p.team,
		Provider: strings.TrimSpace(f.Provider),
		User:     strings.TrimSpace(f.User),
		Session:  strings.TrimSpace(f.Session),
		Since:    f.Since,
		Until:    f.Until,
	}
	if endingErr != nil {
		return to, endingErr
	}
	if !f.Until.IsZero() && !f.Since.Before(f.Until) {
		return to, Errorf(Invalid, "since must be before until")
	}
	tags, err := ledger.ParseTags(f.Tags...)
	if err != nil {
		return to, Errorf(Invalid, "%v", err)
	}
	to.Tags = tags
	// Others may name a team that was deleted. A team's token must not learn the names above its own by trying them.
	if p.team != 0 && to.Team != "" {
		_, err = s.findTeam(ctx, p, to.Team)
	}
	return to, err
}

// ending reads Reason, which may also name a group, and Group.
func (f Filter) ending() (reason end.Reason, group end.Group, err error) {
	if f.Group != "" {
		group, err = oneOf("group", f.Group, end.Groups())
	}
	if err != nil || f.Reason == "" {
		return "", group, err
	}
	if named, err := oneOf("group", f.Reason, end.Groups()); err == nil && f.Group == "" {
		return "", named, nil
	}
	reason, err = oneOf("reason", f.Reason, end.Reasons())
	return reason, group, err
}

// oneOf returns the choice that word spells, in any letter case.
func oneOf[S ~string](what, word string, choices []S) (S, error) {
	folded := S(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(word)), "-", "_"))
	if !slices.Contains(choices, folded) {
		return "", Errorf(Invalid, "unknown %s %.40q%s", what, word, suggest.Hint(word, choices))
	}
	return folded, nil
}
