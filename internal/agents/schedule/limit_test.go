package schedule

import (
	"errors"
	"testing"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
)

func TestOneScheduleTooManyIsRefused(t *testing.T) {
	r := newRig(t, dbtest.Open(t, dbtest.SQLite(t)), "here")
	r.hourly(Settings{}, "say hello")
	must(r.DB.Exec(t.Context(), `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
		INSERT INTO schedules (id, name, host, next_at, version, record) SELECT id || i, name || i, host, 0, 0, record FROM schedules, n`, MaxSchedules-2))
	r.hourly(Settings{}, "the last that fits")
	more := Settings{Timing: Timing{Cron: "@hourly", Zone: "UTC"}, Start: &supervisor.Spec{Kind: "fake", Dir: t.TempDir()}}
	if _, err := r.Create(t.Context(), more, "one more"); !errors.Is(err, supervisor.ErrRefused) {
		t.Errorf("got %v", err)
	}
}
