package live

import (
	"context"
	"database/sql"

	"cairn/internal/access"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/sqltext"
)

// Engine is one kind of database server. The empty login is that of the url.
type Engine interface {
	Dialect() *sqlgen.Dialect
	// Login names a grant's identity on the server.
	Login(grant *access.Grant) string
	// Connect returns a pool for a login, without connecting yet.
	Connect(login string) (*sql.DB, error)
	// Begin starts a session on a login's pool.
	Begin(ctx context.Context, pool *sql.DB, login string) (Session, error)
	// Classify says what an error of the driver means. The message is for a Mistake.
	Classify(err error) (failure Failure, message string)
	// Grants writes what the server's administrator applies, for scopes with distinct logins.
	Grants(schema *schema.Schema, scopes []*access.Scope) (string, error)
}

// Session is a series of statements by one login. Where the engine has snapshots, they all see one.
// It is used by one goroutine at a time, and is closed after any error.
type Session interface {
	Querier
	// DataVersion is equal in two sessions only if they see the same rows. It is empty if the server cannot tell.
	DataVersion() string
	// IsIntact reports whether the statements so far saw their tables as the snapshot has them.
	IsIntact(ctx context.Context) (bool, error)
	// Tables lists every table, with the columns of at least those in use.
	Tables(ctx context.Context, inUse []schema.Name) ([]*schema.Table, error)
	// Relations says how the login reads each table of its scope.
	Relations(ctx context.Context, scope *access.Scope) (Relations, error)
	// Verify lists how the login's rights differ from the scope. Each fault says what the login does or can do.
	Verify(ctx context.Context, scope *access.Scope) (faults []string, err error)
	// VerifyTables is the part of verifying that a load can undo. It is run for each new DataVersion.
	VerifyTables(ctx context.Context, scope *access.Scope) (faults []string, err error)
	// Guard finishes the check of a caller's SELECT, and returns SQL for it that needs at most limit rows read.
	Guard(ctx context.Context, scope *access.Scope, relations Relations, query sqltext.Expr, limit int) (string, error)
	Close()
}

// Querier runs a statement.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Relations holds the FROM item, with no alias, for each table of a scope.
type Relations map[schema.Name]Relation

// Relation is how a login reads one table, in Cairn's own SQL and in a caller's.
type Relation struct {
	Own, Guarded string
}

// Failure is what an error of a driver means.
type Failure int

// The failures. The message of a Mistake, which is in the SQL, quotes no row that the login may not see.
const (
	Internal Failure = iota
	Unreachable
	Unauthenticated
	Denied
	Missing
	TooSlow
	Mistake
	// MaybeHidden is a Mistake at a row that may be hidden from the login. Guard's SQL never meets one.
	MaybeHidden
)
