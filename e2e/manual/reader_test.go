package manual

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/base/proc"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/sim"
)

// model claims success at once. It writes the file that makes test.sh pass only when it is
// asked for that file or hears that the check failed, and for Redis it has two plans.
func model(_ context.Context, c *sim.Call) sim.Reply {
	const content = "written by the model"
	body := string(c.Body)
	told := strings.Contains(body, "Add the file fixed") || strings.Contains(body, "exited with 1")
	switch {
	case len(c.Tools) == 0:
		return agenttest.Saying("Hello.")
	case told && !strings.Contains(body, content):
		return agenttest.Calling("Write", fmt.Sprintf(`{"file_path":"fixed","content":%q}`, content))
	case strings.Contains(body, "to Redis") && strings.Count(body, `"type":"tool_use"`) < 2:
		return agenttest.Calling("ExitPlanMode", "{}")
	}
	return agenttest.Saying("It is done.")
}

// readersShell returns the environment of someone who has an API key, and has installed what the script names.
func readersShell(t *testing.T, script string) []string {
	provider := httptest.NewServer(&sim.Provider{Script: model})
	t.Cleanup(provider.Close)
	env := agenttest.Env(t)
	home := proc.Getenv(env, "HOME")
	path, system := filepath.Dir(daemon.Binary(t))+":", proc.Getenv(env, "PATH")
	// install adds an agent's variables, and copies the files of its login into the reader's home.
	install := func(s agenttest.Subject) {
		check(t, os.CopyFS(home, os.DirFS(proc.Getenv(s.Env, "HOME"))))
		env = slices.Concat(s.Env, env)
		runtime, _ := strings.CutSuffix(proc.Getenv(s.Env, "PATH"), system)
		path += filepath.Dir(s.Command[0]) + ":" + runtime
	}
	if strings.Contains(script, "--agent claude") {
		install(agenttest.Claude(t, nil, "", 0))
	}
	if strings.Contains(script, "--agent codex") || strings.Contains(script, ",codex") {
		install(agenttest.Codex(t, nil, provider.URL, 0))
	}
	if strings.Contains(script, "--agent mine") { // any program that speaks ACP will do
		gemini, bin := agenttest.Gemini(t, nil, provider.URL), t.TempDir()
		install(gemini)
		env = append(env, "GEMINI_MODEL="+gemini.Model) // or it would ask the provider to choose one
		check(t, os.Symlink(gemini.Command[0], filepath.Join(bin, "my-agent")))
		path += bin + ":"
	}
	if strings.Contains(script, "$POSTGRES") {
		env = append(env, "POSTGRES="+dbtest.Postgres(t))
	}
	return append(env, "PATH="+path+system, "FINIS="+daemon.Binary(t), "FINIS_HOME="+home+"/.local/state/finis",
		"ANTHROPIC_API_KEY="+agenttest.Key, "ANTHROPIC_BASE_URL="+provider.URL, "BROWSER=true")
}

// readersRepository has two pictures, and a test.sh that passes once there is a file named fixed.
func readersRepository(t *testing.T, env []string) string {
	testenv.System(t, "git")
	dir := t.TempDir()
	var picture bytes.Buffer
	check(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 64, 64))))
	for name, content := range map[string][]byte{
		"test.sh": []byte("#!/bin/sh\ntest -e fixed\n"), "before.png": picture.Bytes(), "after.png": picture.Bytes(),
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), content, 0o700))
	}
	git := exec.Command("sh", "-ec", "git init -q; git config user.name a; git config user.email a@a; git add .; git commit -qm first")
	git.Dir, git.Env = dir, env
	check(t, git.Run())
	return dir
}
