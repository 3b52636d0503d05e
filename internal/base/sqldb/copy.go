package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// A Table is one that [Copy] filled.
type Table struct {
	Name string `json:"name"`
	Rows int64  `json:"rows"`
}

func (t Table) quoted() string { return pgx.Identifier{t.Name}.Sanitize() }

// seeded is the table in which migrations leave rows.
const seeded = "counters"

// Copy fills an empty PostgreSQL database from one snapshot of a SQLite one, in
// one transaction. It takes the tables from the schema, so it needs no change
// when a migration adds one. progress hears of rows as they go.
func Copy(ctx context.Context, from, to *DB, progress func(done, all int64)) (tables []Table, err error) {
	err = from.Read(ctx, func(source *Tx) error {
		tables, err = listTables(source)
		if err != nil {
			return err
		}
		var done, all int64
		for _, t := range tables {
			all += t.Rows
		}
		return to.Write(ctx, func(target *Tx) error {
			if err := claimEmpty(target, tables); err != nil {
				return err
			}
			for _, t := range tables {
				err := copyTable(source, target, t, func() {
					done++
					progress(done, all)
				})
				if err != nil {
					return fmt.Errorf("copy %s: %w", t.Name, err)
				}
			}
			return nil
		})
	})
	return tables, err
}

func listTables(tx *Tx) (tables []Table, err error) {
	const query = `SELECT name FROM sqlite_schema
		WHERE type = 'table' AND name <> 'finis_schema' AND name NOT GLOB 'sqlite_*' ORDER BY rowid`
	err = tx.Query(query).Each(func(r Row) error {
		tables = append(tables, Table{})
		return r.Scan(&tables[len(tables)-1].Name)
	})
	for i := 0; i < len(tables) && err == nil; i++ {
		err = tx.Query("SELECT COUNT(*) FROM " + tables[i].quoted()).Scan(&tables[i].Rows)
	}
	return tables, err
}

// claimEmpty keeps other writers out until the copy is committed.
func claimEmpty(tx *Tx, tables []Table) error {
	for _, t := range tables {
		tx.Queue("LOCK TABLE " + t.quoted() + " IN EXCLUSIVE MODE")
		var used bool
		if err := tx.Query("SELECT EXISTS (SELECT 1 FROM " + t.quoted() + ")").Scan(&used); err != nil {
			return err
		}
		if used && t.Name != seeded {
			return fmt.Errorf("the target holds data (in %s); "+
				"copy into an empty database that no finis is serving", t.Name)
		}
	}
	tx.Queue("DELETE FROM " + seeded)
	return tx.Flush()
}

func copyTable(source, target *Tx, t Table, copied func()) error {
	//nolint:sqlclosecheck // closed below
	rows, err := source.conn.QueryContext(source.ctx, "SELECT * FROM "+t.quoted())
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	names, cells := make([]string, len(columns)), make([]any, len(columns))
	for i, c := range columns {
		names[i], cells[i] = c.Name(), cellFor(c.DatabaseTypeName())
	}
	next := pgx.CopyFromFunc(func() ([]any, error) {
		if !rows.Next() {
			return nil, rows.Err()
		}
		copied()
		return cells, rows.Scan(cells...)
	})
	var n int64
	err = target.conn.Raw(func(raw any) error {
		n, err = raw.(*stdlib.Conn).Conn().CopyFrom(target.ctx, pgx.Identifier{t.Name}, names, next)
		return err
	})
	if err == nil && n != t.Rows {
		err = fmt.Errorf("%d of %d rows arrived", n, t.Rows)
	}
	if err != nil {
		return err
	}
	return copySequence(source, target, t)
}

// cellFor keeps the driver from taking text for a time.
func cellFor(declared string) any {
	switch declared {
	case "INTEGER":
		return new(*int64)
	case "BLOB":
		return new(*[]byte)
	}
	return new(*string)
}

// copySequence makes an identity column go on where SQLite's AUTOINCREMENT stopped.
func copySequence(source, target *Tx, t Table) error {
	var last int64
	var column string
	const query = `SELECT seq, c.name FROM sqlite_sequence s, pragma_table_info(?1) c
		WHERE s.name = ?1 AND pk = 1 AND seq > 0`
	err := source.Query(query, t.Name).Scan(&last, &column)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = target.Exec("SELECT setval(pg_get_serial_sequence(?, ?), ?)", t.quoted(), column, last)
	return err
}
