package connect

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/suggest"
	"github.com/finis/finis/internal/config"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/catalog"
)

// chooseModel leaves a tool to its own default if the gateway has its maker's models.
func (d *draft) chooseModel(t tool) error {
	models := d.request.Models
	d.Model = strings.TrimSpace(d.request.Model)
	if d.Model == "" {
		isMakers := func(l route.Listing) bool {
			preset, _ := catalog.FindPreset(l.Routes[0].Provider)
			return preset.Name != "" && preset.Name == t.maker && !configured(l)
		}
		if slices.ContainsFunc(models, isMakers) {
			return nil
		}
		d.Model = starter(models)
		if d.Model == "" {
			return errors.New("name a model with --model, as PROVIDER/MODEL or as `finis models` lists it")
		}
	}
	var names []string
	for _, l := range models {
		r := l.Routes[0]
		names = append(names, l.Name)
		if l.Name == d.Model || !configured(l) && r.Model.Name == d.Model {
			d.gateway.Dialect, d.gateway.Model = r.Dialect, r.Model
			return nil
		}
	}
	for _, name := range names {
		if _, fits := route.Match(name, d.Model); fits {
			d.gateway.Model.Name = d.Model
			return nil
		}
	}
	if !strings.Contains(d.Model, "/") {
		return fmt.Errorf("the gateway lists no model %.60q%s", d.Model, suggest.Hint(d.Model, names))
	}
	d.gateway.Model.Name = d.Model
	d.warn("The gateway does not list %s. It works if the part before the slash is a provider that has the model.",
		d.Model)
	return nil
}

func configured(l route.Listing) bool {
	return l.Name != l.Routes[0].Provider+"/"+l.Routes[0].Model.Name
}

// starter is the first listed model that the configuration names, or else a provider's cheap one.
func starter(models []route.Listing) string {
	for _, l := range models {
		if route.IsPattern(l.Name) {
			continue
		}
		r := l.Routes[0]
		if preset, _ := catalog.FindPreset(r.Provider); configured(l) || r.Model.Name == preset.Starter ||
			r.Provider == config.SimProvider && r.Model.Name == string(end.EndTurn) {
			return l.Name
		}
	}
	return ""
}
