package observe

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/testenv"
)

func TestMain(m *testing.M) {
	if sdk := os.Getenv(sdkVariable); sdk != "" {
		askWithDefaults(sdk, os.Args[1])
		return
	}
	daemon.Main(m)
}

const prompt = "private-words"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, file, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(file), 0o700))
	check(t, os.WriteFile(file, []byte(text), 0o600))
}

func readToken(t *testing.T, d *daemon.Daemon, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(d.Home, name))
	check(t, err)
	return strings.TrimSpace(string(text))
}

// request is a GET, or a POST if there is a body. headers are names and values in turn.
func request(t *testing.T, url, token, body string, headers ...string) (int, string) {
	t.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	check(t, err)
	req.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	res, err := http.DefaultClient.Do(req)
	check(t, err)
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	check(t, err)
	return res.StatusCode, string(text)
}

func ask(t *testing.T, d *daemon.Daemon, key, model string, headers ...string) {
	t.Helper()
	body := fmt.Sprintf(`{"model":%q,"stream":true,"messages":[{"role":"user","content":%q}]}`, model, prompt)
	request(t, d.URL+"/v1/chat/completions", key, body, headers...)
}

// failover has a model whose first route is down, and whose second has a price.
const failover = `
models:
  fast:
    routes:
      - {provider: sim, model: overloaded}
      - {provider: sim, model: end_turn, price: {input: 2, output: 10}}
`

// path is a PATH with finis, Node and some of the real agents.
func path(t *testing.T, agents ...string) string {
	dirs := []string{filepath.Dir(daemon.Binary(t))}
	for _, name := range append(agents, "node") {
		dirs = append(dirs, testenv.Tool(t, name+"/node_modules/.bin"))
	}
	return "PATH=" + strings.Join(dirs, ":") + ":/usr/bin:/bin"
}

// runTurn has the real Pi finish a turn behind the gateway, and returns the turn's id.
func runTurn(t *testing.T, d *daemon.Daemon) string {
	t.Helper()
	var turn struct{ Turn string }
	if status := d.JSON(t, &turn, "run", "--agent", "pi", "--gateway", "--model", "sim/end_turn", "--cwd", t.TempDir(), prompt); status != 0 {
		t.Fatalf("the turn ended with status %d", status)
	}
	return turn.Turn
}
