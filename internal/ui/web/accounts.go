package web

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/format"
)

const tableSize = 50

// A limitsForm is what the form for a key's or a team's limits starts from.
type limitsForm struct {
	Teams []control.Key
	// MayLeave is set if it may be in no team.
	MayLeave bool
	// Values has the text of each of [format.LimitFields].
	Values map[string]string
}

func newLimitsForm(r *request, k control.Key) (limitsForm, error) {
	teams, err := do(r, control.ListTeams, control.None{})
	form := limitsForm{Teams: teams, MayLeave: r.who.Team() == "", Values: map[string]string{
		"team":   k.Team,
		"models": strings.Join(k.Models, ", "),
	}}
	for name, limit := range map[string]int{"rpm": k.RPM, "tpm": k.TPM, "concurrent": k.Concurrent} {
		if limit > 0 {
			form.Values[name] = strconv.Itoa(limit)
		}
	}
	if k.Budget.Limit != nil {
		form.Values["budget"] = k.Budget.Limit.String()
	}
	if k.Period != keys.Life {
		form.Values["period"] = string(k.Period)
	}
	if !k.ExpiresAt.IsZero() {
		form.Values["expires"] = k.ExpiresAt.In(r.now.Location()).Format("2006-01-02 15:04")
	}
	return form, err
}

// limits reads the fields that the viewer changed. The others are left alone,
// so that an old page cannot undo what someone else has set since.
func (r *request) limits() (control.KeyLimits, error) {
	in := control.KeyLimits{Name: r.field("name")}
	for _, field := range format.LimitFields {
		text := r.field(field.Name)
		if text == r.field("was-"+field.Name) {
			continue
		}
		if err := field.Parse(&in, cmp.Or(text, "none"), r.now); err != nil {
			return in, control.Errorf(control.Invalid, "%s: %v", field.Name, err)
		}
	}
	return in, nil
}

// An accountList is the data of the list of keys, or of teams.
type accountList struct {
	// Kind is "key" or "team".
	Kind string
	control.Page[control.Key]
	Form limitsForm
}

// Tighter returns the team above k that has the least left, if that is less than k's own budget suggests.
func (l accountList) Tighter(k control.Key) (tighter *control.Key) {
	if k.Budget.Limit == nil {
		return nil
	}
	least := k.Budget.Left()
	for _, team := range teamsAbove(k, l.Form.Teams) {
		if team.Budget.Limit != nil && team.Budget.Left() < least {
			tighter, least = &team, team.Budget.Left()
		}
	}
	return tighter
}

func keysPage(r *request) (*page, error) {
	team := r.query.Get("team")
	list, err := paged(r, tableSize, func(part control.Part) (control.Page[control.Key], error) {
		return do(r, control.CallerKeys, control.KeyQuery{Part: part, Team: team})
	})
	if err != nil {
		return nil, err
	}
	form, err := newLimitsForm(r, control.Key{Team: team})
	return &page{template: "accounts", Section: "keys", Title: "Keys", Data: accountList{"key", list, form}}, err
}

func teamsPage(r *request) (*page, error) {
	form, err := newLimitsForm(r, control.Key{})
	list := accountList{"team", pageOf(r, tableSize, form.Teams), form}
	return &page{template: "accounts", Section: "keys", Title: "Teams", Data: list}, err
}

// An accountData is the data of one key's page, or one team's.
type accountData struct {
	Kind string
	control.Key
	// Above are the teams whose limits bind it too, nearest first.
	Above     []control.Key
	MayChange bool
	MayDelete bool
	Form      limitsForm
}

func keyPage(r *request) (*page, error) {
	key, err := do(r, control.GetKey, control.KeyName{Name: r.query.Get("name")})
	if err != nil {
		return nil, err
	}
	mayChange := control.SetKey.Available(r.service, r.who) && key.Agent == ""
	return accountPage(r, accountData{Kind: "key", Key: key, MayChange: mayChange})
}

func teamPage(r *request) (*page, error) {
	team, err := do(r, control.GetTeam, control.KeyName{Name: r.query.Get("name")})
	if err != nil {
		return nil, err
	}
	data := accountData{Kind: "team", Key: team, MayChange: r.who.MayChangeTeam(team.Name)}
	if data.MayChange {
		data.MayDelete, err = do(r, control.TeamIsEmpty, control.KeyName{Name: team.Name})
		if err != nil {
			return nil, err
		}
	}
	return accountPage(r, data)
}

// teamsAbove returns the teams that bind k, nearest first. Each team is listed before those
// under it, so one pass backwards finds them all.
func teamsAbove(k control.Key, teams []control.Key) (above []control.Key) {
	next := k.Team
	for _, team := range slices.Backward(teams) {
		if team.Name == next {
			above = append(above, team)
			next = team.Team
		}
	}
	return above
}

func accountPage(r *request, data accountData) (_ *page, err error) {
	data.Form, err = newLimitsForm(r, data.Key)
	data.Above = teamsAbove(data.Key, data.Form.Teams)
	if data.Kind == "team" {
		data.Form.Teams = withoutSubtree(data.Form.Teams, data.Name)
	}
	return &page{template: "account", Section: "keys", Title: data.Name, Data: data}, err
}

// withoutSubtree returns the teams that root could be moved under.
func withoutSubtree(teams []control.Key, root string) (others []control.Key) {
	inside := map[string]bool{root: true}
	for _, team := range teams {
		if inside[team.Name] || inside[team.Team] {
			inside[team.Name] = true
			continue
		}
		others = append(others, team)
	}
	return others
}

func createKey(r *request) (outcome, error) {
	in, err := r.limits()
	if err != nil {
		return outcome{}, err
	}
	key, err := do(r, control.CreateKey, control.KeySettings{Name: in.Name, Limits: in.Limits})
	return outcome{secret: key.Key}, err
}

func createTeam(r *request) (outcome, error) {
	in, err := r.limits()
	if err != nil {
		return outcome{}, err
	}
	team, err := do(r, control.CreateTeam, control.KeySettings{Name: in.Name, Limits: in.Limits})
	return outcome{next: accountPath("team", team.Name)}, err
}

// accountPath has the name in the query, since a name may be ".." or hold a slash.
func accountPath(kind, name string) string {
	return "/" + kind + "s/show?name=" + url.QueryEscape(name)
}

func setKey(r *request) (outcome, error)  { return setLimits(r, "key", control.SetKey) }
func setTeam(r *request) (outcome, error) { return setLimits(r, "team", control.SetTeam) }

func setLimits(r *request, kind string, op *control.Op[control.KeyLimits, control.Key]) (outcome, error) {
	in, err := r.limits()
	if err != nil {
		return outcome{}, err
	}
	changed, err := do(r, op, in)
	return outcome{next: accountPath(kind, changed.Name)}, err
}

func rotateKey(r *request) (outcome, error) {
	grace, err := optional(r, "grace", format.ParseDuration)
	if err != nil {
		return outcome{}, err
	}
	key, err := do(r, control.RotateKey, control.Rotation{Name: r.field("name"), GraceMS: grace.Milliseconds()})
	return outcome{secret: key.Key}, err
}

func revokeKey(r *request) (outcome, error) {
	_, err := do(r, control.RevokeKey, control.KeyName{Name: r.field("name")})
	if r.query.Has("leave") { // the key's own page is gone
		return outcome{next: "/keys"}, err
	}
	return outcome{}, err
}

func deleteTeam(r *request) (outcome, error) {
	_, err := do(r, control.DeleteTeam, control.KeyName{Name: r.field("name")})
	return outcome{next: "/teams"}, err
}
