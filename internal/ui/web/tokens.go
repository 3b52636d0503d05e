package web

import (
	"strconv"
	"time"

	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/format"
)

type tokensData struct {
	control.Page[control.Token]
	Teams []control.Key
}

func tokensPage(r *request) (*page, error) {
	all, err := do(r, control.ListTokens, control.None{})
	if err != nil {
		return nil, err
	}
	teams, err := do(r, control.ListTeams, control.None{})
	data := tokensData{pageOf(r, tableSize, all), teams}
	return &page{template: "tokens", Section: "keys", Title: "Tokens", Data: data}, err
}

func createToken(r *request) (outcome, error) {
	expiry, err := optional(r, "expires", func(text string) (time.Time, error) {
		return format.ParseExpiry(text, r.now)
	})
	if err != nil {
		return outcome{}, err
	}
	token, err := do(r, control.CreateToken, control.TokenSettings{
		Name: r.field("name"), Role: control.Role(r.field("role")), Team: r.field("team"), ExpiresAt: expiry,
	})
	return outcome{secret: token.Token}, err
}

func revokeToken(r *request) (outcome, error) {
	_, err := do(r, control.RevokeToken, control.KeyName{Name: r.field("name")})
	return outcome{}, err
}

type auditData struct {
	Changes []keys.Change
	// Older is the query's before for the next page, if there is one.
	Older string
}

func auditPage(r *request) (*page, error) {
	q := control.AuditQuery{Team: r.query.Get("team"), Before: r.number("before"), Limit: tableSize + 1}
	changes, err := do(r, control.Audit, q)
	data := auditData{Changes: changes}
	if len(changes) > tableSize {
		data.Changes = changes[:tableSize]
		data.Older = strconv.FormatInt(changes[tableSize-1].Seq, 10)
	}
	return &page{template: "audit", Section: "keys", Title: "Changes", Data: data}, err
}
