package sqldb

import (
	"fmt"
	"strings"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/driver"
)

// An Insert is an INSERT statement for any number of rows. PostgreSQL gets them
// as one array for each column, and SQLite one by one with no allocation.
type Insert struct {
	isText           []bool // by column; the others are integers
	sqlite, postgres string
}

// NewInsert returns the statement for a table. A column is an integer, unless its
// name is followed by " TEXT". tail is an ON CONFLICT clause, or empty.
func NewInsert(table string, columns []string, tail string) *Insert {
	insert := new(Insert)
	var names, arrays []string
	for i, column := range columns {
		name, isText := strings.CutSuffix(column, " TEXT")
		kind := "bigint"
		if isText {
			kind = "text"
		}
		insert.isText = append(insert.isText, isText)
		names = append(names, name)
		arrays = append(arrays, fmt.Sprintf("$%d::%s[]", i+1, kind))
	}
	head := "INSERT INTO " + table + " (" + strings.Join(names, ", ") + ")"
	insert.sqlite = head + " VALUES (" + Marks(len(names)) + ") " + tail
	insert.postgres = head + " SELECT * FROM unnest(" + strings.Join(arrays, ", ") + ") " + tail
	return insert
}

// Values are the rows for an [Insert], end to end. They are inserted in order.
type Values struct{ cells []cell }

type cell struct {
	number int64
	text   string
}

// Int adds the values of integer columns.
func (v *Values) Int(numbers ...int64) {
	for _, n := range numbers {
		v.cells = append(v.cells, cell{number: n})
	}
}

// Text adds the values of text columns.
func (v *Values) Text(texts ...string) {
	for _, s := range texts {
		v.cells = append(v.cells, cell{text: s})
	}
}

// RowsAtOnce is how many rows to give [Tx.Insert] at a time. PostgreSQL plans a statement
// for each lot. SQLite takes rows one by one, so a few are enough, and take less memory.
func (tx *Tx) RowsAtOnce() int {
	if tx.db.Postgres() {
		return 2048
	}
	return 8
}

// Insert queues the statement for the rows in v, and empties v for its next use.
func (tx *Tx) Insert(insert *Insert, v *Values) {
	switch {
	case tx.err != nil || len(v.cells) == 0:
	case len(v.cells)%len(insert.isText) != 0:
		tx.err = fmt.Errorf("%d values are not whole rows for %s", len(v.cells), insert.sqlite)
	case tx.db.Postgres():
		tx.Queue(insert.postgres, insert.arrays(v.cells)...)
	default:
		tx.err = tx.conn.Raw(func(conn any) error {
			return tx.db.lite.insert(conn.(driver.Conn).Raw(), insert, v.cells)
		})
	}
	clear(v.cells)
	v.cells = v.cells[:0]
}

func (insert *Insert) arrays(cells []cell) []any {
	width := len(insert.isText)
	arrays := make([]any, width)
	for column, isText := range insert.isText {
		if isText {
			arrays[column] = gather(cells[column:], width, func(c cell) string { return c.text })
		} else {
			arrays[column] = gather(cells[column:], width, func(c cell) int64 { return c.number })
		}
	}
	return arrays
}

// gather returns the values of the first cell and of every width-th after it.
func gather[T any](cells []cell, width int, value func(cell) T) []T {
	values := make([]T, 0, len(cells)/width+1)
	for i := 0; i < len(cells); i += width {
		values = append(values, value(cells[i]))
	}
	return values
}

// A liteInsert is a prepared [Insert]. SQLite keeps a statement's parameters from
// one run to the next, and neighbouring rows share most of theirs.
type liteInsert struct {
	stmt  *sqlite3.Stmt
	bound []cell
}

func (w *liteWriter) insert(conn *sqlite3.Conn, insert *Insert, cells []cell) error {
	prepared := w.inserts[insert]
	if prepared == nil {
		stmt, _, err := conn.Prepare(insert.sqlite)
		if err != nil {
			return err
		}
		prepared = &liteInsert{stmt: stmt}
		w.inserts[insert] = prepared
	}
	for width := len(insert.isText); len(cells) > 0; cells = cells[width:] {
		if err := prepared.run(insert.isText, cells[:width]); err != nil {
			prepared.bound = prepared.bound[:0]
			return err
		}
	}
	return nil
}

func (p *liteInsert) run(isText []bool, row []cell) error {
	for i, c := range row {
		var err error
		switch {
		case i < len(p.bound) && c == p.bound[i]:
		case isText[i]:
			err = p.stmt.BindText(i+1, c.text)
		default:
			err = p.stmt.BindInt64(i+1, c.number)
		}
		if err != nil {
			return err
		}
	}
	p.bound = append(p.bound[:0], row...)
	return p.stmt.Exec()
}
