package config

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"

	"github.com/finis/finis/internal/base/textfile"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

type env map[string]string

var fullEnv = env{"ACME_API_KEY": " made-up\r\n", "HOOK_SECRET": "s", "ACME_TEAM": "core"}

func resolve(text string, e env) (*Config, Resolved, error) {
	c, err := Parse("f.yaml", strings.NewReader(text))
	if err != nil {
		return nil, Resolved{}, err
	}
	spec, err := c.Resolve(func(name string) string { return e[name] }, catalog.Builtin())
	return c, spec, err
}

func read(t testing.TB, file string) string {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestFullFile(t *testing.T) {
	c, spec, err := resolve(read(t, "testdata/full.yaml"), fullEnv)
	if err != nil {
		t.Fatal(err)
	}
	if p := spec.Providers[0]; p.Key != "made-up" || p.Header.Get("X-Team") != "core" || p.Timeouts.Buffered != 10*time.Minute ||
		c.Limits.MaxBody != 8<<20 || spec.Attempts != 2 {
		t.Errorf("got %+v from %+v", p, c.File)
	}
	const d = money.Dollar
	want := route.Entry{Provider: "acme", OwnCeiling: true, Weight: 3, Model: llm.Model{
		Name: "acme-small", ContextWindow: 128000, MaxOutputTokens: 4000, MaxStopSequences: new(int64(5)),
		Price: &llm.Price{
			Rates: llm.Rates{Input: 2 * d, Output: 10 * d, CacheRead: d / 5, CacheWrite: 2 * d, CacheWriteLong: 4 * d},
			Long: []llm.LongRates{{Above: 100000, Rates: llm.Rates{
				Input: 4 * d, Output: 15 * d, CacheRead: 4 * d, CacheWrite: 4 * d, CacheWriteLong: 8 * d,
			}}},
			Search: money.Cent, TierPercent: map[string]int64{"fast": 200, "priority": 200, "ultrafast": 600},
		},
	}}
	if diff := cmp.Diff(want, spec.Models["fast"][0]); diff != "" {
		t.Error(diff)
	}
	if e := spec.Models["fast"][1]; e.OwnCeiling || e.Model.MaxOutputTokens != 128000 || e.Model.Price.Input != 5*d ||
		e.Model.MaxStopSequences != nil || e.Model.Traits.FixedSampling || len(e.Model.Traits.Efforts) != 2 {
		t.Errorf("the catalog's model became %+v", e)
	}
}

func TestAsPeopleWriteIt(t *testing.T) {
	clean := read(t, "testdata/full.yaml")
	want, _, _ := resolve(clean, fullEnv)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"CRLF":            replace("\n", "\r\n"),
		"BOM":             "\ufeff" + clean,
		"UTF-16":          utf16,
		"Latin-1 comment": "# caf\xe9\n" + clean,
		"trailing spaces": replace("\n", " \t\n", "acme-small", `"acme-small "`),
		"no-break spaces": replace(" ", "\u00a0"),
		"tab after colon": replace(": ", ":\t"),
		"numbers":         replace("128000", `"128000"`, "4000", "4_000", "input: 2", "input: $2.00", "8MiB", "8 mib", "true", `"Yes"`),
		"letter case":     replace("dialect: chat", "Dialect: Chat", "base_url: http", "BASE-URL: HTTP", "10s", "10S"),
		"variable":        replace("ACME_API_KEY", "${ACME_API_KEY}", "127.0.0.1:9000", "9000"),
		"markers":         "---\n" + clean + "---\n",
		"merge":           replace("- provider: acme\n        model: gpt", "- <<: {provider: acme, model: other}\n        model: gpt"),
	} {
		got, _, err := resolve(text, fullEnv)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(want.File, got.File); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

const acme = "providers:\n  acme:\n    dialect: chat\n    base_url: http://h\n"

func TestErrors(t *testing.T) {
	routes := acme + "models:\n  m:\n    routes:\n    - provider: acme\n"
	for text, want := range map[string]string{
		"lisen: 1":                  `1: unknown setting "lisen"; did you mean listen?`,
		"- a":                       "1: the file must hold settings",
		"listen: 1\nListen: 2":      `2: "listen" is given twice; the first is on line 1`,
		"listen: 1\n---\ndrain: 1s": "2: a second document",
		"```yaml\ndrain: 1s\n```":   "1: a Markdown fence",
		"drain: 1s\n```":            "2: a Markdown fence",
		"retry:\n\tattempts: 1":     "2: indented with a tab",
		"drain: 30":                 "1: drain must be a duration with its unit",
		"database:":                 "1: database has no value",
		"hosts: [a.example, 'https://b.example']":    "1: hosts.2 must be a name alone",
		"hosts: a.example, b.example":                "1: hosts.1 must be a name alone",
		"tls: {cert: a}":                             "1: tls needs key",
		"retry: &a {<<: *a}":                         "1: ",
		"providers: {a: {dialect: antropic}}":        "did you mean anthropic?",
		"providers: {a: {preset: olama}}":            "did you mean ollama?",
		"providers: {groq: {}}":                      "set GROQ_API_KEY",
		"providers: {ollama: {}, Ollama: {}}":        "is given twice",
		"providers: {a/b: {preset: vllm}}":           "needs a name of letters",
		"providers: {google: {dialect: chat}}":       "give a base_url",
		"models: {m: {routes: {provider: openai}}}":  "needs OPENAI_API_KEY to be set",
		acme + "    api_key_env: ACME_KEY":           "5: providers.acme.api_key_env names ACME_KEY, which is not set",
		acme + "    api_key: x":                      "did you mean api_key_env?",
		acme + "    headers: {a: '${B}'}":            "5: providers.acme.headers.a names B, which is not set",
		routes + "    - provider: acne":              `9: models.m.routes.2.provider names "acne", which is not a provider; did you mean acme?`,
		routes + "      price: {input: 1}":           "9: models.m.routes.1.price needs output",
		routes + "      price: {input: 1,5}":         `unknown setting "5"`,
		routes + "      context_window: 128,000":     "9: models.m.routes.1.context_window must be a whole number",
		"agents: {a: {protocol: acp, command: a b}}": "must be a list",
		"hooks: [{on: turn_ended}]":                  "hooks.1 needs either a command or a url",
		"#" + strings.Repeat("x", textfile.MaxBytes): "larger than 4 MiB",
	} {
		if _, _, err := resolve(text, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestDoubts(t *testing.T) {
	for figures, want := range map[string]string{
		"max_output_tokens: 9, price: {input: 0.02, output: 0.04}":   "",
		"price: {input: 0, output: 0}":                               "",
		"max_output_tokens: 9, price: {input: 0.000002, output: 10}": "A price of acme/m looks like that of one token",
		"max_output_tokens: 9":                                       "There is no price for acme/m",
		"price: {input: 2, output: 10}":                              "There is no max_output_tokens for acme/m",
	} {
		_, spec, err := resolve(acme+"models: {m: {routes: {provider: acme, "+figures+"}}}", nil)
		if got := strings.Join(Doubts(spec.Models), " "); err != nil || !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, %v", figures, got, err)
		}
	}
}

func TestAliasBomb(t *testing.T) {
	text := "models:\n  a0: &a0 {routes: {provider: sim}}\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("  a%d: &a%[1]d {<<: [%s]}\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	if _, _, err := resolve(text, nil); err == nil || !strings.Contains(err.Error(), "alias") {
		t.Errorf("got %v", err)
	}
}

// Each word of the file in turn is replaced by a secret.
func TestSecretIsNeverEchoed(t *testing.T) {
	clean := read(t, "testdata/full.yaml")
	for _, secret := range []string{"sk-canary", "gsk_canary", "Zx81canaryQ0pLm3Tt7Yy2Rr9Ee4Ww6Q", "*canary", "postgres://u:canary@h"} {
		for _, at := range regexp.MustCompile(`[^\s:,{}\[\]]+`).FindAllStringIndex(clean, -1) {
			_, _, err := resolve(clean[:at[0]]+secret+clean[at[1]:], fullEnv)
			if err != nil && strings.Contains(err.Error(), "canary") {
				t.Error(err)
			}
		}
	}
}

func TestProvidersFromTheEnvironment(t *testing.T) {
	for _, c := range []struct {
		file string
		env  env
		want string
	}{
		{"", nil, ""},
		{"", env{"OPENAI_API_KEY": "k\n"}, "openai responses https://api.openai.com/v1 k;openai-chat chat https://api.openai.com/v1 k;"},
		{"", env{"ANTHROPIC_API_KEY": "k", "ANTHROPIC_BASE_URL": "http://h"}, "anthropic anthropic http://h k;"},
		{"", env{"ANTHROPIC_API_KEY": keys.Prefix + "x"}, ""},
		{"", env{"ANTHROPIC_API_KEY": "k", "ANTHROPIC_BASE_URL": "http://localhost:7878"}, "anthropic anthropic https://api.anthropic.com k;"},
		{"", env{"GROQ_API_KEY": "a\nb"}, "GROQ_API_KEY holds more than one line, or a control character"},
		{"", env{"GROQ_API_KEY": `"k"`}, "GROQ_API_KEY begins with a quotation mark, which some env files keep; take the marks out"},
		{"", env{"GROQ_API_KEY": "k\u200b"}, "GROQ_API_KEY holds a character that is not ASCII, and may be invisible; copy it again"},
		{"", env{"AZURE_OPENAI_API_KEY": "k", "XAI_API_KEY": "k"}, "xai chat https://api.x.ai/v1 k;AZURE_OPENAI_ENDPOINT is not set"},
		{
			"models: {m: {routes: {provider: azure}}}", env{"AZURE_OPENAI_API_KEY": "k"},
			"f.yaml:1: models.m.routes.1.provider names azure, which cannot be used: AZURE_OPENAI_ENDPOINT is not set",
		},
		{acme, env{"XAI_API_KEY": "k"}, "acme chat http://h ;xai chat https://api.x.ai/v1 k;"},
		{"providers: {az: {preset: azure, dialect: chat, base_url: 'https://h/'}}", env{"AZURE_OPENAI_API_KEY": "k"}, "az chat https://h/openai/v1 k;"},
		{"providers: {corp: {preset: xai, base_url: 'http://h'}}", env{"XAI_API_KEY": "k"}, "corp chat http://h k;"},
		{
			"providers: {xai: {base_url: 'http://h'}}", env{"XAI_API_KEY": "k"},
			"f.yaml:1: providers.xai has its own base_url; to send XAI_API_KEY there, add api_key_env: XAI_API_KEY, or else rename the provider",
		},
	} {
		_, spec, err := resolve(c.file, c.env)
		got := ""
		for _, p := range spec.Providers {
			got += fmt.Sprintf("%s %s %s %s;", p.Name, p.Dialect, p.BaseURL, p.Key)
		}
		for _, cause := range spec.LeftOut {
			got += cause.Error()
		}
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%q in %v:\n got %s\nwant %s", c.file, c.env, got, c.want)
		}
	}
}

func TestSchema(t *testing.T) {
	text, err := Schema()
	if err != nil {
		t.Fatal(err)
	}
	if string(text) != read(t, "../../docs/finis.schema.json") {
		t.Error("out of date; run: go run ./cmd/finis config schema > docs/finis.schema.json")
	}
	var schema jsonschema.Schema
	if err := schema.UnmarshalJSON(text); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	for text, valid := range map[string]bool{read(t, "testdata/full.yaml"): true, "lisen: 1": false, "hooks: [{on: x}]": false} {
		var doc any
		if err := yaml.Load([]byte(text), &doc); err != nil {
			t.Fatal(err)
		}
		if err := resolved.Validate(doc); (err == nil) != valid {
			t.Errorf("%.40q: %v", text, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(read(f, "testdata/full.yaml"))
	f.Add("models: {a*: {routes: {provider: sim, model: b*, like: gpt-5, params: {a: [1, {b: ~}], max_tokens: 5}}}}")
	f.Add("models: {a: &a {routes: {provider: sim}}, b: {<<: [*a]}}")
	f.Fuzz(func(t *testing.T, text string) {
		if _, _, err := resolve(text, fullEnv); err != nil && (!printable(err.Error()) || !strings.HasPrefix(err.Error(), "f.yaml:")) {
			t.Fatalf("not one line with a place: %q", err)
		}
	})
}

func TestExamplesInTheDocs(t *testing.T) {
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(read(t, "../../docs/config.md")+read(t, "../../docs/litellm.md"), -1)
	for _, example := range examples {
		if _, _, err := resolve(example[1], fullEnv); err != nil {
			t.Errorf("%v, in:\n%s", err, example[1])
		}
	}
	if len(examples) == 0 {
		t.Error("no examples")
	}
}
