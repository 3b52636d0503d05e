package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/driver"
)

func openSQLite(ctx context.Context, path string) (*DB, error) {
	path, err := prepareFiles(path)
	if err != nil {
		return nil, err
	}
	db := &DB{lite: &liteWriter{turn: make(chan struct{}, 1)}}
	// NORMAL keeps every commit through a crash of the process. The syncer is for a power cut.
	db.write, err = driver.Open(fileURI(path, "synchronous(normal)", "foreign_keys(on)",
		"wal_autocheckpoint(4000)", "journal_size_limit(33554432)", "cache_size(-1024)"))
	if err != nil {
		return nil, err
	}
	// A connection never gives its cache back, and a reader's is void after each write.
	db.read, err = driver.Open(fileURI(path, "query_only(on)", "cache_size(-256)"))
	if err != nil {
		return nil, errors.Join(err, db.write.Close())
	}
	db.read.SetMaxOpenConns(8)
	db.read.SetConnMaxIdleTime(time.Minute)
	err = db.migrate(ctx, func() (unlock func() error, err error) {
		lock := flock.New(path+".migrate", flock.SetPermissions(0o600))
		if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
			return nil, err
		}
		if _, err := db.write.ExecContext(ctx, "PRAGMA journal_mode=wal"); err != nil {
			return nil, errors.Join(err, lock.Close())
		}
		return lock.Close, nil
	})
	if err != nil {
		return nil, errors.Join(&os.PathError{Op: "use", Path: path, Err: err}, db.Close())
	}
	db.lite.sync = func() error { return syncLog(path) }
	db.lite.syncer = newSyncer(db.lite.sync)
	return db, nil
}

// prepareFiles creates the database's files if they are missing, and returns its real path.
// Where path is a link, SQLite keeps the log beside the target, so that is where to sync it.
func prepareFiles(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if err := createPrivate(path); err != nil {
		return "", err
	}
	path, err = filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	return path, createPrivate(path + "-shm") // the log follows modeof
}

// createPrivate makes the file before SQLite does, which would let others read it.
func createPrivate(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return f.Close()
}

func fileURI(path string, pragmas ...string) string {
	query := url.Values{"modeof": {path}, "_pragma": pragmas}.Encode()
	file := url.URL{Path: filepath.ToSlash(path)}
	return "file:" + file.EscapedPath() + "?" + strings.ReplaceAll(query, "+", "%20")
}

// A liteWriter keeps SQLite's writing connection, with its statements prepared.
type liteWriter struct {
	turn chan struct{} // full while someone uses the fields below

	conn     *sql.Conn
	prepared map[string]*sql.Stmt
	inserts  map[*Insert]*liteInsert
	sync     func() error
	syncer   *syncer // nil once closed
}

func (w *liteWriter) transact(ctx context.Context, db *DB, f func(*Tx) error) (err error) {
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if w.conn == nil {
		w.conn, err = db.write.Conn(ctx)
		if err != nil {
			return err
		}
		w.prepared = map[string]*sql.Stmt{}
		w.inserts = map[*Insert]*liteInsert{}
	}
	tx := Tx{ctx: ctx, db: db, conn: w.conn, prepared: w.prepared}
	defer func() {
		if tx.broken {
			w.release()
		}
	}()
	err = tx.run("BEGIN IMMEDIATE", f)
	if err == nil && w.syncer != nil {
		w.syncer.committed()
	}
	if err == nil && tx.durable {
		return w.sync()
	}
	if errors.Is(err, sqlite3.INTERRUPT) && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (w *liteWriter) release() {
	if w.conn == nil {
		return
	}
	for _, stmt := range w.prepared {
		_ = stmt.Close()
	}
	w.closeInserts()
	_ = w.conn.Close()
	w.conn, w.prepared = nil, nil
}

// closeInserts must come before the connection is closed, which database/sql does for a broken one.
func (w *liteWriter) closeInserts() {
	for _, insert := range w.inserts {
		_ = insert.stmt.Close()
	}
	clear(w.inserts)
}

func (w *liteWriter) close() {
	w.turn <- struct{}{}
	if w.syncer != nil {
		w.syncer.close()
		w.syncer = nil
	}
	w.release()
	<-w.turn
}
