package anthropic

import (
	"bytes"
	"strings"

	"github.com/finis/finis/internal/provider/jsonx"
)

// flattenRoot rewrites a tool's schema that has alternatives at its root, which the API rejects. The root gains the
// properties of every alternative, and the rule itself moves into the description, where the model still reads it.
func flattenRoot(schema []byte) (flat []byte, changed bool) {
	if !bytes.Contains(schema, []byte(`Of"`)) { // spares most schemas the splitting
		return schema, false
	}
	root := jsonx.Split(schema)
	properties := jsonx.Split(root.Get("properties"))
	description := root.Text("description")
	for _, keyword := range [...]string{"anyOf", "oneOf", "allOf"} {
		rule := root.Get(keyword)
		if !root.Delete(keyword) {
			continue
		}
		changed = true
		description += "\n\n{" + keyword + ": " + string(rule) + "}"
		for _, branch := range jsonx.Elements(rule) {
			addProperties(&properties, resolve(root, jsonx.Split(branch)))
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
func addProperties(properties *jsonx.Fields, branch jsonx.Fields) {
	for _, p := range jsonx.Split(branch.Get("properties")) {
		value := p.Value
		if earlier := properties.Get(p.Name); earlier != nil && string(earlier) != string(value) {
			value = jsonx.Fields{{Name: "anyOf", Value: jsonx.JoinArray([][]byte{earlier, value})}}.JSON()
		}
		properties.Set(p.Name, value)
	}
}
