package route

import (
	"strings"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
)

// Params are a route's defaults for the fields of a request, in the route's own dialect.
type Params struct {
	// JSON is an object, or nil. It has no output ceiling, since that shapes the hold and translation too.
	JSON []byte
	// Ceiling is the output ceiling of a request that has none, or zero.
	Ceiling int64
}

// Patch returns the changes that add to body, a valid JSON object, the fields that it lacks or has as null.
func (p Params) Patch(body []byte) jsonx.Patch {
	patch := jsonx.NewPatch(body)
	fill(&patch, body, p.JSON)
	return patch
}

func fill(patch *jsonx.Patch, object, defaults []byte) {
	given := fields(object)
	r := jsonx.Read(defaults)
	for name := range r.Object() {
		value := r.Raw()
		old := given[SettingOf(string(name))]
		switch {
		case old == nil || string(old) == "null":
			patch.Set(object, string(name), old, value)
		case isObject(old) && isObject(value) && jsonx.Member(old, "type") == nil:
			// An object with a type is taken whole: {type: disabled} must not gain another type's budget.
			fill(patch, old, value)
		}
	}
}

func isObject(value []byte) bool {
	r := jsonx.Read(value)
	return r.Kind() == jx.Object
}

func fields(object []byte) map[string][]byte {
	all := map[string][]byte{}
	r := jsonx.Read(object)
	for name := range r.Object() {
		all[SettingOf(string(name))] = r.Raw()
	}
	return all
}

// SettingOf returns one name for all the fields that set the same thing. Gemini
// takes each field in two spellings, and refuses a thinking budget beside a level.
func SettingOf(field string) string {
	switch name := strings.ToLower(strings.ReplaceAll(field, "_", "")); name {
	case "thinkinglevel":
		return "thinkingbudget"
	case "maxcompletiontokens", "maxoutputtokens":
		return "maxtokens"
	default:
		return name
	}
}
