package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
)

// The audit spans both databases: calls made on SQLite, cut short by a kill, and more on the copy.
func TestBackUpAndMoveToPostgreSQL(t *testing.T) {
	target, r := dbtest.Postgres(t), newRig(t, false, "")
	p, restored := r.replicas[0], t.TempDir()
	r.key("budgeted", "--budget", "1000000")
	stop := r.load(*callers, mixed, "budgeted")
	busy := func() {
		until := r.stories.count() + 1500
		daemon.Until(t, "calls", func() bool { return r.stories.count() > until })
	}
	busy()
	want(t, p.Daemon, 0, line("db", "backup", filepath.Join(restored, "finis.db")))
	want(t, p.Daemon, 1, line("db", "copy", target), "finis shutdown")

	r.kill(p, func() {
		want(t, p.Daemon, 0, line("db", "copy", target), "The totals match")
		config := fmt.Sprintf(configuration+"database: %[2]q\nretention: 30d\n", r.provider.URL, target)
		r.check(os.WriteFile(filepath.Join(p.Home, "finis.yaml"), []byte(config), 0o600))
		want(t, p.Daemon, 1, line("db", "copy"), "holds data")
		want(t, p.Daemon, 1, line("db", "backup", "unused"), "pg_dump")
	})
	r.db = dbtest.Open(t, target)
	r.key("new")
	busy()
	stop()
	r.audit()

	p.Stop(syscall.SIGTERM)
	var keys []struct{ Budget ledger.Budget }
	(&daemon.Daemon{Env: append(p.Env, "FINIS_HOME="+restored)}).JSON(t, &keys, "keys", "ls")
	rows, err := usage.NewReader(dbtest.Open(t, filepath.Join(restored, "finis.db"))).Usage(t.Context(), usage.Filter{})
	if r.check(err); len(keys) != 1 || keys[0].Budget.Held != 0 || keys[0].Budget.Spent != rows[0].Cost || rows[0].Calls < 1000 {
		t.Errorf("the backup has %+v and %+v", keys, rows)
	}
}
