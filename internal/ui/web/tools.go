package web

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// gist is the part of a tool's input that says most.
func gist(input string) string {
	var in struct {
		Command  string `json:"command"`
		FilePath string `json:"file_path"`
		Pattern  string `json:"pattern"`
		Path     string `json:"path"`
		URL      string `json:"url"`
	}
	_ = json.Unmarshal([]byte(input), &in) // any other input is shown as it is
	return firstLine(cmp.Or(in.Command, in.FilePath, in.Pattern, in.Path, in.URL, input))
}

// An argument is one member of a tool's input.
type argument struct{ Name, Value string }

// arguments lists a JSON object's members in order, with strings unquoted so that a
// script reads as it will run. Any other input is one argument with no name.
func arguments(input string) (list []argument) {
	if !jsontext.Value(input).IsValid() || jsontext.Value(input).Kind() != '{' {
		return []argument{{Value: input}}
	}
	in := jsontext.NewDecoder(strings.NewReader(input))
	for _, err := in.ReadToken(); err == nil && in.PeekKind() == '"'; {
		var a argument
		var v jsontext.Value
		err = cmp.Or(json.UnmarshalDecode(in, &a.Name), json.UnmarshalDecode(in, &v))
		if json.Unmarshal(v, &a.Value) != nil || v.Kind() != '"' {
			a.Value = string(v)
		}
		list = append(list, a)
	}
	return list
}
