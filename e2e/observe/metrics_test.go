package observe

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/testenv"
)

// prometheusAddress is free, since the test has a network of its own.
const prometheusAddress = "127.0.0.1:9090"

const prometheusConfig = `
global: {scrape_interval: 1s}
scrape_configs:
  - job_name: finis
    authorization: {credentials_file: %q}
    static_configs: [{targets: [%q]}]
`

func TestPrometheusScrapes(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	d := daemon.Start(t, "retry: {attempts: 2}"+failover, path(t, "pi"))
	startPrometheus(t, d)
	key, token := d.Key(t, "ci"), readToken(t, d, "metrics-token")
	for _, model := range []string{"fast", "sim/max_tokens", "sim/refusal", "sim/usage_limit", prompt} {
		ask(t, d, key, model)
	}
	runTurn(t, d)

	_, page := request(t, d.URL+"/metrics", token, "")
	promtool := exec.Command(testenv.Tool(t, "prometheus/bin/promtool"), "check", "metrics")
	promtool.Env, promtool.Stdin = testenv.Env(t), strings.NewReader(page)
	out, err := promtool.CombinedOutput()
	if err != nil || strings.Contains(string(out), "finis_") || strings.Contains(page, prompt) {
		t.Errorf("promtool: %v: %s\n%s", err, out, page)
	}

	daemon.Until(t, "a scrape after the turn", func() bool { return query(`finis_turns_total`) == "1" })
	for expression, want := range map[string]string{
		`sum(finis_calls_total)`:                                            fmt.Sprint(len(d.Calls(t))),
		`sum(finis_calls_total{group="cut_off"})`:                           "2",
		`finis_calls_total{key="(agents)"}`:                                 "1",
		`finis_call_cost_usd_total{model="fast"}`:                           d.Calls(t, "--model", "fast")[0].Cost,
		`finis_attempts_total{reason="` + string(end.Overloaded) + `"}`:     "1",
		`finis_route_up{model="overloaded"}`:                                "0",
		`finis_route_up{model="end_turn"}`:                                  "1",
		`process_resident_memory_bytes >bool 0`:                             "1",
		`finis_agents{state="idle"}`:                                        "1",
		`finis_call_duration_seconds_count{model="fast"}`:                   "1",
		`histogram_quantile(1, finis_turn_duration_seconds_bucket) >bool 0`: "1",
	} {
		if got := query(expression); got != want {
			t.Errorf("%s is %q, want %s", expression, got, want)
		}
	}
}

func startPrometheus(t *testing.T, d *daemon.Daemon) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "prometheus.yml"), fmt.Sprintf(prometheusConfig, filepath.Join(d.Home, "metrics-token"), strings.TrimPrefix(d.URL, "http://")))
	cmd := exec.Command(testenv.Tool(t, "prometheus/bin/prometheus"), "--web.listen-address="+prometheusAddress)
	cmd.Dir, cmd.Env = dir, testenv.Env(t)
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

// query returns the value of an expression that has exactly one, or else nothing.
func query(expression string) string {
	res, err := http.Get("http://" + prometheusAddress + "/api/v1/query?query=" + url.QueryEscape(expression))
	if err != nil {
		return ""
	}
	defer res.Body.Close()
	var answer struct {
		Data struct{ Result []struct{ Value [2]any } }
	}
	if json.NewDecoder(res.Body).Decode(&answer) != nil || len(answer.Data.Result) != 1 {
		return ""
	}
	return fmt.Sprint(answer.Data.Result[0].Value[1])
}

func TestTheMetricsTokenOnlyReadsMetrics(t *testing.T) {
	d := daemon.Start(t, "")
	token := readToken(t, d, "metrics-token")
	for _, c := range []struct {
		path, token string
		want        int
	}{
		{"/metrics", token, 200}, {"/metrics", readToken(t, d, "token"), 200}, {"/metrics", d.Key(t, "ci"), 401}, {"/metrics", "", 401},
		{"/v1/models", token, 401},
	} {
		if got, _ := request(t, d.URL+c.path, c.token, ""); got != c.want {
			t.Errorf("%s with %.13s: %d, want %d", c.path, c.token, got, c.want)
		}
	}
	d.Env = append(d.Env, "FINIS_TOKEN="+token)
	if r := d.Run(t, "keys", "ls"); r.Status != 1 || !strings.Contains(r.Stderr, "owner's token") {
		t.Errorf("it reached the API: %+v", r)
	}
}
