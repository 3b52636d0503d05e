package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
)

// A Tx is a transaction. It lives under the context that it began with, and
// belongs to one goroutine.
type Tx struct {
	ctx  context.Context
	db   *DB
	conn *sql.Conn

	prepared map[string]*sql.Stmt // SQLite's writer only: pgx keeps its own
	queued   *pgx.Batch           // PostgreSQL only
	err      error                // the first failure of a queued statement
	begun    bool
	durable  bool // see [Tx.Durable]
	broken   bool // conn has been discarded
}

func (tx *Tx) run(begin string, f func(*Tx) error) error {
	committed := false
	defer func() {
		if !committed {
			tx.rollback()
		}
	}()
	tx.Queue(begin)
	if tx.err != nil {
		return tx.err
	}
	tx.begun = true
	if err := f(tx); err != nil {
		return err
	}
	tx.Queue("COMMIT")
	err := tx.Flush()
	committed = err == nil
	return err
}

// rollback ends the transaction, or failing that the connection.
func (tx *Tx) rollback() {
	ctx := tx.ctx
	if !tx.db.Postgres() {
		ctx = context.WithoutCancel(ctx)
	}
	if _, err := tx.conn.ExecContext(ctx, "ROLLBACK"); err != nil {
		tx.broken = true
		if tx.prepared != nil {
			tx.db.lite.closeInserts()
		}
		_ = tx.conn.Raw(func(any) error { return driver.ErrBadConn })
	}
}

// Exec runs a statement, and returns how many rows it changed.
func (tx *Tx) Exec(query string, args ...any) (int64, error) {
	stmt, err := tx.ready(query) //nolint:sqlclosecheck // it stays prepared
	if err != nil {
		return 0, err
	}
	var result sql.Result
	if stmt != nil {
		result, err = stmt.ExecContext(tx.stmtCtx(), args...)
	} else {
		result, err = tx.conn.ExecContext(tx.ctx, tx.db.translate(query), args...)
	}
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// Query runs a statement that returns rows.
//
//nolint:sqlclosecheck // Rows closes them
func (tx *Tx) Query(query string, args ...any) Rows {
	stmt, err := tx.ready(query)
	switch {
	case err != nil:
		return Rows{err: err}
	case stmt != nil:
		return newRows(stmt.QueryContext(tx.stmtCtx(), args...))
	}
	return newRows(tx.conn.QueryContext(tx.ctx, tx.db.translate(query), args...))
}

// Queue runs a statement whose result is not needed. PostgreSQL gets all that
// is queued in one round trip, so a failure is reported by the next Exec or
// Query, or by the commit. Arguments must be int64, string or []byte, or
// come from [Tx.OneOf].
func (tx *Tx) Queue(query string, args ...any) {
	switch {
	case tx.err != nil:
	case tx.db.Postgres():
		if tx.queued == nil {
			tx.queued = new(pgx.Batch)
		}
		tx.queued.Queue(tx.db.translate(query), args...)
	default:
		_, tx.err = tx.Exec(query, args...)
	}
}

// QueueQuery is Queue for a statement whose rows f reads, by the time that
// [Tx.Flush] returns. Flush before the commit if that depends on them.
func (tx *Tx) QueueQuery(f func(Row) error, query string, args ...any) {
	if !tx.db.Postgres() {
		tx.err = tx.Query(query, args...).Each(f)
		return
	}
	tx.Queue(query, args...)
	if tx.err != nil {
		return
	}
	tx.queued.QueuedQueries[tx.queued.Len()-1].Query(func(rows pgx.Rows) error {
		for rows.Next() {
			if err := f(rows); err != nil {
				return err
			}
		}
		return nil
	})
}

// Lease makes the server end the transaction if this process falls silent for
// d, so that a paused replica cannot keep locks from the others. The whole
// transaction may then take three times d.
func (tx *Tx) Lease(d time.Duration) {
	if !tx.db.Postgres() {
		return
	}
	tx.Queue("SET LOCAL idle_in_transaction_session_timeout = " + strconv.FormatInt(d.Milliseconds(), 10))
	if tx.db.serverVersion >= 170000 { // a process that froze halfway through sending is not idle
		tx.Queue("SET LOCAL transaction_timeout = " + strconv.FormatInt(3*d.Milliseconds(), 10))
	}
}

// Durable makes the commit wait until it is on the disk, so that a power cut cannot
// undo it. PostgreSQL's commits always do, and SQLite's are otherwise synced a moment later.
func (tx *Tx) Durable() { tx.durable = true }

// OneOf returns the condition that column has one of ids, and its one argument.
// The text is the same for any number of them, so the statement stays prepared.
func (tx *Tx) OneOf(column string, ids []int64) (condition string, arg any) {
	if tx.db.Postgres() {
		return column + " = ANY(?::bigint[])", ids
	}
	list, _ := json.Marshal(ids) // numbers always can be
	return column + " IN (SELECT value FROM json_each(?))", string(list)
}

// IndexedBy follows a table's name, to make SQLite use an index. It keeps no
// statistics here, and would often rather scan the primary key.
func (tx *Tx) IndexedBy(index string) string {
	if tx.db.Postgres() {
		return ""
	}
	return " INDEXED BY " + index
}

// Postgres reports whether tx is PostgreSQL's.
func (tx *Tx) Postgres() bool { return tx.db.Postgres() }

// ready sends what is queued, and returns query's prepared form if tx keeps those.
func (tx *Tx) ready(query string) (*sql.Stmt, error) {
	const mostPrepared = 256
	if err := tx.Flush(); err != nil || tx.prepared == nil {
		return nil, err
	}
	if err := tx.ctx.Err(); err != nil {
		return nil, err
	}
	if stmt := tx.prepared[query]; stmt != nil || len(tx.prepared) >= mostPrepared {
		return stmt, nil
	}
	stmt, err := tx.conn.PrepareContext(tx.ctx, tx.db.translate(query))
	if err == nil {
		tx.prepared[query] = stmt
	}
	return stmt, err
}

// stmtCtx is the context for a prepared statement. Once SQLite's writer has its
// lock nothing can block it, so checking between statements is enough, and
// spares database/sql a goroutine for each query.
func (tx *Tx) stmtCtx() context.Context {
	if tx.begun {
		return context.Background()
	}
	return tx.ctx
}

// Flush sends what is queued, and returns the first failure.
func (tx *Tx) Flush() error {
	if tx.queued != nil && tx.err == nil {
		tx.err = sendBatch(tx.ctx, tx.conn, tx.queued)
		tx.queued = nil
	}
	return tx.err
}
