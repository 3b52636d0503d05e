package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/base/home"
)

func TestMain(m *testing.M) {
	agenttest.MaybeFake()
	testscript.Main(m, map[string]func(){"finis": main, "fake": agenttest.MaybeFake})
}

// binary is this program, under its own name.
func binary(t *testing.T) string {
	file, err := exec.LookPath("finis") // testscript.Main put it first on PATH
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// TestScripts runs testdata/*.txtar. $PROVIDER is a Chat provider, and $FILES serves the script's files.
func TestScripts(t *testing.T) {
	provider := newProvider(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(e *testscript.Env) error {
			files := httptest.NewServer(http.FileServer(http.Dir(e.WorkDir)))
			e.Defer(files.Close)
			e.Setenv("PATH", filepath.Dir(binary(t)))
			e.Setenv("TZ", "UTC")
			e.Setenv("FINIS_HOME", filepath.Join(e.WorkDir, "home"))
			e.Setenv("PROVIDER", provider.URL)
			e.Setenv("FILES", files.URL)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"ready": cmdReady, "http": cmdHTTP, "status": cmdStatus, "keep": cmdKeep, "expand": cmdExpand, "await": cmdAwait,
		},
	})
}

// eventually polls until f holds.
func eventually(f func() bool) bool {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if f() {
			return true
		}
	}
	return false
}

func awaitDaemon(getenv func(string) string) (d home.Daemon, err error) {
	eventually(func() bool {
		d, err = home.FindDaemon(getenv)
		return err == nil
	})
	return d, err
}

// ready waits for the daemon, and sets $URL, $ADDRESS and $TOKEN.
func cmdReady(ts *testscript.TestScript, _ bool, _ []string) {
	d, err := awaitDaemon(ts.Getenv)
	ts.Check(err)
	ts.Setenv("URL", d.URL)
	ts.Setenv("ADDRESS", strings.TrimPrefix(d.URL, "http://"))
	ts.Setenv("TOKEN", d.Token)
}

// http STATUS PATH [KEY [BODY]] prints the daemon's answer, and sets $CALL.
func cmdHTTP(ts *testscript.TestScript, _ bool, args []string) {
	args = append(args, "", "")
	resp, body, err := request(http.DefaultClient, ts.Getenv("URL")+args[1], args[2], args[3])
	ts.Check(err)
	fmt.Fprint(ts.Stdout(), body)
	if strconv.Itoa(resp.status) != args[0] {
		ts.Fatalf("status %d", resp.status)
	}
	ts.Setenv("CALL", resp.call)
}

type answer struct {
	status int
	call   string
}

// request is a GET, or a POST if there is a body.
func request(client *http.Client, url, key, body string) (answer, string, error) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return answer{}, "", err
	}
	req.Header.Set("Authorization", "Bearer "+key)
	req.Header.Set("Content-Type", "application/json")
	resp, err := client.Do(req)
	if err != nil {
		return answer{}, "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header.Get("Finis-Call-Id")}, string(text), err
}

// status N COMMAND... runs a command that must exit with status N.
func cmdStatus(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec(args[1], args[2:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("want exit status %s, got %v", args[0], err)
	}
}

// await TEXT ARGS... runs finis until it prints TEXT.
func cmdAwait(ts *testscript.TestScript, _ bool, args []string) {
	if !eventually(func() bool {
		return ts.Exec("finis", args[1:]...) == nil && strings.Contains(ts.ReadFile("stdout"), args[0])
	}) {
		ts.Fatalf("it never printed %s", args[0])
	}
	fmt.Fprint(ts.Stdout(), ts.ReadFile("stdout"))
}

// keep NAME sets a variable to the last command's output.
func cmdKeep(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}

// expand FROM TO copies a file with its variables filled in.
func cmdExpand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}
