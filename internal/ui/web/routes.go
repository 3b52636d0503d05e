package web

import (
	"slices"
	"strings"

	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/gateway/route"
)

func routesPage(r *request) (*page, error) {
	all, err := do(r, control.ListModels, control.None{})
	find := strings.ToLower(strings.TrimSpace(r.query.Get("find")))
	var failing, ready []route.Listing
	for _, model := range all {
		switch {
		case !mentions(model, find):
		case slices.ContainsFunc(model.Routes, func(s route.Status) bool { return s.Last.Reason != "" }):
			failing = append(failing, model)
		default:
			ready = append(ready, model)
		}
	}
	shown := pageOf(r, tableSize, slices.Concat(failing, ready))
	return &page{template: "routes", Section: "routes", Title: "Routes", Data: shown}, err
}

// mentions reports whether lower-case text is in a model's name, or in the provider or the model of one of its routes.
func mentions(model route.Listing, text string) bool {
	names := model.Name
	for _, r := range model.Routes {
		names += "\n" + r.Provider + "/" + r.Model.Name
	}
	return strings.Contains(strings.ToLower(names), text)
}
