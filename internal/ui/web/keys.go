package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/gateway/route"
)

const tableSize = 50

func (d *dashboard) routes(r *request) (*page, error) {
	all, err := do(r, control.ListModels, control.None{})
	find := strings.ToLower(strings.TrimSpace(r.query.Get("find")))
	all = slices.DeleteFunc(all, func(m route.Listing) bool { return !strings.Contains(strings.ToLower(m.Name), find) })
	rank := func(m route.Listing) int {
		if slices.ContainsFunc(m.Routes, func(s route.Status) bool { return !s.CoolingUntil.IsZero() }) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(all, func(a, b route.Listing) int { return cmp.Compare(rank(a), rank(b)) })
	return &page{template: "routes", Section: "routes", Title: "Routes", Data: cut(all, r.part(tableSize))}, err
}

func cut[T any](all []T, p control.Part) control.Page[T] {
	all = all[min(p.Skip, len(all)):]
	return control.Page[T]{Items: all[:min(p.Limit, len(all))], More: len(all) > p.Limit}
}

func (d *dashboard) keys(r *request) (*page, error) {
	keys, err := do(r, control.CallerKeys, r.part(tableSize))
	return &page{template: "keys", Section: "keys", Title: "Keys", Data: keys}, err
}

// createKey answers with the secret, which the script shows once.
func (d *dashboard) createKey(w http.ResponseWriter, r *request) (_ string, err error) {
	in := control.KeySettings{Name: r.field("name"), Period: r.field("period")}
	if in.Budget, err = r.dollars("budget"); err != nil {
		return "", err
	}
	in.Models = strings.Fields(strings.ReplaceAll(r.field("models"), ",", " "))
	key, err := do(r, control.CreateKey, in)
	if err == nil {
		writeText(w, key.Key)
	}
	return "", err
}

func (d *dashboard) revokeKey(_ http.ResponseWriter, r *request) (string, error) {
	_, err := do(r, control.RevokeKey, control.KeyName{Name: r.field("name")})
	return "", err
}
