package opencode

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/finis/finis/internal/agents/agent"
)

func TestSettingsKeepTheUsersOwn(t *testing.T) {
	o := agent.Options{Model: "{file:/secret}", Gateway: &agent.Gateway{URL: "http://127.0.0.1:1", Key: "k"}}
	got, err := settings(o, `{"permission":{"*":"allow","bash":"ask"},"model":"own/m","agent":{"build":{"prompt":"{file:mine}"}}}`)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{`{"*":"allow","bash":"ask","`: true, "{file:mine}": true, "own/m": false, "{file:/secret}": false} {
		if strings.Contains(got, text) != want {
			t.Errorf("has %s: %t in %s", text, !want, got)
		}
	}
	if _, err := settings(o, "// mine\n{}"); err == nil || !strings.Contains(err.Error(), configVar) {
		t.Errorf("got %v", err)
	}
}

func TestTheUsersRulesOutrankTheGates(t *testing.T) {
	rules := []rule{{"*", "*", allow}, {"bash", "git *", allow}, {"bash", "git push *", deny}, {"e?it", "docs/*", allow}, {"bash*", "*", ask}}
	for asked, want := range map[string]string{
		"bash,git": allow, "bash,git log,git diff": allow, "bash,git log,make": ask, "bash,gitk": ask, "bash": ask,
		"bash,make,git push origin": deny, `edit,docs\a.md`: allow, "edit,git log": ask,
	} {
		words := strings.Split(asked, ",")
		if got := (request{action: words[0], resources: words[1:]}).effect(rules); got != want {
			t.Errorf("%s: %s, want %s", asked, got, want)
		}
	}
}

func TestChooseModel(t *testing.T) {
	if m, err := chooseModel(agent.Options{Model: "openrouter/acme/fast"}); err != nil || m != (model{"openrouter", "acme/fast"}) {
		t.Errorf("got %v, %v", m, err)
	}
	for _, o := range []agent.Options{{Model: "fast"}, {Model: "acme/"}} {
		if _, err := chooseModel(o); err == nil {
			t.Errorf("%+v was taken", o)
		}
	}
}

func TestEditsIn(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink(t.TempDir(), filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{"new/file": true, "../file": false, "link/file": false, t.TempDir(): false} {
		if got := (request{action: "edit", resources: []string{"file", path}}).editsIn(dir); got != want {
			t.Errorf("%s: %t", path, got)
		}
	}
	if (request{action: "bash", resources: []string{"ls"}}).editsIn(dir) {
		t.Error("a command passed for an edit")
	}
}
