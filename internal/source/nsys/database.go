package nsys

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// database is an export, opened so that nothing is written beside it either.
type database struct {
	*sql.DB
	columns map[string][]string // by table; nsys leaves out a table with no rows
}

func openDatabase(ctx context.Context, path string) (*database, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	address := url.URL{Scheme: "file", Path: absolute, RawQuery: "mode=ro&immutable=1&_pragma=trusted_schema(0)"}
	handle, err := sql.Open("sqlite", address.String())
	if err != nil {
		return nil, err
	}
	db := &database{DB: handle, columns: map[string][]string{}}
	err = db.each(ctx, "t.name, c.name", "sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' AND t.rootpage > 0", func(r row) {
		db.columns[r.text(0)] = append(db.columns[r.text(0)], r.text(1))
	})
	if err != nil {
		return nil, errors.Join(err, handle.Close())
	}
	return db, nil
}

// lacksTemporarySpace knows that the export is only read, so a write that fails is of SQLite's temporary files.
func lacksTemporarySpace(err error) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	return ok && slices.Contains([]int{sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_GETTEMPPATH}, failure.Code())
}

func (db *database) has(table string) bool { return db.columns[table] != nil }

// optional names a column that some schemas lack.
func (db *database) optional(table, column string) string {
	if slices.Contains(db.columns[table], column) {
		return column
	}
	return "NULL"
}

// text returns the string with an id, or "" where the export lacks it.
func (db *database) text(ctx context.Context, id int64) (text string, err error) {
	if db.has("StringIds") {
		err = db.QueryRowContext(ctx, "SELECT coalesce((SELECT value FROM StringIds WHERE id = ?), '')", id).Scan(&text)
	}
	return text, err
}

// row is the values of one row. It is valid only during the visit.
type row []driver.Value

func (r row) null(i int) bool { return r[i] == nil }

func (r row) text(i int) string {
	text, _ := r[i].(string)
	return text
}

// number reports whether the column holds one.
func (r row) number(i int) (int64, bool) {
	if n, ok := r[i].(int64); ok {
		return n, true
	}
	x, ok := r[i].(float64)
	return int64(x), ok
}

func (r row) integer(i int) int64 {
	n, _ := r.number(i)
	return n
}

// each visits the rows of "SELECT columns FROM source". They come through an
// aggregate function, which is several times as fast as database/sql's rows.
func (db *database) each(ctx context.Context, columns, source string, visit func(row), args ...any) error {
	id := nextVisitor.Add(1)
	visitors.Store(id, visit)
	defer visitors.Delete(id)
	query := fmt.Sprintf("SELECT gpuwhy_visit(%d, %s) FROM %s", id, columns, source)
	return db.QueryRowContext(ctx, query, args...).Scan(new(any))
}

// The driver's functions are global, so a query finds its visitor by number.
var (
	visitors    sync.Map
	nextVisitor atomic.Int64
)

func init() {
	sqlite.MustRegisterFunction("gpuwhy_visit", &sqlite.FunctionImpl{
		NArgs:         -1,
		MakeAggregate: func(sqlite.FunctionContext) (sqlite.AggregateFunction, error) { return &rowVisitor{}, nil },
	})
}

type rowVisitor struct{ visit func(row) }

func (v *rowVisitor) Step(_ *sqlite.FunctionContext, args []driver.Value) error {
	if v.visit == nil {
		visit, ok := visitors.Load(args[0])
		if !ok {
			return errors.New("the query was abandoned")
		}
		v.visit = visit.(func(row))
	}
	v.visit(args[1:])
	return nil
}

func (*rowVisitor) WindowInverse(*sqlite.FunctionContext, []driver.Value) error {
	return errors.ErrUnsupported
}

func (*rowVisitor) WindowValue(*sqlite.FunctionContext) (driver.Value, error) { return nil, nil }
func (*rowVisitor) Final(*sqlite.FunctionContext)                             {}
