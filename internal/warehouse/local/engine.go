package local

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	engine "github.com/duckdb/duckdb-go/v2"
	"github.com/duckdb/duckdb-go/v2/mapping"

	"cairn/internal/config"
	"cairn/internal/sqlgen"
)

// Every instance starts in memory and attaches its files. Opening a file directly would put its
// path in a URL, where "?" and "#" mean something, and in the driver's cache of instances.
// With projection_pullup, a filter on a sum over a left join to an empty table can drop every row.
const options = ":memory:?autoload_known_extensions=false&autoinstall_known_extensions=false&async_threads=0&disabled_optimizers=projection_pullup"

// The catalogs under which an engine holds the copy that it reads, the one that it writes, a clone of
// the source, newer rule tables, and the snapshot that is being replaced.
const (
	rulesCatalog    = "cairn_rules"
	previousCatalog = "cairn_previous"
	readCatalog     = "cairn_copy"
	writeCatalog    = "cairn_new"
	cloneCatalog    = "cairn_clone"
)

// Memory returns an empty database in memory, which never loads an extension.
func Memory() (*sql.DB, error) { return sql.Open("duckdb", options) }

func threads(c *config.Config) int {
	const megabytesPerThread = 256
	return max(1, min(runtime.GOMAXPROCS(0), c.Limits.MemoryMB/megabytesPerThread))
}

func attach(path, catalog, mode string) string {
	return fmt.Sprintf("ATTACH IF NOT EXISTS %s AS %s (TYPE duckdb, %s);", sqlgen.DuckDB.Literal(path), sqlgen.DuckDB.Ident(catalog), mode)
}

// finished is an empty schema that every copy gets. A power cut can leave a file as it was when new: sound, but empty.
const finished = "cairn_finished"

func attachCopy(path string) string {
	return attach(path, readCatalog, "READ_ONLY") + "USE " + readCatalog + "." + finished + ";"
}

// selectConnector makes connections that run one SELECT at a time and nothing else. Even on a
// locked, read-only database the driver would run several statements, and CREATE TEMP among them.
type selectConnector struct{ driver.Connector }

func (c selectConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := conn.(*engine.Conn).ExecContext(ctx, "USE "+readCatalog, nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return selectConn{conn}, nil
}

type selectConn struct{ driver.Conn }

func (c selectConn) PrepareContext(ctx context.Context, query string) (stmt driver.Stmt, err error) {
	err = engine.WithNativeConnection(c.Conn, func(native mapping.Connection) error {
		interrupted := make(chan struct{})
		stop := context.AfterFunc(ctx, func() { mapping.Interrupt(native); close(interrupted) })
		stmt, err = c.Prepare(query)
		if !stop() {
			<-interrupted
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if kind, err := stmt.(*engine.Stmt).StatementType(); err != nil || kind != engine.STATEMENT_TYPE_SELECT {
		return nil, errors.Join(errors.New("a role's database runs only SELECT"), err, stmt.Close())
	}
	return stmt, nil
}

// failed reports whether err is the engine's, and of one of these kinds.
func failed(err error, kinds ...engine.ErrorType) bool {
	failure, ok := errors.AsType[*engine.Error](err)
	return ok && slices.Contains(kinds, failure.Type)
}

// errDamaged marks a copy that cannot be opened.
var errDamaged = errors.New("a copy is missing or damaged")

// damaged reports whether err means that the file being read is not as it was written.
func damaged(err error) bool {
	if failed(err, engine.ErrorTypeInvalid) && strings.HasPrefix(err.Error(), "Data Corruption Error") {
		return true // the driver has no kind for a wrong checksum
	}
	return !diskFull(err) && (errors.Is(err, errDamaged) ||
		failed(err, engine.ErrorTypeIO, engine.ErrorTypeSerialization, engine.ErrorTypeFatal))
}

func diskFull(err error) bool {
	return err != nil && !failed(err, engine.ErrorTypeConversion, engine.ErrorTypeInvalidInput) && // these can quote data
		strings.Contains(strings.ToLower(err.Error()), "no space left on device")
}
