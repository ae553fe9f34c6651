package warehouse

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/watch"
)

// Source is where tables come from. The local store copies any Source. It is safe for concurrent use.
//
// An error that is a problem.List is shown to the operator as it is. No error may hold a secret.
type Source interface {
	// IsRemote is false for files on this machine, which show each change. It is true for a server,
	// whose copy is renewed by age, and holds only the columns in use.
	IsRemote() bool
	// Identity holds whatever, beside [warehouse], decides which data is read: the host, database and login
	// that come from the environment. Sources that differ in it share no copy. It does no I/O on the network.
	Identity() string
	// Begin starts a reading, and lists the tables. The tables in use are those that fit the patterns.
	// The reading may keep ctx until it is closed.
	Begin(ctx context.Context, inUse []schema.Name, w Workspace) (Reading, error)
	Close() error
}

// Reading is one look at a source. Where the engine has snapshots, all that it gives comes from one.
// It is used by one goroutine at a time, and a remote source's is also a Calculator.
type Reading interface {
	Listing() Listing
	// Read sends each row of a table to a loader, with the values of these columns in this order. They
	// come from the listing or from Describe. A local source loads all its columns, and is given only the
	// types to prefer, if it infers them. It may return BadCells.
	Read(ctx context.Context, table schema.Name, columns []SourceColumn, to Loader) error
	Close() error
}

// Calculator is a Reading on a server, which computes in its own dialect.
type Calculator interface {
	// Describe returns the column that a model's expression over a table gives, with Expr set to it,
	// and reads no rows. The text is the user's: here and in Read the source sees to it that "/" never
	// truncates, and gives NULL for a zero divisor. SQL that the server refuses gives a problem.List,
	// and leaves the reading usable.
	Describe(ctx context.Context, table schema.Name, expr string) (SourceColumn, error)
	// Totals has the server count a table's rows and add up some columns of whole or decimal numbers.
	Totals(ctx context.Context, table schema.Name, columns []SourceColumn) (Totals, error)
}

// MacroReader is a Reading of a source that defines functions for its users' SQL.
type MacroReader interface {
	// Macros returns the macros among some functions, each after those that it calls.
	Macros(ctx context.Context, functions []schema.Name) ([]Macro, error)
}

// Totals are figures by which a table and its copy are compared.
type Totals struct {
	Rows int64
	// Sums holds the exact sum of each column in decimal digits, or "" where all its values are NULL.
	Sums []string
}

// Listing is what a source holds.
type Listing struct {
	// Tables lists every table. Only those in use need more than a name.
	Tables []SourceTable
	// Files lists, for a local source, the files and folders whose change can add or remove a table.
	Files []File
}

// SourceTable is a table or view of a source.
type SourceTable struct {
	Name schema.Name
	// Columns lists all of its columns, in order. A local source leaves it empty.
	Columns []SourceColumn
	// Version is cheap to learn, and equal in two readings only if the rows are. It must never be newer
	// than the rows that Read gives. It is empty if the source cannot tell, as for most views.
	Version string
	// Rows and Bytes estimate the table's size, with all its columns and no compression. Zero is unknown.
	Rows, Bytes int64
	// Files lists, for a local source, the files and folders that the rows come from. They stand for its version.
	Files []File
	// InfersTypes is set by a local source for a file whose cells decide its columns' types.
	InfersTypes bool
	// Clock is set by a local source for a view whose rows depend on when it is read.
	Clock schema.Clock
}

// SourceColumn is a column of a source's table, or an expression that the source computes for each row.
type SourceColumn struct {
	// Name is as the source spells it. The store names an expression.
	Name string
	// Expr is the expression, or empty for a stored column.
	Expr string
	// SourceType is the source's own name for the type.
	SourceType string
	// Type is the DuckDB type that holds its values exactly. It is empty if they cannot be copied, which
	// is an error only if the column is in use. Loader.Append lists the types.
	Type string
	// IgnoresCase and IgnoresAccents say how the source compares this text. The copy then compares it alike.
	IgnoresCase, IgnoresAccents bool
}

// Loader takes one table's rows, in one of three ways.
type Loader interface {
	// Append adds a row, and keeps neither the slice nor any bytes in it. A value is nil, or by its column's Type:
	//
	//	BOOLEAN                             bool
	//	TINYINT to BIGINT, and unsigned     int64 or uint64
	//	HUGEINT, DECIMAL(p, s), DECIMAL     int64, uint64, or decimal digits as a string or []byte
	//	FLOAT, DOUBLE                       float32 or float64
	//	VARCHAR, BLOB                       string or []byte
	//	DATE, TIME, TIMESTAMP, TIMESTAMP_NS time.Time, whose wall clock is taken, in whatever zone
	//	TIMESTAMPTZ                         time.Time, whose instant is taken
	//
	// A bare DECIMAL is for numbers whose scale is not declared, or whose precision is over 38.
	// The store gives it the scale that its values need.
	Append(row []driver.Value) error
	// Copy stores the result of a SELECT in the workspace.
	Copy(ctx context.Context, query string) error
	// Link keeps a SELECT of files or of the clone in place of its rows, to be run for each role.
	// Its columns may be nil; giving them saves planning it once more.
	Link(ctx context.Context, query string, columns []schema.Column) error
}

// Workspace is the DuckDB database in which a copy is being made. Local sources read through it.
type Workspace interface {
	// Conn returns the connection whose default database is the copy. The first call starts the engine.
	Conn(ctx context.Context) (*sql.Conn, error)
	// TempDir is a folder for files that are not needed once the reading is closed.
	TempDir() string
	// Clone keeps a DuckDB file's bytes with the copy, and returns the catalog under which they are
	// attached. The catalog is empty if the file is too large for that.
	Clone(ctx context.Context, file *os.File) (catalog string, err error)
}

// File is a file or folder of a local source.
type File struct {
	Path string
	// Stamp is the file's state before anything was read from it.
	Stamp watch.Stamp
	// MayBePartial is true if it would read as valid when half written, as CSV does.
	MayBePartial bool
}

// FileAt stamps a file. Parquet files, workbooks and databases show by themselves whether they are whole.
func FileAt(path string) File {
	isText := slices.Contains([]string{".csv", ".tsv", ".txt", ".jsonl", ".ndjson"}, strings.ToLower(filepath.Ext(path)))
	return File{Path: path, Stamp: watch.StampOf(path), MayBePartial: isText}
}

// Macro is a scalar DuckDB macro that reads no table.
type Macro struct {
	Name schema.Name
	// Definition is what follows the name in CREATE MACRO.
	Definition string
	Clock      schema.Clock
}

// BadCells is the error of a table that was loaded although some cells do not fit their columns. It holds
// the problem of each such column. Those cells are NULL, and the table's further column BadCellsColumn lists
// the columns that are bad in each row.
type BadCells map[string]problem.List

// BadCellsColumn is the column that marks bad cells.
const BadCellsColumn = "cairn_bad_cells"

func (b BadCells) Error() string { return fmt.Sprint(len(b), " columns have cells that do not fit") }

// ErrBusy means that a local source cannot be read now, and should be tried again.
var ErrBusy = errors.New("another program is writing to it")

// WithoutCells cuts each problem in a table file down to the file's name, since it may quote anyone's row.
func WithoutCells(err error) error {
	problems, ok := errors.AsType[problem.List](err)
	if !ok {
		return err
	}
	problems = slices.Clone(problems)
	for i, p := range problems {
		if slices.Contains([]string{".csv", ".tsv", ".txt", ".xlsx"}, strings.ToLower(filepath.Ext(p.Place.File))) {
			problems[i] = problem.Problem{Place: problem.Place{File: p.Place.File}, Message: "has a fault; cairn check shows it"}
		}
	}
	return problems.Err()
}
