package route

import (
	"encoding/json"
	"reflect"
	"testing"
)

func TestParamsFillOnlyGaps(t *testing.T) {
	for name, c := range map[string]struct{ defaults, body, want string }{
		"missing":        {`{"a":1,"b":2}`, ` { } `, `{"a":1,"b":2}`},
		"given":          {`{"a":1,"b":2}`, `{"a":0}`, `{"a":0,"b":2}`},
		"null":           {`{"a":1}`, `{"a": null }`, `{"a":1}`},
		"escaped name":   {`{"a":1}`, `{"\u0061":2}`, `{"a":2}`},
		"nested":         {`{"r":{"effort":"high"}}`, `{"r":{"summary":"auto"}}`, `{"r":{"effort":"high","summary":"auto"}}`},
		"typed":          {`{"t":{"type":"on","budget":9}}`, `{"t":{"type":"off"}}`, `{"t":{"type":"off"}}`},
		"list":           {`{"stop":["a"]}`, `{"stop":["b"]}`, `{"stop":["b"]}`},
		"other spelling": {`{"aB":{"thinkingLevel":"low"}}`, `{"a_b":{"thinking_budget":5}}`, `{"a_b":{"thinking_budget":5}}`},
	} {
		t.Run(name, func(t *testing.T) {
			patch := Params{JSON: []byte(c.defaults)}.Patch([]byte(c.body))
			text := patch.Append(nil)
			var got, want any
			_ = json.Unmarshal([]byte(c.want), &want)
			if err := json.Unmarshal(text, &got); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s: %v", text, err)
			}
		})
	}
}

func FuzzParams(f *testing.F) {
	f.Add(`{"a":null,"b":{"c":{}},"d":[1]}`)
	params := Params{JSON: []byte(`{"a":1,"b":{"c":{"d":2,"e":3}},"d":{"e":4}}`)}
	f.Fuzz(func(t *testing.T, body string) {
		var object map[string]any
		if json.Unmarshal([]byte(body), &object) != nil || object == nil {
			return
		}
		patch := params.Patch([]byte(body))
		if text := patch.Append(nil); !json.Valid(text) {
			t.Errorf("%s became %s", body, text)
		}
	})
}
