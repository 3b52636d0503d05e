package sqldb_test

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

func count(t *testing.T, db *sqldb.DB) (n int) {
	t.Helper()
	if err := db.Query(t.Context(), "SELECT COUNT(*) FROM call_tags").Scan(&n); err != nil {
		t.Fatal(err)
	}
	return n
}

func TestSameQueries(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		var rows sqldb.Values
		for i := range int64(203) {
			rows.Text("name", strconv.FormatInt(i/2, 10)+`,"{é`)
			rows.Int(i << 40)
		}
		var value string
		err := db.Write(t.Context(), func(tx *sqldb.Tx) error {
			tx.Insert(sqldb.NewInsert("call_tags", []string{"name TEXT", "value TEXT", "call_id"}, ""), &rows)
			listed, ids := tx.OneOf("call_id", []int64{5 << 40, 7 << 40})
			query := "SELECT value FROM call_tags WHERE call_id > ?2 AND call_id <= ?1 AND " + listed + " FOR UPDATE"
			return tx.Query(query, int64(8<<40), int64(6<<40), ids).Scan(&value)
		})
		if err != nil || value != `3,"{é` || count(t, db) != 203 {
			t.Errorf("value %q, %d rows, error %v", value, count(t, db), err)
		}
		if err := db.Query(t.Context(), "SELECT value FROM call_tags WHERE call_id = ?", 1).Scan(&value); !errors.Is(err, sql.ErrNoRows) {
			t.Errorf("missing row: %v", err)
		}
		if _, err := db.Exec(t.Context(), "INSERT INTO counters VALUES (?, 0)", sqldb.Text("a\x00\xff")); err != nil {
			t.Error(err)
		}
	})
}

func TestFailedWriteLeavesNothing(t *testing.T) {
	const insert = "INSERT INTO call_tags VALUES ('x', 'x', 1)"
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		for name, fail := range map[string]func(*sqldb.Tx, context.CancelFunc) error{
			"error":  func(*sqldb.Tx, context.CancelFunc) error { return errors.New("no") },
			"queued": func(tx *sqldb.Tx, _ context.CancelFunc) error { tx.Queue(insert); return nil },
			"cancel": func(_ *sqldb.Tx, cancel context.CancelFunc) error { cancel(); return nil },
		} {
			ctx, cancel := context.WithCancel(t.Context())
			err := db.Write(ctx, func(tx *sqldb.Tx) error {
				if _, err := tx.Exec(insert); err != nil {
					t.Errorf("%s: %v", name, err)
				}
				return fail(tx, cancel)
			})
			if cancel(); err == nil || count(t, db) != 0 {
				t.Errorf("%s: %d rows, error %v", name, count(t, db), err)
			}
		}
	})
}

func TestReplicasStartTogether(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, source string) {
		var wg sync.WaitGroup
		for range 5 {
			wg.Go(func() {
				if db, err := sqldb.Open(t.Context(), source); err != nil {
					t.Error(err)
				} else {
					_ = db.Close()
				}
			})
		}
		wg.Wait()
	})
}

func TestNewerSchemaIsRefused(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, source string) {
		if _, err := dbtest.Open(t, source).Exec(t.Context(), "INSERT INTO finis_schema (version_id, is_applied) VALUES (999, TRUE)"); err != nil {
			t.Fatal(err)
		}
		if _, err := sqldb.Open(t.Context(), source); err == nil || !strings.Contains(err.Error(), "upgrade finis") {
			t.Errorf("got %v", err)
		}
	})
}

func TestFilesAreTheOwners(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b#c%20&d")
	db := dbtest.Open(t, filepath.Join(dir, "finis.db"))
	count(t, db)
	files, _ := os.ReadDir(dir)
	if len(files) < 3 {
		t.Errorf("want the database, its log and its index, got %v", files)
	}
	for _, f := range files {
		if info, _ := f.Info(); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", f.Name(), info.Mode())
		}
	}
}

func TestErrorsHideThePassword(t *testing.T) {
	server := dbtest.Postgres(t)
	for _, source := range []string{
		strings.Replace(server, "finis@", "nobody:canary@", 1),
		strings.Replace(server, "finis@", "finis:canary%zz@", 1),
		strings.Replace(server, "finis@", "nobody@", 1) + "&password=canary",
		strings.Replace(server, "disable", "maybe", 1) + "&password=canary",
		strings.Replace(server, "postgres://finis@", "mysql://finis:canary@", 1),
	} {
		if _, err := sqldb.Open(t.Context(), source); err == nil || strings.Contains(err.Error(), "canary") {
			t.Errorf("%s: %v", source, err)
		}
	}
}
