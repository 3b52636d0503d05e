package sqldb

import (
	"database/sql"
	"errors"
)

// Rows is a query's result, or its error. Call exactly one of its methods.
type Rows struct {
	rows *sql.Rows
	err  error
}

// A Row is the current row of a result.
type Row interface{ Scan(dest ...any) error }

// Stop ends [Rows.Each] early, with no error.
var Stop = errors.New("stop reading rows") //nolint:staticcheck // a signal, like fs.SkipAll

func newRows(rows *sql.Rows, err error) Rows { return Rows{rows, err} }

// Each calls f for every row. f must not use the transaction that is being read.
func (r Rows) Each(f func(Row) error) error {
	if r.err != nil {
		return r.err
	}
	defer r.rows.Close()
	for r.rows.Next() {
		if err := f(r.rows); errors.Is(err, Stop) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return r.rows.Err()
}

// Scan reads the only row into dest, or returns [sql.ErrNoRows].
func (r Rows) Scan(dest ...any) error {
	found := false
	err := r.Each(func(row Row) error {
		found = true
		return row.Scan(dest...)
	})
	if err == nil && !found {
		return sql.ErrNoRows
	}
	return err
}
