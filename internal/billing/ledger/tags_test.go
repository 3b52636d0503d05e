package ledger

import (
	"maps"
	"strings"
	"testing"
)

func TestParseTags(t *testing.T) {
	for name, c := range map[string]struct{ list, want, problem string }{
		"two":                   {list: "project=atlas, env=ci", want: `{"env":"ci","project":"atlas"}`},
		"spaces and capitals":   {list: " Cost.Centre = R&D é ,, ", want: `{"cost.centre":"R&D é"}`},
		"a value with a sign":   {list: `q=a="b"`, want: `{"q":"a=\"b\""}`},
		"the same twice":        {list: "a=1,A=1", want: `{"a":"1"}`},
		"none":                  {list: " "},
		"two values":            {list: "a=1,a=2", problem: "two values"},
		"no sign":               {list: "atlas", problem: "NAME=VALUE"},
		"no value":              {list: "a=", problem: "value of the tag a"},
		"a control character":   {list: "a=\x1b[2J", problem: "printable"},
		"a long value":          {list: "a=" + strings.Repeat("x", MaxTagValue+1), problem: "128 bytes"},
		"a name with a mark":    {list: `a"b=1`, problem: "tag's name"},
		"more than are allowed": {list: "a=1,b=1,c=1,d=1,e=1,f=1,g=1,h=1,i=1,j=1,k=1", problem: "at most 10"},
	} {
		t.Run(name, func(t *testing.T) {
			tags, err := ParseTags(c.list)
			if tags.Encode() != c.want || (err == nil) != (c.problem == "") || err != nil && !strings.Contains(err.Error(), c.problem) {
				t.Errorf("got %s, %v", tags.Encode(), err)
			}
		})
	}
}

func FuzzTags(f *testing.F) {
	f.Add(`project=atlas, env="c\i`)
	f.Fuzz(func(t *testing.T, list string) {
		tags, err := ParseTags(list)
		if err != nil {
			return
		}
		journaled, err := readRecord(appendRecord(nil, &Call{Tags: tags}))
		must(t, err)
		if stored, err := DecodeTags(journaled.Tags.Encode()); err != nil || !maps.Equal(stored, tags) {
			t.Errorf("%q came back as %q, %v", tags, stored, err)
		}
	})
}
