package config

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/finis/finis/internal/gateway/route"
)

// Params are fields of a request. Their shape is the provider's to say, so the values are those of any JSON.
type Params map[string]any

// maxParamDepth is far above any provider's own fields, and a schema among them.
const maxParamDepth = 64

func (d *decoder) decodeParams(n *yaml.Node, v reflect.Value, at path) error {
	object, err := d.jsonObject(n, at, 0)
	v.Set(reflect.ValueOf(Params(object)))
	return err
}

func (d *decoder) jsonObject(n *yaml.Node, at path, depth int) (map[string]any, error) {
	members, err := d.members(n, at, strings.TrimSpace, 0)
	if err != nil {
		return nil, err
	}
	object := map[string]any{}
	for _, m := range members {
		d.lines[at.at(m.name)] = m.key.Line
		object[m.name], err = d.jsonValue(m.value, at.at(m.name), depth+1)
		if err != nil {
			return nil, err
		}
	}
	return object, nil
}

// jsonValue reads a value by the type that YAML gives it, since finis cannot know the one that the provider wants.
func (d *decoder) jsonValue(n *yaml.Node, at path, depth int) (any, error) {
	n, err := d.visit(n)
	switch {
	case err != nil:
		return nil, err
	case depth > maxParamDepth:
		return nil, d.errorAt(n.Line, "params are nested more than %d deep", maxParamDepth)
	case n.Kind == yaml.MappingNode:
		return d.jsonObject(n, at, depth)
	case n.Kind == yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			d.lines[at.item(i)] = item.Line
			list[i], err = d.jsonValue(item, at.item(i), depth+1)
			if err != nil {
				return nil, err
			}
		}
		return list, nil
	case !slices.Contains([]string{"!!int", "!!float", "!!bool", "!!null"}, n.ShortTag()):
		return n.Value, nil
	}
	var scalar any
	err = n.Decode(&scalar)
	if number, ok := scalar.(float64); err != nil || ok && (math.IsNaN(number) || math.IsInf(number, 0)) {
		return nil, d.errorf(at, "is not a value that JSON can hold")
	}
	return scalar, nil
}

// callersOwn are the settings that decide what is asked, or the form of the answer that the caller must parse.
var callersOwn = []string{
	"model", "messages", "input", "contents", "prompt", "stream", "streamoptions", "n", "candidatecount",
	"previousresponseid", "conversation", "background",
}

// The objects in which Gemini and Converse have the output ceiling.
const geminiSettings, converseSettings = "generationconfig", "inferenceconfig"

// params returns a route's defaults, with the output ceiling apart from the rest.
func (c *Config) params(at path, written Params) (route.Params, error) {
	var params route.Params
	rest, err := c.takeCeiling(at, written, &params.Ceiling)
	if err != nil || len(rest) == 0 {
		return params, err
	}
	params.JSON, err = json.Marshal(rest)
	return params, err
}

// CheckParams reports whether a route could have these params.
func CheckParams(written Params) error {
	_, err := Default().params(root.at("params"), written)
	return err
}

// takeCeiling returns a copy of object without its output ceiling.
func (c *Config) takeCeiling(at path, object map[string]any, ceiling *int64) (map[string]any, error) {
	rest := map[string]any{}
	settings := map[string]bool{}
	for _, name := range names(object) {
		setting := route.SettingOf(name)
		inner, isObject := object[name].(map[string]any)
		count, _ := object[name].(int)
		switch {
		case settings[setting]:
			return nil, c.errorf(at.at(name), "sets what another field here sets; keep one")
		case slices.Contains(callersOwn, setting):
			return nil, c.errorf(at.at(name), "is the caller's to set, and can have no default")
		case setting == route.SettingOf("max_tokens") && (count <= 0 || count > math.MaxInt32):
			return nil, c.errorf(at.at(name), "must be a whole number above zero")
		case setting == route.SettingOf("max_tokens"):
			*ceiling = int64(count)
		case (setting == geminiSettings || setting == converseSettings) && isObject:
			inner, err := c.takeCeiling(at.at(name), inner, ceiling)
			if err != nil {
				return nil, err
			}
			rest[name] = inner
		default:
			rest[name] = object[name]
		}
		settings[setting] = true
	}
	return rest, nil
}
