package config

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/testenv/tlstest"
	"github.com/finis/finis/llm"
)

func routesOf(t *testing.T, text string, e env) (*route.Table, Resolved) {
	t.Helper()
	_, resolved, err := resolve(text, e)
	if err != nil {
		t.Fatal(err)
	}
	table, err := route.New(resolved.Spec)
	if err != nil {
		t.Fatal(err)
	}
	return table, resolved
}

// reaches names the first route of a model, or nothing.
func reaches(table *route.Table, model string) string {
	if routes := table.Resolve(model, llm.Responses); len(routes) > 0 {
		return routes[0].String()
	}
	return ""
}

var twoKeys = env{"OPENAI_API_KEY": "own", "FINANCE_KEY": "finance"}

func TestAnAliasDoesNotChangeItsModel(t *testing.T) {
	table, _ := routesOf(t, `models:
  cheap: {routes: {provider: openai, model: gpt-5.4, max_output_tokens: 200, price: {input: 0, output: 0}, params: {a: 1}}}
  gpt-5: {routes: {provider: openai, max_output_tokens: 300}}`, twoKeys)
	for _, name := range []string{"gpt-5.4", "openai/gpt-5.4"} {
		if r := table.Resolve(name, llm.Responses)[0]; r.Model.MaxOutputTokens == 200 || r.Model.Price.Free() || r.Params.JSON != nil {
			t.Errorf("%s has the alias's figures: %+v", name, r.Entry)
		}
	}
	if got := table.Resolve("openai/gpt-5", llm.Responses)[0].Model.MaxOutputTokens; got != 300 {
		t.Errorf("an entry under the model's own name gives openai/gpt-5 a ceiling of %d", got)
	}
}

func TestWhoseKeyABareNameUses(t *testing.T) {
	const finance = "finance: {preset: openai, api_key_env: FINANCE_KEY}"
	for name, c := range map[string]struct{ providers, want string }{
		"openai from the file":        {finance + ", openai: {}", "own"},
		"openai from the environment": {finance, "own"},
		"the only account":            {"sales: {preset: openai}", "own"},
		"none is named openai":        {finance + ", sales: {preset: openai}", "ambiguous"},
	} {
		t.Run(name, func(t *testing.T) {
			table, resolved := routesOf(t, "providers: {"+c.providers+"}", twoKeys)
			for _, caller := range llm.Dialects() {
				got := strings.Join(resolved.Warnings, " ")
				for _, r := range table.Resolve("gpt-5.4", caller) {
					got += r.Upstream.Key
				}
				if !strings.Contains(got, c.want) || strings.HasSuffix(got, "finance") {
					t.Errorf("a caller of %s gets %q", caller, got)
				}
			}
		})
	}
}

const patterns = `models:
  "claude-*":       {routes: {provider: openai, model: "global.claude-*"}}
  "claude-haiku-*": {routes: {provider: openai, model: small}}
  "team/*":         {routes: {provider: openai, model: "*", max_output_tokens: 7}}
  "*-eu":           {routes: {provider: openai}}
  claude-haiku-1:   {routes: {provider: openai, model: exact}}
`

func TestPatterns(t *testing.T) {
	open, _ := routesOf(t, patterns, twoKeys)
	closed, _ := routesOf(t, "only_listed_models: yes\n"+patterns, twoKeys)
	for name, c := range map[string]struct {
		want   string
		listed bool
	}{
		"claude-opus":    {"openai/global.claude-opus", true},
		"claude-haiku-2": {"openai/small", true},
		"claude-haiku-1": {"openai/exact", true},
		"team/a/b":       {"openai/a/b", true},
		"gpt-eu":         {"openai/gpt-eu", true},
		"team/":          {"", true},
		"gpt-5.4":        {"openai/gpt-5.4", false},
		"openai/other":   {"openai/other", false},
	} {
		t.Run(name, func(t *testing.T) {
			if got := reaches(open, name); got != c.want {
				t.Errorf("reaches %q", got)
			}
			if got := reaches(closed, name); c.listed && got != c.want || !c.listed && got != "" {
				t.Errorf("with only_listed_models, reaches %q", got)
			}
		})
	}
	if m := closed.Resolve("team/gpt-5.4", llm.Chat)[0].Model; m.Price == nil || m.MaxOutputTokens != 7 {
		t.Errorf("a pattern's model has %+v", m)
	}
	var listed []string
	for _, l := range closed.Models() {
		listed = append(listed, l.Name)
	}
	if !slices.Contains(listed, "team/gpt-5.4") || slices.Contains(listed, "openai/gpt-5.4") {
		t.Errorf("listed: %q", listed)
	}
}

func TestLikeAndParams(t *testing.T) {
	table, _ := routesOf(t, `providers: {ollama: {}}
models:
  m: {routes: {provider: ollama, model: mine, like: openai/gpt-5.4, params: {max_tokens: 90, seed: 7, user: "7", a: [no, 0.5]}}}`,
		twoKeys)
	got := table.Resolve("m", llm.Chat)[0]
	want := table.Resolve("gpt-5.4", llm.Chat)[0].Model
	if m := got.Model; m.Name != "mine" || m.ContextWindow != want.ContextWindow || m.Price != want.Price {
		t.Errorf("like gave %+v", m)
	}
	if string(got.Params.JSON) != `{"a":["no",0.5],"seed":7,"user":"7"}` || got.Params.Ceiling != 90 {
		t.Errorf("params are %s, with a ceiling of %d", got.Params.JSON, got.Params.Ceiling)
	}
}

func TestErrorsInRoutesAndProviders(t *testing.T) {
	const m = "models: {m: {routes: {provider: sim, "
	for text, want := range map[string]string{
		m + "like: gpt-5.44}}}":                                  "which is not in the catalog; did you mean gpt-5.4?",
		m + "model: a*}}}":                                       "only if the name that callers use has one",
		m + "params: {stream: true}}}}":                          "params.stream is the caller's to set",
		m + "params: {generationConfig: {candidateCount: 2}}}}}": "candidateCount is the caller's to set",
		m + "params: {max_tokens: many}}}}":                      "must be a whole number",
		m + "params: {top_p: 1, topP: 1}}}}":                     "keep one",
		m + "params: {a: .nan}}}}":                               "not a value that JSON can hold",
		m + "params: &p {a: *p}}}}":                              "f.yaml:1: ",
		"models: {a*b*: {routes: {provider: sim}}}":              "only one *",
		"only_listed_models: true":                               "leaves callers nothing",
		acme + "    api_key_file: absent":                        "api_key_file cannot be used",
		acme + "    api_key_command: [no-such-program]":          "not a program that finis can find",
		acme + "    api_key_file: a\n    api_key_env: A":         "only one of",
		acme + "    proxy: proxy:3128":                           "proxy must be a URL",
		acme + "    ca_file: config.go":                          "PEM certificates",
		acme + "    headers: {a: '${B:-c}'}":                     "there are no defaults",
		"providers: {vllm: {base_url: '${HOOK_SECRET}/v1'}}":     "base_url must be a URL",
	} {
		t.Run(want, func(t *testing.T) {
			if _, _, err := resolve(text, fullEnv); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s gave %v", text, err)
			}
		})
	}
}

func TestVariables(t *testing.T) {
	e := env{"HOST": "h\r\n", "TOKEN": "${HOST}", "PASS": "p", "USER": "u"}
	c, resolved, err := resolve(`database: postgres://${USER}:${PASS}@db
providers: {vllm: {base_url: "http://${HOST}/v1", headers: {a: "Bearer ${TOKEN} $${HOST} $HOST"}}}`, e)
	if err != nil {
		t.Fatal(err)
	}
	if p := resolved.Providers[0]; p.BaseURL != "http://h/v1" || p.Header.Get("a") != "Bearer ${HOST} ${HOST} $HOST" {
		t.Errorf("got %+v", p)
	}
	if err := c.ExpandDatabase(func(name string) string { return e[name] }); err != nil || c.DatabaseURL != "postgres://u:p@db" {
		t.Errorf("the database is %q: %v", c.DatabaseURL, err)
	}
	if !slices.Equal(c.OwnVariables(), []string{"PASS", "PGPASSWORD"}) || !slices.Contains(c.KeyVariables(), "TOKEN") {
		t.Errorf("agents are kept from %q and %q", c.OwnVariables(), c.KeyVariables())
	}
}

func TestAProviderWithItsOwnKeyProxyAndAuthority(t *testing.T) {
	keyFile := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(keyFile, []byte("\ufeffmade-up\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Header.Get("Authorization"))
	})
	secure := tlstest.Start(t, echo)
	proxy := httptest.NewServer(echo)
	defer proxy.Close()
	for name, settings := range map[string]string{
		"file, authority": "base_url: " + secure.URL + ", api_key_file: " + keyFile + ", ca_file: " + tlstest.CertFile(t),
		"command, proxy":  "base_url: 'http://127.0.0.1:1', api_key_command: [cat, " + keyFile + "], proxy: " + proxy.URL,
	} {
		t.Run(name, func(t *testing.T) {
			_, resolved := routesOf(t, "providers: {vllm: {"+settings+"}}", nil)
			if p := resolved.Providers[0]; p.Proxy == nil && !bytes.Equal(p.RootCAs, tlstest.CertPEM()) {
				t.Errorf("it trusts %q", p.RootCAs)
			}
			upstream, err := exchange.NewUpstream(resolved.Providers[0])
			if err != nil {
				t.Fatal(err)
			}
			res, err := upstream.Probe(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			defer res.Body.Close()
			if got, _ := io.ReadAll(res.Body); string(got) != "Bearer made-up" {
				t.Errorf("the server got %q", got)
			}
		})
	}
}
