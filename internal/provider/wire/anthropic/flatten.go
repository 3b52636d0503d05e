package anthropic

import (
	"bytes"
	"strings"

	"github.com/finis/finis/internal/provider/jsonx"
)

// maxMerged bounds the alternatives of one rule whose properties the root gains. The rest are only in the description.
const maxMerged = 256

// flattenRoot rewrites a tool's schema that has alternatives at its root, which the API rejects. The root gains the
// properties of every alternative, and the rule itself moves into the description, where the model still reads it.
func flattenRoot(schema []byte) (flat []byte, changed bool) {
	if !bytes.Contains(schema, []byte(`Of"`)) { // spares most schemas the splitting
		return schema, false
	}
	root := jsonx.Split(schema)
	properties := jsonx.Split(root.Get("properties"))
	description := root.Text("description")
	merged := map[string]bool{} // a short reference to a long definition may be there many times
	for _, keyword := range [...]string{"anyOf", "oneOf", "allOf"} {
		rule := root.Get(keyword)
		if !root.Delete(keyword) {
			continue
		}
		changed = true
		description += "\n\n{" + keyword + ": " + string(rule) + "}"
		branches := jsonx.Elements(rule)
		for _, branch := range branches[:min(len(branches), maxMerged)] {
			its := resolve(root, jsonx.Split(branch)).Get("properties")
			if !merged[string(its)] {
				merged[string(its)] = true
				addProperties(&properties, jsonx.Split(its))
			}
		}
	}
	if !changed {
		return schema, false
	}
	root.Set("properties", properties.JSON())
	root.SetText("description", strings.TrimSpace(description))
	return root.JSON(), true
}

// resolve follows a reference to one of the root's definitions.
func resolve(root, branch jsonx.Fields) jsonx.Fields {
	list, name, found := strings.Cut(strings.TrimPrefix(branch.Text("$ref"), "#/"), "/")
	if !found {
		return branch
	}
	return jsonx.Split(jsonx.Split(root.Get(list)).Get(name))
}

// addProperties lets a property that two alternatives define differently be either.
func addProperties(properties *jsonx.Fields, added jsonx.Fields) {
	for _, p := range added {
		value := p.Value
		if earlier := properties.Get(p.Name); earlier != nil && string(earlier) != string(value) {
			value = jsonx.Fields{{Name: "anyOf", Value: jsonx.JoinArray([][]byte{earlier, value})}}.JSON()
		}
		properties.Set(p.Name, value)
	}
}
