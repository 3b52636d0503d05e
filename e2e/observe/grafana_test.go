package observe

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/internal/testenv/manual"
)

// Grafana itself is not run. Each panel's query is, and each in the manual, on a real Prometheus or PostgreSQL.
func TestEachGrafanaPanelFindsData(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr, RawSQL string }
		}
	}
	text, err := os.ReadFile("../../deploy/grafana.json")
	check(t, err)
	check(t, json.Unmarshal(text, &dashboard))

	t.Cleanup(dbtest.Stop)
	database := dbtest.Postgres(t)
	d := daemon.Start(t, "database: "+database+"\nretry: {attempts: 2}"+failover, path(t, "pi"))
	startPrometheus(t, d)
	d.Run(t, "teams", "create", "pay", "--budget", "100")
	key := d.Key(t, "ci", "--team", "pay")
	for _, model := range []string{"fast", "sim/max_tokens"} {
		ask(t, d, key, model)
	}
	runTurn(t, d)

	macros := strings.NewReplacer("$__rate_interval", "1m", "$__timeFilter(started_at)", "started_at < now()")
	for _, panel := range dashboard.Panels {
		target := panel.Targets[0]
		daemon.Until(t, "data for "+panel.Title, func() bool {
			if target.Expr != "" {
				return query("count("+macros.Replace(target.Expr)+")") != ""
			}
			return psql(t, database, macros.Replace(target.RawSQL)) != ""
		})
	}

	for _, page := range manual.Pages() {
		for _, example := range manual.Examples(t, page) {
			for line := range strings.Lines(example.Text) {
				switch example.Language {
				case "promql":
					daemon.Until(t, "data for "+line, func() bool { return query("count("+line+")") != "" })
				case "sql":
					psql(t, database, line)
				}
			}
		}
	}
}

func psql(t *testing.T, database, statement string) string {
	server, schema, _ := strings.Cut(database, "&search_path=")
	cmd := exec.Command(testenv.Tool(t, "postgres/bin/psql"), "-XAt", "-c", statement, server)
	cmd.Env = append(testenv.Env(t), "PGOPTIONS=-csearch_path="+schema)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", statement, err, out)
	}
	return strings.TrimSpace(string(out))
}
