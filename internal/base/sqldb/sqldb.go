// Package sqldb opens SQLite or PostgreSQL, brings the schema up to date and
// hides the engines' differences, so that the same queries run on both.
//
// Queries mark parameters with ? or ?N and hold no other question mark. A
// SELECT in [DB.Write] may end in FOR UPDATE or FOR SHARE. Store times and flags as
// integers, and pass text that came from outside through [Text].
//
// Migrations are written for SQLite, with the types INTEGER, TEXT and BLOB.
// PostgreSQL gets BIGINT and BYTEA for those, an identity column for INTEGER
// PRIMARY KEY AUTOINCREMENT, and no WITHOUT ROWID. Where that is not enough, a
// file of the same name in migrations/postgres is used instead.
package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

// A DB is an open database. It is safe for concurrent use.
type DB struct {
	// Reads have a pool of their own, so that a slow one never delays a write.
	read, write *sql.DB
	// lite is SQLite's one writing connection, and nil on PostgreSQL.
	lite *liteWriter
	// serverVersion is PostgreSQL's, as in 170002.
	serverVersion int
}

// Open opens source, a postgres:// URL or the path of a SQLite file, which it
// creates if need be, and applies the migrations that are missing.
func Open(ctx context.Context, source string) (*DB, error) {
	open := openSQLite
	if IsURL(source) {
		open = openPostgres
	}
	db, err := open(ctx, source)
	if err != nil {
		return nil, fmt.Errorf("open database: %w", err)
	}
	return db, nil
}

// IsURL reports whether source names a server, not a file.
func IsURL(source string) bool {
	return strings.Contains(source, "://") || strings.Contains(source, "password=")
}

// Postgres reports whether db is PostgreSQL, which replicas may share.
func (db *DB) Postgres() bool { return db.lite == nil }

// Close closes every connection.
func (db *DB) Close() error {
	if db.lite != nil {
		db.lite.close()
	}
	return errors.Join(db.read.Close(), db.write.Close())
}

// Write runs f in a transaction, and commits unless f fails. On SQLite writes
// take turns, so f must not call Write. An error from the commit itself may
// leave its outcome unknown.
func (db *DB) Write(ctx context.Context, f func(*Tx) error) error {
	if db.lite != nil {
		return db.lite.transact(ctx, db, f)
	}
	return db.transact(ctx, db.write, "BEGIN ISOLATION LEVEL READ COMMITTED", f)
}

// Read runs f on one snapshot of the database.
func (db *DB) Read(ctx context.Context, f func(*Tx) error) error {
	if db.Postgres() {
		return db.transact(ctx, db.read, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", f)
	}
	return db.transact(ctx, db.read, "BEGIN", f)
}

func (db *DB) transact(ctx context.Context, pool *sql.DB, begin string, f func(*Tx) error) error {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	tx := Tx{ctx: ctx, db: db, conn: conn}
	return tx.run(begin, f)
}

// Exec runs one statement as a transaction, and returns how many rows it changed.
func (db *DB) Exec(ctx context.Context, query string, args ...any) (n int64, err error) {
	err = db.Write(ctx, func(tx *Tx) error {
		n, err = tx.Exec(query, args...)
		return err
	})
	return n, err
}

// Query runs one reading statement.
func (db *DB) Query(ctx context.Context, query string, args ...any) Rows {
	return newRows(db.read.QueryContext(ctx, db.translate(query), args...))
}

// Peek is Query for a quick read that calls wait for. It does not queue behind other reads.
func (db *DB) Peek(ctx context.Context, query string, args ...any) Rows {
	return newRows(db.write.QueryContext(ctx, db.translate(query), args...))
}

// Adopt gives host the rows of tables that have a column for one, if db is a
// file. A file has one daemon, whatever that was called when it last ran.
func (db *DB) Adopt(ctx context.Context, host string, tables ...string) error {
	if db.Postgres() {
		return nil
	}
	return db.Write(ctx, func(tx *Tx) error {
		for _, table := range tables {
			tx.Queue("UPDATE "+table+" SET host = ?1 WHERE host <> ?1", host)
		}
		return nil
	})
}

// Text returns s as both engines can store it: valid UTF-8 with no NUL.
func Text(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

// Marks returns n parameter marks with commas between them.
func Marks(n int) string { return strings.TrimSuffix(strings.Repeat("?,", n), ",") }

func (db *DB) translate(query string) string {
	if db.Postgres() {
		return numberMarks(query)
	}
	// The one writer has everything locked.
	return strings.TrimSuffix(strings.TrimSuffix(query, " FOR UPDATE"), " FOR SHARE")
}
