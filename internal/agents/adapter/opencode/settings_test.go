package opencode

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/testenv"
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
		if got := (request{action: words[0], resources: words[1:]}).effect(rules, false); got != want {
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
	h := &agent.Host{Options: agent.Options{Dir: dir, Mode: agent.ModeEdits}}
	allows := func(r request) bool { return h.Allows(r.permission(h, nil)) }
	for path, want := range map[string]bool{"new/file": true, "../file": false, "link/file": false, t.TempDir(): false} {
		if got := allows(request{action: "edit", resources: []string{"file", path}}); got != want {
			t.Errorf("%s: %t", path, got)
		}
	}
	if allows(request{action: "bash", resources: []string{"ls"}}) {
		t.Error("a command passed for an edit")
	}
}

func TestAMoveOutOfTheFolderIsAskedFor(t *testing.T) {
	h := &agent.Host{Options: agent.Options{Dir: t.TempDir(), Mode: agent.ModeEdits}}
	r := request{action: "edit", resources: []string{"file"}}
	r.details = jsonrpc.Decode[details]([]byte(`{"diff":"-old\n","files":[{"movePath":"/elsewhere/file"}]}`))
	if p := r.permission(h, nil); h.Allows(p) || p.Detail != "-old\nA file is moved to /elsewhere/file\n" {
		t.Errorf("got %+v", p)
	}
}

func TestGuard(t *testing.T) {
	h := &agent.Host{Options: agent.Options{StateDir: filepath.Join(t.TempDir(), "it's"), Env: testenv.Env(t)}}
	shell := newGuard(h)
	if err := shell.write(v1Unasked); err != nil {
		t.Fatal(err)
	}
	for command, runs := range map[string]bool{
		"> f": false, "cd . > f": false, "cd .; >f 2>&1": false, "A=1 B=2 >f": false, "export A=1 >f": false,
		"(cd .) > f": false, "[[ -d . ]] > f": false, "# empty it\n> f": false,
		"true > f": true, "cd . && echo >f": true, "A=1 true > f": true, ">f; true": true, "touch f": true,
	} {
		t.Run(command, func(t *testing.T) {
			run := exec.CommandContext(t.Context(), shell.file, "-c", command)
			run.Dir, run.Env = t.TempDir(), h.Env
			out, err := run.CombinedOutput()
			if _, missing := os.Stat(filepath.Join(run.Dir, "f")); (missing == nil) != runs || (err == nil) != runs {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
}
