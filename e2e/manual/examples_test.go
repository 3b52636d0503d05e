package manual

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/internal/testenv/manual"
)

func TestMain(m *testing.M) {
	defer dbtest.Stop()
	daemon.Main(m)
}

func TestShellExamples(t *testing.T) {
	for _, page := range manual.Pages() {
		commands, yaml := read(t, page)
		if commands == "" {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			if !daemon.Offline(t) {
				return
			}
			s := settings[filepath.Base(page)]
			// A list that ends in && would not stop the shell, so the promise comes last and gives its status.
			typeIn(t, s.before+"\n"+strings.NewReplacer(s.fill...).Replace(commands)+s.after, "YAML="+yaml)
		})
	}
}

// read returns what a page has its reader type, and its first configuration.
// In a block that also shows output, the commands begin with "$ ".
func read(t *testing.T, page string) (commands, yaml string) {
	for _, example := range manual.Examples(t, page) {
		if example.Language == "yaml" && yaml == "" {
			yaml = example.Text
		}
		for line := range strings.Lines(example.Text) {
			command, prompted := strings.CutPrefix(line, "$ ")
			if (example.Language == "sh" || prompted) && !isPassedOver(command) {
				commands += command
			}
		}
	}
	return commands, yaml
}

func isPassedOver(command string) bool {
	for beginning := range passedOver {
		if strings.HasPrefix(command, beginning) {
			return true
		}
	}
	return false
}

// typeIn runs a script in the reader's repository, until a command fails.
func typeIn(t *testing.T, script string, env ...string) {
	testenv.System(t, "curl")
	testdata, err := filepath.Abs("testdata")
	check(t, err)
	log := filepath.Join(t.TempDir(), "log")
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	bash := exec.CommandContext(ctx, testenv.System(t, "bash"), "--norc", "-c", `source "$TESTDATA/reader.sh"`+"\n"+script)
	bash.Cancel = func() error { return bash.Process.Signal(os.Interrupt) } // so that it stops its daemon
	bash.WaitDelay = 30 * time.Second
	bash.Env = append(readersShell(t, script), "TESTDATA="+testdata, "DAEMON_LOG="+log)
	bash.Env = append(bash.Env, env...)
	bash.Dir = readersRepository(t, bash.Env)
	out, err := bash.CombinedOutput()
	t.Logf("%s", out)
	if err != nil {
		t.Fatalf("%v, in:\n%s\nthe daemon said:\n%s", err, script, manual.Read(t, log))
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
