package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// migrationLock is the advisory lock under which one replica migrates: "finis" in ASCII.
const migrationLock = 0x66696e6973

// errBadURL quotes nothing: in a URL that does not parse, any part may be the password.
var errBadURL = errors.New("not a usable PostgreSQL URL: write postgres://user:password@host:5432/name, " +
	"percent-encode special characters in the password, and check the options after the ?")

func openPostgres(ctx context.Context, source string) (*DB, error) {
	config, err := pgx.ParseConfig(source)
	if err != nil || strings.Contains(config.Host+config.Database, "@") {
		return nil, errBadURL
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 5 * time.Second
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "finis"
	}
	if config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		// Behind a pooler such as PgBouncer, each transaction may get another server
		// connection, which lacks the statements that were prepared on the last.
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	// By default a connection that has been idle for a second is pinged first, which a lone call would wait for.
	pingIfIdle := stdlib.OptionShouldPing(func(_ context.Context, p stdlib.ShouldPingParams) bool {
		return p.IdleDuration > 3*time.Second
	})
	db := &DB{read: stdlib.OpenDB(*config), write: stdlib.OpenDB(*config, pingIfIdle)}
	for _, pool := range []*sql.DB{db.read, db.write} {
		pool.SetMaxOpenConns(8)
		pool.SetMaxIdleConns(8)
		pool.SetConnMaxIdleTime(time.Minute)
	}
	err = db.migrate(ctx, func() (unlock func() error, err error) {
		tx, err := db.write.BeginTx(ctx, nil)
		if err != nil {
			return nil, err
		}
		if _, err := tx.ExecContext(ctx, "SELECT pg_advisory_xact_lock($1)", migrationLock); err != nil {
			return nil, errors.Join(err, tx.Rollback())
		}
		return tx.Rollback, nil
	})
	if err == nil {
		err = db.write.QueryRowContext(ctx, "SHOW server_version_num").Scan(&db.serverVersion)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func sendBatch(ctx context.Context, conn *sql.Conn, batch *pgx.Batch) error {
	return conn.Raw(func(raw any) error {
		return raw.(*stdlib.Conn).Conn().SendBatch(ctx, batch).Close()
	})
}

// numberMarks turns ? and ?N into $N. As in SQLite, a bare mark takes the
// number after the highest so far.
func numberMarks(query string) string {
	if !strings.Contains(query, "?") {
		return query
	}
	out, highest := make([]byte, 0, 2*len(query)), 0
	for {
		before, after, found := strings.Cut(query, "?")
		out = append(out, before...)
		if !found {
			return string(out)
		}
		query = strings.TrimLeft(after, "0123456789")
		n := highest + 1
		if len(query) < len(after) {
			n, _ = strconv.Atoi(after[:len(after)-len(query)])
		}
		highest = max(highest, n)
		out = strconv.AppendInt(append(out, '$'), int64(n), 10)
	}
}
