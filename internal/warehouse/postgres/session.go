package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"cairn/internal/schema"
	"cairn/internal/warehouse/live"
)

// begin takes further settings. The settings are the transaction's, since a pooler refuses them at
// start-up and shares its connections. JIT is off because a barrier hides statistics, so joins are
// overestimated and compiled at a loss.
//
// The result names the data. Every commit changes the snapshot, but a standby's snapshot lists no running
// transactions, and a foreign table changes even within one.
const begin = `BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY;
SET LOCAL jit = off; SET LOCAL extra_float_digits = 3; %s
SELECT CASE WHEN EXISTS (SELECT FROM pg_foreign_table) THEN ''
	WHEN pg_is_in_recovery() THEN gen_random_uuid()::text ELSE pg_current_snapshot()::text END`

// replaced finds a table that this transaction has read, and that was truncated, rewritten or created after
// its snapshot. Such a table looks empty. pg_class is read as of the snapshot, and the function as of now.
const replaced = `SELECT '' FROM pg_lock_status() AS l WHERE pid = pg_backend_pid() AND locktype = 'relation'
AND NOT coalesce((SELECT relfilenode IN (0, pg_relation_filenode(oid)) FROM pg_class WHERE oid = l.relation), false)`

// uniqueIndex takes a schema, a table and a column. An index does not cover the tables that inherit from its own.
const uniqueIndex = `SELECT '' FROM pg_class AS c
JOIN pg_namespace AS n ON n.oid = c.relnamespace
JOIN pg_attribute AS a ON a.attrelid = c.oid
JOIN pg_index AS i ON i.indrelid = c.oid AND i.indkey[0] = a.attnum AND i.indcollation[0] = a.attcollation
WHERE (nspname, relname, attname) = ($1, $2, $3) AND (relkind = 'p' OR NOT relhassubclass)
	AND indisunique AND indisvalid AND indnkeyatts = 1 AND indpred IS NULL`

// session is one read-only transaction. It implements live.Session.
type session struct {
	conn    *sql.Conn
	engine  *engine
	login   string
	version string
}

func (e *engine) Begin(ctx context.Context, pool *sql.DB, login string) (live.Session, error) {
	return e.begin(ctx, pool, login)
}

func (e *engine) begin(ctx context.Context, pool *sql.DB, login string) (*session, error) {
	timeout := ""
	if login != "" {
		timeout = fmt.Sprintf("SET LOCAL statement_timeout = '%ds';", e.config.Limits.Seconds)
	}
	for idle := pool.Stats().Idle; ; idle-- {
		conn, err := pool.Conn(ctx)
		if err != nil {
			return nil, err
		}
		s := &session{conn: conn, engine: e, login: login}
		results, err := s.script(ctx, fmt.Sprintf(begin, timeout))
		if err == nil {
			// A view can change with the clock alone, so no version lasts past the minute.
			if snapshot := results[len(results)-1].Rows[0][0]; len(snapshot) > 0 {
				s.version = fmt.Sprintf("%s %d", snapshot, time.Now().Unix()/60)
			}
			return s, nil
		}
		s.discard()
		// A connection that the server closed while it was idle is no reason to fail.
		if failure, _ := e.Classify(err); failure != live.Unreachable || idle == 0 || ctx.Err() != nil {
			return nil, err
		}
	}
}

// script runs several statements in one round trip.
func (s *session) script(ctx context.Context, statements string) (results []*pgconn.Result, err error) {
	err = s.raw(func(conn *pgconn.PgConn) error {
		results, err = conn.Exec(ctx, statements).ReadAll()
		return err
	})
	return results, err
}

func (s *session) raw(use func(*pgconn.PgConn) error) error {
	return s.conn.Raw(func(conn any) error { return use(conn.(*stdlib.Conn).Conn().PgConn()) })
}

// discard closes the connection, in place of returning it to the pool.
func (s *session) discard() { _ = s.conn.Raw(func(any) error { return driver.ErrBadConn }) }

func (s *session) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if _, err := s.script(ctx, "ROLLBACK"); err != nil {
		s.discard()
	}
	_ = s.conn.Close()
}

func (s *session) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return s.conn.QueryContext(ctx, query, args...)
}

func (s *session) DataVersion() string { return s.version }

func (s *session) IsIntact(ctx context.Context) (bool, error) {
	found, err := live.Texts(ctx, s, replaced)
	return len(found) == 0, err
}

func (s *session) HasUniqueIndex(ctx context.Context, table schema.Name, column string) (bool, error) {
	found, err := live.Texts(ctx, s, uniqueIndex, table.Schema, table.Table, column)
	return len(found) > 0, err
}
