package config

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/llm"
)

func TestAMakersNewModelAndItsChatAPI(t *testing.T) {
	file := filepath.Join(t.TempDir(), "finis.yaml")
	if err := os.WriteFile(file, []byte("models: {smart: {routes: [{provider: openai, model: gpt-5}]}}"),
		0o600); err != nil {
		t.Fatal(err)
	}
	c, err := Load(file)
	if err != nil {
		t.Fatal(err)
	}
	env := map[string]string{"OPENAI_API_KEY": "made-up"}
	resolved, err := c.Resolve(func(name string) string { return env[name] }, catalog.Builtin())
	if err != nil {
		t.Fatal(err)
	}
	table, err := route.New(resolved.Spec)
	if err != nil {
		t.Fatal(err)
	}
	if routes := table.Resolve("codex-auto-review", llm.Responses); len(routes) != 1 || routes[0].Provider != "openai" {
		t.Errorf("a new model of a configured maker has the routes %v", routes)
	}
	if routes := table.Resolve("claude-next", llm.Anthropic); routes != nil {
		t.Errorf("another maker's has the routes %v", routes)
	}
	for caller, want := range map[llm.Dialect]llm.Dialect{llm.Chat: llm.Chat, llm.Anthropic: llm.Responses} {
		r := table.Resolve("smart", caller)[0].For(caller, &route.Case{}, time.Now())
		if r.Upstream.Dialect != want {
			t.Errorf("a caller of %s gets %s", caller, r.Upstream.Dialect)
		}
	}
}
