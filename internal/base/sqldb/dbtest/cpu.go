//go:build unix

package dbtest

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
)

// ProcessorTime returns a clock of this process's processor time and, on Linux,
// PostgreSQL's for the connections that are open now. Other programs disturb it least.
func ProcessorTime(t testing.TB, db *sqldb.DB) func() time.Duration {
	var pids string
	if db.Postgres() {
		const query = "SELECT string_agg(pid::text, ' ') FROM pg_stat_activity WHERE datname <> ''"
		if err := db.Query(t.Context(), query).Scan(&pids); err != nil {
			t.Fatal(err)
		}
	}
	return func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			t.Fatal(err)
		}
		sum := usage.Utime.Nano() + usage.Stime.Nano()
		for pid := range strings.FieldsSeq(pids) {
			stat, _ := os.ReadFile("/proc/" + pid + "/schedstat")
			first, _, _ := strings.Cut(string(stat), " ")
			ns, _ := strconv.ParseInt(first, 10, 64)
			sum += ns
		}
		return time.Duration(sum)
	}
}
