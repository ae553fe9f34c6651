// Package warehouse declares where tables come from, and where a role's queries run.
//
// A Source lists and reads tables: a folder of files, a DuckDB file or a server. A Store gives each role a
// database that holds only its rows and columns. The local store does so by copying a Source, and the live
// store by giving each role a login on a server. A Version is a store's data at one moment, and a DB is
// one role's database in it.
package warehouse

import (
	"context"
	"errors"
	"time"

	"cairn/internal/access"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// Store gives each role a database. It and all that it returns are safe for concurrent use.
// An error that is a problem.List may be shown to the operator; only those of DB may be shown to a caller.
type Store interface {
	// Dialect is that of the role databases.
	Dialect() *sqlgen.Dialect
	Traits() Traits
	// Current returns the data as it is now, with at least what is in use.
	// It is called for every request, so it is cheap while nothing has changed.
	Current(ctx context.Context, usage *schema.Usage) (Version, error)
	Close() error
}

// Traits are the ways in which stores differ for those who query them. The local store has none.
type Traits struct {
	// MutableData is true if the rows can change under an open DB.
	MutableData bool
	// FullScopes is true if a role's database is checked against all that the role is granted. Then every
	// granted table is in use, and no column may be left out of a scope.
	FullScopes bool
	// CostlyQueries is true if a query that no caller needs yet should not be sent.
	CostlyQueries bool
}

// Version is a store's data at one moment.
type Version interface {
	// ID changes whenever the schema or, for a copy, the data may have.
	ID() string
	// Schema has every table's name, and the columns of those in use.
	Schema() *schema.Schema
	// Note says why this is not the newest data. It is empty when it is.
	Note() string
	// Open returns the database that holds the scope's rows and columns, and nothing else.
	// It is called for every request; Close the database when the request ends.
	Open(ctx context.Context, scope *access.Scope) (DB, error)
	// Whole returns all the tables in use, unrestricted, for cairn check and golden SQL.
	Whole(ctx context.Context) (DB, error)
}

// DB is one grant's read-only database.
type DB interface {
	// ID names this grant's database. Two with one ID and one DataVersion give the same answers.
	ID() string
	// DataVersion is equal for two calls only if they see the same rows. It is constant for a local
	// copy, and never equal twice where a server cannot tell whether its data has changed.
	DataVersion(ctx context.Context) (string, error)
	// Relation is the FROM item under which this database holds a warehouse table: a name, or a subquery
	// in brackets. Give it an alias unless it is the table's own name.
	Relation(table schema.Name) string
	// Query runs SQL that Cairn wrote, and reads at most limit rows (0 means all).
	// Cancelling ctx stops the query in the engine.
	Query(ctx context.Context, sql string, limit int) (*Rows, error)
	// Guarded runs SQL that a caller wrote: one SELECT, with no files, settings, table functions
	// or state left behind. A refusal or a mistake in the SQL is a problem.List.
	Guarded(ctx context.Context, sql string, limit int) (*Rows, error)
	Close()
}

// Rows is a result. Nobody changes it once it is returned.
type Rows struct {
	Columns []schema.Column
	// A value is nil, a bool, an int64, a float64, a string, a json.Number (an exact decimal or a
	// huge integer), or a time.Time whose UTC fields are the wall clock of the project's zone.
	// Values of any other type arrive as their text.
	Values [][]any
	// More is true when the limit cut the result.
	More bool
}

// Indexed is a DB that knows the indexes of its tables.
type Indexed interface {
	// HasUniqueIndex reports whether an index proves that no value of a column repeats, in this DataVersion.
	HasUniqueIndex(ctx context.Context, table schema.Name, column string) (bool, error)
}

// Copier is a Store that answers from a copy of its source.
type Copier interface {
	// Refresh copies the source now. It skips the tables that the source shows to be unchanged.
	Refresh(ctx context.Context, usage *schema.Usage, o RefreshOptions) ([]TableReport, error)
	// CopiedAt returns the time of the copy that answered last. It is zero before the first call.
	CopiedAt() time.Time
	// IsReady reports whether a call with this usage would leave a server alone. Only then may work be done ahead.
	IsReady(usage *schema.Usage) bool
	// WaitLonger has calls wait for a new copy for half of their time. It suits a process that makes one
	// call and ends, since the copy would end with it. Call it before the store is used.
	WaitLonger()
}

// ErrNotReady means that a copy is still being made, and that there is no other. A caller may be told so.
var ErrNotReady = errors.New("the warehouse is still being copied; " +
	"try again in a minute, or have the project's owner run cairn refresh")

// RefreshOptions say how to copy.
type RefreshOptions struct {
	// All reads every table again, and accepts any change in its columns.
	All bool
	// Compare has a server count each table's rows and add up a few columns. Any difference from the copy is a problem.
	Compare bool
	// Progress, if set, is told as a table's rows come in, and when it is done.
	Progress func(TableReport)
}

// TableReport says how far the copy of one table is.
type TableReport struct {
	Name schema.Name
	// Rows counts a server's rows so far, of about Estimate. Either is zero if it is not known.
	Rows, Estimate      int64
	IsDone, IsUnchanged bool
	// Sums counts the columns whose sums were compared.
	Sums int
}

// Granter is a Version on a database server, whose administrator must apply the rules.
type Granter interface {
	// Grants writes what makes the server give each scope's login its rows and columns, and no other
	// login of this project anything.
	Grants(scopes []*access.Scope) (string, error)
}

// RollupStore is a DB that can keep the results of SELECTs as tables in memory.
type RollupStore interface {
	// Rollup returns the SQL name of a table that holds the SELECT's result, good until the DB is closed.
	// When there is no such table yet, one may be built after that Close. Each size check is a cheap query that
	// runs first: if one returns a row, the rollup would be too large, and is skipped.
	// Rollup waits only for a build that is about to end.
	Rollup(sql string, sizeChecks func() []string) (relation string, ok bool)
	// QueryRollups is Query for SQL that reads only rollups, and is fit to run as it is written. If it turns
	// out to need the optimizer, it runs as literal writes it, with no parameters.
	QueryRollups(ctx context.Context, sql string, params []any, limit int, literal func() string) (*Rows, error)
}
