package litellm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	routing "github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// A deployment is an entry of model_list, as a route.
type deployment struct {
	// name is what callers use. It is empty for the entry that opens all models to them.
	name  string
	route route
	order int
	// weights holds LiteLLM's weight, rpm and tpm. The first that a model's deployments have shares its calls.
	weights [3]int
}

// deployment reports an entry that cannot be a route as a whole, and any other setting by setting.
func (im *importer) deployment(index int, value any) (deployment, bool) {
	entry := im.section(fmt.Sprintf("model_list[%d]", index), value)
	name := entry.value("model_name")
	if name != "" {
		entry.path += " (" + shown(name) + ")"
	}
	params := entry.child("litellm_params")
	info := entry.child("model_info")
	d, err := im.readDeployment(name, entry, params, info)
	if err != nil {
		im.losses = append(im.losses, fmt.Sprintf("%s: not imported: %v", entry.path, err))
		return d, false
	}
	info.take("id")
	for _, s := range []*section{params, info, entry} {
		s.reportRest()
	}
	return d, true
}

func (im *importer) readDeployment(name string, entry, params, info *section) (deployment, error) {
	d := deployment{name: name}
	if credential := params.text("litellm_credential_name"); credential != "" {
		values, ok := im.credentials[credential]
		if !ok {
			return d, errors.New("its litellm_credential_name is not in credential_list")
		}
		merged := maps.Clone(values)
		maps.Copy(merged, params.values)
		params.values = merged
	}
	written := params.value("model")
	switch {
	case name == "" || written == "":
		return d, errors.New("it needs a model_name and a litellm_params.model")
	case shown(name) != name || shown(written) != written:
		return d, errors.New("its model's name looks like a secret")
	case name == routing.Wildcard && written == routing.Wildcard && !params.has("api_base"):
		im.out.OnlyListedModels = false
		return deployment{}, nil
	case strings.Count(name, routing.Wildcard) > 1:
		return d, errors.New("its model_name has more than one *")
	case strings.Count(written, routing.Wildcard) > strings.Count(name, routing.Wildcard):
		return d, errors.New("its model has a *, and its model_name has none")
	}
	target, err := im.target(written, params, strings.ToLower(info.text("mode")))
	if err != nil {
		return d, err
	}
	d.route.Model = target.model
	d.route.Like = im.like(target, params, info)
	known, _ := im.catalog.Like(target.preset, cmp.Or(d.route.Like, target.model))
	known.Name = target.model
	d.route.ContextWindow = info.count("max_input_tokens")
	d.route.MaxOutputTokens = info.count("max_output_tokens")
	known.MaxOutputTokens = cmp.Or(int64(d.route.MaxOutputTokens), known.MaxOutputTokens)
	d.route.Params = requestDefaults(params, target.dialect, known)
	d.route.Price = price(params, info, known, target)
	d.route.Provider = im.addProvider(target)
	d.order = params.count("order")
	d.weights = [...]int{params.count("weight"), rate("rpm", params, entry), rate("tpm", params, entry)}
	return d, nil
}

// rate reads a limit but leaves it to be reported, since it is carried only as a share.
func rate(name string, places ...*section) int {
	for _, s := range places {
		if n, err := strconv.ParseUint(fmt.Sprint(s.values[name]), 10, 31); err == nil {
			return int(n)
		}
	}
	return 0
}

// like returns base_model, if the catalog knows it.
func (im *importer) like(t target, places ...*section) string {
	for _, s := range places {
		written := s.value("base_model")
		if written == "" {
			continue
		}
		name := written[strings.LastIndex(written, "/")+1:]
		if _, known := im.catalog.Like(t.preset, name); known {
			return name
		}
		s.lose("base_model", "not carried, since the catalog has no %s; give the route a price", shown(name))
	}
	return ""
}

// An amount is dollars, written as a plain number.
type amount money.USD

// MarshalYAML implements [yaml.Marshaler].
func (a amount) MarshalYAML() (any, error) {
	text := strconv.FormatFloat(float64(a)/float64(money.Dollar), 'f', -1, 64)
	return &yaml.Node{Kind: yaml.ScalarNode, Value: text}, nil
}

var priceNames = map[string]string{
	"input_cost_per_token":            "input",
	"output_cost_per_token":           "output",
	"cache_read_input_token_cost":     "cache_read",
	"cache_creation_input_token_cost": "cache_write",
}

// unitPrices returns the prices that are not for tokens, in finis's units.
func unitPrices(places ...*section) map[string]amount {
	prices := map[string]amount{}
	for _, unit := range []struct {
		theirs, ours string
		factor       float64
	}{
		{"input_cost_per_second", "per_minute", 60},
		{"input_cost_per_character", "per_million_characters", 1e6},
		{"input_cost_per_query", "per_query", 1},
		{"output_cost_per_image", "per_image", 1},
	} {
		for _, s := range places {
			if dollars, ok := s.number(unit.theirs); ok && prices[unit.ours] == 0 {
				prices[unit.ours] = amount(math.Round(min(dollars*unit.factor, 1e6) * float64(money.Dollar)))
			}
		}
	}
	return prices
}

// price turns dollars for one token into dollars for a million.
func price(params, info *section, known llm.Model, t target) map[string]amount {
	rates := map[string]amount{}
	for _, s := range []*section{info, params} {
		for _, theirs := range slices.Sorted(maps.Keys(priceNames)) {
			perToken, ok := s.number(theirs)
			if perToken > 1 {
				s.lose(theirs, "not carried, since it cannot be the price of one token")
			} else if ok {
				rates[priceNames[theirs]] = amount(math.Round(perToken * 1e6 * float64(money.Dollar)))
			}
		}
	}
	var units map[string]amount
	if t.byUnit { // for a chat model, a second is one of the call's own time, which finis does not charge for
		units = unitPrices(params, info)
	}
	maps.Copy(rates, units)
	isFree := t.preset.Name == "ollama" && t.provider.APIKeyEnv == "" // as it is to LiteLLM
	if len(rates) == 0 && !isFree {
		return nil
	}
	// finis's price replaces all of the catalog's rates, where LiteLLM's replaces only those that it has.
	rest := map[string]amount{}
	if listed := known.Price; listed != nil && t.preset.Kind != catalog.Local {
		rest = listedRates(listed.Rates, rates)
	} else if isFree || t.inputOnly || len(units) > 0 {
		rest = map[string]amount{"input": 0, "output": 0}
	}
	maps.Copy(rest, rates)
	for _, needed := range []string{"input", "output"} {
		if _, ok := rest[needed]; !ok {
			info.lose(needed+"_cost_per_token", "is missing, so the rest of the price is not carried")
			return nil
		}
	}
	return rest
}

// listedRates returns the catalog's rates. Those of the cache keep their share of a written price
// for input, since without them a cached token would cost as much as any other.
func listedRates(listed llm.Rates, written map[string]amount) map[string]amount {
	rates := map[string]amount{"input": amount(listed.Input), "output": amount(listed.Output)}
	scale := 1.0
	if input, ok := written["input"]; ok && listed.Input > 0 {
		scale = float64(input) / float64(listed.Input)
	}
	for name, rate := range map[string]money.USD{"cache_read": listed.CacheRead, "cache_write": listed.CacheWrite} {
		if rate != listed.Input {
			rates[name] = amount(math.Round(float64(rate) * scale))
		}
	}
	return rates
}
