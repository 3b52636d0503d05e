package litellm

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/finis/finis/internal/config"
	"github.com/finis/finis/internal/provider/catalog"
)

var update = flag.Bool("update", false, "rewrite the last two files of each example")

func noVariables(string) string { return "" }

func importFiles(t testing.TB, files []txtar.File, save func(string) string) (Result, error) {
	dir := t.TempDir()
	for _, f := range files {
		if err := os.WriteFile(filepath.Join(dir, f.Name), []byte(save(string(f.Data))), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Import(filepath.Join(dir, files[0].Name), noVariables, catalog.Builtin())
}

func asItIs(text string) string { return text }

var settingNames = regexp.MustCompile(`\b(model_list|model_name|litellm_params|model|api_key|router_settings):`)

// Each example has a LiteLLM file, any that it includes, the result and the report.
func TestExamples(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txtar")
	if len(paths) == 0 {
		t.Fatal("no examples")
	}
	for _, path := range paths {
		example, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		sources, want := example.Files[:len(example.Files)-2], example.Files[len(example.Files)-2:]
		for _, form := range []struct {
			name string
			save func(string) string
		}{
			{"clean", asItIs},
			{"CRLF and a BOM", func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }},
			{"capitals", func(text string) string { return settingNames.ReplaceAllStringFunc(text, strings.ToUpper) }},
		} {
			t.Run(filepath.Base(path)+"/"+form.name, func(t *testing.T) {
				result, err := importFiles(t, sources, form.save)
				if err != nil {
					t.Fatal(err)
				}
				losses := strings.Join(result.Losses, "\n") + "\n"
				if *update && form.name == "clean" {
					want[0].Data = result.YAML
					want[1].Data = []byte(losses)
					if err := os.WriteFile(path, txtar.Format(example), 0o644); err != nil {
						t.Fatal(err)
					}
				}
				got := string(result.YAML) + losses
				if diff := cmp.Diff(string(want[0].Data)+string(want[1].Data), got); diff != "" {
					t.Error(diff)
				}
				if strings.Contains(got, "CANARY") {
					t.Errorf("a secret was printed:\n%s", got)
				}
				wantUsable(t, result)
			})
		}
	}
}

var variableInResult = regexp.MustCompile(`(?:api_key_env: |\$\{)(\w+)`)

// wantUsable sets the variables that the result names, and no others.
func wantUsable(t *testing.T, result Result) {
	env := map[string]string{}
	for _, found := range variableInResult.FindAllSubmatch(result.YAML, -1) {
		name := string(found[1])
		env[name] = "made-up"
		if strings.Contains(name, "BASE") {
			env[name] = "https://127.0.0.1:1"
		}
	}
	c, err := config.Parse("finis.yaml", bytes.NewReader(result.YAML))
	if err == nil {
		_, err = c.Resolve(func(name string) string { return env[name] }, catalog.Builtin())
	}
	if err != nil {
		t.Error(err)
	}
}

func TestAPriceKeepsTheCachesDiscount(t *testing.T) {
	const text = `model_list:
  - model_name: claude
    litellm_params: {model: claude-sonnet-4-5, input_cost_per_token: 0.0000024, output_cost_per_token: 0.000012}`
	result, err := importFiles(t, []txtar.File{{Name: "litellm.yaml", Data: []byte(text)}}, asItIs)
	const want = "price: {cache_read: 0.24, cache_write: 3, input: 2.4, output: 12}"
	if err != nil || !strings.Contains(string(result.YAML), want) {
		t.Errorf("error %v, and no %s in:\n%s", err, want, result.YAML)
	}
}

func TestAnAPIVersionThatIsNoDateIsReported(t *testing.T) {
	for version, losses := range map[string]int{"21/10/2024": 1, "2024/10/21": 1, "2024-10-21": 0, "preview": 0} {
		text := "model_list: [{model_name: a, litellm_params: {model: azure/a, api_version: " + version + "}}]"
		result, err := importFiles(t, []txtar.File{{Name: "litellm.yaml", Data: []byte(text)}}, asItIs)
		if err != nil || len(result.Losses) != losses {
			t.Errorf("%s: %v, %q", version, err, result.Losses)
		}
	}
}

func TestRefusals(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"empty":           {"", "has no model_list"},
		"finis's own":     {"models: {}", "has no model_list"},
		"not YAML":        {"a: 1\nb: [CANARY", "is not valid YAML"},
		"a fence":         {"```yaml\na: CANARY\n```", "line 1 is not valid YAML: a Markdown fence"},
		"a tab":           {"a:\n\tb: CANARY", "line 2 is not valid YAML: indented with a tab"},
		"no anchor":       {"a: *CANARY", "is not valid YAML"},
		"two documents":   {"model_list: [a]\n---\nmodel_list: [b]", "second YAML document"},
		"includes itself": {"include: litellm.yaml", "nested more than"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := importFiles(t, []txtar.File{{Name: "litellm.yaml", Data: []byte(c.text)}}, asItIs)
			if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "CANARY") {
				t.Error(err)
			}
		})
	}
}

func FuzzImport(f *testing.F) {
	example, err := txtar.ParseFile("testdata/secrets.txtar")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(example.Files[0].Data)
	f.Add([]byte("model_list: [1, {model_name: a*, litellm_params: {model: groq/*}}]\nrouter_settings: {fallbacks: [ab]}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if bytes.Contains(bytes.ToLower(text), []byte("include")) {
			t.Skip("it would read other files")
		}
		result, err := importFiles(t, []txtar.File{{Name: "litellm.yaml", Data: text}}, asItIs)
		if err == nil && len(result.Losses) < result.Deployments-result.Imported {
			t.Errorf("deployments were dropped in silence: %+v", result)
		}
	})
}
