// Package dbtest runs tests on both database engines. A test binary that uses
// PostgreSQL gets one real server, and needs
//
//	func TestMain(m *testing.M) { dbtest.Main(m) }
package dbtest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/finis/finis/internal/base/sqldb"
)

// Main runs the tests, stops the server if one was started, and exits.
func Main(m *testing.M) {
	code := m.Run()
	Stop()
	os.Exit(code)
}

// Each runs test once for each engine, on an empty database.
func Each(t *testing.T, test func(t *testing.T, db *sqldb.DB)) {
	EachSource(t, func(t *testing.T, source string) { test(t, Open(t, source)) })
}

// EachSource is [Each] for a test that opens the database itself.
func EachSource(t *testing.T, test func(t *testing.T, source string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// SQLite returns the path for a new SQLite database.
func SQLite(t testing.TB) string { return filepath.Join(t.TempDir(), "finis.db") }

// Open opens source until the test ends.
func Open(t testing.TB, source string) *sqldb.DB {
	t.Helper()
	db, err := sqldb.Open(t.Context(), source)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}
