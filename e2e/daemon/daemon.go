package daemon

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/internal/testenv/tlstest"
	"github.com/finis/finis/llm"
)

// patience is long, since a test machine may be busy.
const patience = time.Minute

// A Daemon is a home, and the `finis serve` that owns it.
type Daemon struct {
	// URL has no path. It changes with each [Daemon.Serve].
	URL string
	// Home is FINIS_HOME.
	Home string
	// Env is the whole environment of the daemon and of commands.
	Env []string
	// Launcher, if set, is a command that [Daemon.Serve] runs with the daemon's own as further arguments.
	Launcher []string

	process *os.Process
	exited  chan struct{}
	log     string
}

// Start serves config, the text of finis.yaml, on a free port until the test
// ends. Env adds variables, or replaces them. A failed test shows the log.
// The daemon trusts the servers of package tlstest.
func Start(t testing.TB, config string, env ...string) *Daemon {
	t.Helper()
	d := &Daemon{Home: t.TempDir(), log: filepath.Join(t.TempDir(), "log")}
	d.Env = testenv.Env(t, filepath.Dir(Binary(t)))
	d.Env = append(d.Env, "FINIS_HOME="+d.Home, "NO_COLOR=1", "SSL_CERT_FILE="+tlstest.CertFile(t))
	d.Env = append(d.Env, env...)
	if config != "" {
		check(t, os.WriteFile(filepath.Join(d.Home, "finis.yaml"), []byte(config), 0o600))
	}
	t.Cleanup(func() {
		d.Stop(syscall.SIGTERM)
		if t.Failed() {
			log := d.Log()
			t.Logf("the daemon's log ends:\n%s", log[max(0, len(log)-1500):])
		}
	})
	d.Serve(t)
	return d
}

// Serve starts the daemon again after [Daemon.Stop], and waits until it is ready.
func (d *Daemon) Serve(t testing.TB, flags ...string) {
	t.Helper()
	log, err := os.OpenFile(d.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	check(t, err)
	defer log.Close()
	cmd := d.Command(t, append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	if d.Launcher != nil {
		cmd.Path = d.Launcher[0]
		cmd.Args = slices.Concat(d.Launcher, cmd.Args)
	}
	cmd.Stdout, cmd.Stderr = log, log
	address := filepath.Join(d.Home, "daemon.url")
	check(t, os.RemoveAll(address))
	check(t, cmd.Start())
	exited := make(chan struct{})
	d.process, d.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // the log says why
		close(exited)
	}()
	Until(t, "finis to be ready", func() bool {
		select {
		case <-exited:
			t.Fatal("finis serve exited")
		default:
		}
		url, _ := os.ReadFile(address)
		d.URL = strings.TrimSpace(string(url))
		return d.URL != "" && Answers(d.URL+"/readyz")
	})
}

// Stop signals the daemon and waits for it to exit.
func (d *Daemon) Stop(signal os.Signal) {
	if d.process == nil {
		return
	}
	_ = d.process.Signal(signal) // it may have exited
	select {
	case <-d.exited:
	case <-time.After(patience):
		_ = d.process.Kill()
		<-d.exited
	}
}

// Process returns the `finis serve` that was last started.
func (d *Daemon) Process() *os.Process { return d.process }

// Log returns all that the daemon has printed.
func (d *Daemon) Log() string {
	text, _ := os.ReadFile(d.log)
	return string(text)
}

// Command returns a finis command in the daemon's environment.
func (d *Daemon) Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(Binary(t), args...)
	cmd.Env = d.Env
	return cmd
}

// A Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Run runs a finis command, whatever its exit status.
func (d *Daemon) Run(t testing.TB, args ...string) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := d.Command(t, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		check(t, err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// JSON runs a command with --json, decodes what it prints, and returns its exit status.
func (d *Daemon) JSON(t testing.TB, into any, args ...string) int {
	t.Helper()
	r := d.Run(t, append(args, "--json")...)
	if err := json.Unmarshal([]byte(r.Stdout), into); err != nil {
		t.Fatalf("finis %s: %v: %+v", strings.Join(args, " "), err, r)
	}
	return r.Status
}

// Key makes a key, with the flags of `finis keys create`, and returns its secret.
func (d *Daemon) Key(t testing.TB, name string, flags ...string) string {
	t.Helper()
	var made struct{ Key string }
	d.JSON(t, &made, append([]string{"keys", "create", name}, flags...)...)
	return made.Key
}

// A Call is the part of a call's record that tests look at.
type Call struct {
	ID, Key, Model string
	Dialect        llm.Dialect
	Ending         end.Ending
	Usage          llm.Usage
	Cost           string `json:"cost_usd"`
	Notes          llm.Notes
}

// Calls returns the records that the flags of `finis calls` select, newest first.
func (d *Daemon) Calls(t testing.TB, flags ...string) (calls []Call) {
	t.Helper()
	d.JSON(t, &calls, append([]string{"calls"}, flags...)...)
	return calls
}

// Until waits for done to report true.
func Until(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Answers reports whether a GET of url gives 200.
func Answers(url string) bool {
	res, err := http.Get(url)
	if err != nil {
		return false
	}
	res.Body.Close()
	return res.StatusCode == http.StatusOK
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
