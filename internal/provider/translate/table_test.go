package translate_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/translate"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/dialects"
	"github.com/finis/finis/llm"
)

var update = flag.Bool("update", false, "rewrite the table in docs/translation.md")

const (
	manual    = "../../../docs/translation.md"
	tableMark = "| feature |"
)

// plain is the request to which a feature is added.
var plain = map[llm.Dialect]string{
	llm.Chat:      `{"model":"m","messages":[{"role":"user","content":"Hi"}]}`,
	llm.Responses: `{"model":"m","input":"Hi"}`,
	llm.Anthropic: `{"model":"m","max_tokens":4000,"messages":[{"role":"user","content":"Hi"}]}`,
	llm.Gemini:    `{"contents":[{"role":"user","parts":[{"text":"Hi"}]}]}`,
}

type feature struct {
	name    string
	samples map[llm.Dialect]string
}

func readFeatures(t *testing.T) (features []feature) {
	text, err := os.ReadFile("testdata/features.txt")
	if err != nil {
		t.Fatal(err)
	}
	macros := map[string]string{}
	for line := range strings.Lines(string(text)) {
		word, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		rest = os.Expand(rest, func(name string) string { return macros["$"+name] })
		switch {
		case word == "", word == "//":
		case word == "#":
			features = append(features, feature{rest, map[llm.Dialect]string{}})
		case word[0] == '$':
			macros[word] = rest
		default:
			features[len(features)-1].samples[llm.Dialect(word)] = rest
		}
	}
	return features
}

var marked = regexp.MustCompile(`«(.*)»`)

// bodies returns a request without a sample's feature, and with it.
func bodies(t *testing.T, caller llm.Dialect, sample string) (without, with map[string]any) {
	if !marked.MatchString(sample) {
		sample = "«" + sample + "»"
	}
	body := func(keep string) (members map[string]any) {
		for _, text := range []string{plain[caller], "{" + marked.ReplaceAllString(sample, keep) + "}"} {
			if err := json.Unmarshal([]byte(text), &members); err != nil {
				t.Fatalf("%s: %v", text, err)
			}
		}
		return members
	}
	return body(""), body("$1")
}

// A crossing is what became of a request on its way to a provider.
type crossing struct {
	sent  []byte
	notes llm.Notes
	err   error
}

// cross takes the gateway's steps.
func cross(caller, provider llm.Dialect, request map[string]any) crossing {
	body, _ := json.Marshal(request) // it came from JSON
	in, err := dialects.Named(caller).Scan(wire.Endpoint{Model: "m"}, body)
	if err != nil {
		return crossing{err: err}
	}
	parsed, err := in.Parse()
	if err != nil {
		return crossing{err: err}
	}
	translate.Unseal(&parsed.Request)
	to := dialects.Named(provider)
	target := &wire.Target{Provider: "acme", Model: &llm.Model{Name: "m", MaxOutputTokens: 8000}, Notes: parsed.Notes}
	if failure := in.Facts().Preflight(target, to.Limits().NeedsCeiling); failure != nil {
		return crossing{err: failure}
	}
	sent, _, err := translate.Request(nil, &parsed.Request, to, target)
	return crossing{sent, target.Notes, err}
}

// verdict says what became of the difference between two requests. It is empty if nothing did.
func verdict(without, with crossing) string {
	noted := func(codes ...llm.NoteCode) bool {
		return slices.ContainsFunc(with.notes, func(n llm.Note) bool {
			return slices.Contains(codes, n.Code) && !slices.Contains(without.notes, n)
		})
	}
	sent := !bytes.Equal(without.sent, with.sent)
	switch {
	case with.err != nil:
		return "**refuse**"
	case noted(llm.Emulated, llm.Renamed, llm.SystemMoved, llm.Clamped):
		return "emulate"
	case noted(llm.Dropped, llm.StateDropped) && sent:
		return "in part"
	case noted(llm.Dropped, llm.StateDropped):
		return "drop"
	case sent:
		return "✓"
	}
	return ""
}

func pairs(yield func(caller, provider llm.Dialect) bool) {
	for _, caller := range llm.Dialects() {
		for _, provider := range llm.Dialects() {
			if caller != provider && !yield(caller, provider) {
				return
			}
		}
	}
}

func cell(t *testing.T, f feature, caller, provider llm.Dialect) string {
	if f.samples[caller] == "" {
		return ""
	}
	a, b := bodies(t, caller, f.samples[caller])
	without, with := cross(caller, provider, a), cross(caller, provider, b)
	refusal, _ := errors.AsType[*wire.Failure](with.err)
	switch word := verdict(without, with); {
	case without.err != nil,
		with.err != nil && (refusal.Ending.Code != end.UnsupportedParameter || refusal.Ending.Param == ""):
		t.Errorf("%s, %s to %s: %v", f.name, caller, provider, cmp.Or(without.err, with.err))
	case word == "":
		t.Errorf("%s, %s to %s: ignored silently", f.name, caller, provider)
	default:
		return word
	}
	return "?"
}

func TestTheManualSaysWhatEachPairDoes(t *testing.T) {
	var table strings.Builder
	table.WriteString(tableMark)
	for caller, provider := range pairs {
		fmt.Fprintf(&table, " %s→%s |", strings.ToUpper(string(caller[:1])), strings.ToUpper(string(provider[:1])))
	}
	table.WriteString("\n|---|" + strings.Repeat(":-:|", 12))
	for _, f := range readFeatures(t) {
		fmt.Fprintf(&table, "\n| %s |", f.name)
		for caller, provider := range pairs {
			fmt.Fprintf(&table, " %s |", cell(t, f, caller, provider))
		}
	}
	have, err := os.ReadFile(manual)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(string(have), tableMark)
	switch want := prose + table.String() + "\n"; {
	case *update:
		if err := os.WriteFile(manual, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	case string(have) != want:
		t.Errorf("%s is out of date: run go test ./internal/provider/translate -update", manual)
	}
}

// objects calls visit with each object in v, and its path.
func objects(v any, path string, visit func(path string, object map[string]any)) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			objects(item, path, visit)
		}
	case map[string]any:
		for name, member := range v {
			objects(member, path+"."+name, visit)
		}
		visit(path, v)
	}
}

func TestNoUnknownMemberIsIgnoredSilently(t *testing.T) {
	reported := map[string]bool{}
	for _, f := range readFeatures(t) {
		for caller, provider := range pairs {
			a, body := bodies(t, caller, f.samples[caller])
			without, before := cross(caller, provider, a), cross(caller, provider, body)
			hosted := strings.HasPrefix(f.name, "A provider's own tool")
			if word := verdict(without, before); word == "drop" || hosted || before.err != nil {
				continue // and all that is inside it
			}
			objects(body, string(caller), func(path string, object map[string]any) {
				object["unheard_of"] = map[string]any{"type": "string"}
				defer delete(object, "unheard_of")
				if where := fmt.Sprintf("%s (type %v)", path, object["type"]); !reported[where] &&
					verdict(before, cross(caller, provider, body)) == "" {
					reported[where] = true
					t.Errorf("%s, to %s: in %s", f.name, provider, where)
				}
			})
		}
	}
}
