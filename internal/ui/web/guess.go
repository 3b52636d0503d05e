package web

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/gateway/route"
)

// A guess is another value for one of the filters.
type guess struct{ Label, Filter, Value string }

const maxGuesses = 10

// lookFurther is for a filter that found nothing in data's period. If it has no calls
// at all, it may be a model's name in another spelling, or an agent's title.
// One such guess is taken, and several are offered.
func (d *dashboard) lookFurther(r *request, data *callsData, mayWiden bool) error {
	ever, err := do(r, control.Usage, control.UsageQuery{Filter: r.filter()})
	if err != nil {
		return err
	}
	if !tallyOf(ever).Any() {
		data.Guesses = slices.Concat(guessModels(r), d.guessAgents(r))
		if len(data.Guesses) != 1 {
			data.Guesses = data.Guesses[:min(len(data.Guesses), maxGuesses)]
			return nil
		}
		r.query.Set(data.Guesses[0].Filter, data.Guesses[0].Value)
		data.Guesses = nil
	}
	if !mayWiden {
		return d.sum(r, data)
	}
	for _, data.Period = range periods {
		if err := d.sum(r, data); err != nil || data.Total.Any() {
			return err
		}
	}
	return nil
}

// namesInUse lists the names in a dimension that have calls. A guess can do without, so it has no error.
func namesInUse(r *request, f control.Filter, by usage.Dimension) (names []string) {
	rows, _ := do(r, control.Usage, control.UsageQuery{Filter: f, By: []string{string(by)}})
	for _, row := range rows {
		if name := row.Name(by); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// guessModels knows that the Routes page says acme/large where callers say large, large-20260101 or an alias.
func guessModels(r *request) (guesses []guess) {
	f := r.filter()
	wanted := strings.ToLower(strings.TrimSpace(f.Model))
	if wanted == "" {
		return nil
	}
	f.Model = ""
	models, _ := do(r, control.ListModels, control.None{}) // a token may not, and gets no aliases
	_, bare, _ := strings.Cut(wanted, "/")
	for _, name := range namesInUse(r, f, usage.ByModel) {
		lower := strings.ToLower(name)
		matchesPattern, _ := path.Match(wanted, lower)
		isAlias := func(m route.Listing) bool { return m.Name == name && mentions(m, wanted) }
		if matchesPattern || strings.Contains(lower, cmp.Or(bare, wanted)) || slices.ContainsFunc(models, isAlias) {
			guesses = append(guesses, guess{name, "model", name})
		}
	}
	return guesses
}

// guessAgents knows that the page shows an agent's title, where a record has its id.
func (d *dashboard) guessAgents(r *request) (guesses []guess) {
	f := r.filter()
	wanted := strings.ToLower(strings.TrimSpace(f.Key))
	if wanted == "" || !rightsOf(r).Agents {
		return nil
	}
	if _, err := do(r, control.GetKey, control.KeyName{Name: f.Key}); err == nil {
		return nil // it is a key that has made no call
	}
	f.Key = ""
	agents, _ := do(r, control.ListAgents, control.AgentQuery{All: true})
	used := namesInUse(r, f, usage.ByAgent)
	for _, a := range agents {
		if !slices.Contains(used, a.ID) {
			continue
		}
		if title := d.title(r, a.ID); strings.Contains(strings.ToLower(title), wanted) {
			guesses = append(guesses, guess{title, "key", a.ID})
		}
	}
	return guesses
}
